// A view of an image, and the passes that touch each of its pixels. NaN marks a masked pixel.
#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <span>
#include <vector>

#include "support/simd.hpp"

namespace lcaccel::trails {

using Index = std::ptrdiff_t;

template <class T>
struct Plane {
    T* data;
    Index rows, columns;
    Index down, right;  // elements from one row, and from one column, to the next

    [[nodiscard]] T* row(Index r) const { return data + r * down; }
    [[nodiscard]] T& at(Index r, Index c) const { return data[r * down + c * right]; }
};

// In units of the noise. Anything larger is a fill value, and its square would not fit a float.
inline constexpr float kBrightest = 1e8F;

// row = scale (row - sky), where sky = below + share (above - below).
inline void subtract_sky(std::span<float> row, const float* below, const float* above, float share,
                         float scale) {
    for (size_t c = 0; c < row.size(); ++c) {
        const float value = scale * (row[c] - (below[c] + share * (above[c] - below[c])));
        row[c] = std::abs(value) < kBrightest ? value : kNan<float>;
    }
}

// The means of a pixel's two neighbours in its row, and of the two in its column.
inline std::pair<float, float> neighbours(const Plane<const float>& image, Index r, Index c) {
    const auto before = [](Index i) { return i > 0 ? i - 1 : i + 1; };
    const auto after = [](Index i, Index size) { return i + 1 < size ? i + 1 : i - 1; };
    return {(image.at(r, before(c)) + image.at(r, after(c, image.columns))) / 2,
            (image.at(before(r), c) + image.at(after(r, image.rows), c)) / 2};
}

// What stands in for a masked pixel: NaN unless the gap is one pixel wide along an axis.
inline float bridged(const Plane<const float>& image, Index r, Index c) {
    const auto [in_row, in_column] = neighbours(image, r, c);
    return (std::fmin(in_row, in_column) + std::fmax(in_row, in_column)) / 2;
}

// Pixels beyond these, in units of the noise, are tested for being sharper than any star.
inline constexpr float kHot = 5, kCold = -5;
// At a FWHM of 1.5 pixels a star's neighbours still hold a third of its peak.
inline constexpr float kSharp = 0.2F;

// A pixel, or its neighbours' level if it is masked, hot, dead, or on a thin cosmic ray.
inline float despiked(const Plane<const float>& image, Index r, Index c) {
    const float value = image.at(r, c);
    if (std::isnan(value)) {
        return bridged(image, r, c);
    }
    const auto [in_row, in_column] = neighbours(image, r, c);
    if (value < kCold) {
        return std::fmax(std::fmax(in_row, in_column), 0.0F);
    }
    const float low = std::fmin(in_row, in_column);
    return value > kHot && low < kSharp * value ? std::max(low, 0.0F) : value;
}

// Writes the despiked 2 x 2 sums of rows 2r and 2r + 1, halved so that they keep unit noise.
inline void bin_row(const Plane<const float>& image, Index r, std::span<float> out,
                    std::vector<float>& sums) {
    constexpr auto kWide = static_cast<Index>(kLanes<float>);
    sums.assign(static_cast<size_t>(image.columns), 0.0F);
    float* const sum = sums.data();
    for (const Index source : {2 * r, 2 * r + 1}) {
        const float* const row = image.row(source);
        Index c = 0;
        for (; c + kWide <= image.columns; c += kWide) {
            const Floats value = load(row + c);
            const auto plain = (value <= kHot) & (value >= kCold);
            store(sum + c, load(sum + c) + (plain ? value : Floats{}));
            for_lanes(lane_bits(~plain), static_cast<size_t>(c), [&](size_t odd) {
                sum[odd] += despiked(image, source, static_cast<Index>(odd));
            });
        }
        for (; c < image.columns; ++c) {
            sum[c] += despiked(image, source, c);
        }
    }
    for (size_t c = 0; c < out.size(); ++c) {
        out[c] = (sum[2 * c] + sum[2 * c + 1]) / 2;
    }
}

}  // namespace lcaccel::trails
