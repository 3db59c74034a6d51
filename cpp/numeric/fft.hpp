// A complex FFT that fills the lanes with one sequence, so a result never depends on its batch.
//
// With L lanes, N = M L values are L segments of M. A first pass transforms across the segments and
// transposes, which leaves M rows of one vector each. Their columns are then transformed in place,
// by decimation in time and depth first, so that all but the last passes stay in the cache.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "numeric/elementary.hpp"
#include "support/buffer.hpp"

namespace lcaccel {

template <class T>
LCACCEL_INLINE void store_interleaved(T* to, Complex<Vec<T>> z) {
    store(to, interleave<0>(z.re, z.im));
    store(to + kLanes<T>, interleave<1>(z.re, z.im));
}

namespace detail {

// Complex numbers whose real and imaginary parts alternate in one vector.
template <class T>
struct Interleaved {
    Vec<T> v;

    LCACCEL_INLINE Interleaved operator+(Interleaved b) const { return {v + b.v}; }
    LCACCEL_INLINE Interleaved operator-(Interleaved b) const { return {v - b.v}; }
    LCACCEL_INLINE Interleaved operator*(Complex<T> b) const {
        return scaled(b.re) + times_i().scaled(b.im);
    }
    LCACCEL_INLINE Interleaved scaled(T factor) const { return {v * factor}; }
    LCACCEL_INLINE Interleaved times_i() const {
        const Vec<T> signs = interleave<0>(splat(T{-1}), splat(T{1}));
        return {shuffle<[](size_t i) { return static_cast<int>(i ^ 1); }>(v, v) * signs};
    }
};

// x exp(2 pi i Sixteenths / 16), for less than half a turn.
template <size_t Sixteenths, class T, class Z>
LCACCEL_INLINE Z rotate(Z x) {
    constexpr T c = static_cast<T>(0.92387953251128675613),
                s = static_cast<T>(0.38268343236508977173);
    if constexpr (Sixteenths >= 4) {
        return rotate<Sixteenths - 4, T>(x).times_i();
    } else if constexpr (Sixteenths == 0) {
        return x;
    } else if constexpr (Sixteenths == 2) {
        return (x + x.times_i()).scaled(std::numbers::sqrt2_v<T> / 2);
    } else {
        return x * (Sixteenths == 1 ? Complex<T>{c, s} : Complex<T>{s, c});
    }
}

// The transform of x(0) to x(Radix - 1), in each lane.
template <size_t Radix, class T, class Source, class Z = std::invoke_result_t<Source, size_t>>
LCACCEL_INLINE std::array<Z, Radix> butterfly(Source x) {
    if constexpr (Radix == 1) {
        return {x(0)};
    } else if constexpr (Radix == 3) {
        const Z both = x(1) + x(2), middle = x(0) - both.scaled(T{0.5});
        const Z side = (x(1) - x(2)).scaled(std::numbers::sqrt3_v<T> / 2).times_i();
        return {x(0) + both, middle + side, middle - side};
    } else if constexpr (Radix == 5) {
        constexpr T c1 = static_cast<T>(0.30901699437494742410), c2 = -T{0.5} - c1;
        constexpr T s1 = static_cast<T>(0.95105651629515357212),
                    s2 = static_cast<T>(0.58778525229247312917);
        const Z a = x(1) + x(4), b = x(2) + x(3), c = x(1) - x(4), d = x(2) - x(3);
        const Z near = x(0) + a.scaled(c1) + b.scaled(c2), far = x(0) + a.scaled(c2) + b.scaled(c1);
        const Z p = (c.scaled(s1) + d.scaled(s2)).times_i(),
                q = (c.scaled(s2) - d.scaled(s1)).times_i();
        return {x(0) + a + b, near + p, far + q, far - q, near - p};
    } else {
        const auto even = butterfly<Radix / 2, T>([&](size_t i) { return x(2 * i); });
        const auto odd = butterfly<Radix / 2, T>([&](size_t i) { return x(2 * i + 1); });
        std::array<Z, Radix> y;
        unroll<Radix / 2>([&](auto k) {
            const Z turned = rotate<k * 16 / Radix, T>(odd[k]);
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

    explicit Fft(size_t size) : rows_(size / kWidth), places_(rows_) {
        std::vector<size_t> radices;
        for (size_t left = rows_; left > 1; left /= radices.back()) {
            const size_t odd = left >> std::countr_zero(left);
            radices.push_back(odd > 1 ? odd : left == 16 ? 4 : std::min<size_t>(left, 8));
        }
        std::ranges::sort(radices, std::greater{});  // the first pass has no twiddles
        size_t length = 1;
        for (const size_t radix : radices) {
            passes_.push_back({radix, length, pass_twiddles(radix, length)});
            for (size_t row = length; row-- > 0;) {
                const std::uint32_t place = places_[row];
                for (size_t part = 0; part < radix; ++part) {
                    places_[row * radix + part] = place + static_cast<std::uint32_t>(part * length);
                }
            }
            length *= radix;
        }
        // Row a + b is row a times row b. A long transform multiplies them as it goes, since a
        // whole table would crowd its data out of the cache.
        const auto ramp = [&](size_t row) {
            return phasor_ramp<T>(0, static_cast<double>(row) / static_cast<double>(size));
        };
        coarse_.reserve(rows_ / kFine + 1);
        for (size_t row = 0; row < rows_; row += kFine) {
            coarse_[row / kFine] = ramp(row);
        }
        const size_t fine = is_long() ? kFine : rows_;
        fine_.reserve(fine);
        for (size_t row = 0; row < fine; ++row) {
            fine_[row] = row < kFine ? ramp(row) : coarse_[row / kFine] * fine_[row % kFine];
        }
    }

    size_t rows() const { return rows_; }

    // Transforms interleaved `values` into rows() rows, and leaves them zero. Those further than
    // `reach` from both ends must be zero already, and are not read.
    void run(T* values, Row* to, size_t reach = SIZE_MAX) const {
        reach = std::min(reach, rows_ * kWidth / 2);
        is_long() ? across<true>(values, to, reach) : across<false>(values, to, reach);
        columns(to, passes_.size());
    }

  private:
    static constexpr size_t kSquare = kWidth / 2;  // the rows that one transposition makes
    static constexpr size_t kRowsInCache = 24'000 / sizeof(Row), kFine = 32;

    bool is_long() const { return rows_ > 4 * kRowsInCache; }

    // Joins `radix` transforms of `length` rows each.
    struct Pass {
        size_t radix, length;
        Buffer<Complex<T>> twiddles;  // (length, radix - 1)
    };

    static Buffer<Complex<T>> pass_twiddles(size_t radix, size_t length) {
        Buffer<Complex<T>> twiddles;
        twiddles.reserve((radix - 1) * whole_vectors<T>(length));
        for (size_t r = 1; r < radix; ++r) {
            for (size_t k = 0; k < length; k += kWidth) {
                const Row ramp =
                    phasor_ramp<T>(k, static_cast<double>(r) / static_cast<double>(radix * length));
                for (size_t lane = 0; lane < kWidth; ++lane) {
                    twiddles[(k + lane) * (radix - 1) + r - 1] = {ramp.re[lane], ramp.im[lane]};
                }
            }
        }
        return twiddles;
    }

    template <bool Long>
    [[gnu::flatten]] void across(T* __restrict values, Row* __restrict to, size_t reach) const {
        const size_t rows = rows_,
                     empty = rows * kWidth - std::min(rows * kWidth, 2 * reach + kSquare);
        const Row *const fine = fine_.data(), *const coarse = coarse_.data();
        const std::uint32_t* const places = places_.data();
        alignas(64) std::array<T, kWidth> zeros{};
        const auto square = [&](size_t first, bool clear) {
            std::array<T*, kWidth> from;
            unroll<kWidth>([&](size_t segment) {
                const size_t j = segment * rows + first;
                from[segment] = Long && j - reach < empty ? zeros.data() : values + 2 * j;
            });
            const auto y = detail::butterfly<kWidth, T>(
                [&](size_t segment) { return detail::Interleaved<T>{load(from[segment])}; });
            std::array<Vec<T>, kWidth> x;
            unroll<kWidth>([&](size_t i) {
                x[i] = y[i].v;
                if (clear) {
                    store(from[i], Vec<T>{});
                }
            });
            transpose(x);
            unroll<kSquare>([&](size_t i) {
                const size_t row = first + i;
                const Row twiddle =
                    Long ? coarse[first / kFine] * fine[first % kFine + i] : fine[row];
                to[places[row]] = Row{x[2 * i], x[2 * i + 1]} * twiddle;
            });
        };
        const size_t whole = rows / kSquare * kSquare;
        if (!Long && whole < rows) {  // an overlapping square ends the rows
            square(rows - kSquare, false);
            unroll<kWidth>([&](size_t segment) {
                std::fill_n(values + 2 * (segment * rows + whole), 2 * (rows - whole), T{0});
            });
        }
        for (size_t first = 0; first < whole; first += kSquare) {
            square(first, true);
        }
    }

    // Runs the first `count` passes on the rows that the last of them joins.
    void columns(Row* x, size_t count) const {  // NOLINT(misc-no-recursion)
        const Pass& last = passes_[count - 1];
        const size_t rows = last.radix * last.length;
        const bool splits = rows > kRowsInCache;
        for (size_t part = 0; splits && part < last.radix; ++part) {
            columns(x + part * last.length, count - 1);
        }
        for (const Pass& pass : std::span(passes_).first(count).last(splits ? 1 : count)) {
            switch (pass.radix) {
                case 2: join<2>(pass, x, rows); break;
                case 3: join<3>(pass, x, rows); break;
                case 4: join<4>(pass, x, rows); break;
                case 5: join<5>(pass, x, rows); break;
                default: join<8>(pass, x, rows);
            }
        }
    }

    template <size_t Radix>
    [[gnu::flatten]] static void join(const Pass& pass, Row* rows, size_t count) {
        const size_t length = pass.length;
        const auto one = [&](Row* x, auto turn) {
            const auto y =
                detail::butterfly<Radix, T>([&](size_t r) { return turn(x[r * length], r); });
            unroll<Radix>([&](size_t r) { x[r * length] = y[r]; });
        };
        for (Row* x = rows; x < rows + count; x += Radix * length) {
            one(x, [](Row y, size_t /*r*/) { return y; });
            const Complex<T>* twiddle = pass.twiddles.data();
            for (size_t k = 1; k < length; ++k) {
                twiddle += Radix - 1;
                one(x + k, [&](Row y, size_t r) { return r == 0 ? y : y * twiddle[r - 1]; });
            }
        }
    }

    size_t rows_;
    std::vector<std::uint32_t> places_;  // of each row, with its digits reversed
    std::vector<Pass> passes_;
    Buffer<Row> fine_, coarse_;  // the first pass's twiddles
};

}  // namespace lcaccel
