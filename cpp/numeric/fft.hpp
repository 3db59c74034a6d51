// A complex FFT that fills the lanes with one sequence, so a result never depends on its batch.
//
// With L lanes, N = M L values are M rows of one vector each. Stockham passes transform the
// columns; then each square of L rows is twiddled, transposed and transformed across.
#pragma once

#include <array>
#include <vector>

#include "numeric/elementary.hpp"
#include "support/buffer.hpp"

namespace lcaccel {

namespace detail {

// x exp(2 pi i Sixteenths / 16), for less than half a turn.
template <size_t Sixteenths, class V>
LCACCEL_INLINE Complex<V> rotate(Complex<V> x) {
    using T = Scalar<V>;
    constexpr T c = static_cast<T>(0.92387953251128675613),
                s = static_cast<T>(0.38268343236508977173);
    if constexpr (Sixteenths >= 4) {
        return rotate<Sixteenths - 4>(x).times_i();
    } else if constexpr (Sixteenths == 0) {
        return x;
    } else if constexpr (Sixteenths == 2) {
        return (x + x.times_i()).scaled(std::numbers::sqrt2_v<T> / 2);
    } else {
        return x * (Sixteenths == 1 ? Complex<T>{c, s} : Complex<T>{s, c});
    }
}

// The transform of x(0) to x(Radix - 1), in each lane.
template <size_t Radix, class V, class Source>
LCACCEL_INLINE std::array<Complex<V>, Radix> butterfly(Source x) {
    using T = Scalar<V>;
    if constexpr (Radix == 1) {
        return {x(0)};
    } else if constexpr (Radix == 3) {
        const Complex<V> both = x(1) + x(2), middle = x(0) - both.scaled(T{0.5});
        const Complex<V> side = (x(1) - x(2)).scaled(std::numbers::sqrt3_v<T> / 2).times_i();
        return {x(0) + both, middle + side, middle - side};
    } else if constexpr (Radix == 5) {
        constexpr T c1 = static_cast<T>(0.30901699437494742410), c2 = -T{0.5} - c1;
        constexpr T s1 = static_cast<T>(0.95105651629515357212),
                    s2 = static_cast<T>(0.58778525229247312917);
        const Complex<V> a = x(1) + x(4), b = x(2) + x(3), c = x(1) - x(4), d = x(2) - x(3);
        const Complex<V> near = x(0) + a.scaled(c1) + b.scaled(c2),
                         far = x(0) + a.scaled(c2) + b.scaled(c1);
        const Complex<V> p = (c.scaled(s1) + d.scaled(s2)).times_i(),
                         q = (c.scaled(s2) - d.scaled(s1)).times_i();
        return {x(0) + a + b, near + p, far + q, far - q, near - p};
    } else {
        const auto even = butterfly<Radix / 2, V>([&](size_t i) { return x(2 * i); });
        const auto odd = butterfly<Radix / 2, V>([&](size_t i) { return x(2 * i + 1); });
        std::array<Complex<V>, Radix> y;
        unroll<Radix / 2>([&](auto k) {
            const Complex<V> turned = rotate<k * 16 / Radix>(odd[k]);
            y[k] = even[k] + turned;
            y[k + Radix / 2] = even[k] - turned;
        });
        return y;
    }
}

}  // namespace detail

// X[k] = sum_j x[j] exp(+2 pi i j k / size).
template <class T>
class Fft {
  public:
    using Row = Complex<Vec<T>>;
    static constexpr size_t kWidth = kLanes<T>;

    // The smallest supported size that is at least `least`: 4, 5 or 6 times a power of two.
    static size_t size_for(size_t least) {
        const size_t rows = std::max({(least + kWidth - 1) / kWidth, kWidth, size_t{4}});
        const size_t quarter = std::bit_floor(rows) / 4, quarters = (rows + quarter - 1) / quarter;
        return (quarters == 7 ? 8 : quarters) * quarter * kWidth;
    }

    explicit Fft(size_t size) : rows_(size / kWidth) {
        for (size_t length = rows_; length > 1; length /= passes_.back().radix) {
            const size_t odd = length >> std::countr_zero(length);
            const size_t radix = odd > 1 ? odd : length == 16 ? 4 : std::min<size_t>(length, 8);
            passes_.push_back({radix, length / radix, pass_twiddles(length, radix)});
        }
        const Vec<T> b = nearest((lane_numbers<T>() - T{1.5}) / 4);
        unroll<3>([&](size_t c) { between_[c] = phasor(wrap(b * static_cast<T>(c + 1) / 16)); });
        across_.reserve(rows_);
        for (size_t row = 0; row < rows_; ++row) {
            across_[row] = phasor_ramp<T>(0, static_cast<double>(row) / static_cast<double>(size));
        }
    }

    size_t rows() const { return rows_; }

    // The `data` and `spare` for a run whose output may overwrite `output`, but not `other`.
    std::pair<Row*, Row*> arrange(Row* other, Row* output) const {
        return passes_.size() % 2 == 0 ? std::pair(other, output) : std::pair(output, other);
    }

