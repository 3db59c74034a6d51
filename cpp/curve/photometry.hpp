// A curve in the form that the searches work on: float fluxes above each band's median, in units
// of that band's noise. The flux's scale and offset, and the errors' scale, drop out here.
//
// A fit to a degenerate curve magnifies rounding. So a change of units, of epoch or of the bands'
// names should leave the very same floats here, and nearly always does: they are narrowed last,
// the times are rounded to a second or less, and the bands are ordered by their own data.
#pragma once

#include <tuple>

#include "curve/points.hpp"
#include "numeric/robust.hpp"

namespace lcaccel {

// The magnitude of unit flux.
inline constexpr double kZeroPoint = 22;

struct FluxBand {
    Band source;       // its place in the Points
    size_t begin = 0;  // its place here: a whole number of vectors, with weight 0 past `size`
    size_t size = 0;
    double median = 0, unit = 0;  // the input's flux is median + unit * flux
    float error_scale = 0;  // point-to-point noise over the stated errors; 0 if there are none
    float noise = 0, typical_error = 0;  // in units of the spread, while the band is prepared

    size_t end() const { return begin + whole_vectors<float>(size); }
};

class Photometry {
  public:
    static constexpr size_t kLeastInBand = 3;  // fewer cannot show both a baseline and a change

    Buffer<double> time;         // from `epoch`, the first
    Buffer<float> flux, weight;  // weight is one over the error, and typically 1
    std::vector<FluxBand> bands;
    size_t size = 0, padded = 0;
    double epoch = 0, span = 0;
    bool varies = false;

    // Takes sorted points. The next curve arrives meanwhile.
    void prepare(const Points& points, const Lookahead& next = {}) {
        points_ = &points;
        bands.clear();
        size = padded = 0;
        varies = false;
        epoch = kInfinity<double>;
        double last = -kInfinity<double>;
        for (const Band& band : points.bands) {
            if (band.size >= kLeastInBand) {
                bands.push_back({band, 0, band.size});
                epoch = std::min(epoch, points.time[band.begin]);
                last = std::max(last, points.time[band.begin + band.size - 1]);
            }
        }
        order_bands(points);
        for (FluxBand& band : bands) {
            band.begin = padded;
            padded = band.end();
            size += band.size;
        }
        span = bands.empty() ? 0 : last - epoch;
        rounder_ = rounder_for(span);
        span = (span + rounder_) - rounder_;
        time.reserve(padded);
        flux.reserve(padded);
        weight.reserve(padded);
        // Stage by stage, so that the bands' short dependent chains overlap.
        constexpr size_t kStages = 5;
        size_t stage = 0;
        const auto for_bands = [&](auto work) {
            next.fetch<kStages>(stage++);
            for (FluxBand& band : bands) {
                checkpoint(band.size);
                work(band);
            }
        };
        take_fluxes(points);
        for_bands([&](FluxBand& band) {
            band.median = medians_.lower_median(values_ + band.source.begin, band.size);
        });
        for_bands([&](FluxBand& band) { measure_spread(band); });
        for_bands([&](FluxBand& band) { to_spread_units(band); });
        for_bands([&](FluxBand& band) { measure_noise(band); });
        for_bands([&](FluxBand& band) { to_noise_units(band); });
    }

    // The times of the vector of points at i, less `origin`.
    LCACCEL_INLINE Floats since(double origin, size_t i) const {
        return narrow<float>([&](size_t k) { return load(&time[i + k]) - origin; });
    }

    // The positions of the points of all bands in order of time, or null for a single band.
    const std::uint32_t* chronology() {
        if (bands.size() == 1) {
            return nullptr;
        }
        std::uint32_t* order = order_.reserve(std::max(size, points_->input_rows));
        if (!follow_rows() && !join_fullest_band() && !merge_two_bands()) {
            sort_points(bands, order);
        }
        return order;
    }

