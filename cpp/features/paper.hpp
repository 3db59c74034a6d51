// The five inputs of Belokurov, Evans and Le Du (2003), for one band. docs/features.md gives the
// definitions that the paper leaves open.
#pragma once

#include "features/row.hpp"
#include "kernels/clip.hpp"
#include "kernels/correlate.hpp"
#include "kernels/periodogram.hpp"

namespace lcaccel {

class PaperFeatures {
  public:
    void compute(const Photometry& curve, const FluxBand& band, FeatureRow& row) {
        clip(curve, band);
        const size_t n = kept_.size;
        const float* y = flux_.data();
        Floats above{}, below{}, n_above{}, n_below{};
        for_vectors<float>(n, [&](size_t i, auto inside) {
            const Floats v = inside(load(y + i));
            above += max(v, Floats{});
            below -= min(v, Floats{});
            n_above = v > 0 ? n_above + 1 : n_above;
            n_below = v < 0 ? n_below + 1 : n_below;
        });
        const float ratio = (sum(above) / std::max(sum(n_above), 1.F) + 1e-6F) /
                            (sum(below) / std::max(sum(n_below), 1.F) + 1e-6F);

        correlator_.prepare(y, n);
        const float* acf = correlator_.with_itself();
        Floats peak = splat(-1.F), area{}, moment{};
        for_vectors<float>(n - 1, [&](size_t i, auto inside) {
            const Floats v = inside(load(acf + i + 1), -1), mass = square(max(v, Floats{}));
            peak = max(peak, v);
            area += mass;
            moment += mass * square(lane_numbers<float>() + static_cast<float>(i + 1));
        });
        const float* mirror = correlator_.with_reversal();
        Floats symmetry = splat(-1.F);
        for_vectors<float>(2 * n - 1, [&](size_t i, auto inside) {
            symmetry = max(symmetry, inside(load(mirror + i), -1));
        });

        row.add("x1", highest(peak));
        row.add("x2", logistic(ratio));
        row.add("x3", highest(symmetry));
        row.add("x4", logistic(4 * mean_frequency()));
        row.add("x5", std::sqrt(sum(moment) / (sum(area) + 0.5F)) / static_cast<float>(n));
    }

  private:
    void clip(const Photometry& curve, const FluxBand& band) {
        double* time = kept_.time.reserve(band.size);
        float* flux = flux_.reserve(band.size);
        size_t n = 0, from = 0;
        const auto keep_until = [&](size_t end) {
            std::copy_n(&curve.time[band.begin + from], end - from, time + n);
            std::copy_n(&curve.flux[band.begin + from], end - from, flux + n);
            n += end - from;
            from = end + 1;
        };
        find_isolated(curve, band, 3, keep_until);
        keep_until(band.size);
        double *value = kept_.value.reserve(n), *error = kept_.error.reserve(n);
        for (size_t i = 0; i < n; i += kLanes<double>) {
            store(value + i, load_wide(flux + i));
            store(error + i, splat(1.0));
        }
        kept_.size = n;
        kept_.bands.assign(1, Band{0, n, 0, false});
    }

    // As a share of the mean Nyquist frequency, weighted by the power.
    float mean_frequency() {
        const size_t n = kept_.size;
        const double span = kept_.time[n - 1] - kept_.time[0];
        const double step = 1 / (2 * std::max(span, 1e-9));
        const float* power =
            periodogram_.power(Weighted(kept_), {step, step, n}, {.fit_mean = false});
        Floats total{}, moment{};
        for_vectors<float>(n, [&](size_t i, auto inside) {
            const Floats weight = inside(load(power + i));
            total += weight;
            moment += weight * (lane_numbers<float>() + static_cast<float>(i + 1));
        });
        return sum(total) > 0 ? sum(moment) / sum(total) / static_cast<float>(n) : 0.5F;
    }

    Points kept_;
    Buffer<float> flux_;
    Correlator correlator_;
    Periodogram periodogram_;
};

}  // namespace lcaccel
