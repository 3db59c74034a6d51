// Strips of an image that follow a course, and running means along them. NaN is unknown.
#pragma once

#include "trails/image.hpp"

namespace lcaccel::trails {

using Complex = std::complex<double>;  // a place, as x + iy

// Whether the four pixels around a place lie at least `margin` inside the image.
inline bool is_inside(const Plane<const float>& image, Complex place, double margin = 0) {
    return place.real() >= margin &&
           place.real() < static_cast<double>(image.columns - 1) - margin &&
           place.imag() >= margin && place.imag() < static_cast<double>(image.rows - 1) - margin;
}

// Mixes pixel(down, right) of a square's corners, at the fractions (fx, fy) of its sides.
template <class T, class Pixel>
LCACCEL_INLINE T blend(T fx, T fy, Pixel&& pixel) {
    const T low = pixel(0, 0) + fx * (pixel(0, 1) - pixel(0, 0));
    const T high = pixel(1, 0) + fx * (pixel(1, 1) - pixel(1, 0));
    return low + fy * (high - low);
}

// The bilinear interpolation at a place. It is NaN off the image and in wide gaps.
inline float interpolate(const Plane<const float>& image, Complex place) {
    if (!is_inside(image, place)) {
        return kNan<float>;
    }
    const auto c = static_cast<Index>(place.real()), r = static_cast<Index>(place.imag());
    return blend(static_cast<float>(place.real() - static_cast<double>(c)),
                 static_cast<float>(place.imag() - static_cast<double>(r)), [&](Index i, Index j) {
                     const float value = image.row(r + i)[c + j];
                     return std::isnan(value) ? bridged(image, r + i, c + j) : value;
                 });
}

// strip(i, j) = image at course[j] + (i - middle row) normal. The image's rows must be packed.
class StripCutter {
  public:
    StripCutter(const Plane<const float>& image, Complex normal, const Plane<float>& strip)
        : image_(image), strip_(strip), normal_(normal) {}

    void cut(const Complex* course) const {
        for (Index first = 0; first < strip_.columns; first += kWide) {
            const Index count = std::min(kWide, strip_.columns - first);
            for (Index j = first + kAhead; j < std::min(first + kAhead + kWide, strip_.columns);
                 ++j) {
                prefetch(course[j]);
            }
            const bool plain = std::all_of(course + first, course + first + count, [&](Complex at) {
                return is_inside(image_, at + shift(0), 1) && is_inside(image_, at - shift(0), 1);
            });
            if (plain && count == kWide) {
                cut_vector(course, first);
                continue;
            }
            for (Index i = 0; i < strip_.rows; ++i) {
                for (Index j = first; j < first + count; ++j) {
                    strip_.row(i)[j] = interpolate(image_, course[j] + shift(i));
                }
            }
        }
    }

  private:
    static constexpr auto kWide = static_cast<Index>(kLanes<float>);
    static constexpr Index kAhead = 24;  // columns
    using Whole = Mask<float>;

    [[nodiscard]] Complex shift(Index row) const {
        return (static_cast<double>(row) - static_cast<double>(strip_.rows - 1) / 2) * normal_;
    }

    // A slanted strip meets a new row of the image every few columns, and waiting for those from
    // memory would take longer than the arithmetic.
    void prefetch(Complex place) const {
        for (const Complex at : {place + shift(0), place - shift(0)}) {
            if (is_inside(image_, at)) {
                const auto r = static_cast<Index>(at.imag()), c = static_cast<Index>(at.real());
                __builtin_prefetch(image_.row(r) + c);
                __builtin_prefetch(image_.row(r + 1) + c);
            }
        }
    }

    // Each lane counts from a pixel near its own column, so that floats keep the fractions.
    void cut_vector(const Complex* course, Index first) const {
        const double reach = std::ceil(std::abs(shift(0).real()) + std::abs(shift(0).imag()));
        std::array<Index, kLanes<float>> origin{};
        Floats x{}, y{};
        for (Index k = 0; k < kWide; ++k) {
            const Complex place = course[first + k];
            const double left = std::floor(place.real()) - reach,
                         top = std::floor(place.imag()) - reach;
            origin[k] = static_cast<Index>(top) * image_.down + static_cast<Index>(left);
            x[k] = static_cast<float>(place.real() - left);
            y[k] = static_cast<float>(place.imag() - top);
        }
        for (Index i = 0; i < strip_.rows; ++i) {
            const Floats at_x = x + static_cast<float>(shift(i).real());
            const Floats at_y = y + static_cast<float>(shift(i).imag());
            const auto c = __builtin_convertvector(at_x, Whole),
                       r = __builtin_convertvector(at_y, Whole);
            // Neighbours in a row are fetched together, and then sorted into two vectors.
            std::array<std::array<float, 2 * kLanes<float>>, 2> pairs;
            for (Index k = 0; k < kWide; ++k) {
                const float* const corner = image_.data + (origin[k] + r[k] * image_.down + c[k]);
                std::memcpy(&pairs[0][2 * k], corner, 2 * sizeof(float));
                std::memcpy(&pairs[1][2 * k], corner + image_.down, 2 * sizeof(float));
            }
            const Floats value = blend(
                at_x - __builtin_convertvector(c, Floats),
                at_y - __builtin_convertvector(r, Floats), [&](Index down, Index right) {
                    const Floats a = load(pairs[down].data()), b = load(pairs[down].data() + kWide);
                    return right == 0 ? even_lanes(a, b) : odd_lanes(a, b);
                });
            float* const out = strip_.row(i);
            store(out + first, value);
            for_lanes(lane_bits(~(abs(value) < kInfinity<float>)), static_cast<size_t>(first),
                      [&](size_t j) { out[j] = interpolate(image_, course[j] + shift(i)); });
        }
    }

    Plane<const float> image_;
    Plane<float> strip_;
    Complex normal_;
};

struct RunningTotal {
    double sum, count;
};

// means[j] = the mean of the finite values[j : j + width], or NaN if they are under `fewest`.
inline void box_means(std::span<const double> values, size_t width, double fewest,
                      std::span<double> means, std::vector<RunningTotal>& totals) {
    totals.resize(values.size() + 1);
    RunningTotal total = totals[0] = {0, 0};
    for (size_t j = 0; j < values.size(); ++j) {
        const bool known = std::isfinite(values[j]);
        totals[j + 1] =
            total = {total.sum + (known ? values[j] : 0), total.count + (known ? 1 : 0)};
    }
    for (size_t j = 0; j < means.size(); ++j) {
        const double count = totals[j + width].count - totals[j].count;
        means[j] = count >= fewest ? (totals[j + width].sum - totals[j].sum) / count : kNan<double>;
    }
}

}  // namespace lcaccel::trails
