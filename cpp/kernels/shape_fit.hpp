// Least squares of flux = source * shape(t) + base, with a source and a base for each band.
//
// Those are solved exactly at each step (variable projection, with Kaufman's Jacobian), which
// leaves Levenberg-Marquardt three parameters however many bands there are.
#pragma once

#include "curve/photometry.hpp"
#include "kernels/shapes.hpp"

namespace lcaccel {

using Matrix3 = std::array<Parameters, 3>;

// Of a symmetric, positive definite matrix.
inline Matrix3 inverse(const Matrix3& m) {
    Matrix3 result{};
    unroll<9>([&](size_t k) {
        const size_t i = k / 3, j = k % 3, i1 = (i + 1) % 3, i2 = (i + 2) % 3, j1 = (j + 1) % 3,
                     j2 = (j + 2) % 3;
        result[i][j] = m[i1][j1] * m[i2][j2] - m[i1][j2] * m[i2][j1];
    });
    const double scale =
        1 / (m[0][0] * result[0][0] + m[0][1] * result[0][1] + m[0][2] * result[0][2]);
    unroll<9>([&](size_t k) { result[k / 3][k % 3] *= scale; });
    return result;
}

struct Trial {
    Parameters at{};
    double chi2 = kInfinity<double>, cost = kInfinity<double>;  // the cost includes the prior
    double time_unit = 1, damping = 1e-2;
    Parameters downhill{};
    Matrix3 curvature{};
    bool settled = false;
};

struct BandFit {
    float source = 0, base = 0;
    float leverage = 0;           // one over the variance of `source`
    float weights = 0, mean = 0;  // the sum of the squared weights, and the mean flux under them
};

class ShapeFitter {
  public:
    Buffer<float> weight;    // the caller fills it, and calls reweigh
    Buffer<float> residual;  // after evaluate: weighted
    Buffer<float> profile;   // after evaluate: the shape, weighted
    std::vector<BandFit> bands;
    double flat_chi2 = 0;  // of a constant

    void attach(const Photometry& curve) {
        curve_ = &curve;
        for (Buffer<float>* buffer : {&weight, &residual, &profile, &since_, &signal_, &slope_[0],
                                      &slope_[1], &slope_[2]}) {
            buffer->reserve(curve.padded);
        }
        std::copy_n(curve.weight.data(), curve.padded, weight.data());
        bands.resize(curve.bands.size());
        epoch_ = kInfinity<double>;
    }

    void reweigh() {
        Floats chi2{};
        for (size_t b = 0; b < bands.size(); ++b) {
            Floats weights{}, total{};
            for_band(b, [&](size_t i) {
                const Floats w2 = square(load(&weight[i]));
                weights += w2;
                total += w2 * load(&curve_->flux[i]);
            });
            bands[b].weights = sum(weights) + 1e-20F;
            bands[b].mean = sum(total) / bands[b].weights;
            for_band(b, [&](size_t i) {
                const Floats s = (load(&curve_->flux[i]) - bands[b].mean) * load(&weight[i]);
                store(&signal_[i], s);
                chi2 += s * s;
            });
        }
        flat_chi2 = sum(chi2);
    }

    // The fall in chi-square from a shape held fixed, in the bands where it is a brightening.
    template <class Shape>
    float gain(const Parameters& p) {
        checkpoint(curve_->padded);
        const Shape shape(p);
        const float t0 = local_time(p[0], shape.time_unit());
        float total = 0;
        for (size_t b = 0; b < bands.size(); ++b) {
            Floats gw{}, gg{}, gs{};
            for_band(b, [&](size_t i) {
                const Floats w = load(&weight[i]), g = shape(load(&since_[i]) - t0).value * w;
                gw += g * w, gg += g * g, gs += g * load(&signal_[i]);
            });
            total += square(std::max(sum(gs), 0.F)) / leverage(sum(gg), sum(gw), bands[b]);
        }
        return total;
    }

