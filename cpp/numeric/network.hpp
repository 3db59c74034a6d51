// Batcher's bitonic sorting network, on vectors of integers. It has no branch that depends on them.
//
// The values form a table with a vector for each row, and end up rising down each column and then
// from column to column. That way, all but a few exchanges are between whole rows.
#pragma once

#include "numeric/elementary.hpp"

namespace lcaccel {

namespace network {

// This many rows are worked on in registers.
inline constexpr size_t kSide = kLanes<std::int32_t>;
using Square = std::array<Ints, kSide>;

LCACCEL_INLINE void exchange(Ints& low, Ints& high) {
    const Ints a = low, b = high;
    low = min(a, b);
    high = max(a, b);
}

// Lane i takes the value of lane i ^ Bits.
template <size_t Bits>
LCACCEL_INLINE Ints partners(Ints v) {
    return shuffle<[](size_t i) { return static_cast<int>(i ^ Bits); }>(v, v);
}

// `set` in the lanes whose number has this bit, else `clear`.
template <size_t Bit>
LCACCEL_INLINE Ints by_bit(Ints clear, Ints set) {
    return shuffle<[](size_t i) { return static_cast<int>((i & Bit) != 0 ? i + kSide : i); }>(clear,
                                                                                              set);
}

// Exchanges row i with row i ^ Bits.
template <size_t Bits>
LCACCEL_INLINE void exchange_rows(Square& rows) {
    unroll<kSide>([&](auto i) {
        if constexpr (i < (i ^ Bits)) {
            exchange(rows[i], rows[i ^ Bits]);
        }
    });
}

// Sorts each group of Count rows, whose columns rise and then fall, or the reverse.
template <size_t Count>
LCACCEL_INLINE void merge_rows(Square& rows) {
    if constexpr (Count > 1) {
        exchange_rows<Count / 2>(rows);
        merge_rows<Count / 2>(rows);
    }
}

// Sorts the columns of each group of Count rows.
template <size_t Count>
LCACCEL_INLINE void sort_rows(Square& rows) {
    if constexpr (Count > 1) {
        sort_rows<Count / 2>(rows);
        exchange_rows<Count - 1>(rows);
        merge_rows<Count / 2>(rows);
    }
}

// As merge_rows, for each group of Count lanes.
template <size_t Count>
LCACCEL_INLINE Ints merge_lanes(Ints v) {
    if constexpr (Count > 1) {
        const Ints other = partners<Count / 2>(v);
        return merge_lanes<Count / 2>(by_bit<Count / 2>(min(v, other), max(v, other)));
    } else {
        return v;
    }
}

// Calls Work(square) on the rows, in squares whose own rows are `stride` apart.
template <void Work(Square&)>
LCACCEL_INLINE void for_squares(Ints* rows, size_t count, size_t stride) {
    for (Ints* group = rows; group < rows + count; group += kSide * stride) {
        for (Ints* first = group; first < group + stride; ++first) {
            Square square;
            unroll<kSide>([&](size_t i) { square[i] = first[i * stride]; });
            Work(square);
            unroll<kSide>([&](size_t i) { first[i * stride] = square[i]; });
        }
    }
}

// As merge_rows, for groups of any power of two.
inline void merge_groups(Ints* rows, size_t count, size_t group) {
    for (; group > kSide; group /= kSide) {
        for_squares<merge_rows<kSide>>(rows, count, group / kSide);
    }
    unroll<std::countr_zero(kSide)>([&](auto level) {
        if (group == size_t{2} << level) {
            for_squares<merge_rows<size_t{2} << level>>(rows, count, 1);
        }
    });
}

inline void sort_columns(Ints* rows, size_t count) {
    for_squares<sort_rows<kSide>>(rows, count, 1);
    for (size_t group = 2 * kSide; group <= count; group *= 2) {
        for (Ints* first = rows; first < rows + count; first += group) {
            for (size_t i = 0; i < group / 2; i += kSide) {
                unroll<kSide>([&](size_t k) { exchange(first[i + k], first[group - 1 - i - k]); });
            }
        }
        merge_groups(rows, count, group / 2);
    }
}

// Makes each sorted run of Half columns one with the next.
template <size_t Half>
LCACCEL_INLINE void join_columns(Ints* rows, size_t count) {
    for (Ints *top = rows, *bottom = rows + count - 1; top < bottom; ++top, --bottom) {
        Ints low = *top, high = partners<2 * Half - 1>(*bottom);
        exchange(low, high);
        *top = merge_lanes<Half>(by_bit<Half>(low, high));
        *bottom = merge_lanes<Half>(partners<2 * Half - 1>(by_bit<Half>(high, low)));
    }
    merge_groups(rows, count, count);
}

}  // namespace network

// How many vectors the network takes for this many values. The caller fills them all.
inline size_t network_rows(size_t values) {
    return std::bit_ceil((values - 1) / square(network::kSide) + 1) * network::kSide;
}

// Writes the values of `rows` in rising order, and leaves `rows` changed.
inline void sort_by_network(Ints* rows, size_t count, std::int32_t* sorted) {
    using network::kSide;
    network::sort_columns(rows, count);
    unroll<std::countr_zero(kSide)>(
        [&](auto level) { network::join_columns<size_t{1} << level>(rows, count); });
    for (size_t first = 0; first < count; first += kSide) {
        network::Square square;
        unroll<kSide>([&](size_t i) { square[i] = rows[first + i]; });
        transpose(square);
        unroll<kSide>([&](size_t lane) { store(sorted + lane * count + first, square[lane]); });
    }
}

}  // namespace lcaccel
