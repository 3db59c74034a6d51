// A Fourier series at one frequency, fitted to each band by weighted least squares:
//     y = a_0 + sum_h (a_h cos(h x) + b_h sin(h x)),   x = 2 pi f t,   h = 1 to Harmonics.
// Every product of two terms is half a sum of two of S_m = sum w z^m, with z = exp(i x), so one
// pass over the points makes the normal equations. The terms are ordered 1, cos x, sin x, cos 2x,
// ...
#pragma once

#include "kernels/weighted.hpp"
#include "support/parallel.hpp"

namespace lcaccel {

template <size_t Harmonics>
class HarmonicFit {
  public:
    static constexpr size_t kTerms = 2 * Harmonics + 1;
    using Terms = std::array<double, kTerms>;

    double explained = 0;  // the band's part of the share of the curve's chi-square that is removed
    size_t parameters = 0;  // beside the mean

    // A band gets no more harmonics than its points can hold.
    HarmonicFit(const Weighted& points, const Band& band, double frequency)
        : frequency_(frequency) {
        parameters = 2 * std::min(Harmonics, band.size / kPointsAHarmonic);
        if (parameters > 0) {
            add_up(points, band);
            factor();
        }
    }

    // The coefficients, for values scaled as Weighted does.
    Terms coefficients() const {
        Terms x{};
        for (size_t i = parameters + 1; parameters > 0 && i-- > 0;) {
            x[i] = right_[i] / lower_[i][i];
            for (size_t j = i + 1; j <= parameters; ++j) {
                x[i] -= lower_[j][i] * x[j];
            }
        }
        return x;
    }

    // The fit's least and greatest value at the band's own times, since gaps in phase hold nothing.
    std::pair<double, double> extremes(const Weighted& points, const Band& band) const {
        const Terms x = coefficients();
        Floats low = splat(kInfinity<float>), high = -low;
        for_vectors<float>(band.size, [&](size_t k, auto inside) {
            const Complex<Floats> z = phasors(points, band.begin + k);
            Complex<Floats> power = z;
            Floats y = splat(static_cast<float>(x[0]));
            unroll<Harmonics>([&](size_t h) {
                y += power.re * static_cast<float>(x[2 * h + 1]) +
                     power.im * static_cast<float>(x[2 * h + 2]);
                power = power * z;
            });
            low = min(low, inside(y, kInfinity<float>));
            high = max(high, inside(y, -kInfinity<float>));
        });
        return {lowest(low), highest(high)};
    }

  private:
    static constexpr size_t kPointsAHarmonic = 4;
    static constexpr size_t kMostInFloat = 4096;  // points that a float can add up precisely
    // Of the band's weight, on each harmonic. It holds the terms that the phases leave free, and
    // stands well above the sums' rounding.
    static constexpr double kRidge = 2e-5;

    LCACCEL_INLINE Complex<Floats> phasors(const Weighted& points, size_t i) const {
        return phasor(
            narrow<float>([&](size_t k) { return wrap(load(points.time + i + k) * frequency_); }));
    }

    [[gnu::flatten]] void add_up(const Weighted& points, const Band& band) {
        checkpoint(band.size);
        for (size_t done = 0; done < band.size; done += kMostInFloat) {
            std::array<Complex<Floats>, kTerms> window{};
            std::array<Complex<Floats>, Harmonics + 1> data{};
            for_vectors<float>(std::min(kMostInFloat, band.size - done), [&](size_t k,
                                                                             auto inside) {
                const size_t i = band.begin + done + k;
                const auto scaled = [&](const double* x, double scale) {
                    return inside(narrow<float>([&](size_t j) { return load(x + i + j) * scale; }));
                };
                const Floats w = scaled(points.weight, points.weight_scale);
                const Floats wy = scaled(points.weighted, points.weighted_scale);
                std::array<Complex<Floats>, kTerms> z;
                z[1] = phasors(points, i);
                window[0].re += w;
                unroll<kTerms - 1>([&](auto below) {
                    constexpr size_t m = below + 1;
                    if constexpr (m > 1) {
                        z[m] = z[m / 2] * z[m - m / 2];
                    }
                    window[m] = window[m] + z[m].scaled(w);
                    if constexpr (m <= Harmonics) {
                        data[m] = data[m] + z[m].scaled(wy);
                    }
                });
            });
            unroll<kTerms>([&](size_t m) {
                window_[m] = window_[m] + Complex<double>{sum(window[m].re), sum(window[m].im)};
            });
            unroll<Harmonics>([&](size_t h) {
                right_[2 * h + 1] += sum(data[h + 1].re);
                right_[2 * h + 2] += sum(data[h + 1].im);
            });
        }
    }

    // The weighted sum of term i times term j, for j <= i.
    LCACCEL_INLINE double product(size_t i, size_t j) const {
        const Complex<double> plus = window_[(i + 1) / 2 + (j + 1) / 2];
        const Complex<double> minus = window_[(i + 1) / 2 - (j + 1) / 2];
        const bool sine_i = i > 0 && i % 2 == 0, sine_j = j > 0 && j % 2 == 0;
        if (sine_i == sine_j) {
            return (minus.re + (sine_i ? -plus.re : plus.re)) / 2;
        }
        return (plus.im + (sine_i ? minus.im : -minus.im)) / 2;
    }

    // L D L^T, with D on the diagonal of lower_. It leaves L^-1 times the right side.
    void factor() {
        if (!(window_[0].re > std::numeric_limits<float>::min())) {
            parameters = 0;
            return;
        }
        const double ridge = kRidge * window_[0].re;
        Terms inverse{};
        for (size_t i = 0; i <= parameters; ++i) {
            Terms scaled{};  // row i of L D
            double pivot = product(i, i) + (i > 0 ? ridge : 0);
            for (size_t j = 0; j < i; ++j) {
                scaled[j] = product(i, j);
                for (size_t k = 0; k < j; ++k) {
                    scaled[j] -= scaled[k] * lower_[j][k];
                }
                lower_[i][j] = scaled[j] * inverse[j];
                pivot -= scaled[j] * lower_[i][j];
                right_[i] -= lower_[i][j] * right_[j];
            }
            lower_[i][i] = std::max(pivot, ridge);
            inverse[i] = 1 / lower_[i][i];
            explained += square(right_[i]) * inverse[i];
        }
    }

    double frequency_;
    std::array<Complex<double>, kTerms> window_{};
    std::array<Terms, kTerms> lower_{};
    Terms right_{};
};

}  // namespace lcaccel