    template <class Shape>
    Trial evaluate(const Parameters& p) {
        checkpoint(curve_->padded);
        evaluated_ = p;
        const Shape shape(p);
        const float t0 = local_time(p[0], shape.time_unit());
        Floats rr{};
        std::array<Floats, 3> jr{};
        std::array<Floats, 6> jj{};
        for (size_t b = 0; b < bands.size(); ++b) {
            const std::array<Projection, 4> fit = project(shape, t0, b);
            const float source = fit[3].on_shape;
            for_band(b, [&](size_t i) {
                const Floats w = load(&weight[i]), g = load(&profile[i]);
                const auto rest = [&](size_t k, const float* x) {
                    return load(x + i) - fit[k].on_shape * g - fit[k].on_constant * w;
                };
                const Floats r = rest(3, signal_.data());
                std::array<Floats, 3> j;
                unroll<3>([&](size_t k) { j[k] = source * rest(k, slope_[k].data()); });
                store(&residual[i], r);
                rr += r * r;
                unroll<3>([&](size_t k) {
                    jr[k] += j[k] * r;
                    jj[k] += j[k] * j[k];
                    jj[3 + k] += j[k] * j[(k + 1) % 3];
                });
            });
        }
        Trial trial{.at = p, .chi2 = sum(rr), .time_unit = shape.time_unit()};
        trial.cost = trial.chi2;
        unroll<3>([&](size_t k) {
            const double pull = k == 0 ? 0 : p[k] - Shape::kPriorMean[k];
            trial.cost += Shape::kPriorWeight[k] * pull * pull;
            trial.downhill[k] = sum(jr[k]) - Shape::kPriorWeight[k] * pull;
            trial.curvature[k][k] = sum(jj[k]) + Shape::kPriorWeight[k] + 1e-6;
            trial.curvature[k][(k + 1) % 3] = trial.curvature[(k + 1) % 3][k] = sum(jj[3 + k]);
        });
        return trial;
    }

    // The parameters that `residual`, `profile` and `bands` belong to.
    const Parameters& evaluated() const { return evaluated_; }

    // Takes up to `steps` steps, until one promises less than `tolerance` of the reduced
    // chi-square.
    template <class Shape>
    void improve(Trial& best, int steps, double tolerance) {
        best.settled = false;
        for (int step = 0; step < steps; ++step) {
            const auto [move, promise] = propose<Shape>(best);
            if (!(promise >
                  tolerance * std::max(1.0, best.chi2 / static_cast<double>(curve_->size)))) {
                // In between, a small promise may only mean a cautious step.
                best.settled = best.damping < kUndamped || best.damping > 1 || !(promise > 0);
                if (best.settled) {
                    return;
                }
            }
            const Trial next = evaluate<Shape>(move);
            const double damping = best.damping, achieved = best.cost - next.cost;
            if (achieved > 0) {
                best = next;
                best.damping = std::max(damping * damping_change(achieved, promise), kLeastDamping);
            } else {
                best.damping = std::max(damping * kAfterFailure, kUndamped);
            }
        }
    }

  private:
    // Like those in lens_fit.hpp, these are part of the features' definitions.
    static constexpr double kLeastDamping = 1e-7, kUndamped = 1e-3, kAfterFailure = 8;
    // The longest step, in widths and in each logarithm: further off, the slopes mean little.
    static constexpr Parameters kLongestStep{3, 1.2, 1.2};
    static constexpr double kEpochReach = 200;  // widths, at which a float still has 1e-5 of one

    // Marquardt's rule: the better a step kept its promise, the less the next is damped.
    static double damping_change(double achieved, double promise) {
        if (achieved > 0.6 * promise) {
            return 0.05;
        }
        return achieved > 0.2 * promise ? 0.5 : 2;
    }

    struct Projection {
        float on_shape, on_constant;
    };

