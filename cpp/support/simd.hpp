// The vector type, on the compilers' vector extensions. Only this file knows the instruction set.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#if defined(__SSE2__)
// GCC 12 warns of the deliberately undefined operands in its own intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#if defined(__AVX512F__)
#define LCACCEL_VECTOR_BYTES 64
#define LCACCEL_X86(name) _mm512_##name
#elif defined(__AVX2__)
#define LCACCEL_VECTOR_BYTES 32
#define LCACCEL_X86(name) _mm256_##name
#elif defined(__SSE2__)
#define LCACCEL_VECTOR_BYTES 16
#define LCACCEL_X86(name) _mm_##name
#else
#define LCACCEL_VECTOR_BYTES 16
#endif

#define LCACCEL_INLINE [[gnu::always_inline]] inline

namespace lcaccel {

using std::size_t;

template <class T>
struct VectorOf {
    using type [[gnu::vector_size(LCACCEL_VECTOR_BYTES)]] = T;
    using half [[gnu::vector_size(LCACCEL_VECTOR_BYTES / 2)]] = T;
};
template <class T>
using Vec = typename VectorOf<T>::type;
template <class V>
using Scalar = std::remove_cvref_t<decltype(std::declval<V>()[0])>;
// What a comparison gives: -1 in the lanes where it holds.
template <class T>
using Mask = decltype(Vec<T>{} < Vec<T>{});

template <class T>
inline constexpr size_t kLanes = LCACCEL_VECTOR_BYTES / sizeof(T);
template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T kNan = std::numeric_limits<T>::quiet_NaN();

using Floats = Vec<float>;
using Doubles = Vec<double>;

template <class V>
concept Vector = !std::is_arithmetic_v<V> && sizeof(V) == LCACCEL_VECTOR_BYTES;

// Whether this CPU runs the build for AVX2 and for AVX-512, as CMakeLists.txt sets their flags.
inline std::pair<bool, bool> cpu_runs_avx2_avx512() {
#if defined(__x86_64__)
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    return {avx2, avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")};
#else
    return {false, false};
#endif
}

template <class T>
constexpr size_t whole_vectors(size_t count) {
    return (count + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
}

// Calls body(0) to body(Count - 1), each index a compile-time constant.
template <size_t Count, class Body>
LCACCEL_INLINE void unroll(Body&& body) {
    [&]<size_t... I>(std::index_sequence<I...>) __attribute__((always_inline)) {
        (body(std::integral_constant<size_t, I>{}), ...);
    }(std::make_index_sequence<Count>{});
}

template <class T>
LCACCEL_INLINE Vec<T> load(const T* from) {
    Vec<T> v;
    std::memcpy(&v, from, sizeof v);
    return v;
}

template <class T>
LCACCEL_INLINE void store(T* to, Vec<T> v) {
    // A typed store, unlike memcpy, does not make the compiler reload every pointer.
    using Unaligned [[gnu::vector_size(LCACCEL_VECTOR_BYTES), gnu::aligned(sizeof(T))]] = T;
    *reinterpret_cast<Unaligned*>(to) = v;
}

template <class T>
LCACCEL_INLINE Vec<T> splat(T x) {
    return x - Vec<T>{};
}

template <class T>
LCACCEL_INLINE Vec<T> lane_numbers() {
    return []<size_t... I>(std::index_sequence<I...>) {
        return Vec<T>{static_cast<T>(I)...};
    }(std::make_index_sequence<kLanes<T>>{});
}

// Lane i of the result is lane Source(i) of a followed by b.
template <auto Source, Vector V>
LCACCEL_INLINE V shuffle(V a, V b) {
    return [&]<size_t... I>(std::index_sequence<I...>) {
        return __builtin_shufflevector(a, b, std::integral_constant<int, Source(I)>::value...);
    }(std::make_index_sequence<kLanes<Scalar<V>>>{});
}

template <Vector V>
LCACCEL_INLINE V even_lanes(V a, V b) {
    return shuffle<[](size_t i) { return static_cast<int>(2 * i); }>(a, b);
}
template <Vector V>
LCACCEL_INLINE V odd_lanes(V a, V b) {
    return shuffle<[](size_t i) { return static_cast<int>(2 * i + 1); }>(a, b);
}
// The even (0) or the odd (1) lanes, each twice.
template <size_t Parity, Vector V>
LCACCEL_INLINE V repeat_lanes(V a) {
    return shuffle<[](size_t i) { return static_cast<int>(i / 2 * 2 + Parity); }>(a, a);
}
template <size_t Parity, Vector V>
LCACCEL_INLINE V repeat_lanes_reversed(V a) {
    constexpr size_t last = kLanes<Scalar<V>> - 2 + Parity;
    return shuffle<[](size_t i) { return static_cast<int>(last - i / 2 * 2); }>(a, a);
}
// The lanes of a followed by b, from lane First on.
template <size_t First, Vector V>
LCACCEL_INLINE V lanes_from(V a, V b) {
    return shuffle<[](size_t i) { return static_cast<int>(i + First); }>(a, b);
}
// a0 b0 a1 b1 ..., from the lower (0) or the upper (1) half of each.
template <size_t Half, Vector V>
LCACCEL_INLINE V interleave(V a, V b) {
    return shuffle<[](size_t i) {
        constexpr size_t lanes = kLanes<Scalar<V>>;
        return static_cast<int>(Half * lanes / 2 + i / 2 + i % 2 * lanes);
    }>(a, b);
}

// For shuffle, on vectors whose 16-byte blocks have Side lanes each.
template <size_t Lanes, size_t Side, size_t Half>
constexpr int zip_in_blocks(size_t i) {
    return static_cast<int>(i / Side * Side + Half * Side / 2 + i % Side / 2 + i % 2 * Lanes);
}
template <size_t Side, size_t Parity>
constexpr int unzip_blocks(size_t i) {
    return static_cast<int>((i / Side * 2 + Parity) * Side + i % Side);
}

// Transposes a square of vectors, by shuffles that are one cheap instruction on every target.
template <Vector V, size_t Lanes = kLanes<Scalar<V>>>
LCACCEL_INLINE void transpose(std::array<V, Lanes>& rows) {
    constexpr size_t kSide = 16 / sizeof(Scalar<V>), kBlocks = Lanes / kSide;
    unroll<std::countr_zero(kSide)>([&](size_t /*round*/) {
        const std::array<V, Lanes> old = rows;
        unroll<Lanes>([&](auto row) {
            const size_t from = row / kSide * kSide + row % kSide / 2;
            rows[row] =
                shuffle<zip_in_blocks<Lanes, kSide, row % 2>>(old[from], old[from + kSide / 2]);
        });
    });
    unroll<std::countr_zero(kBlocks)>([&](size_t /*round*/) {
        const std::array<V, Lanes> old = rows;
        unroll<Lanes>([&](auto row) {
            const size_t from = row / kSide * 2 % kBlocks * kSide + row % kSide;
            rows[row] = shuffle<unzip_blocks<kSide, 2 * row / Lanes>>(old[from],
                                                                      old[(from + kSide) % Lanes]);
        });
    });
}

// The floats or doubles at from, as doubles.
LCACCEL_INLINE Doubles load_wide(const double* from) { return load(from); }
LCACCEL_INLINE Doubles load_wide(const float* from) {
    VectorOf<float>::half v;
    std::memcpy(&v, from, sizeof v);
#if LCACCEL_VECTOR_BYTES > 16
    return LCACCEL_X86(cvtps_pd)(v);
#else
    return __builtin_convertvector(v, Doubles);
#endif
}

// One vector of T, computed in double precision: doubles(k) gives the lanes from k on.
template <class T, class Source>
LCACCEL_INLINE Vec<T> narrow(Source&& doubles) {
    if constexpr (std::is_same_v<T, double>) {
        return doubles(size_t{0});
    } else {
        const auto low = __builtin_convertvector(doubles(size_t{0}), VectorOf<float>::half);
        const auto high = __builtin_convertvector(doubles(kLanes<double>), VectorOf<float>::half);
        return [&]<size_t... I>(std::index_sequence<I...>) {
            return __builtin_shufflevector(low, high, I...);
        }(std::make_index_sequence<kLanes<float>>{});
    }
}

// A pair of values in every pair of lanes.
LCACCEL_INLINE Floats splat_pair(const float* pair) {
    std::int64_t both = 0;
    std::memcpy(&both, pair, sizeof both);
    return std::bit_cast<Floats>(splat(both));
}
LCACCEL_INLINE Doubles splat_pair(const double* pair) {
    return interleave<0>(splat(pair[0]), splat(pair[1]));
}

// min and max give b where either is NaN.
#ifdef LCACCEL_X86
LCACCEL_INLINE Floats min(Floats a, Floats b) { return LCACCEL_X86(min_ps)(a, b); }
LCACCEL_INLINE Floats max(Floats a, Floats b) { return LCACCEL_X86(max_ps)(a, b); }
LCACCEL_INLINE Floats sqrt(Floats a) { return LCACCEL_X86(sqrt_ps)(a); }
LCACCEL_INLINE Doubles min(Doubles a, Doubles b) { return LCACCEL_X86(min_pd)(a, b); }
LCACCEL_INLINE Doubles max(Doubles a, Doubles b) { return LCACCEL_X86(max_pd)(a, b); }
LCACCEL_INLINE Doubles sqrt(Doubles a) { return LCACCEL_X86(sqrt_pd)(a); }
#else
template <Vector V>
LCACCEL_INLINE V min(V a, V b) {
    return a < b ? a : b;
}
template <Vector V>
LCACCEL_INLINE V max(V a, V b) {
    return a > b ? a : b;
}
template <Vector V>
LCACCEL_INLINE V sqrt(V a) {
    unroll<kLanes<Scalar<V>>>([&](size_t i) { a[i] = std::sqrt(a[i]); });
    return a;
}
#endif

template <Vector V>
LCACCEL_INLINE V clamp(V x, Scalar<V> low, Scalar<V> high) {
    return min(max(x, splat(low)), splat(high));
}

template <Vector V>
LCACCEL_INLINE V abs(V x) {
    using Bits = Mask<Scalar<V>>;
    return std::bit_cast<V>(std::bit_cast<Bits>(x) & ~std::bit_cast<Bits>(-V{}));
}

// Bit i is set where lane i of the mask is.
template <Vector M>
LCACCEL_INLINE unsigned lane_bits(M mask) {
    constexpr bool wide = sizeof(Scalar<M>) == sizeof(double);
#if defined(__AVX512F__)
    const auto bits = std::bit_cast<__m512i>(mask);
    return wide ? _mm512_movepi64_mask(bits) : _mm512_movepi32_mask(bits);
#elif defined(LCACCEL_X86)
    return static_cast<unsigned>(wide ? LCACCEL_X86(movemask_pd)(std::bit_cast<Doubles>(mask))
                                      : LCACCEL_X86(movemask_ps)(std::bit_cast<Floats>(mask)));
#else
    unsigned bits = 0;
    unroll<kLanes<float> / (wide ? 2 : 1)>([&](size_t i) { bits |= (mask[i] ? 1U : 0U) << i; });
    return bits;
#endif
}

// Combines all the lanes that are a multiple of Step apart, into each of them.
template <size_t Step = 1, Vector V, class Combine>
LCACCEL_INLINE V fold(V v, Combine combine) {
    if constexpr (Step == kLanes<Scalar<V>>) {
        return v;
    } else {
        const V partner = shuffle<[](size_t i) { return static_cast<int>(i ^ Step); }>(v, v);
        return fold<2 * Step>(combine(v, partner), combine);
    }
}
template <Vector V>
LCACCEL_INLINE Scalar<V> sum(V v) {
    return fold(v, [](V a, V b) { return a + b; })[0];
}
template <Vector V>
LCACCEL_INLINE Scalar<V> lowest(V v) {
    return fold(v, [](V a, V b) { return min(a, b); })[0];
}
template <Vector V>
LCACCEL_INLINE Scalar<V> highest(V v) {
    return fold(v, [](V a, V b) { return max(a, b); })[0];
}

// Calls body(i, inside) on each vector of `count` elements. inside(v, other) is v in the lanes
// below `count`, and `other` (zero if not given) past it. The arrays need a vector of slack.
template <class T, class Body>
LCACCEL_INLINE void for_vectors(size_t count, Body&& body) {
    size_t i = 0;
    for (; i + kLanes<T> <= count; i += kLanes<T>) {
        body(i, [](Vec<T> v, T /*other*/ = 0) { return v; });
    }
    if (i < count) {
        const T left = static_cast<T>(static_cast<int>(count - i));
        body(i,
             [left](Vec<T> v, T other = 0) { return lane_numbers<T>() < left ? v : splat(other); });
    }
}

// Calls visit(first + lane) for each set bit of lane_bits.
template <class Visit>
LCACCEL_INLINE void for_lanes(unsigned bits, size_t first, Visit&& visit) {
    for (; bits != 0; bits &= bits - 1) {
        visit(first + static_cast<size_t>(std::countr_zero(bits)));
    }
}

using Ints = Vec<std::int32_t>;
using Indices = Vec<std::uint32_t>;

LCACCEL_INLINE Ints min(Ints a, Ints b) { return a < b ? a : b; }
LCACCEL_INLINE Ints max(Ints a, Ints b) { return a > b ? a : b; }

// Writes first + lane for each set bit of lane_bits, and gives their end. It needs a vector of
// slack, and unlike for_lanes has no branch.
LCACCEL_INLINE std::uint32_t* list_lanes(unsigned bits, size_t first, std::uint32_t* to) {
    constexpr size_t kPart = kLanes<float> < 8 ? kLanes<float> : 8, kCases = 1U << kPart;
    using Part [[gnu::vector_size(4 * kPart), gnu::aligned(4)]] = std::uint32_t;
    alignas(64) static constexpr auto kSetBits = [] {
        std::array<std::array<std::uint32_t, kPart>, kCases> table{};
        for (unsigned each = 0; each < kCases; ++each) {
            for (unsigned rest = each, k = 0; rest != 0; rest &= rest - 1) {
                table[each][k++] = static_cast<std::uint32_t>(std::countr_zero(rest));
            }
        }
        return table;
    }();
    for (size_t lane = 0; lane < kLanes<float>; lane += kPart) {
        const unsigned own = (bits >> lane) % kCases;
        *reinterpret_cast<Part*>(to) = *reinterpret_cast<const Part*>(kSetBits[own].data()) +
                                       static_cast<std::uint32_t>(first + lane);
        to += std::popcount(own);
    }
    return to;
}

// Writes first, first + 1, ..., up to a whole vector.
LCACCEL_INLINE void count_from(size_t first, size_t count, std::uint32_t* to) {
    for (size_t i = 0; i < count; i += kLanes<float>) {
        store(to + i, lane_numbers<std::uint32_t>() + static_cast<std::uint32_t>(first + i));
    }
}

// Fills `to` with from[index[i]]. No array needs slack, and `to` overlaps neither of the others.
template <class T, class From>
LCACCEL_INLINE void gather(const From* from, const std::uint32_t* index, size_t count, T* to) {
    const auto fill = [&]<size_t... I>(size_t i,
                                       std::index_sequence<I...>) __attribute__((always_inline)) {
        using Found [[gnu::vector_size(sizeof(From) * kLanes<T>)]] = From;
        store(to + i, __builtin_convertvector(Found{from[index[i + I]]...}, Vec<T>));
    };
    if (count < kLanes<T>) {
        for (size_t i = 0; i < count; ++i) {
            to[i] = from[index[i]];
        }
        return;
    }
    for (size_t i = 0; i + kLanes<T> < count; i += kLanes<T>) {
        fill(i, std::make_index_sequence<kLanes<T>>{});
    }
    fill(count - kLanes<T>, std::make_index_sequence<kLanes<T>>{});
}

}  // namespace lcaccel
