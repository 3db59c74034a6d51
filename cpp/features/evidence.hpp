// Two ways to weigh an explanation of a curve's residuals, without fitting it step by step.
#pragma once

#include "curve/photometry.hpp"

namespace lcaccel {

// Linear least squares on some patterns. The first `Free` are unconstrained, and the sizes of the
// rest have unit normal priors. Twice the logarithm of the odds for those is gain - cost.
template <size_t Free, size_t Patterns>
class PatternTest {
  public:
    struct Evidence {
        double absorbed = 0;  // the chi-square that the free patterns take
        double gain = 0;      // in chi-square, less the prior's
        double cost = 0;  // Occam's: it grows with how well the data could have shown the patterns
    };

    // The patterns and the residuals come weighted.
    LCACCEL_INLINE void add(const std::array<Floats, Patterns>& x, Floats residual) {
        unroll<Patterns>([&](auto i) {
            along_[i] += x[i] * residual;
            unroll<i + 1>([&](size_t j) { normal_[i][j] += x[i] * x[j]; });
        });
    }

    // By the decomposition L D L^T of the normal matrix, in which the free patterns come first.
    Evidence solve() const {
        constexpr double kRounding = 1e-5;  // of the float sums
        std::array<std::array<double, Patterns>, Patterns> l{};
        std::array<double, Patterns> d{}, y{};
        Evidence evidence;
        double volume = 1;
        for (size_t i = 0; i < Patterns; ++i) {
            d[i] = sum(normal_[i][i]);
            y[i] = sum(along_[i]);
            const double least = kRounding * d[i] + 1e-20;
            for (size_t j = 0; j < i; ++j) {
                double rest = sum(normal_[i][j]);
                for (size_t k = 0; k < j; ++k) {
                    rest -= l[i][k] * l[j][k] * d[k];
                }
                l[i][j] = rest / d[j];
                d[i] -= l[i][j] * rest;
                y[i] -= l[i][j] * y[j];
            }
            d[i] = std::max(d[i], 0.0) + least + (i < Free ? 0 : 1);
            (i < Free ? evidence.absorbed : evidence.gain) += square(y[i]) / d[i];
            volume *= i < Free ? 1 : d[i];
        }
        evidence.cost = std::log(volume);
        return evidence;
    }

  private:
    std::array<std::array<Floats, Patterns>, Patterns> normal_{};
    std::array<Floats, Patterns> along_{};
};

struct WalkEvidence {
    float cost = 0;        // -2 ln L of the best walk, less that of white noise with no misfit
    float white_cost = 0;  // the same with no walk: the chi-square
    float size = 0;        // the walk's standard deviation, averaged over the likelihood
};

// Damped random walks of eight sizes and two time scales, one to a lane, by a Kalman filter (Kelly
// et al. 2009). It judges two series at once: the fluxes of a one-band curve whose event has unit
// height, and what is left of them without `model`.
class RandomWalks {
  public:
    std::array<WalkEvidence, 2> judge(const Photometry& curve, const float* model, double width) {
        for (size_t first = 0; first < kWalks; first += kLanes<float>) {
            filter(curve, model, width, first);
        }
        return {summary(costs_[0]), summary(costs_[1])};
    }

  private:
    static constexpr size_t kWalks = 16;
    using Grid = std::array<float, kWalks>;
    static constexpr Grid kSizes{0,     0.008F, 0.02F, 0.04F, 0.08F, 0.15F, 0.27F, 0.5F,
                                 0.01F, 0.025F, 0.06F, 0.12F, 0.22F, 0.4F,  0.7F,  1.3F};
    static constexpr Grid kWidths{1, 1, 1, 1, 1, 1, 1, 1, 12, 12, 12, 12, 12, 12, 12, 12};

    // The walks' unknown mean is fitted exactly, by filtering a constant beside the two series.
    void filter(const Photometry& curve, const float* model, double width, size_t first) {
        const Floats variance = square(load(&kSizes[first]));
        const Floats rate = -1 / (load(&kWidths[first]) * static_cast<float>(width));
        Floats doubt = variance, logs{}, product = splat(1.F), ones{};
        std::array<Floats, 3> state{};
        std::array<Floats, 2> squares{}, cross{};
        for (size_t i = 0; i < curve.size; ++i) {
            const double step = curve.time[i] - curve.time[i - std::min<size_t>(i, 1)];
            const Floats memory = exp(rate * static_cast<float>(std::max(step, 0.0)));
            doubt = variance + square(memory) * (doubt - variance);
            const float precision = square(curve.weight[i]);
            const Floats ratio = 1 + max(doubt, Floats{}) * precision, kept = 1 / ratio;
            const std::array<float, 3> seen{curve.flux[i], curve.flux[i] - model[i], 1};
            std::array<Floats, 3> surprise;
            unroll<3>([&](size_t k) {
                surprise[k] = seen[k] - memory * state[k];
                state[k] = seen[k] - surprise[k] * kept;
            });
            const Floats weight = kept * precision;
            unroll<2>([&](size_t k) {
                squares[k] += weight * square(surprise[k]);
                cross[k] += weight * surprise[k] * surprise[2];
            });
            ones += weight * square(surprise[2]);
            doubt *= kept;
            product *= ratio;
            if (i % 4 == 3) {  // four ratios cannot overflow
                logs += log(std::exchange(product, splat(1.F)));
            }
        }
        unroll<2>([&](size_t k) {
            store(&costs_[k][first],
                  logs + log(product) + squares[k] - square(cross[k]) / (ones + 1e-20F));
        });
    }

    static WalkEvidence summary(const Grid& costs) {
        const float least = *std::ranges::min_element(costs);
        Floats total{}, size{};
        for (size_t first = 0; first < kWalks; first += kLanes<float>) {
            const Floats likelihood = exp((least - load(&costs[first])) / 2);
            total += likelihood;
            size += likelihood * load(&kSizes[first]);
        }
        return {least, costs[0], sum(size) / sum(total)};
    }

    std::array<Grid, 2> costs_{};
};

}  // namespace lcaccel
