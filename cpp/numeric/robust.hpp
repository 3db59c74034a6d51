// Medians and other statistics that outliers do not move. Arrays need the slack of a Buffer.
#pragma once

#include <algorithm>
#include <vector>

#include "numeric/elementary.hpp"
#include "support/buffer.hpp"

namespace lcaccel {

struct Moments {
    double count, mean, deviation, lowest, highest;
};

// Of the values below infinity. `origin` is any of them, and keeps the sums small.
inline Moments moments(const double* x, size_t size, double origin) {
    Doubles count{}, total{}, squares{}, low = splat(origin), high = low;
    for_vectors<double>(size, [&](size_t i, auto inside) {
        const Doubles raw = inside(load(x + i), kInfinity<double>);
        const auto kept = raw < kInfinity<double>;
        const Doubles v = kept ? raw : splat(origin);
        count += kept ? splat(1.0) : Doubles{};
        total += v - origin;
        squares += square(v - origin);
        low = min(low, v);
        high = max(high, v);
    });
    const double n = sum(count), shift = sum(total) / n;
    return {n, origin + shift, std::sqrt(std::max(sum(squares) / n - shift * shift, 0.0)),
            lowest(low), highest(high)};
}

// The `wanted`-th lowest, counting from 1, of the values that `known` describes, and the next, if
// there is one.
//
// Each pass counts the values up to a pivot, and moves one end of the bracket to the nearest
// value. The pivots interpolate the ranks, which takes about six passes and moves no data.
inline std::pair<double, double> values_at_rank(const double* x, size_t size, const Moments& known,
                                                size_t wanted) {
    const auto target = static_cast<double>(wanted);
    double low = known.lowest, high = known.highest, after_high = high, pivot = known.mean;
    double below = 0, up_to = known.count;  // how many values are under `low`, and not over `high`
    bool rose = false;
    for (int pass = 0; pass < 40; ++pass) {
        if (low == high) {
            return {low, up_to > target ? low : after_high};
        }
        pivot = pivot >= low && pivot < high ? pivot : low;
        Mask<double> counted{};
        Doubles under = splat(low), over = splat(high);
        for_vectors<double>(size, [&](size_t i, auto inside) {
            const Doubles v = inside(load(x + i), kInfinity<double>);
            const auto is_under = v <= pivot;
            counted -= is_under;
            under = max(under, is_under ? v : splat(low));
            over = min(over, is_under ? splat(high) : v);
        });
        const auto rank = static_cast<double>(sum(counted));
        const double before = highest(under), after = lowest(over);
        if (rank == target) {
            return {before, after};
        }
        const bool rises = rank < target, again = pass > 0 && rises == rose;
        rose = rises;
        low = rises ? after : low;
        below = rises ? rank : below;
        high = rises ? high : before;
        after_high = rises ? after_high : after;
        up_to = rises ? up_to : rank;
        // Steps start from the end that moved, and lengthen when it keeps moving.
        const double ranks = std::abs(target - rank) - 0.5;
        double share = ranks / (up_to - below - 1);
        share = again ? share * (2 - share) : share;
        const double if_normal =
            pass == 0 ? ranks * 2.5 * known.deviation / known.count : kInfinity<double>;
        const double step = std::min(share * (high - low), if_normal);
        pivot = rises ? low + step : high - step;
    }
    // Values spread over hundreds of octaves defeat interpolation.
    std::vector<double> copy(x, x + size);
    const auto lower = copy.begin() + static_cast<std::ptrdiff_t>(wanted - 1);
    std::nth_element(copy.begin(), lower, copy.end());
    return {*lower, wanted < size ? *std::min_element(lower + 1, copy.end()) : *lower};
}

// The two middle values, equal if their number is odd, of the values that `known` describes.
inline std::pair<double, double> middle_values(const double* x, size_t size, const Moments& known) {
    const auto count = static_cast<size_t>(known.count);
    const auto [lower, next] = values_at_rank(x, size, known, (count + 1) / 2);
    return {lower, count % 2 == 1 ? lower : next};
}

class MedianFinder {
  public:
    // The lower of the middle two of one or more finite values.
    //
    // It is most often near their mean. So one pass picks out the values there, and if the median
    // is among them, the search goes on with those alone.
    double lower_median(const double* x, size_t size) {
        const size_t wanted = (size + 1) / 2;
        if (size > kFew) {
            const auto [low, high] = likely_range(x, size);
            std::uint32_t *const inner = inner_.reserve(size), *end = inner;
            size_t below = 0;
            for_vectors<float>(size, [&, low = low, high = high](size_t i, auto inside) {
                const Floats v = inside(from_first(x, i), kNan<float>);
                below += static_cast<size_t>(std::popcount(lane_bits(v < low)));
                end = list_lanes(lane_bits((v >= low) & (v <= high)), i, end);
            });
            const auto count = static_cast<size_t>(end - inner);
            if (below < wanted && wanted <= below + count) {
                gather(x, inner, count, values_.reserve(count));
                return at_rank(values_.data(), count, wanted - below);
            }
        }
        return at_rank(x, size, wanted);
    }