  private:
    static constexpr double kNoSpread = 1e-100;  // under this, the error is the unit instead
    // These bounds keep every later square, and sum of squares, finite in float: on fluxes and
    // errors in units of the spread, and then on fluxes and weights in units of the noise.
    static constexpr float kMostRawFlux = 1e8F, kLeastRawError = 1e-12F, kMostRawError = 1e12F;
    static constexpr float kMostFlux = 1e6F, kLeastWeight = 1e-6F, kMostWeight = 1e3F;
    // Noise-free input would have no bound on its significance. So the noise is taken to be at
    // least this share of the stated errors or, if there are none, of the spread.
    static constexpr float kLeastShareOfErrors = 0.1F, kLeastShareOfSpread = 1e-6F;

    // Adding and subtracting the result rounds a time to 2^-26 of the span's power of two, and to
    // no more than 2^-16 days (1.3 s). A double of 1.5 times 2^26 has a last place of 2^-26.
    static double rounder_for(double span) {
        constexpr double kLongSpan = 1024;
        constexpr std::uint64_t kSignAndExponent = 0xFFF0'0000'0000'0000;
        const auto bits = std::bit_cast<std::uint64_t>(std::min(span, kLongSpan));
        return 0x1.8p26 * std::bit_cast<double>(bits & kSignAndExponent);
    }

    // Merges two bands in which no time repeats, and says whether they are such. It works from both
    // ends at once, since each step must wait for the one before.
    bool merge_two_bands() {
        const auto repeats = [&](const FluxBand& band) {
            return least_step(&time[band.begin], band.size) == 0;
        };
        if (bands.size() != 2 || std::ranges::any_of(bands, repeats)) {
            return false;
        }
        const double* t = time.data();
        const float *y = flux.data(), *w = weight.data();
        // Whether point b, of the second band, comes before point a of the first.
        const auto overtakes = [&](size_t a, size_t b) {
            return static_cast<size_t>(t[b] < t[a]) |
                   (static_cast<size_t>(t[b] == t[a]) &
                    static_cast<size_t>(y[b] * w[b] < y[a] * w[a]));
        };
        std::uint32_t *front = order_.data(), *back = front + size;
        size_t a = bands[0].begin, a_end = a + bands[0].size, b = bands[1].begin,
               b_end = b + bands[1].size;
        while (a + 1 < a_end && b + 1 < b_end) {
            const size_t early = overtakes(a, b), late = overtakes(a_end - 1, b_end - 1);
            *front++ = static_cast<std::uint32_t>(a + early * (b - a));
            *--back = static_cast<std::uint32_t>(b_end - 1 + late * (a_end - b_end));
            a += 1 - early, b += early;
            a_end -= late, b_end -= 1 - late;
        }
        while (front != back) {
            const bool second = a == a_end || (b < b_end && overtakes(a, b) != 0);
            *front++ = static_cast<std::uint32_t>(second ? b++ : a++);
        }
        return true;
    }

    // Points of one time go by significance, so that the order of the bands has no effect.
    bool wins_tie(size_t a, size_t b) const {
        const float own = flux[a] * weight[a], other = flux[b] * weight[b];
        return own != other ? own < other : a < b;
    }

    // Takes the order of the input's rows, and says whether that is the order of time.
    bool follow_rows() {
        constexpr std::uint32_t kUnused = ~0U;
        const std::uint32_t* rows = points_->rows();
        const Band& fullest = bands.back().source;
        if (rows == nullptr ||
            rows[fullest.begin + fullest.size - 1] < rows[fullest.begin] + fullest.size) {
            return false;  // the fullest band is not interleaved with the others
        }
        const size_t count = points_->input_rows;
        std::uint32_t* order = order_.data();
        if (size < count) {
            std::fill_n(order, count, kUnused);
        }
        for (const FluxBand& band : bands) {
            const std::uint32_t* own = rows + band.source.begin;
            for (size_t i = 0, n = band.size, first = band.begin; i < n; ++i) {
                order[own[i]] = static_cast<std::uint32_t>(first + i);
            }
        }
        for (size_t i = 0, kept = 0; size < count && kept < size; ++i) {
            order[kept] = order[i];
            kept += order[i] != kUnused ? 1 : 0;
        }
        return settle_order();
    }

