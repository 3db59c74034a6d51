// A fitted curve, binned in time about its event: finely where the lens changes, and coarsely in
// the baseline. There are about as many bins whether the curve has 300 points or 30,000, so what
// is measured on them does not depend on the cadence, or on how much baseline there is.
#pragma once

#include "kernels/lens_fit.hpp"

namespace lcaccel {

class BinnedEvent {
  public:
    // The bins end where the lens has fallen to these shares of its height, on either side.
    static constexpr std::array<double, 19> kLevels{0.97, 0.92,  0.85,  0.78,  0.7,  0.62, 0.54,
                                                    0.46, 0.39,  0.32,  0.26,  0.2,  0.15, 0.1,
                                                    0.07, 0.045, 0.025, 0.012, 0.005};
    static constexpr float kBaselineLevel = 0.05F;  // below this share of the height

    Photometry bands;   // the bins of each band that has three
    Photometry merged;  // one band: the lens plus the bands' mean residual, in units of the height
    Buffer<float> level;  // the lens at each bin of `merged`, likewise
    Parameters at{};      // the quick fit, on the time axis of all three
    double excess = 0;    // the highest excess magnification that was observed: the height
    double half_width = 0;
    float wander = 0;  // the baseline bins' scatter beyond their noise, over the height

    // Takes the fitter as LensFitter::run leaves it.
    void prepare(const Photometry& curve, const LensFitter& lens) {
        at = lens.best.at;
        const LensShape shape(at);
        excess = highest_excess(curve, lens.fitter);
        half_width = std::max(shape.time_to(excess / 2), kShortestWidth);
        place_edges(shape, curve.span);
        measure_noise(curve, lens.fitter);
        bins_.clear();
        ends_.clear();
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            checkpoint(curve.bands[b].size);
            bin_band(curve, lens.fitter, b);
        }
        merge(shape);
        fill_bands();
    }

  private:
    static constexpr double kShortestWidth = 1e-6;  // days
    static constexpr double kBaselineBins = 48;     // over the span, unless the event is wider
    static constexpr double kGrowth = 1.6;          // of the distance from t0, from edge to edge
    // Photometry is never better than this share of the excess flux. Without it a bright event's
    // least flaw would outweigh its shape.
    static constexpr float kFluxFloor = 0.012F;
    static constexpr float kPoolPoints = 15;   // the weight of the other bands in a band's noise
    static constexpr size_t kFewInEvent = 20;  // with fewer, a misfit is not known to be an outlier
    static constexpr double kEventWidths = 4;

    struct Bin {
        size_t slot;
        double time;
        float flux;       // above the band's fitted baseline
        float precision;  // one over the variance
        float height;     // of the lens in its band
    };
    struct Slot {
        double time = 0, precision = 0, flux = 0;
    };

    static double highest_excess(const Photometry& curve, const ShapeFitter& fitter) {
        Floats top = splat(1e-12F);
        for (size_t i = 0; i < curve.padded; i += kLanes<float>) {
            const Floats w = load(&fitter.weight[i]);
            top = max(top, w > 0 ? load(&fitter.profile[i]) / w : Floats{});
        }
        return highest(top);
    }

    // Fills `edges_` with times in order, which reach past both ends of the curve.
    void place_edges(const LensShape& shape, double span) {
        const double t0 = at[0], widest = std::max(half_width / 4, span / kBaselineBins);
        const double nearest = std::max({-t0, t0 - span, 0.0}), farthest = std::max(t0, span - t0);
        reaches_.clear();
        size_t next = 0;
        double to_level = 0, reach = nearest;
        while (reach <= farthest) {
            while (to_level <= reach && next < kLevels.size()) {
                to_level = shape.time_to(excess * kLevels[next++]);
            }
            const double limit =
                to_level > reach ? to_level : std::max(reach * kGrowth, half_width);
            reach = std::max(std::min(limit, reach + widest), std::nextafter(reach, 2 * limit));
            reaches_.push_back(reach);
        }
        edges_.clear();
        std::transform(reaches_.rbegin(), reaches_.rend(), std::back_inserter(edges_),
                       [&](double reach) { return t0 - reach; });
        edges_.push_back(t0);
        std::ranges::transform(reaches_, std::back_inserter(edges_),
                               [&](double reach) { return t0 + reach; });
        edges_.push_back(kInfinity<double>);
    }