  private:
    // Up to this many, it is quickest to rank every value against every other.
    static constexpr size_t kFew = 32;

    // Rounding can make two values equal, but never reverses them.
    LCACCEL_INLINE static Floats from_first(const double* x, size_t i) {
        return narrow<float>([&](size_t k) { return load(x + i + k) - x[0]; });
    }

    // In the terms of from_first. The median of n normal values is within 0.76 sigma / sqrt(n) of
    // their mean, at one sigma.
    static std::pair<float, float> likely_range(const double* x, size_t size) {
        constexpr float kReach = 1.8F;
        Floats total{}, squares{};
        for_vectors<float>(size, [&](size_t i, auto inside) {
            const Floats v = inside(from_first(x, i));
            total += v;
            squares += v * v;
        });
        const float share = 1 / static_cast<float>(size), mean = sum(total) * share;
        const float reach =
            kReach * std::sqrt(std::max(sum(squares) * share - mean * mean, 0.F) * share);
        return {mean - reach, mean + reach};
    }

    LCACCEL_INLINE static double at_rank(const double* x, size_t size, size_t wanted) {
        constexpr size_t kVectors = 4;
        if (size > kFew) {
            return values_at_rank(x, size, moments(x, size, x[0]), wanted).first;
        }
        const Doubles none = splat(-kInfinity<double>);
        Doubles best = none;
        for (size_t first = 0; first < size; first += kVectors * kLanes<double>) {
            std::array<Doubles, kVectors> own;
            std::array<Mask<double>, kVectors> below{};
            const auto left = static_cast<double>(static_cast<int>(size - first));
            unroll<kVectors>([&](size_t k) {
                const size_t at = k * kLanes<double>;
                own[k] = lane_numbers<double>() + static_cast<double>(at) < left
                             ? load(x + first + at)
                             : none;
            });
            for (size_t i = 0; i < size; ++i) {
                unroll<kVectors>([&](size_t k) { below[k] -= x[i] < own[k]; });
            }
            unroll<kVectors>([&](size_t k) {
                best = max(best, below[k] < static_cast<std::int64_t>(wanted) ? own[k] : none);
            });
        }
        return highest(best);
    }

    Buffer<std::uint32_t> inner_;
    Buffer<double> values_;
};

// The mean of non-negative values, leaving out those over four times the result. `value(i)` gives
// a vector of them. The result is zero only if all of them are.
template <class T, class Source>
LCACCEL_INLINE T trimmed_mean(size_t size, Source&& value) {
    Vec<T> all{}, largest{};
    for_vectors<T>(size, [&](size_t i, auto inside) {
        const Vec<T> v = inside(value(i));
        all += v;
        largest = max(largest, v);
    });
    T mean = sum(all) / static_cast<T>(size);
    if (highest(largest) <= 4 * mean) {
        return mean;
    }
    for (int pass = 0; pass < 12; ++pass) {
        Vec<T> total{};
        Mask<T> count{};
        for_vectors<T>(size, [&](size_t i, auto inside) {
            const Vec<T> v = inside(value(i), kInfinity<T>);
            const auto kept = v <= 4 * mean;
            total += kept ? v : Vec<T>{};
            count -= kept;
        });
        const T next = sum(total) / static_cast<T>(sum(count));
        if (!(next > 0)) {
            break;
        }
        const bool settled = next > T(0.85) * mean;
        mean = next;
        if (settled) {
            break;
        }
    }
    return mean;
}

// The standard deviation of a normal variable over its mean absolute value.
inline constexpr float kSigmaPerMeanAbsolute = 1.2533141F;

}  // namespace lcaccel
