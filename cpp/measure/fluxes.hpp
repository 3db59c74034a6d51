// A band's two fluxes, flux = source * (A - 1) + baseline, which are linear and solved exactly.
#pragma once

#include "measure/cost.hpp"

namespace lcaccel::measure {

// Limits on source / baseline, the share of the light that is lensed.
struct ShareLimits {
    double least = 0, most = 0;
    double slack = 0;   // how far past them is one sigma, in the same terms
    double escape = 0;  // the prior's density far past them, over that within
    bool apply = false;
};

// The normal equations, with g = A - 1 measured from its weighted mean.
struct FluxSums {
    Doubles gg, gy, mean;
    double weight;  // of a constant
    double level;   // the weighted mean of the flux, from a true zero

    // The floor is the rounding of the difference, and keeps a band that the lens misses finite.
    static Doubles centred(Doubles gg, Doubles mean, double weight) {
        return max(gg - mean * mean * weight, 1e-13 * gg) + 1e-60;
    }
};

struct Fluxes {
    Doubles source, baseline;
};

// How far fluxes lie past a limit f: excess = source - f baseline, or 0 within the limits.
struct Overshoot {
    Doubles limit, excess;
    Doubles lever;     // d excess / d source, at a fixed mean flux
    Doubles variance;  // of the excess

    Overshoot(const Fluxes& fluxes, const FluxSums& sums, const ShareLimits& limits) {
        const Doubles over = fluxes.source - limits.most * fluxes.baseline,
                      under = fluxes.source - limits.least * fluxes.baseline;
        limit = over > 0 ? splat(limits.most) : splat(limits.least);
        excess = over > 0 ? over : min(under, Doubles{});
        lever = 1 + limit * sums.mean;
        variance = square(lever) / sums.gg + square(limit) / sums.weight +
                   square(limits.slack * fluxes.baseline);
    }
};

inline Fluxes fluxes_with(Doubles source, const FluxSums& sums) {
    return {source, sums.level - source * sums.mean};
}

// The likeliest fluxes that keep limits with no slack, given those that ignore them.
inline Fluxes within(const Fluxes& fluxes, const FluxSums& sums, const ShareLimits& limits) {
    if (!limits.apply || limits.slack > 0) {
        return fluxes;
    }
    const Overshoot past(fluxes, sums, limits);
    const Doubles pull = past.excess / past.variance, fall = pull * past.lever / sums.gg;
    return {fluxes.source - fall,
            fluxes.baseline + fall * sums.mean + pull * past.limit / sums.weight};
}

}  // namespace lcaccel::measure
