// The magnification of a uniform disc of radius rho by a point lens at distance u from its centre,
// both in Einstein radii. It is good to 1e-5 of A for any rho from 1e-5 to 100.
#pragma once

#include "numeric/elementary.hpp"

namespace lcaccel {

// A - 1, and its slopes by u^2 and by log(rho).
template <class V>
struct DiscExcess {
    V value, by_u_squared, by_log_rho;
};

namespace detail {

// Beyond this many source radii, the term that far_from_disc leaves out is under 5e-6 of A.
inline constexpr float kFarRadii = 10;

// A point source, and the quadrupole term rho^2 / 8 laplacian(A) = 4 rho^2 q (q + 1) / r^5, where
// q = u^2 and r^2 = q (q + 4) (Gould 2008).
template <Vector V>
LCACCEL_INLINE DiscExcess<V> far_from_disc(V q, V rho_squared) {
    const V r2 = q * (q + 4), r = sqrt(r2), total = q + 2 + r, shared = 1 / (r2 * r * total);
    const V per_r3 = shared * total, per_r2 = per_r3 * r;
    const V spread = 4 * rho_squared * per_r2 * per_r3, quadrupole = spread * q * (q + 1);
    return {4 * shared * r2 + quadrupole,
            spread * (2 * q + 1) - 5 * (q + 2) * per_r2 * quadrupole - 4 * per_r3, 2 * quadrupole};
}

struct EllipticIntegrals {
    Doubles first, second, third;
};

// The complete integrals K(k), E(k) and Pi(n, k), given sqrt(1 - k^2) and sqrt(1 - n). The first
// two come from the arithmetic-geometric mean, and the third from the same steps (Bulirsch 1969).
inline EllipticIntegrals elliptic_integrals(Doubles kc, Doubles p) {
    constexpr int kMostSteps = 7;     // enough down to kc = 5e-7
    constexpr double kAgreed = 1e-6;  // the error is about its square
    Doubles m = splat(1.0), a = m, b = 1 / p, deficit = (1 - kc * kc) / 2;
    double scale = 1;  // of m and kc, which double at each step
    for (int step = 0; step < kMostSteps; ++step) {
        const Doubles product = kc * m, per_p = 1 / p, g = product * per_p;
        const Doubles next_a = a + b * per_p;
        b = 2 * (b + a * g);
        a = next_a;
        p += g;
        scale *= 2;
        deficit += square(m - kc) / (2 * scale);
        const auto apart = m - kc > kAgreed * m;
        m += kc;
        if (lane_bits(apart) == 0) {
            break;
        }
        kc = 2 * sqrt(product);
    }
    const Doubles first = std::numbers::pi / 2 * scale / m;
    return {first, first * (1 - deficit), std::numbers::pi / 2 * (a * m + b) / (m * (m + p))};
}

// Witt and Mao (1994), equation 9. The slopes are integrals of the point source's A around the
// limb, which come down to the same three functions.
inline DiscExcess<Doubles> near_disc(Doubles u, Doubles rho) {
    // The formulas are 0 / 0 at the centre and on the limb, where A itself is smooth or nearly so.
    constexpr double kCentre = 1e-4, kLimb = 1e-6;
    u = max(u, kCentre * rho);
    u = abs(u - rho) < kLimb * rho ? rho * (1 + kLimb) : u;
    const Doubles rho2 = rho * rho;
    const Doubles inner = u - rho, outer = u + rho, root = sqrt(4 + inner * inner);
    const Doubles p = abs(inner) / outer;
    const auto [first, second, third] = elliptic_integrals(p * sqrt(4 + outer * outer) / root, p);
    const Doubles scale = 2 / (std::numbers::pi * outer * root);
    const Doubles i0 = scale * first, i1 = scale * inner * inner * third;
    const Doubles gain = (outer * root * second / std::numbers::pi -
                          inner * outer * (8 + inner * outer) * i0 / 2 + 2 * (1 + rho2) * i1) /
                         (2 * rho2);
    return {gain - 1, (rho2 * gain - (1 + rho2) * i1 - (3 * rho2 - u * u) * i0) / (u * u * rho2),
            2 * (i1 + 2 * i0 - gain)};
}

}  // namespace detail

// Takes u^2, up to 1e8. Only a vector that has a point near the disc pays for elliptic integrals.
template <Vector V>
LCACCEL_INLINE DiscExcess<V> disc_excess(V u_squared, V rho) {
    using T = Scalar<V>;
    const V edge = square(T{detail::kFarRadii} * rho);
    const auto is_near = u_squared < edge;
    const DiscExcess<V> far = detail::far_from_disc(max(u_squared, edge), rho * rho);
    if (lane_bits(is_near) == 0) [[likely]] {
        return far;
    }
    std::array<T, kLanes<T>> lanes, radii;
    store(lanes.data(), min(u_squared, edge));
    store(radii.data(), rho);
    std::array<DiscExcess<Doubles>, kLanes<T> / kLanes<double>> near;
    for (size_t k = 0; k < near.size(); ++k) {
        const size_t first = k * kLanes<double>;
        near[k] = detail::near_disc(sqrt(load_wide(&lanes[first])), load_wide(&radii[first]));
    }
    const auto joined = [&](Doubles DiscExcess<Doubles>::* part) {
        return narrow<T>([&](size_t k) { return near[k / kLanes<double>].*part; });
    };
    return {is_near ? joined(&DiscExcess<Doubles>::value) : far.value,
            is_near ? joined(&DiscExcess<Doubles>::by_u_squared) : far.by_u_squared,
            is_near ? joined(&DiscExcess<Doubles>::by_log_rho) : far.by_log_rho};
}

template <Vector V>
LCACCEL_INLINE DiscExcess<V> disc_excess(V u_squared, Scalar<V> rho) {
    return disc_excess(u_squared, splat(rho));
}

// The same for a point source.
template <Vector V>
LCACCEL_INLINE DiscExcess<V> point_excess(V q) {
    const V r2 = q * (q + 4), r = sqrt(r2), total = q + 2 + r, shared = 4 / (r2 * r * total);
    return {shared * r2, -shared * total, V{}};
}

}  // namespace lcaccel