    // Each band's noise, from the steps between its residuals. A sparse band borrows the others'
    // ratio of noise to stated error, since the lens's misfit would pass for its noise.
    void measure_noise(const Photometry& curve, const ShapeFitter& fitter) {
        noise_.resize(curve.bands.size());
        float pooled = 0, points = 1e-6F;
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            const FluxBand& band = curve.bands[b];
            float* miss = spare_.reserve(band.size);
            for_vectors<float>(band.size, [&](size_t i, auto /*inside*/) {
                const size_t own = band.begin + i;
                const Floats w = load(&fitter.weight[own]);
                store(miss + i, w > 0 ? load(&fitter.residual[own]) / w * load(&curve.weight[own])
                                      : Floats{});
            });
            const float steps = trimmed_mean<float>(
                band.size - 1, [&](size_t i) { return abs(load(miss + i + 1) - load(miss + i)); });
            const auto size = static_cast<float>(band.size);
            // Two fitted fluxes take their share of the scatter.
            noise_[b] = steps * kSigmaPerMeanAbsolute / std::numbers::sqrt2_v<float> *
                        std::sqrt(size / (size - 2));
            pooled += band.error_scale > 0 ? (size - 2) * noise_[b] * band.error_scale : 0;
            points += band.error_scale > 0 ? size - 2 : 0;
        }
        // Stated errors count as a few points that agree with them.
        constexpr float kStatedPoints = 4, kLeastNoise = 1e-3F;
        pooled = (pooled + kStatedPoints) / (points + kStatedPoints);
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            const FluxBand& band = curve.bands[b];
            const float expected = band.error_scale > 0 ? pooled / band.error_scale : 1;
            const float trust = band.error_scale > 0 ? kPoolPoints : kStatedPoints;
            const float own = static_cast<float>(band.size) - 2;
            noise_[b] = (own * noise_[b] + trust * expected) / (own + trust) + kLeastNoise;
        }
    }

    // The lens's height in a band. One that misses the peak has a wild source flux, so it is shrunk
    // towards zero.
    float height_of(const FluxBand& band, const BandFit& fit) const {
        constexpr float kLeastCoverage = 0.05F;  // the sum of the squared levels that halves it
        const auto top = static_cast<float>(excess);
        const float coverage =
            fit.leverage * static_cast<float>(band.size) / (square(top) * fit.weights);
        return std::max(fit.source * top * coverage / (coverage + kLeastCoverage), 0.F);
    }

    void bin_band(const Photometry& curve, const ShapeFitter& fitter, size_t b) {
        const FluxBand& band = curve.bands[b];
        const double* t = &curve.time[band.begin];
        const float *y = &curve.flux[band.begin], *w = &curve.weight[band.begin],
                    *kept = &fitter.weight[band.begin];
        const auto first_from = [&](double time) {
            return static_cast<size_t>(std::lower_bound(t, t + band.size, time) - t);
        };
        const size_t from = first_from(at[0] - kEventWidths * half_width),
                     to = first_from(at[0] + kEventWidths * half_width);
        const size_t readmitted = to - from < kFewInEvent ? to - from : 0;
        const float base = fitter.bands[b].base, height = height_of(band, fitter.bands[b]);
        const float scale = 1 / square(noise_[b]);
        for (size_t i = 0, slot = 0; i < band.size;) {
            while (edges_[slot] <= t[i]) {
                ++slot;
            }
            const double start = t[i], edge = edges_[slot];
            float weights = 0, flux = 0, delay = 0;
            for (; i < band.size && t[i] < edge; ++i) {
                const float weight = kept[i] > 0 || i - from < readmitted ? square(w[i]) : 0;
                weights += weight;
                flux += weight * (y[i] - base);
                delay += weight * static_cast<float>(t[i] - start);
            }
            if (weights > 0) {
                bins_.push_back(
                    {slot, start + delay / weights, flux / weights, weights * scale, height});
            }
        }
        ends_.push_back(bins_.size());
    }

    // Gives a Photometry room for bands of some sizes, with every weight zero.
    static void lay_out(Photometry& curve) {
        curve.size = curve.padded = 0;
        for (FluxBand& band : curve.bands) {
            band.begin = curve.padded;
            curve.padded = band.end();
            curve.size += band.size;
        }
        std::fill_n(curve.time.reserve(curve.padded), curve.padded, 0.0);
        std::fill_n(curve.flux.reserve(curve.padded), curve.padded, 0.F);
        std::fill_n(curve.weight.reserve(curve.padded), curve.padded, 0.F);
    }

    void merge(const LensShape& shape) {
        slots_.assign(edges_.size(), Slot{});
        for (const Bin& bin : bins_) {
            Slot& slot = slots_[bin.slot];
            const double height = bin.height + 1e-9;
            slot.precision += bin.precision * square(height);
            slot.flux += bin.precision * height * bin.flux;
            slot.time += bin.precision * square(height) * bin.time;
        }
        std::erase_if(slots_, [](const Slot& slot) { return !(slot.precision > 0); });
        merged.bands.assign(1, FluxBand{.source = {}, .size = slots_.size()});
        lay_out(merged);
        for (size_t i = 0; const Slot& slot : slots_) {
            merged.time[i] = slot.time / slot.precision;
            merged.flux[i] = static_cast<float>(std::clamp(slot.flux / slot.precision, -1e3, 1e3));
            merged.weight[i++] = static_cast<float>(std::clamp(slot.precision, 1e-6, 1e8));
        }
        Floats surplus{}, total{};
        level.reserve(merged.padded);
        for (size_t i = 0; i < merged.padded; i += kLanes<float>) {
            const Floats lens = shape(merged.since(at[0], i)).value / static_cast<float>(excess);
            const Floats precision = load(&merged.weight[i]), flux = load(&merged.flux[i]);
            store(&level[i], min(lens, splat(2.F)));
            // No bin counts as better than this share of the height, so that a few cannot decide.
            constexpr float kBest = 0.01F;
            const Floats say =
                lens < kBaselineLevel ? precision / (1 + square(kBest) * precision) : Floats{};
            const Floats variance = 1 / max(precision, splat(1e-6F));
            surplus += say * (square(flux - lens) - variance);
            total += say;
            store(&merged.weight[i], sqrt(precision / (1 + precision * square(kFluxFloor * flux))));
        }
        wander = std::sqrt(std::max(sum(surplus), 0.F) / (sum(total) + 1));
    }

    // The errors include the floor and the wander, so a shape is judged against both.
    void fill_bands() {
        const auto first = [&](size_t b) { return b == 0 ? 0 : ends_[b - 1]; };
        bands.bands.clear();
        for (size_t b = 0; b < ends_.size(); ++b) {
            const size_t size = ends_[b] - first(b);
            if (size >= Photometry::kLeastInBand) {
                bands.bands.push_back({.source = {.begin = first(b), .size = size}, .size = size});
            }
        }
        lay_out(bands);
        for (const FluxBand& band : bands.bands) {
            for (size_t i = 0; i < band.size; ++i) {
                const Bin& bin = bins_[band.source.begin + i];
                bands.time[band.begin + i] = bin.time;
                bands.flux[band.begin + i] = bin.flux;
                bands.weight[band.begin + i] =
                    1 / bin.precision + square(kFluxFloor * bin.flux) + square(wander * bin.height);
            }
        }
        for (size_t i = 0; i < bands.padded; i += kLanes<float>) {
            const Floats variance = load(&bands.weight[i]);
            store(&bands.weight[i], variance > 0 ? 1 / sqrt(variance) : Floats{});
        }
    }

    std::vector<double> reaches_, edges_;
    std::vector<float> noise_;
    std::vector<Bin> bins_;
    std::vector<size_t> ends_;  // of each band's bins
    std::vector<Slot> slots_;
    Buffer<float> spare_;
};

}  // namespace lcaccel