    // Transforms rows() rows of `data` into `re` and `im`. `data` and `spare` are overwritten.
    void run(Row* data, Row* spare, T* re, T* im) const {
        size_t stride = 1;
        for (const Pass& pass : passes_) {
            switch (pass.radix) {
                case 2: down<2>(pass, stride, data, spare); break;
                case 3: down<3>(pass, stride, data, spare); break;
                case 4: down<4>(pass, stride, data, spare); break;
                case 5: down<5>(pass, stride, data, spare); break;
                default: down<8>(pass, stride, data, spare);
            }
            stride *= pass.radix;
            std::swap(data, spare);
        }
        across(data, re, im);
    }

  private:
    struct Pass {
        size_t radix, groups;
        Buffer<Complex<T>> twiddles;  // (radix - 1, groups)
    };

    static Buffer<Complex<T>> pass_twiddles(size_t length, size_t radix) {
        Buffer<Complex<T>> twiddles;
        const size_t groups = length / radix;
        twiddles.reserve((radix - 1) * groups);
        for (size_t r = 1; r < radix; ++r) {
            for (size_t p = 0; p < groups; p += kWidth) {
                const Row ramp =
                    phasor_ramp<T>(p, static_cast<double>(r) / static_cast<double>(length));
                for (size_t lane = 0; lane < kWidth; ++lane) {
                    twiddles[(r - 1) * groups + p + lane] = {ramp.re[lane], ramp.im[lane]};
                }
            }
        }
        return twiddles;
    }

    template <size_t Radix>
    [[gnu::flatten]] static void down(const Pass& pass, size_t stride, const Row* __restrict from,
                                      Row* __restrict to) {
        const size_t groups = pass.groups, jump = groups * stride;
        const auto group = [&](size_t p, auto turn) {
            for (size_t q = 0; q < stride; ++q) {
                const Row* x = from + p * stride + q;
                const auto y =
                    detail::butterfly<Radix, Vec<T>>([&](size_t r) { return x[r * jump]; });
                unroll<Radix>([&](size_t r) { to[(Radix * p + r) * stride + q] = turn(y[r], r); });
            }
        };
        group(0, [](Row y, size_t /*r*/) { return y; });
        const Complex<T>* twiddles = pass.twiddles.data();
        for (size_t p = 1; p < groups; ++p) {
            group(p,
                  [&](Row y, size_t r) { return r == 0 ? y : y * twiddles[(r - 1) * groups + p]; });
        }
    }

    [[gnu::flatten]] void across(const Row* __restrict from, T* __restrict re,
                                 T* __restrict im) const {
        const size_t rows = rows_;
        const Row* twiddles = across_.data();
        for (size_t next = 0; next < rows; next += kWidth) {
            if constexpr (kWidth == 16) {
                if (next + 4 == rows) {
                    return across_four(from, re, im);
                }
            }
            const size_t first = std::min(next, rows - kWidth);  // the last square may overlap
            std::array<Vec<T>, kWidth> x_re, x_im;
            unroll<kWidth>([&](size_t i) { x_re[i] = (from[first + i] * twiddles[first + i]).re; });
            transpose(x_re);
            unroll<kWidth>([&](size_t i) { x_im[i] = (from[first + i] * twiddles[first + i]).im; });
            transpose(x_im);
            const auto y =
                detail::butterfly<kWidth, Vec<T>>([&](size_t i) { return Row{x_re[i], x_im[i]}; });
            unroll<kWidth>([&](size_t k) {
                store(re + k * rows + first, y[k].re);
                store(im + k * rows + first, y[k].im);
            });
        }
    }

    // The last four rows, at a fraction of the cost of a square. With lane 4 a + b, a row's
    // transform is one over a, a twiddle, and one over b.
    void across_four(const Row* from, T* re, T* im) const {
        const size_t first = rows_ - 4;
        std::array<Row, 4> x;
        // Makes the upper two bits of the lane the index of the vector, and transforms over it.
        const auto stage = [&] {
            unroll<2>([&](size_t /*round*/) {
                const std::array<Row, 4> old = x;
                unroll<4>([&](auto i) {
                    const Row a = old[i / 2], b = old[i / 2 + 2];
                    x[i] = {interleave<i % 2>(a.re, b.re), interleave<i % 2>(a.im, b.im)};
                });
            });
            x = detail::butterfly<4, Vec<T>>([&](size_t i) { return x[i]; });
        };
        unroll<4>([&](size_t i) { x[i] = from[first + i] * across_[first + i]; });
        stage();
        unroll<3>([&](size_t c) { x[c + 1] = x[c + 1] * between_[c]; });
        stage();
        const auto scatter = [&](T* to, Vec<T> v) {
            v = shuffle<[](size_t i) { return static_cast<int>(i % 4 * 4 + i / 4); }>(v, v);
            unroll<4>([&](auto c) {
                const auto four =
                    __builtin_shufflevector(v, v, 4 * c, 4 * c + 1, 4 * c + 2, 4 * c + 3);
                std::memcpy(to + c * rows_, &four, sizeof four);
            });
        };
        unroll<4>([&](size_t d) {
            scatter(re + 4 * d * rows_ + first, x[d].re);
            scatter(im + 4 * d * rows_ + first, x[d].im);
        });
    }

    std::array<Row, 3> between_{};  // the twiddles of across_four
    size_t rows_;
    std::vector<Pass> passes_;
    Buffer<Row> across_;
};

}  // namespace lcaccel
