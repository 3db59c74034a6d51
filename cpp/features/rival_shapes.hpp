// Two more bump profiles for ShapeFitter, which are fitted only to be compared with a point lens.
#pragma once

#include "kernels/finite_source.hpp"
#include "kernels/shapes.hpp"

namespace lcaccel {

// A lens that crosses a uniform disc at half its radius. The parameters are t0, log(rho tE) and
// log(rho).
class DiscShape {
  public:
    static constexpr Parameters kLowest{0, -9, -3}, kHighest{0, 9, 2.3};
    static constexpr Parameters kPriorMean{0, 0, 0}, kPriorWeight{0, 0, 1.0 / 4};

    explicit DiscShape(const Parameters& p)
        : crossing_(std::exp(p[1])), rho_(std::exp(static_cast<float>(p[2]))) {}

    double time_unit() const { return crossing_; }

    LCACCEL_INLINE ShapeValue operator()(Floats since) const {
        constexpr float kImpactSquared = 0.25F;
        const Floats z = clamp(since / static_cast<float>(crossing_), -500, 500),
                     u_squared = square(rho_) * (kImpactSquared + z * z);
        const auto disc = disc_excess(u_squared, rho_);
        const Floats by_time = -2 * square(rho_) * z * disc.by_u_squared;
        return {disc.value,
                {by_time, by_time * z, 2 * u_squared * disc.by_u_squared + disc.by_log_rho}};
    }

  private:
    double crossing_;
    float rho_;
};

// A pulse that starts from nothing at an explosion: exp(-x^2 / 2), where x = ln(1 + s z) / s and
// z = (t - peak) / width. The parameters are the peak's time, log(width) and the logarithm of the
// skew s.
class FireballShape {
  public:
    static constexpr Parameters kLowest{0, -9, -2.3}, kHighest{0, 9, 0.7};
    static constexpr Parameters kPriorMean{0, 0, -0.7}, kPriorWeight{0, 0, 2};

    explicit FireballShape(const Parameters& p)
        : width_(std::exp(p[1])), skew_(std::exp(static_cast<float>(p[2]))) {}

    double time_unit() const { return width_; }

    LCACCEL_INLINE ShapeValue operator()(Floats since) const {
        constexpr float kYoungest = 1e-6F;  // an age at which the pulse is nothing at any skew
        const Floats z = clamp(since / static_cast<float>(width_), -1e6F, 1e6F),
                     age = max(1 + skew_ * z, splat(kYoungest));
        const Floats x = clamp((log(age / kYoungest) + std::log(kYoungest)) / skew_, -6, 6);
        const Floats value = exp(x * x / -2), by_time = value * x / max(age, splat(1e-3F));
        return {value, {by_time, by_time * z, value * x * x - by_time * z}};
    }

  private:
    double width_;
    float skew_;
};

}  // namespace lcaccel
