// Levenberg's method, from a different start in each lane.
#pragma once

#include "measure/objective.hpp"

namespace lcaccel::measure {

// A start, and then the lowest point found from it.
template <size_t Size>
struct Mode {
    Point<Size, double> at{};
    double cost = kInfinity<double>, chi2 = kInfinity<double>;
    Factored<Size, double> precision{};
    // An optional cost, stiffness (at[parameter] - anchor)^2, that holds it at a place in a valley.
    size_t parameter = 0;
    double anchor = 0, stiffness = 0;
};

template <class Model>
class Descent {
  public:
    static constexpr size_t kSize = Model::kSize;

    // Takes up to `steps` steps on each mode, until one promises less than `tolerance`.
    static void run(const Objective<Model>& objective, std::span<Mode<kSize>> modes, int steps,
                    double tolerance) {
        for (size_t first = 0; first < modes.size(); first += kWidth) {
            const auto own = modes.subspan(first, std::min(kWidth, modes.size() - first));
            Descent descent(objective, own);
            for (int step = 0; step < steps && descent.step(tolerance); ++step) {
            }
            descent.report(own);
        }
    }

  private:
    static constexpr double kLeastDamping = 1e-2;  // keeps an open parameter's precision positive

    struct State {
        Point<kSize> at;
        Cost<kSize> cost;
        Doubles chi2;
    };

    Descent(const Objective<Model>& objective, std::span<const Mode<kSize>> modes)
        : objective_(objective) {
        const auto each = [&](auto value) {
            return from_lanes([&](size_t i) { return value(modes[i < modes.size() ? i : 0]); });
        };
        Point<kSize> start;
        for (size_t k = 0; k < kSize; ++k) {
            start[k] = bounded(k, each([&](const auto& mode) { return mode.at[k]; }));
            held_[k] = each([&](const auto& mode) { return mode.parameter == k ? 1.0 : 0.0; });
        }
        anchor_ = each([](const auto& mode) { return mode.anchor; });
        stiffness_ = each([](const auto& mode) { return mode.stiffness; });
        best_ = evaluate(start);
    }

    static Doubles bounded(size_t k, Doubles x) {
        return clamp(x, Model::kLowest[k], Model::kHighest[k]);
    }

    State evaluate(const Point<kSize>& at) const {
        auto [cost, chi2] = objective_.template evaluate<kSize>(Model(at, objective_.frame));
        Doubles stretch = -anchor_;
        unroll<kSize>([&](size_t k) { stretch += held_[k] * at[k]; });
        cost.add(stiffness_ * stretch * stretch, 2 * stiffness_ * stretch, stiffness_, held_);
        return {at, cost, chi2};
    }

    // Says whether any lane was still moving.
    bool step(double tolerance) {
        const Cost<kSize>& here = best_.cost;
        Triangle<kSize> damped = here.curvature;
        unroll<kSize>([&](size_t k) {
            const auto blocked = here.downhill[k] > 0 ? best_.at[k] >= Model::kHighest[k]
                                                      : best_.at[k] <= Model::kLowest[k];
            damped[k][k] += blocked ? splat(1e30) : damping_;
        });
        const Point<kSize> move =
            Factored<kSize, Doubles>(damped, splat(kLeastDamping)).solve(here.downhill);
        Doubles length_squared{}, promise{};
        unroll<kSize>([&](size_t k) {
            length_squared += square(move[k]);
            promise += move[k] * here.downhill[k];
        });
        const auto moving = promise > tolerance;
        if (lane_bits(moving) == 0) {
            return false;
        }
        // The parameters are of order one, and so is the longest step.
        const Doubles shrink = 1 / sqrt(max(length_squared, splat(1.0)));
        Point<kSize> to;
        unroll<kSize>([&](size_t k) { to[k] = bounded(k, best_.at[k] + shrink * move[k]); });
        const State next = evaluate(to);
        const Doubles achieved = (here.value - next.cost.value) / (promise * shrink * (2 - shrink));
        // After a poor step, damp by the cost's own curvature along it, which about halves it.
        const Doubles along = promise / (length_squared * shrink + 1e-300);
        const Doubles damping = achieved > 0.25 ? damping_ / 5 : damping_ + along;
        damping_ = moving ? damping : damping_;
        accept(next, moving & (achieved > 0));
        return true;
    }

    void accept(const State& next, Mask<double> lanes) {
        const auto take = [&](Doubles& old, Doubles value) { old = lanes ? value : old; };
        take(best_.cost.value, next.cost.value);
        take(best_.chi2, next.chi2);
        for (size_t i = 0; i < kSize; ++i) {
            take(best_.at[i], next.at[i]);
            take(best_.cost.downhill[i], next.cost.downhill[i]);
            for (size_t j = 0; j <= i; ++j) {
                take(best_.cost.curvature[i][j], next.cost.curvature[i][j]);
            }
        }
    }

    void report(std::span<Mode<kSize>> modes) const {
        // No parameter's range is much over ten, so none is looser than this.
        constexpr double kLeastPrecision = 0.2;
        const Factored<kSize, Doubles> precision(best_.cost.curvature, splat(kLeastPrecision));
        for (size_t lane = 0; lane < modes.size(); ++lane) {
            Mode<kSize>& mode = modes[lane];
            const double cost = best_.cost.value[lane];
            mode.cost = std::isfinite(cost) ? cost : std::numeric_limits<double>::max();
            mode.chi2 = best_.chi2[lane];
            for (size_t i = 0; i < kSize; ++i) {
                mode.at[i] = best_.at[i][lane];
                mode.precision.diagonal[i] = precision.diagonal[i][lane];
                for (size_t j = 0; j < i; ++j) {
                    mode.precision.lower[i][j] = precision.lower[i][j][lane];
                }
            }
        }
    }

    const Objective<Model>& objective_;
    Point<kSize> held_{};
    Doubles anchor_{}, stiffness_{}, damping_{};
    State best_{};
};

// Sorts by cost, and drops those that lie within one sigma of a better one.
template <size_t Size>
void keep_distinct(std::vector<Mode<Size>>& modes) {
    std::ranges::sort(modes, {}, &Mode<Size>::cost);
    const auto joined = [](const Mode<Size>& better, Point<Size, double> at) {
        std::ranges::transform(at, better.at, at.begin(), std::minus{});
        at = better.precision.to_independent(at);
        double distance_squared = 0;
        for (size_t k = 0; k < Size; ++k) {
            distance_squared += square(at[k]) * better.precision.diagonal[k];
        }
        return distance_squared < 1;
    };
    auto end = modes.begin();
    for (const Mode<Size>& mode : modes) {
        if (std::none_of(modes.begin(), end, [&](const auto& m) { return joined(m, mode.at); })) {
            *end++ = mode;
        }
    }
    modes.erase(end, modes.end());
}

}  // namespace lcaccel::measure
