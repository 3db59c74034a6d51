// A curve as the period searches see it: times about an origin, weights, and weighted values.
#pragma once

#include "curve/points.hpp"
#include "numeric/elementary.hpp"
#include "numeric/robust.hpp"

namespace lcaccel {

struct Weighted {
    // Zero from `size` up to a whole number of float vectors.
    const double *time = nullptr, *weight = nullptr, *weighted = nullptr;
    size_t size = 0;
    double weight_scale = 0, weighted_scale = 0;  // which make sum w = 1, and sum w y^2 = 1
    double chi2 = 0;                              // about the bands' means
    double first = 0, last = 0, reach = 0;        // the extreme times, and the farther from 0
    double time_error = 0;                        // the rounding of the input's times

    Weighted() = default;

    // Takes one or more points, in any order, and works in their buffers, to spare a copy: times
    // lose their origin, errors become w, and values w y. Each band loses its own mean.
    explicit Weighted(Points& points)
        : time(points.time.data()),
          weight(points.error.data()),
          weighted(points.value.data()),
          size(points.size) {
        double* const t = points.time.data();
        double* const w = points.error.data();
        double* const wy = points.value.data();
        const double origin = t[size / 2];
        double total = 0;
        Doubles squares{}, earliest{}, latest{};
        for (const Band& band : points.bands) {
            const double start = wy[band.begin];
            // Beside other bands, one with no errors is weighted by its scatter.
            const double scatter = band.has_errors || points.bands.size() == 1
                                       ? 1
                                       : moments(wy + band.begin, band.size, start).deviation;
            const Doubles even = splat(scatter > kNothing ? 1 / square(scatter) : square(kNothing));
            // The lanes past the band's end hold another band, or else become zero.
            const bool is_last = band.begin + band.size == size;
            const auto replace = [&](double* at, Doubles v, auto inside) {
                store(at, is_last ? v : inside(splat(1.0)) > 0 ? v : load(at));
            };
            Doubles weights{}, shift{};
            for_vectors<double>(band.size, [&](size_t k, auto inside) {
                const size_t i = band.begin + k;
                const Doubles weight = inside(band.has_errors ? 1 / square(load(w + i)) : even);
                replace(w + i, weight, inside);
                weights += weight;
                shift += weight * inside(load(wy + i) - start);
            });
            const double mean = start + sum(shift) / sum(weights);
            for_vectors<double>(band.size, [&](size_t k, auto inside) {
                const size_t i = band.begin + k;
                const Doubles y = inside(load(wy + i) - mean), weighted = inside(load(w + i)) * y;
                const Doubles since = inside(load(t + i) - origin);
                replace(wy + i, weighted, inside);
                replace(t + i, since, inside);
                squares += weighted * y;
                earliest = min(earliest, since);
                latest = max(latest, since);
            });
            total += sum(weights);
        }
        const size_t zeroed = points.bands.size() == 1 ? whole_vectors<double>(size) : size;
        for (double* column : {t, w, wy}) {
            for (size_t i = zeroed; i < whole_vectors<float>(size); i += kLanes<double>) {
                store(column + i, Doubles{});
            }
        }
        chi2 = sum(squares);
        weight_scale = 1 / total;
        weighted_scale = chi2 > 0 ? 1 / (std::sqrt(chi2) * std::sqrt(total)) : 0;
        first = lowest(earliest);
        last = highest(latest);
        reach = std::max(-first, last);
        time_error = (std::abs(origin) + reach) * std::numeric_limits<double>::epsilon();
    }

    double span() const { return last - first; }
    bool varies() const { return chi2 > 0 && reach >= kNothing; }
    bool holds_phases(double frequency) const { return reach * frequency < kMostTurns; }

    // The number of equal weights that would be as noisy.
    double effective_size() const {
        Doubles squares{};
        for (size_t i = 0; i < size; i += kLanes<double>) {
            squares += square(load(weight + i) * weight_scale);
        }
        return 1 / sum(squares);
    }

    // The weighted standard deviation of the times.
    double time_spread() const {
        Doubles total{}, squares{};
        for (size_t i = 0; i < size; i += kLanes<double>) {
            const Doubles t = load(time + i), wt = load(weight + i) * weight_scale * t;
            total += wt;
            squares += wt * t;
        }
        return std::sqrt(std::max(sum(squares) - square(sum(total)), 0.0));
    }

  private:
    static constexpr double kMostTurns = 1e13;  // past this, a double holds no phase
    static constexpr double kNothing = 1e-100;  // a scatter or span whose square is still a double
};

}  // namespace lcaccel
