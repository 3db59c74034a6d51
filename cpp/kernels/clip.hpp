// Two ways to reject outliers.
#pragma once

#include "curve/photometry.hpp"

namespace lcaccel {

struct SigmaClipOptions {
    double lower = 3, upper = 3;
    size_t iterations = 5;
    bool about_median = true;
};

// Iterative sigma clipping, as astropy's: the bounds of the last iteration, for one or more values.
inline std::pair<double, double> sigma_clip_bounds(const double* values, size_t size,
                                                   const SigmaClipOptions& options,
                                                   Buffer<double>& spare) {
    const double* x = values;  // rejected values become infinite, in a copy
    double origin = values[0];
    for (size_t iteration = 1;; ++iteration) {
        checkpoint(size);
        Moments known = moments(x, size, origin);
        if (std::abs(known.mean - origin) > 100 * known.deviation) {  // the sums lost their digits
            known = moments(x, size, std::clamp(known.mean, known.lowest, known.highest));
        }
        double centre = known.mean;
        if (options.about_median) {
            const auto [lower, upper] = middle_values(x, size, known);
            centre = (lower + upper) / 2;
        }
        const double low = centre - options.lower * known.deviation,
                     high = centre + options.upper * known.deviation;
        if (iteration >= options.iterations || (low <= known.lowest && known.highest <= high)) {
            return {low, high};
        }
        double* kept = spare.reserve(size);
        Doubles least = splat(kInfinity<double>);
        for_vectors<double>(size, [&](size_t i, auto inside) {
            Doubles v = inside(load(x + i), kInfinity<double>);
            v = v >= low ? v : splat(kInfinity<double>);
            v = v <= high ? v : splat(kInfinity<double>);
            store(kept + i, v);
            least = min(least, v);
        });
        x = kept;
        origin = lowest(least);
        if (origin == kInfinity<double>) {
            return {low, high};
        }
    }
}

// Calls reject(i) for each point of the band that lies `sigma` errors above both its neighbours in
// time, or below both. A sharp peak is spared: there the neighbours climb towards the point, on
// both sides, or on one side by a tenth of the last step.
template <class Reject>
void find_isolated(const Photometry& curve, const FluxBand& band, float sigma, Reject&& reject) {
    const float *y = &curve.flux[band.begin], *w = &curve.weight[band.begin];
    const size_t last = band.size - 1;
    const auto examine = [&](size_t i) {
        const float sign = y[i] > y[i - 1] ? 1 : -1;
        int sides = 0;
        for (const bool after : {false, true}) {
            const size_t next = after ? i + 1 : i - 1,
                         beyond = std::min<size_t>(after ? last - next : next, 2);
            float climb = 0;
            for (size_t k = 1; k <= beyond; ++k) {
                const size_t far = after ? next + k : next - k;
                const float step = sign * (y[next] - y[far]);
                const bool clear =
                    step * std::min(w[next], w[far]) > 1.5F * sigma && sign * y[next] * w[next] > 2;
                climb = std::max(climb, clear ? step : 0);
            }
            sides += climb > 0.1F * sign * (y[i] - y[next]) ? 2 : climb > 0 ? 1 : 0;
        }
        if (sides < 2) {
            reject(i);
        }
    };
    for_vectors<float>(last - 1, [&](size_t i, auto inside) {
        const Floats here = load(y + i + 1), own = load(w + i + 1);
        const Floats before = (here - load(y + i)) * min(own, load(w + i));
        const Floats after = (here - load(y + i + 2)) * min(own, load(w + i + 2));
        for_lanes(lane_bits(inside(max(min(before, after), -max(before, after))) > sigma), i + 1,
                  examine);
    });
}

}  // namespace lcaccel
