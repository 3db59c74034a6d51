// The order of a curve's times: two radix passes on their leading bits, then comparisons.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "numeric/elementary.hpp"
#include "support/buffer.hpp"
#include "support/parallel.hpp"

namespace lcaccel {

// The lowest and the highest of one or more values.
inline std::pair<double, double> extremes(const double* x, size_t size) {
    Doubles low = splat(x[0]), high = low;
    for_vectors<double>(size, [&](size_t i, auto inside) {
        low = min(low, inside(load(x + i), x[0]));
        high = max(high, inside(load(x + i), x[0]));
    });
    return {lowest(low), highest(high)};
}

class Sorter {
  public:
    // The indices of one or more finite keys, ascending. `before(i, j)` orders equal keys.
    template <class Before>
    const std::uint32_t* order(const double* key, size_t size, Before before) {
        const auto [first, last] = extremes(key, size);
        const int bits = std::clamp(static_cast<int>(std::bit_width(size)), 3, 11);
        const std::uint32_t buckets = 1U << bits;
        const double scale = (square(1.0 * buckets) - 1) / (last - first + 1e-200);

        std::uint32_t* __restrict code = code_.reserve(size);
        std::uint32_t* __restrict half = half_.reserve(size);
        std::uint32_t* __restrict order = order_.reserve(size);
        std::uint32_t* __restrict fine = starts_.reserve(size_t{2} * buckets);
        std::uint32_t* __restrict coarse = fine + buckets;
        std::fill_n(fine, 2 * buckets, 0);
        for (size_t i = 0; i < size; ++i) {
            code[i] = static_cast<std::uint32_t>(static_cast<int>((key[i] - first) * scale));
        }
        for (size_t i = 0; i < size; ++i) {
            ++fine[code[i] & (buckets - 1)];
            ++coarse[code[i] >> bits];
        }
        std::exclusive_scan(fine, fine + buckets, fine, 0U);
        std::exclusive_scan(coarse, coarse + buckets, coarse, 0U);
        checkpoint(size);
        for (std::uint32_t i = 0; i < size; ++i) {
            half[fine[code[i] & (buckets - 1)]++] = i;
        }
        checkpoint(size);
        for (size_t i = 0; i < size; ++i) {
            order[coarse[code[half[i]] >> bits]++] = half[i];
        }

        const auto less = [&](std::uint32_t a, std::uint32_t b) {
            return key[a] != key[b] ? key[a] < key[b] : before(a, b);
        };
        for (size_t i = 0, next_check = 0; i + 1 < size; ++i) {
            if (i >= next_check) {
                checkpoint(size);
                next_check = i + 500'000;
            }
            size_t end = i + 1;
            while (end < size && code[order[end]] == code[order[i]]) {
                ++end;
            }
            if (end > i + 1) {
                sort_run(order + i, end - i, less);
                i = end - 1;
            }
        }
        return order;
    }

  private:
    template <class Less>
    static void sort_run(std::uint32_t* run, size_t size, Less less) {
        if (size == 2) {
            const std::uint32_t a = run[0], b = run[1], flip = less(b, a) ? a ^ b : 0;
            run[0] = a ^ flip;
            run[1] = b ^ flip;
        } else if (size < 200'000) {
            std::sort(run, run + size, less);
        } else {  // in halves, so that an interrupt gets in
            checkpoint(size);
            std::nth_element(run, run + size / 2, run + size, less);
            sort_run(run, size / 2, less);
            sort_run(run + size / 2, size - size / 2, less);
        }
    }

    Buffer<std::uint32_t> code_, half_, order_, starts_;
};

}  // namespace lcaccel
