// A linear-time search for bumps of any length: sums over 2, 4, 8, ... consecutive points.
#pragma once

#include <span>

#include "numeric/elementary.hpp"
#include "support/buffer.hpp"

namespace lcaccel {

// The median of each value and its neighbours, for two or more values. An end takes whichever of
// itself and its neighbour is nearer to zero. x[-1] and x[size] are overwritten.
inline void median_of_three(float* x, size_t size, float* to) {
    x[-1] = x[size] = 0;
    for_vectors<float>(size, [&](size_t i, auto inside) {
        const Floats a = load(x + i - 1), b = load(x + i), c = load(x + i + 1);
        store(to + i, inside(max(min(a, b), min(max(a, b), c))));
    });
}

class Windows {
  public:
    // Window i covers `width` points from point i * width / 2 on.
    struct Level {
        const float* sums;
        size_t count, width;
        float highest, lowest;

        // A sum in units of its noise, if the values have unit noise.
        float significance(float total) const {
            return total / std::sqrt(static_cast<float>(width));
        }
        size_t first_point(size_t window) const { return window * width / 2; }
        size_t find(float total) const {
            size_t i = 0;
            while (i + kLanes<float> < count && lane_bits(load(sums + i) == total) == 0) {
                i += kLanes<float>;
            }
            return std::min(
                i + static_cast<size_t>(std::countr_zero(lane_bits(load(sums + i) == total))),
                count - 1);
        }
    };

    // Takes values that are zero from `size` up to a whole vector. Windows reach a third of them.
    void build(const float* x, size_t size) {
        constexpr size_t lanes = kLanes<float>;
        float* sums = sums_.reserve(2 * size + 2 * levels_.size() * lanes);
        float* blocks = blocks_.reserve(size / 2 + lanes);
        count_ = 0;
        for (size_t count = size, width = 2; count_ == 0 || 3 * width <= 2 * size;
             count = (count + 1) / 2, width *= 2) {
            Floats high{}, low{};
            const auto at = [&](size_t i) { return i < count ? load(x + i) : Floats{}; };
            for (size_t i = 0; i < count; i += 2 * lanes) {
                const Floats a = at(i), b = at(i + lanes);
                const Floats first = a + lanes_from<1>(a, b),
                             second = b + lanes_from<1>(b, at(i + 2 * lanes));
                store(sums + i, first);
                store(sums + i + lanes, second);
                store(blocks + i / 2, even_lanes(first, second));
                high = max(high, max(first, second));
                low = min(low, min(first, second));
            }
            levels_[count_++] = {sums, count, width, highest(high), lowest(low)};
            sums += whole_vectors<float>(count);
            x = blocks;
        }
    }

    std::span<const Level> levels() const { return {levels_.data(), count_}; }

    const Level& best_bump() const {
        return *std::ranges::max_element(levels(), {},
                                         [](const Level& l) { return l.significance(l.highest); });
    }
    const Level& best_dip() const {
        return *std::ranges::min_element(levels(), {},
                                         [](const Level& l) { return l.significance(l.lowest); });
    }

  private:
    std::array<Level, 24> levels_{};
    size_t count_ = 0;
    Buffer<float> sums_, blocks_;
};

}  // namespace lcaccel
