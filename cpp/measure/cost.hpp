// A cost, -2 log(posterior), with a different set of parameters in each lane of a vector.
#pragma once

#include "numeric/elementary.hpp"

namespace lcaccel::measure {

inline constexpr size_t kWidth = kLanes<double>;

template <size_t Size, class T = Doubles>
using Point = std::array<T, Size>;
template <size_t Size, class T = Doubles>
using Triangle = std::array<Point<Size, T>, Size>;  // of a symmetric matrix, [i][j] with j <= i

// To single precision, which is plenty for a prior. For x from 1e-37 to 1e38.
LCACCEL_INLINE Doubles logarithm(Doubles x) {
    std::array<float, kLanes<float>> lanes;
    store(lanes.data(), log(narrow<float>([&](size_t /*first*/) { return min(x, splat(1e38)); })));
    return load_wide(lanes.data());
}

// A vector with value(lane) in each lane.
template <class Source>
LCACCEL_INLINE Doubles from_lanes(Source&& value) {
    std::array<double, kWidth> lanes;
    for (size_t lane = 0; lane < kWidth; ++lane) {
        lanes[lane] = value(lane);
    }
    return load(lanes.data());
}

// cost(p + step) is about value - 2 downhill . step + step . curvature . step. With Size 0, only
// the value is kept.
template <size_t Size>
struct Cost {
    Doubles value{};
    Point<Size> downhill{};
    Triangle<Size> curvature{};

    // Adds a function of one quantity x: its value, df/dx, half of d2f/dx2, and dx/dp.
    template <size_t All>
    LCACCEL_INLINE void add(Doubles term, Doubles slope, Doubles bend, const Point<All>& by) {
        value += term;
        unroll<Size>([&](auto i) {
            downhill[i] -= slope / 2 * by[i];
            unroll<i + 1>([&](auto j) { curvature[i][j] += bend * by[i] * by[j]; });
        });
    }
};

// The direction of parameter k alone.
template <size_t Size>
LCACCEL_INLINE Point<Size> axis(size_t k) {
    Point<Size> direction{};
    direction[k] = splat(1.0);
    return direction;
}

// A positive definite matrix as L D L', where L has ones on its diagonal.
template <size_t Size, class T>
class Factored {
  public:
    Triangle<Size, T> lower{};
    Point<Size, T> diagonal{};

    Factored() = default;
    // Adds `ridge` to the matrix's diagonal, below which rounding cannot then take a pivot.
    Factored(const Triangle<Size, T>& matrix, T ridge) {
        for (size_t i = 0; i < Size; ++i) {
            T pivot = matrix[i][i];
            for (size_t j = 0; j < i; ++j) {
                T entry = matrix[i][j];
                for (size_t k = 0; k < j; ++k) {
                    entry -= lower[i][k] * lower[j][k] * diagonal[k];
                }
                lower[i][j] = entry / diagonal[j];
                pivot -= lower[i][j] * entry;
            }
            diagonal[i] = (pivot > 0 ? pivot : T{}) + ridge;
        }
    }

    Point<Size, T> solve(Point<Size, T> x) const {
        for (size_t i = 0; i < Size; ++i) {
            for (size_t j = 0; j < i; ++j) {
                x[i] -= lower[i][j] * x[j];
            }
        }
        for (size_t i = 0; i < Size; ++i) {
            x[i] /= diagonal[i];
        }
        return from_independent(x);
    }

    // L' x: a displacement as parts whose precisions are `diagonal`.
    template <class U>
    LCACCEL_INLINE Point<Size, U> to_independent(Point<Size, U> x) const {
        for (size_t i = 0; i < Size; ++i) {
            for (size_t j = i + 1; j < Size; ++j) {
                x[i] += lower[j][i] * x[j];
            }
        }
        return x;
    }

    template <class U>
    LCACCEL_INLINE Point<Size, U> from_independent(Point<Size, U> x) const {
        for (size_t i = Size; i-- > 0;) {
            for (size_t j = i + 1; j < Size; ++j) {
                x[i] -= lower[j][i] * x[j];
            }
        }
        return x;
    }
};

}  // namespace lcaccel::measure
