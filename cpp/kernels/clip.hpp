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
    // Sums about an origin this many deviations from the mean lose four digits, and are redone.
    constexpr double kFarOrigin = 100;
    const double* x = values;  // rejected values become infinite, in a copy
    double origin = values[0];
    for (size_t iteration = 1;; ++iteration) {
        checkpoint(size);
        Moments known = moments(x, size, origin);
        if (std::abs(known.mean - origin) > kFarOrigin * known.deviation) {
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

// Whether point i of fluxes y, with weights w, tops a sharp peak or bottoms a dip. It does if its
// neighbours climb towards it: on both sides, or on one side by kSteepShare of the last step.
inline bool is_approached(const float* y, const float* w, size_t i, size_t last, float sigma) {
    // A neighbour climbs if it is clear of the baseline by kOffBaseline errors, and of one of the
    // kReach points beyond it by kClearStep times `sigma`. That is root 2, rounded up, since a
    // step has the noise of two points.
    constexpr size_t kReach = 2;
    constexpr float kOffBaseline = 2, kClearStep = 1.5F;
    // A spike that merely lies on a slope dwarfs the step before it.
    constexpr float kSteepShare = 0.1F;

    const float sign = y[i] > y[i - 1] ? 1 : -1;
    bool both_climb = true;
    for (const bool after : {false, true}) {
        const size_t next = after ? i + 1 : i - 1;
        float climb = 0;
        for (size_t k = 1; k <= std::min(after ? last - next : next, kReach); ++k) {
            const size_t far = after ? next + k : next - k;
            const float step = sign * (y[next] - y[far]);
            const bool clear = step * std::min(w[next], w[far]) > kClearStep * sigma &&
                               sign * y[next] * w[next] > kOffBaseline;
            climb = std::max(climb, clear ? step : 0);
        }
        if (climb > kSteepShare * sign * (y[i] - y[next])) {
            return true;
        }
        both_climb = both_climb && climb > 0;
    }
    return both_climb;
}

// Calls reject(i) for each point of the band that lies `sigma` errors above both its neighbours in
// time, or below both, unless they approach it.
template <class Reject>
void find_isolated(const Photometry& curve, const FluxBand& band, float sigma, Reject&& reject) {
    const float *y = &curve.flux[band.begin], *w = &curve.weight[band.begin];
    const size_t last = band.size - 1;
    const auto examine = [&](size_t i) {
        if (!is_approached(y, w, i, last, sigma)) {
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
