// The two bump profiles that are fitted. Each has three parameters: a time and two logarithms.
#pragma once

#include <algorithm>
#include <array>

#include "numeric/elementary.hpp"

namespace lcaccel {

using Parameters = std::array<double, 3>;

struct ShapeValue {
    Floats value;
    std::array<Floats, 3> slope;  // by each parameter; the first is per time_unit()
};

// A - 1 for a point lens, where A = (u^2 + 2) / (u sqrt(u^2 + 4)) and u^2 = u0^2 + (t - t0)^2 /
// tE^2 (Paczynski 1986). The parameters are t0, log(u0 tE) and log(u0): data fix u0 tE far better
// than tE.
class LensShape {
  public:
    static constexpr size_t kT0 = 0, kLogWidth = 1, kLogU0 = 2;

    // Widths from 10 seconds to 22 years, and u0 from 1e-4 to 5.
    static constexpr Parameters kLowest{0, -9, -9.2}, kHighest{0, 9, 1.6};
    // A prior on log(u0), weak enough to cost under 0.1 in chi-square. It stops the parameters
    // drifting where blending leaves them undetermined.
    static constexpr Parameters kPriorMean{0, 0, -1.2}, kPriorWeight{0, 0, 1.0 / 64};

    explicit LensShape(const Parameters& p)
        : time_unit_(std::exp(p[kLogWidth])),
          u0_squared_(std::exp(2 * static_cast<float>(p[kLogU0]))),
          rate_(static_cast<float>(1 / time_unit_)) {}

    double time_unit() const { return time_unit_; }

    LCACCEL_INLINE ShapeValue operator()(Floats since) const {
        const Floats z = clamp(since * rate_, -1e6F, 1e6F),
                     q = min(u0_squared_ * (1 + z * z), splat(1e8F));
        const Floats r2 = q * (q + 4), r = sqrt(r2), sum = q + 2 + r, shared = 4 / (r2 * r * sum);
        const Floats fall = shared * sum;  // -dA/dq
        const Floats by_time = 2 * u0_squared_ * z * fall;
        return {shared * r2, {by_time, by_time * z, -2 * q * fall}};
    }

    template <class T>
    static T excess(T u_squared) {
        using std::sqrt;
        const T r = sqrt(u_squared * (u_squared + 4));
        return 4 / (r * (u_squared + 2 + r));
    }

    // How long after t0 the excess has fallen to `level`.
    double time_to(double level) const {
        const double root = std::sqrt(level * (level + 2)),
                     u_squared = 2 / (root * (1 + level + root));
        return time_unit_ * std::sqrt(std::max(u_squared / u0_squared_ - 1, 0.0));
    }

  private:
    double time_unit_;
    float u0_squared_, rate_;
};

// An exponential rise and an exponential decline, 1 / (exp(-t / rise) + exp(t / fall)), as novae
// and supernovae have. The parameters are the origin of t, log(rise) and log(fall).
class OutburstShape {
  public:
    static constexpr Parameters kLowest{0, -7, -7}, kHighest{0, 9, 9};
    static constexpr Parameters kPriorMean{0, 2, 3}, kPriorWeight{0, 1.0 / 64, 1.0 / 64};

    explicit OutburstShape(const Parameters& p)
        : rise_(std::exp(-static_cast<float>(p[1]))), fall_(std::exp(-static_cast<float>(p[2]))) {}

    double time_unit() const { return 2.0 / (rise_ + fall_); }

    LCACCEL_INLINE ShapeValue operator()(Floats since) const {
        const Floats up = clamp(since * -rise_, -17, 17), down = clamp(since * fall_, -17, 17);
        const Floats early = exp(up), late = exp(down), value = 1 / (early + late);
        const Floats a = early * value * value, b = late * value * value;
        return {value, {(b * fall_ - a * rise_) * (2 / (rise_ + fall_)), a * up, b * down}};
    }

  private:
    float rise_, fall_;
};

}  // namespace lcaccel
