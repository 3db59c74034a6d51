// Where each model's search begins, given the best point lens so far.
#pragma once

#include <vector>

#include "kernels/shapes.hpp"
#include "measure/models.hpp"

namespace lcaccel::measure {

// How long after its closest approach a point lens has half its excess.
inline double half_width(const Lens& lens) {
    const LensShape shape({0, std::log(lens.u0 * lens.t_E), std::log(lens.u0)});
    return std::max(shape.time_to(LensShape::excess(square(lens.u0)) / 2), 1e-9);
}

// The quick fit may have run down the valley of u0 and t_E, put a peak that is yet to come on the
// lens itself, or stretched to follow the baseline. These look alike at the frame's origin.
inline void point_lens_starts(const Lens& quick, const Frame& frame, std::vector<Lens>& starts) {
    struct Change {
        double separation, stretch;
    };
    constexpr std::array<Change, 3> kChanges{{{0.08, 1}, {0.6, 1.3}, {0.3, 0.25}}};
    constexpr double kSteepest = 1.5;
    const auto [psi, log_distance, log_separation] = PointLens::place(quick, frame);
    const double angle = std::clamp(psi, -kSteepest, kSteepest);
    starts = {quick};
    for (const auto [separation, stretch] : kChanges) {
        const double distance = stretch * std::exp(log_distance);
        starts.push_back({frame.origin + distance * std::tanh(angle), distance / separation,
                          separation / std::cosh(angle)});
    }
}

// Had the latest points drawn the peak to themselves, the others would want a wider one.
inline void earlier_starts(const Lens& best, const Frame& frame, std::vector<Lens>& starts) {
    constexpr double kTypicalU0 = 0.3;
    const double width = std::hypot(best.t0 - frame.origin, best.u0 * best.t_E);
    starts = {best};
    for (const double stretch : {2, 8, 32}) {
        starts.push_back(
            {frame.origin + stretch * width, stretch * width / kTypicalU0, kTypicalU0});
    }
}

// Sources that the lens misses, grazes and crosses, each as wide in time as the point lens's peak.
inline void finite_source_starts(const Lens& point, std::vector<Lens>& starts) {
    starts.clear();
    // u0 / rho, and rho over the point lens's u0. Most of these give about the same height.
    constexpr std::array<std::pair<double, double>, 8> kShapes{
        {{4, 0.25}, {1.5, 0.7}, {1.1, 1.2}, {0.85, 1.5}, {0.6, 1.8}, {0.3, 2}, {0.7, 3}, {0.3, 5}}};
    for (const auto& [impact, size] : kShapes) {
        const double rho = size * point.u0;
        starts.push_back({point.t0, point.t_E, impact * rho, rho});
    }
    // A flat top misleads the point lens about the blending, and so about t_E.
    for (const double rho : {0.03, 0.3, 1.0, 3.0}) {
        for (const double impact : {0.3, 0.8}) {
            const double crossing = 0.9 * half_width(point) / std::sqrt(1 - square(impact));
            starts.push_back({point.t0, crossing / rho, impact * rho, rho});
        }
    }
}

// Both signs of u0. The part of pi_E along the Earth's acceleration skews the curve and is easily
// found. The part across it mimics blending, and has several minima (Smith, Mao and Paczynski
// 2003).
inline void parallax_starts(const Lens& point, const Frame& frame, std::vector<Lens>& starts) {
    struct Change {
        OnSky parallax;
        double blending;  // multiplies t_E, and divides u0
    };
    const std::array<Change, 8> changes{{{{0, 0}, 1},
                                         {{0, 0.25}, 1},
                                         {{0, -0.25}, 1},
                                         {{0, 0.9}, 0.6},
                                         {{0, -0.9}, 0.6},
                                         {{0.3, 0}, 0.5},
                                         {{-0.3, 0}, 0.5},
                                         {{0, 0}, 2.5}}};
    const OnSky along = std::polar(1.0, std::arg(frame.earth.acceleration));
    starts.clear();
    for (const auto& [parallax, blending] : changes) {
        for (const double sign : {1, -1}) {
            const OnSky pi = parallax * along;
            starts.push_back({point.t0, point.t_E * blending, sign * point.u0 / blending, 0,
                              pi.real(), pi.imag()});
        }
    }
}

}  // namespace lcaccel::measure