    template <class Body>
    LCACCEL_INLINE void for_band(size_t b, Body&& body) const {
        for (size_t i = curve_->bands[b].begin, end = curve_->bands[b].end(); i < end;
             i += kLanes<float>) {
            body(i);
        }
    }

    // The floor is the rounding of the difference, and keeps a band that the shape misses finite.
    static float leverage(float gg, float gw, const BandFit& band) {
        return std::max(gg - gw * (gw / band.weights), 1e-6F * gg) + 1e-12F;
    }

    // Times are floats about an epoch, which moves when that would blur the shape.
    float local_time(double t0, double time_unit) {
        if (!(std::abs(t0 - epoch_) < kEpochReach * time_unit)) {
            epoch_ = t0;
            for (size_t i = 0; i < curve_->padded; i += kLanes<float>) {
                store(&since_[i], curve_->since(t0, i));
            }
        }
        return static_cast<float>(t0 - epoch_);
    }

    // Fits the shape and a constant to each of its three slopes, and last to the data.
    template <class Shape>
    LCACCEL_INLINE std::array<Projection, 4> project(const Shape& shape, float t0, size_t b) {
        Floats gw{}, gg{};
        std::array<Floats, 4> xg{}, xw{};
        for_band(b, [&](size_t i) {
            const ShapeValue at = shape(load(&since_[i]) - t0);
            const Floats w = load(&weight[i]), g = at.value * w;
            store(&profile[i], g);
            gw += g * w, gg += g * g, xg[3] += g * load(&signal_[i]);
            unroll<3>([&](size_t k) {
                const Floats x = at.slope[k] * w;
                store(&slope_[k][i], x);
                xg[k] += x * g, xw[k] += x * w;
            });
        });
        BandFit& band = bands[b];
        const float mean = sum(gw) / band.weights;
        band.leverage = leverage(sum(gg), sum(gw), band);
        std::array<Projection, 4> fit{};
        unroll<4>([&](size_t k) {
            const float on_weight = k < 3 ? sum(xw[k]) : 0,
                        on_shape = (sum(xg[k]) - on_weight * mean) / band.leverage;
            fit[k] = {on_shape, on_weight / band.weights - on_shape * mean};
        });
        band.source = fit[3].on_shape;
        band.base = fit[3].on_constant + band.mean;
        return fit;
    }

    // The next parameters to try, and the fall in cost that they promise.
    template <class Shape>
    static std::pair<Parameters, double> propose(const Trial& from) {
        Matrix3 damped = from.curvature;
        for (size_t k = 0; k < 3; ++k) {
            const bool at_bound = k > 0 && (from.downhill[k] > 0 ? from.at[k] >= Shape::kHighest[k]
                                                                 : from.at[k] <= Shape::kLowest[k]);
            damped[k][k] *= at_bound ? 1e12 : 1 + from.damping;
        }
        const Matrix3 solver = inverse(damped);
        const auto dot = [](const Parameters& a, const Parameters& b) {
            return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        };
        Parameters step{};
        double longest = 1;
        for (size_t k = 0; k < 3; ++k) {
            step[k] = dot(solver[k], from.downhill);
            longest = std::max(longest, std::abs(step[k]) / kLongestStep[k]);
        }
        Parameters to = from.at;
        for (size_t k = 0; k < 3; ++k) {
            step[k] /= longest;
            to[k] = k == 0 ? to[k] + step[k] * from.time_unit
                           : std::clamp(to[k] + step[k], Shape::kLowest[k], Shape::kHighest[k]);
        }
        const Parameters bent{dot(from.curvature[0], step), dot(from.curvature[1], step),
                              dot(from.curvature[2], step)};
        return {to, 2 * dot(step, from.downhill) - dot(step, bent)};
    }

    const Photometry* curve_ = nullptr;
    Buffer<float> since_, signal_;
    std::array<Buffer<float>, 3> slope_;
    double epoch_ = 0;
    Parameters evaluated_{};
};

}  // namespace lcaccel
