// Clipping, correlating and the periodogram, from a curve of the batch to its part of the output.
// Each class is one thread's scratch.
#pragma once

#include "kernels/clip.hpp"
#include "kernels/correlate.hpp"
#include "kernels/periodogram.hpp"

namespace lcaccel {

// Fills a curve's part of a mask over the batch's rows: true where a point is unusable or rejected.
class Clipper {
  public:
    void sigma_clip(const Batch& batch, size_t curve, const SigmaClipOptions& options, bool* mask) {
        points_.load(batch, curve);
        bool* const own = mark_dropped(batch, curve, mask);
        for (const Band& band : points_.bands) {
            const double* x = &points_.value[band.begin];
            const std::pair bounds = sigma_clip_bounds(x, band.size, options, spare_);
            for_vectors<double>(band.size, [&](size_t i, auto inside) {
                const Doubles beyond = max(bounds.first - load(x + i), load(x + i) - bounds.second);
                for_lanes(lane_bits(inside(beyond) > 0), band.begin + i,
                          [&](size_t point) { own[points_.row(point)] = true; });
            });
        }
    }

    void clip_isolated(const Batch& batch, size_t curve, float sigma, bool* mask) {
        points_.load(batch, curve);
        points_.sort();
        bool* const own = mark_dropped(batch, curve, mask);
        photometry_.prepare(points_);
        for (const FluxBand& band : photometry_.bands) {
            find_isolated(photometry_, band, sigma,
                          [&](size_t i) { own[points_.row(band.source.begin + i)] = true; });
        }
    }

  private:
    bool* mark_dropped(const Batch& batch, size_t curve, bool* mask) const {
        bool* const own = mask + batch.first_row(curve);
        const bool dropped_some = points_.size < batch.rows(curve);
        std::fill_n(own, batch.rows(curve), dropped_some);
        for (size_t i = 0; dropped_some && i < points_.size; ++i) {
            own[points_.row(i)] = false;
        }
        return own;
    }

    Points points_;
    Photometry photometry_;
    Buffer<double> spare_;
};

class CurveCorrelator {
  public:
    // The output's entries for each row of the input.
    static size_t room(bool reversal) { return reversal ? 2 : 1; }

    // Writes a curve's lags from room() times its first row, and returns their number.
    size_t correlate(const Batch& batch, size_t curve, bool reversal, float* all) {
        points_.load(batch, curve);
        points_.sort();
        const size_t each = room(reversal), n = points_.size;
        const size_t count = n == 0 ? 0 : each * (n - 1) + 1;
        float* const own = all + each * batch.first_row(curve);
        if (n > 0) {
            correlator_.prepare(points_);
            std::copy_n(reversal ? correlator_.with_reversal() : correlator_.with_itself(), count,
                        own);
        }
        std::fill(own + count, own + each * batch.rows(curve), kNan<float>);
        prefetch_start(own + each * batch.rows(curve), count * sizeof(float));
        return count;
    }

  private:
    Points points_;
    Correlator correlator_;
};

// The time from the first point to the last.
inline double time_span(const Points& points) {
    const auto [first, last] =
        points.size > 0 ? extremes(points.time.data(), points.size) : std::pair{0.0, 0.0};
    return last - first;
}

// The interval on whose multiples nearly all of each band's gaps fall, or 0 if the sampling is
// uneven. Frequencies above half its inverse repeat those below. It sorts the points.
inline double even_cadence(Points& points, std::vector<double>& gaps) {
    constexpr size_t kOneIn = 10;    // gaps that may be shorter than the cadence, or off its beat
    constexpr double kSlack = 0.01;  // of the cadence: rounded times, and barycentric corrections
    points.order_by_time();
    gaps.clear();
    for (const Band& band : points.bands) {
        for (size_t i = band.begin + 1; i < band.begin + band.size; ++i) {
            if (const double gap = points.time[i] - points.time[i - 1]; gap > 0) {
                gaps.push_back(gap);
            }
        }
    }
    if (gaps.size() < kOneIn) {
        return 0;
    }
    const auto short_gap = gaps.begin() + std::ssize(gaps) / std::ptrdiff_t{kOneIn};
    std::ranges::nth_element(gaps, short_gap);
    const auto strays = std::ranges::count_if(gaps, [cadence = *short_gap](double gap) {
        return std::abs(gap / cadence - std::nearbyint(gap / cadence)) > kSlack;
    });
    return static_cast<size_t>(strays) * kOneIn <= gaps.size() ? *short_gap : 0;
}

// The step of frequencies that rise evenly from zero or above, to within rounding; else 0.
inline double even_step(std::span<const double> f) {
    if (f.size() < 2 || f.front() < 0 || !std::isfinite(f.back())) {
        return 0;
    }
    const double step = (f.back() - f.front()) / static_cast<double>(f.size() - 1);
    const double slack = 4 * std::numeric_limits<double>::epsilon() * f.back();
    const size_t whole = f.size() / kLanes<double> * kLanes<double>;
    Doubles place = lane_numbers<double>();
    Mask<double> even = place >= 0;
    for (size_t k = 0; k < whole; k += kLanes<double>, place += kLanes<double>) {
        even &= abs(f.front() + place * step - load(&f[k])) <= slack;
    }
    for (size_t k = whole; k < f.size(); ++k) {
        even &= splat(std::abs(f.front() + static_cast<double>(k) * step - f[k])) <= slack;
    }
    return lane_bits(~even) == 0 ? step : 0;
}

// Curve i has offsets[i + 1] - offsets[i] frequencies: first[i] + k step[i], or those `listed`.
struct Grids {
    const double *first, *step, *listed;
    const std::int64_t* offsets;
    size_t stride;  // 0 if one `first` and one `step` serve every curve

    size_t start(size_t i) const { return static_cast<size_t>(offsets[i]); }
    Frequencies of(size_t i) const {
        return {first[i * stride], step[i * stride], start(i + 1) - start(i), listed};
    }
};

// Loads a curve for a period search. Returns false if it has no points.
inline bool load_for_spectrum(Points& points, const Batch& batch, size_t curve) {
    // Past this the mesh outgrows the cache, and points in order of time walk it only once.
    constexpr size_t kWorthSorting = 30'000;
    points.load(batch, curve);
    if (points.size > kWorthSorting) {
        points.order_by_time();
    }
    return points.size > 0;
}

class Spectrum {
  public:
    // A curve without points gets NaN.
    void write_powers(const Batch& batch, size_t curve, const Grids& grids,
                      const PeriodogramOptions& options, float* all) {
        const Frequencies frequencies = grids.of(curve);
        float* const own = all + grids.start(curve);
        if (load_for_spectrum(points_, batch, curve)) {
            std::copy_n(periodogram_.power(Weighted(points_), frequencies, options),
                        frequencies.count, own);
        } else {
            std::fill_n(own, frequencies.count, kNan<float>);
        }
        prefetch_start(own + frequencies.count, frequencies.count * sizeof(float));
    }

  private:
    Points points_;
    Periodogram periodogram_;
};

}  // namespace lcaccel
