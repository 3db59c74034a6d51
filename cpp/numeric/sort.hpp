// The order of a curve's times: by their leading bits, and then by comparisons.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>

#include "numeric/network.hpp"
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

namespace detail {

template <class Less>
void sort_run(std::uint32_t* run, size_t size, Less less) {
    if (size == 2) {
        const std::uint32_t a = run[0], b = run[1], flip = less(b, a) ? a ^ b : 0;
        run[0] = a ^ flip;
        run[1] = b ^ flip;
    } else if (size < 200'000) {
        checkpoint(size);
        std::sort(run, run + size, less);
    } else {  // in halves, so that an interrupt gets in
        checkpoint(size);
        std::nth_element(run, run + size / 2, run + size, less);
        sort_run(run, size / 2, less);
        sort_run(run + size / 2, size - size / 2, less);
    }
}

}  // namespace detail

// The least of the steps from each of one or more values to the next, and of 1.
inline double least_step(const double* x, size_t size) {
    Doubles step = splat(1.0);
    for_vectors<double>(size - 1, [&](size_t i, auto inside) {
        step = min(step, inside(load(x + i + 1) - load(x + i), 1));
    });
    return lowest(step);
}

// Calls visit(first, count) on each run of two or more equal keys. It lists some before it visits
// them, since a branch at each would often be guessed wrong.
template <class T, class Visit>
void for_ties(const T* keys, size_t size, Visit visit) {
    constexpr size_t kPart = 512, kBetweenChecks = 1 << 19;
    std::array<std::uint32_t, kPart + kLanes<float>> tied;
    for (size_t i = 0, next = 0, checked = 0; i + 1 < size; i = std::max(i, next)) {
        while (i + 1 < size && lane_bits(load(keys + i) == load(keys + i + 1)) == 0) {
            i += kLanes<T>;
        }
        std::uint32_t* end = tied.data();
        for (const size_t stop = std::min(i + kPart, size - 1); i < stop; i += kLanes<float>) {
            unsigned bits = 0;
            for (size_t k = 0; k < kLanes<float>; k += kLanes<T>) {
                bits |= lane_bits(load(keys + i + k) == load(keys + i + k + 1)) << k;
            }
            end = list_lanes(bits, i, end);
        }
        for (const size_t first : std::span(tied.data(), end)) {
            if (first >= next && first + 1 < size) {
                for (next = first + 2; next < size && keys[next] == keys[first];) {
                    ++next;
                }
                visit(first, next - first);
            }
        }
        if (i > checked + kBetweenChecks) {
            checkpoint(i - std::exchange(checked, i));
        }
    }
}

// Sorts each run of `order` that has one value in `keys`, which lie in that order.
template <class T, class Less>
void break_ties(const T* keys, std::uint32_t* order, size_t size, Less less) {
    for_ties(keys, size,
             [&](size_t first, size_t count) { detail::sort_run(order + first, count, less); });
}

class Sorter {
  public:
    // The indices of one or more finite keys, ascending. `before(i, j)` orders equal keys.
    template <class Before>
    const std::uint32_t* order(const double* key, size_t size, Before before) {
        if (size <= kMostForNetwork) {
            order_by_network(key, size);
        } else {
            order_by_radix(key, size);
        }
        break_ties(sorted_.data(), order_.data(), size, [&](std::uint32_t a, std::uint32_t b) {
            return key[a] != key[b] ? key[a] < key[b] : before(a, b);
        });
        return order_.data();
    }

  private:
    // Past this, an index leaves too few of an integer's bits for the code.
    static constexpr size_t kMostForNetwork = 4096;
    static constexpr int kRadixBits = 11;

    // Gives each key a code of this many bits. Codes never fall as keys rise.
    const std::int32_t* encode(const double* key, size_t size, int bits) {
        const auto [first, last] = extremes(key, size);
        const double origin = first, scale = ((1 << bits) - 1) / (last - first + 1e-200);
        std::int32_t* code = code_.reserve(size);
        for_vectors<double>(size, [&](size_t i, auto inside) {
            const auto part = __builtin_convertvector(inside(load(key + i) - origin) * scale,
                                                      VectorOf<std::int32_t>::half);
            std::memcpy(code + i, &part, sizeof part);
        });
        return code;
    }

    // These two fill `order_` by the codes alone, and `sorted_` with the codes in that order.
    void order_by_network(const double* key, size_t size) {
        constexpr size_t lanes = kLanes<std::int32_t>;
        const int index_bits = static_cast<int>(std::bit_width(size - 1));
        const std::int32_t* code = encode(key, size, 30 - index_bits);
        const size_t count = network_rows(size);
        const Ints last = splat(std::numeric_limits<std::int32_t>::max());
        Ints* rows = rows_.reserve(count);
        for (size_t row = 0, i = 0; row < count; ++row, i += lanes) {
            const Ints index = lane_numbers<std::int32_t>() + static_cast<std::int32_t>(i);
            const Ints own = index < static_cast<std::int32_t>(size);
            rows[row] = own ? (load(code + std::min(i, size)) & own) << index_bits | index : last;
        }
        std::int32_t* sorted = sorted_.reserve(count * lanes);
        std::uint32_t* order = order_.reserve(size);
        sort_by_network(rows, count, sorted);
        for (size_t i = 0; i < size; i += lanes) {
            const Ints both = load(sorted + i);
            store(order + i, std::bit_cast<Indices>(both & ((1 << index_bits) - 1)));
            store(sorted + i, both >> index_bits);
        }
    }

    void order_by_radix(const double* key, size_t size) {
        constexpr size_t kBuckets = 1U << kRadixBits;
        const std::int32_t* __restrict code = encode(key, size, 2 * kRadixBits);
        std::uint32_t* __restrict half = half_.reserve(size);
        std::uint32_t* __restrict order = order_.reserve(size);
        std::uint32_t* __restrict fine = starts_.reserve(2 * kBuckets);
        std::uint32_t* __restrict coarse = fine + kBuckets;
        std::fill_n(fine, 2 * kBuckets, 0);
        for (size_t i = 0; i < size; ++i) {
            ++fine[code[i] & (kBuckets - 1)];
            ++coarse[code[i] >> kRadixBits];
        }
        std::exclusive_scan(fine, fine + kBuckets, fine, 0U);
        std::exclusive_scan(coarse, coarse + kBuckets, coarse, 0U);
        checkpoint(size);
        for (std::uint32_t i = 0; i < size; ++i) {
            half[fine[code[i] & (kBuckets - 1)]++] = i;
        }
        checkpoint(size);
        for (size_t i = 0; i < size; ++i) {
            order[coarse[code[half[i]] >> kRadixBits]++] = half[i];
        }
        checkpoint(size);
        gather(code_.data(), order_.data(), size, sorted_.reserve(size));
    }

    Buffer<std::int32_t> code_, sorted_;
    Buffer<std::uint32_t> half_, order_, starts_;
    Buffer<Ints> rows_;
};

}  // namespace lcaccel
