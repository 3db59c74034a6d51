// Elementary functions on vectors, good to a few units in the last place.
#pragma once

#include <array>
#include <numbers>

#include "support/simd.hpp"

namespace lcaccel {

template <class T>
struct Complex {
    T re, im;

    LCACCEL_INLINE friend Complex operator+(Complex a, Complex b) {
        return {a.re + b.re, a.im + b.im};
    }
    LCACCEL_INLINE friend Complex operator-(Complex a, Complex b) {
        return {a.re - b.re, a.im - b.im};
    }
    template <class U>
    LCACCEL_INLINE Complex operator*(Complex<U> b) const {
        return {re * b.re - im * b.im, re * b.im + im * b.re};
    }
    template <class U>
    LCACCEL_INLINE Complex scaled(U factor) const {
        return {re * factor, im * factor};
    }
    LCACCEL_INLINE Complex times_i() const { return {-im, re}; }
    LCACCEL_INLINE T norm() const { return re * re + im * im; }
};

template <class T>
constexpr T square(T x) {
    return x * x;
}

namespace detail {

// A number whose last place is 1.
template <class T>
inline constexpr T kWhole = T{1.5} / std::numeric_limits<T>::epsilon();

}  // namespace detail

// The nearest integer, for values below 2^22 (float) or 2^51 (double).
template <Vector V>
LCACCEL_INLINE V nearest(V x) {
    return (x + detail::kWhole<Scalar<V>>)-detail::kWhole<Scalar<V>>;
}

// A phase in turns, reduced to [-1/2, 1/2].
template <Vector V>
LCACCEL_INLINE V wrap(V turns) {
    return turns - nearest(turns);
}

namespace detail {

// The sum over k below Terms of x^k / (First + Step k)!.
template <size_t Terms, size_t First, size_t Step, Vector V>
LCACCEL_INLINE V factorial_series(V x) {
    static constexpr auto coefficients = [] {
        std::array<Scalar<V>, Terms> result{};
        double factorial = 1;
        for (size_t k = 0, n = 1; k < Terms; ++k) {
            for (; n <= First + Step * k; ++n) {
                factorial *= static_cast<double>(n);
            }
            result[Terms - 1 - k] = static_cast<Scalar<V>>(1 / factorial);
        }
        return result;
    }();
    V total = splat(coefficients[0]);
    unroll<Terms - 1>([&](size_t k) { total = total * x + coefficients[k + 1]; });
    return total;
}

template <Vector V>
inline constexpr bool kIsFloat = std::is_same_v<Scalar<V>, float>;

}  // namespace detail

// {1 - cos, sin} of a phase in [-1/2, 1/2] turns. Both keep their relative precision near zero.
template <Vector V>
LCACCEL_INLINE Complex<V> versine_sine(V turns) {
    constexpr size_t terms = detail::kIsFloat<V> ? 7 : 11;
    const V half = turns * std::numbers::pi_v<Scalar<V>>;
    const V sine = half * detail::factorial_series<terms, 1, 2>(-half * half);
    const V cosine = detail::factorial_series<terms, 0, 2>(-half * half);
    return {(sine + sine) * sine, (sine + sine) * cosine};
}

// exp(2 pi i turns), for a phase in [-1/2, 1/2].
template <Vector V>
LCACCEL_INLINE Complex<V> phasor(V turns) {
    const auto [versine, sine] = versine_sine(turns);
    return {1 - versine, sine};
}

// exp(2 pi i step j) in lane l, where j = first + l.
template <class T>
Complex<Vec<T>> phasor_ramp(size_t first, double step) {
    const auto part = [&](size_t k) {
        return phasor(wrap((lane_numbers<double>() + static_cast<double>(first + k)) * step));
    };
    return {narrow<T>([&](size_t k) { return part(k).re; }),
            narrow<T>([&](size_t k) { return part(k).im; })};
}

// The argument is clamped to [-80, 80].
template <Vector V>
LCACCEL_INLINE V exp(V x) {
    using T = Scalar<V>;
    using Bits = Mask<T>;
    constexpr T ln2_high = 0.693359375;  // short enough that its product with n is exact
    constexpr auto ln2_low = static_cast<T>(-2.121944400546905827679e-4);
    x = clamp(x, -80, 80);
    const V n = nearest(x * std::numbers::log2e_v<T>);
    const V series = detail::factorial_series<detail::kIsFloat<V> ? 8 : 14, 0, 1>(x - n * ln2_high -
                                                                                  n * ln2_low);
    // The low bits of n + kWhole are n. AVX2 has no instruction to convert doubles to integers.
    const Bits whole =
        std::bit_cast<Bits>(n + detail::kWhole<T>) - std::bit_cast<Scalar<Bits>>(detail::kWhole<T>);
    const Bits exponent = whole * (Scalar<Bits>{1} << (std::numeric_limits<T>::digits - 1));
    return std::bit_cast<V>(std::bit_cast<Bits>(series) + exponent);
}

// For finite x of 1 or more.
LCACCEL_INLINE Floats log(Floats x) {
    using Bits = Mask<float>;
    constexpr int one = 1 << 23;
    const Bits bits = std::bit_cast<Bits>(x);
    const Bits exponent = (bits - std::bit_cast<int>(std::numbers::sqrt2_v<float> / 2)) >> 23;
    const Floats mantissa = std::bit_cast<Floats>(bits - exponent * one);
    const Floats s = (mantissa - 1) / (mantissa + 1);
    const Floats s2 = s * s;
    return __builtin_convertvector(exponent, Floats) * std::numbers::ln2_v<float> +
           s * (2 + s2 * (2.F / 3 + s2 * (2.F / 5 + s2 * (2.F / 7))));
}

LCACCEL_INLINE Floats logistic(Floats x) { return 1 / (1 + exp(-x)); }
inline float logistic(float x) { return 1 / (1 + std::exp(-x)); }

}  // namespace lcaccel