    // Says whether `order_` is in order of time, and if so orders its ties.
    bool settle_order() {
        double* in_order = keys_.reserve(size);
        gather(time.data(), order_.data(), size, in_order);
        const double step = least_step(in_order, size);
        if (step == 0) {
            break_ties(in_order, order_.data(), size,
                       [&](size_t a, size_t b) { return wins_tie(a, b); });
        }
        return step >= 0;
    }

    // Sorts the other bands' points, and puts them among those of the fullest, if they are few.
    bool join_fullest_band() {
        constexpr size_t kOneIn = 5;
        const FluxBand& fullest = bands.back();
        const size_t others = size - fullest.size, end = fullest.begin + fullest.size;
        if (others > size / kOneIn) {
            return false;
        }
        std::uint32_t *rest = rest_.reserve(others), *to = order_.data();
        sort_points(std::span(bands).first(bands.size() - 1), rest);
        const double* t = time.data();
        size_t next = fullest.begin;
        for (const std::uint32_t other : std::span(rest, others)) {
            for (size_t earlier = kLanes<float>; earlier == kLanes<float>; next += earlier) {
                const auto before = [&](size_t k) {
                    return lane_bits(load(t + next + k) < t[other]) << k;
                };
                earlier = std::min<size_t>(std::countr_one(before(0) | before(kLanes<double>)),
                                           end - next);
                count_from(next, 1, to);
                to += earlier;
            }
            *to++ = other;
        }
        count_from(next, end - next, to);
        return settle_order();
    }

    // Writes the positions of some bands' points in order of time.
    void sort_points(std::span<const FluxBand> some, std::uint32_t* to) {
        double* key = keys_.reserve(size);
        std::uint32_t* position = positions_.reserve(size);
        size_t count = 0;
        for (const FluxBand& band : some) {
            const double* t = &time[band.begin];
            for (size_t i = 0, n = band.size; i < n; i += kLanes<float>) {
                store(key + count + i, load(t + i));
                store(key + count + i + kLanes<double>, load(t + i + kLanes<double>));
            }
            count_from(band.begin, band.size, position + count);
            count += band.size;
        }
        const std::uint32_t* order = sorter_.order(
            key, count, [&](size_t a, size_t b) { return wins_tie(position[a], position[b]); });
        gather(position, order, count, to);
    }

    // By size, times, and the shape of the first three values, none of which a unit changes.
    void order_bands(const Points& points) {
        const auto key = [&](const FluxBand& band) {
            const double* t = &points.time[band.source.begin];
            const double* v = &points.value[band.source.begin];
            const double step = std::abs(v[1] - v[0]);
            return std::tuple(band.size, t[0], t[band.size - 1],
                              step / (step + std::abs(v[2] - v[0]) + 1e-300));
        };
        std::ranges::sort(bands, {}, key);
    }

    // Sets `values_` and `errors_`.
    void take_fluxes(const Points& points) {
        values_ = points.value.data();
        errors_ = points.error.data();
        if (!points.is_mag) {
            return;
        }
        constexpr double kSlope = 0.4 * std::numbers::ln10;
        double *fluxes = converted_.reserve(points.size),
               *errors = converted_errors_.reserve(points.size);
        const double *mag = std::exchange(values_, fluxes), *error = std::exchange(errors_, errors);
        checkpoint(points.size);
        // Several vectors at once, since each is one long chain. The slack takes the last ones.
        constexpr size_t kVectors = 4;
        for (size_t i = 0, n = points.size; i < n; i += kVectors * kLanes<double>) {
            std::array<Doubles, kVectors> f;
            unroll<kVectors>([&](size_t k) __attribute__((always_inline)) {
                f[k] = exp((kZeroPoint - load(mag + i + k * kLanes<double>)) * kSlope);
            });
            unroll<kVectors>([&](size_t k) {
                const size_t at = i + k * kLanes<double>;
                store(fluxes + at, f[k]);
                store(errors + at, f[k] * kSlope * load(error + at));
            });
        }
    }

