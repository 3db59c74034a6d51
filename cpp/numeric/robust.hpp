// Medians and other statistics that outliers do not move. Arrays need a vector of slack.
#pragma once

#include <algorithm>
#include <vector>

#include "numeric/elementary.hpp"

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

// The two middle values, equal if their number is odd, of the values that `known` describes.
//
// Each pass counts the values up to a pivot, and moves one end of the bracket to the nearest
// value. The pivots interpolate the ranks, which takes about six passes and moves no data.
inline std::pair<double, double> middle_values(const double* x, size_t size, const Moments& known) {
    const auto count = static_cast<size_t>(known.count);
    const size_t wanted = (count + 1) / 2;  // values up to and including the lower middle one
    const auto target = static_cast<double>(wanted);
    const auto answer = [&](double lower, double next) {
        return std::pair{lower, count % 2 == 1 ? lower : next};
    };
    double low = known.lowest, high = known.highest, after_high = high, pivot = known.mean;
    double below = 0, up_to = known.count;  // how many values are under `low`, and not over `high`
    bool rose = false;
    for (int pass = 0; pass < 40; ++pass) {
        if (low == high) {
            return answer(low, up_to > target ? low : after_high);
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
            return answer(before, after);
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
    return answer(*lower, *std::min_element(lower + 1, copy.end()));
}

// The lower of the middle two of one or more finite values.
inline double lower_median(const double* x, size_t size) {
    // Up to this many, it is quicker to rank every value against every other.
    constexpr size_t kFew = 32, kVectors = 4;
    if (size > kFew) {
        return middle_values(x, size, moments(x, size, x[0])).first;
    }
    const auto half = static_cast<std::int64_t>((size + 1) / 2);
    Doubles best = splat(-kInfinity<double>);
    for (size_t first = 0; first < size; first += kVectors * kLanes<double>) {
        std::array<Doubles, kVectors> own;
        std::array<Mask<double>, kVectors> below{};
        unroll<kVectors>([&](size_t k) {
            const size_t at = first + k * kLanes<double>;
            const auto left = static_cast<double>(static_cast<int>(size - at));
            own[k] = lane_numbers<double>() < left ? load(x + at) : splat(kInfinity<double>);
        });
        for (size_t i = 0; i < size; ++i) {
            unroll<kVectors>([&](size_t k) { below[k] -= x[i] < own[k]; });
        }
        unroll<kVectors>([&](size_t k) {
            best = max(best, below[k] < half ? own[k] : splat(-kInfinity<double>));
        });
    }
    return highest(best);
}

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
