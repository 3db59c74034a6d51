// Every point's departure from one lens, the reference, and the weight that it earns.
#pragma once

#include "curve/photometry.hpp"
#include "measure/fluxes.hpp"
#include "measure/models.hpp"

namespace lcaccel::measure {

// In the units of the Photometry.
struct BandState {
    double zero = 0;                  // the flux of no light
    double source = 0, baseline = 0;  // the baseline is from `zero`
    float scatter = 1;                // from point to point, over the Photometry's errors
    float spread = 1;                 // about the reference, over that scatter
    ShareLimits limits;
};

class Residuals {
  public:
    Buffer<float> excess, residual;  // A - 1, and the flux less the reference
    Buffer<float> weight;            // one over the error in use. The caller gives the first.
    std::vector<BandState> bands;

    void attach(const Photometry& curve, const float* first_weights) {
        curve_ = &curve;
        excess.reserve(curve.padded);
        residual.reserve(curve.padded);
        std::copy_n(first_weights, curve.padded, weight.reserve(curve.padded));
        bands.assign(curve.bands.size(), {});
        fixed_after_ = kInfinity<double>;
        for (size_t b = 0; b < bands.size(); ++b) {
            bands[b].zero = -curve.bands[b].median / curve.bands[b].unit;
        }
    }

    // Must come before a frame that has this orbit.
    void locate_earth(const ProjectedOrbit& orbit) {
        double *north = north_.reserve(curve_->padded), *east = east_.reserve(curve_->padded);
        for (size_t i = 0; i < curve_->padded; ++i) {
            const OnSky position = orbit.at(curve_->time[i]).position;
            north[i] = position.real();
            east[i] = position.imag();
        }
    }

    // Makes a model the reference, with fluxes by least squares under the present weights.
    template <class Model>
    void subtract(const Model& model, const Frame& frame) {
        for (size_t b = 0; b < bands.size(); ++b) {
            const FluxBand& band = curve_->bands[b];
            checkpoint(band.size);
            Doubles ww{}, gw{}, gg{}, yw{}, gy{};
            for (size_t i = band.begin; i < band.end(); i += kLanes<float>) {
                store(&excess[i], narrow<float>([&](size_t k) {
                    const Doubles g = model(moment(i + k, frame)).value;
                    const Doubles w = square(load_wide(&weight[i + k])),
                                  y = load_wide(&curve_->flux[i + k]);
                    ww += w, gw += g * w, gg += g * g * w, yw += y * w, gy += g * y * w;
                    return g;
                }));
            }
            BandState& state = bands[b];
            const double total = sum(ww) + 1e-30, level = sum(yw) / total;
            const Doubles mean = splat(sum(gw) / total);
            const FluxSums sums{FluxSums::centred(splat(sum(gg)), mean, total),
                                splat(sum(gy) - level * sum(gw)), mean, total, level - state.zero};
            const Fluxes fluxes = within(fluxes_with(sums.gy / sums.gg, sums), sums, state.limits);
            state.source = fluxes.source[0];
            state.baseline = fluxes.baseline[0];
            for (size_t i = band.begin; i < band.end(); i += kLanes<float>) {
                const Floats miss = narrow<float>([&](size_t k) {
                    return load_wide(&curve_->flux[i + k]) - (state.baseline + state.zero) -
                           state.source * load_wide(&excess[i + k]);
                });
                store(&residual[i], clamp(miss, -1e9F, 1e9F));
            }
        }
    }

    // Rescales each band's errors to its scatter. A point further than kFarthest from the reference
    // is given the error that puts it there: it can still draw a model that explains it, and hardly
    // moves one that does not.
    // `trusting` stops halfway there, in the logarithm, for a reference that is known to be crude.
    void reweigh(bool trusting) {
        constexpr float kFarthest = 3.5;
        for (size_t b = 0; b < bands.size(); ++b) {
            const FluxBand& band = curve_->bands[b];
            checkpoint(band.size);
            const auto miss = [&](size_t i) {
                return load(&residual[band.begin + i]) * load(&curve_->weight[band.begin + i]);
            };
            const float steps = trimmed_mean<float>(
                band.size - 1, [&](size_t i) { return abs(miss(i + 1) - miss(i)); });
            const float misses =
                trimmed_mean<float>(band.size, [&](size_t i) { return abs(miss(i)); });
            BandState& state = bands[b];
            state.scatter = std::max(steps * kSigmaPerMeanAbsolute / std::numbers::sqrt2_v<float>,
                                     least_scatter(band));
            state.spread = std::max(misses * kSigmaPerMeanAbsolute / state.scatter, 1.F);
            const float limit = kFarthest * state.spread * state.scatter;
            for (size_t i = 0; i < band.size; i += kLanes<float>) {
                const Floats share = limit / max(abs(miss(i)), splat(limit));
                const Floats kept = trusting ? sqrt(share) : share;
                store(&weight[band.begin + i],
                      load(&curve_->weight[band.begin + i]) * kept / state.scatter);
            }
        }
        fix_weights_after(fixed_after_, fixed_share_);
    }

    // Gives the points after a time this share of their full weight, however far off they lie.
    void fix_weights_after(double time, float share) {
        fixed_after_ = time, fixed_share_ = share;
        for (size_t b = 0; b < bands.size(); ++b) {
            const FluxBand& band = curve_->bands[b];
            const double *first = &curve_->time[band.begin], *end = first + band.size;
            const auto earlier = static_cast<size_t>(std::upper_bound(first, end, time) - first);
            for (size_t i = band.begin + earlier; i < band.begin + band.size; ++i) {
                weight[i] = share * curve_->weight[i] / bands[b].scatter;
            }
        }
    }

    // The mean time, weighted by the square of the reference's significance.
    double centre_of_signal() const {
        Doubles weights{}, total{};
        for (size_t b = 0; b < bands.size(); ++b) {
            const FluxBand& band = curve_->bands[b];
            const double source = std::max(bands[b].source, 1e-30);
            for (size_t i = band.begin; i < band.end(); i += kWidth) {
                const Doubles w = square(source * load_wide(&excess[i]) * load_wide(&weight[i]));
                weights += w;
                total += w * load(&curve_->time[i]);
            }
        }
        return sum(total) / (sum(weights) + 1e-300);
    }

  private:
    // A fit leaves few points too little to show their noise, so they keep most of their stated
    // errors, or without any, most of the scatter that they had before it.
    static float least_scatter(const FluxBand& band) {
        constexpr float kFewStated = 30, kFewUnstated = 4, kLeastOfStated = 0.1F;
        const auto points = static_cast<float>(band.size);
        if (band.error_scale > 0) {
            return std::max(kFewStated / (kFewStated + points), kLeastOfStated) / band.error_scale;
        }
        return std::max(square(kFewUnstated / (kFewUnstated + points)), 1e-4F);
    }

    LCACCEL_INLINE Moment moment(size_t i, const Frame& frame) const {
        const Doubles since = load(&curve_->time[i]) - frame.origin;
        if (frame.orbit == nullptr) {
            return {since, Doubles{}, Doubles{}};
        }
        const auto& [position, velocity, acceleration] = frame.earth;
        return {since, position.real() + velocity.real() * since - load(&north_[i]),
                position.imag() + velocity.imag() * since - load(&east_[i])};
    }

    const Photometry* curve_ = nullptr;
    Buffer<double> north_, east_;  // the Earth's position at each point
    double fixed_after_ = kInfinity<double>;
    float fixed_share_ = 1;
};

}  // namespace lcaccel::measure