    void measure_spread(FluxBand& band) const {
        const double *value = values_ + band.source.begin, median = band.median;
        const auto spread = trimmed_mean<double>(
            band.size, [&](size_t i) { return abs(load(value + i) - median); });
        band.unit = spread > kNoSpread ? spread : errors_[band.source.begin];
    }

    // Fills `time`, `flux` and, for now with the errors, `weight`.
    void to_spread_units(const FluxBand& band) {
        const double *t = &points_->time[band.source.begin], *value = values_ + band.source.begin,
                     *error = errors_ + band.source.begin, median = band.median;
        const size_t n = band.size;
        const double scale = 1 / band.unit, origin = epoch, rounder = rounder_;
        const bool has_errors = band.source.has_errors;
        double* times = &time[band.begin];
        float *fluxes = &flux[band.begin], *errors = &weight[band.begin];
        const auto rounded = [&](Doubles x) { return (x - origin + rounder) - rounder; };
        const double last = t[n - 1];
        store(&time[band.end() - kLanes<double>], rounded(splat(last)));
        for_vectors<double>(n, [&](size_t i, auto inside) {
            store(times + i, rounded(inside(load(t + i), last)));
        });
        for_vectors<float>(n, [&](size_t i, auto inside) {
            const Floats y =
                narrow<float>([&](size_t k) { return (load(value + i + k) - median) * scale; });
            const Floats sigma =
                narrow<float>([&](size_t k) { return load(error + i + k) * scale; });
            store(fluxes + i, clamp(inside(y), -kMostRawFlux, kMostRawFlux));
            store(errors + i,
                  has_errors ? clamp(inside(sigma), kLeastRawError, kMostRawError) : splat(1.F));
        });
    }

    void measure_noise(FluxBand& band) {
        const float *y = &flux[band.begin], *w = &weight[band.begin];
        const size_t n = band.size;
        const auto typical = trimmed_mean<float>(n, [&](size_t i) { return load(w + i); });
        const float steps = trimmed_mean<float>(n - 1, [&](size_t i) {
            return abs(load(y + i + 1) - load(y + i)) / (load(w + i) + load(w + i + 1));
        });
        varies = varies || steps > 0;
        float scale = steps * kSigmaPerMeanAbsolute * std::numbers::sqrt2_v<float>;
        scale = std::max(scale, band.source.has_errors ? kLeastShareOfErrors : kLeastShareOfSpread);
        band.error_scale = band.source.has_errors ? scale : 0;
        band.unit *= static_cast<double>(scale * typical);
        band.noise = scale * typical;
        band.typical_error = typical;
    }

    void to_noise_units(const FluxBand& band) {
        float *y = &flux[band.begin], *w = &weight[band.begin];
        const float inverse = 1 / band.noise, typical = band.typical_error;
        for_vectors<float>(band.size, [&](size_t i, auto inside) {
            store(y + i, clamp(load(y + i) * inverse, -kMostFlux, kMostFlux));
            store(w + i, inside(clamp(typical / load(w + i), kLeastWeight, kMostWeight)));
        });
    }

    MedianFinder medians_;
    Sorter sorter_;
    const Points* points_ = nullptr;
    const double *values_ = nullptr, *errors_ = nullptr;  // those of the Points, as fluxes
    double rounder_ = 0;
    Buffer<double> keys_, converted_, converted_errors_;
    Buffer<std::uint32_t> positions_, order_, rest_;
};

// Fills `to` with value(i) for each point, in the order that Photometry::chronology gave.
template <class Source>
LCACCEL_INLINE void in_time_order(const Photometry& curve, const std::uint32_t* order, Source value,
                                  float* to, Buffer<float>& spare) {
    float* by_band = order == nullptr ? to : spare.reserve(curve.padded);
    for (size_t i = 0; i < curve.padded; i += kLanes<float>) {
        store(by_band + i, value(i));
    }
    if (order != nullptr) {
        gather(by_band, order, curve.size, to);
    }
}

}  // namespace lcaccel
