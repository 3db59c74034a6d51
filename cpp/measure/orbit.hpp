// The Earth's orbit as it shifts a source's path past a lens (Gould 2004).
#pragma once

#include <algorithm>
#include <complex>
#include <numbers>

#include "support/simd.hpp"

namespace lcaccel {

// A vector on the sky: north is the real part, and east the imaginary.
using OnSky = std::complex<double>;

// The Earth's barycentric position and velocity, in au and days, at even steps of Julian date.
struct Ephemeris {
    const double* rows = nullptr;  // (size, 6)
    size_t size = 0;
    double first = 0, step = 1;
};

// The orbit as seen from one direction. Times are Julian dates less `origin`.
class ProjectedOrbit {
  public:
    struct State {
        OnSky position, velocity, acceleration;
    };

    ProjectedOrbit() = default;
    ProjectedOrbit(const Ephemeris& table, double origin, double ra_degrees, double dec_degrees)
        : table_(table), first_(table.first - origin) {
        const double ra = ra_degrees * std::numbers::pi / 180,
                     dec = dec_degrees * std::numbers::pi / 180;
        axes_ = {OnSky(-std::sin(dec) * std::cos(ra), -std::sin(ra)),
                 OnSky(-std::sin(dec) * std::sin(ra), std::cos(ra)), OnSky(std::cos(dec), 0)};
    }

    // By cubic Hermite interpolation. A time outside the table gets its nearer end.
    State at(double time) const {
        const auto last = static_cast<double>(table_.size - 1);
        const double h = table_.step, x = std::max(0.0, std::min((time - first_) / h, last));
        const double node = std::min(std::floor(x), last - 1), s = x - node;
        const double* row = table_.rows + 6 * static_cast<size_t>(node);
        const OnSky p0 = project(row), v0 = project(row + 3) * h, rise = project(row + 6) - p0,
                    v1 = project(row + 9) * h;
        const OnSky c2 = 3.0 * rise - 2.0 * v0 - v1, c3 = v0 + v1 - 2.0 * rise;
        return {p0 + s * (v0 + s * (c2 + s * c3)), (v0 + s * (2.0 * c2 + 3 * s * c3)) / h,
                (2.0 * c2 + 6 * s * c3) / (h * h)};
    }

    // The Sun's offset at `time` from the straight path that it had at `since` days before.
    OnSky offset(double time, const State& reference, double since) const {
        return reference.position + reference.velocity * since - at(time).position;
    }

  private:
    OnSky project(const double* xyz) const {
        return axes_[0] * xyz[0] + axes_[1] * xyz[1] + axes_[2] * xyz[2];
    }

    Ephemeris table_;
    double first_ = 0;
    std::array<OnSky, 3> axes_{};
};

}  // namespace lcaccel
