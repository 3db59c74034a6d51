// Departures from the fitted lens, measured against what the same star does away from the event.
//
// The residuals, in order of time and with lone points taken out, are summed over 2, 4, 8, ...
// consecutive points. A window near the event is divided by the noise of the windows of its length
// in the baseline, which has whatever correlations and bad nights this star suffers.
#pragma once

#include "curve/timeline.hpp"
#include "measure/bins.hpp"

namespace lcaccel::measure {

struct Anomaly {
    // About 0.5% of point lenses in real baselines pass this (bench/fitting).
    static constexpr double kThreshold = 6;

    double significance = 0, time = kNan<double>;
    double first = 0, last = 0;  // the stretch that was searched
    double noise = 1;            // of a point, by the baseline's worst, in units of its error

    bool found() const { return significance > kThreshold; }
};

class AnomalySearch {
  public:
    // `residuals` are from `lens`.
    Anomaly run(const Photometry& curve, const Timeline& line, const Residuals& residuals,
                const Bins& bins, const Lens& lens) {
        curve_ = &curve, line_ = &line;
        night_variance_ = bins.bands.back().variance[0];
        put_in_order(residuals);
        const double reach = lens.t_E * (kReach + std::abs(lens.u0) + lens.rho);
        best_ = {.first = lens.t0 - reach, .last = lens.t0 + reach};
        begin_ = points_before(best_.first);
        end_ = points_before(best_.last);
        median_of_three(miss_.data(), line.size, despiked_.reserve(line.size));
        windows_.build(despiked_.data(), line.size);
        for (const Windows::Level& level : windows_.levels()) {
            search_windows(level);
        }
        search_lone_points(lens);
        return best_;
    }

  private:
    static constexpr double kReach = 3;  // Einstein radii: few planets show further out
    // The most extreme window of the baseline is taken to be no more than this many sigma.
    static constexpr float kExtreme = 4;

    double time(size_t i) const { return curve_->time[line_->position(i)]; }

    size_t points_before(double limit) const {
        size_t low = 0;
        for (size_t high = line_->size; low < high;) {
            const size_t middle = (low + high) / 2;
            (time(middle) < limit ? low : high) = time(middle) < limit ? middle + 1 : middle;
        }
        return low;
    }

    void put_in_order(const Residuals& residuals) {
        float* miss = band_miss_.reserve(curve_->padded);
        for (size_t b = 0; b < curve_->bands.size(); ++b) {
            const FluxBand& band = curve_->bands[b];
            for (size_t i = band.begin; i < band.end(); i += kLanes<float>) {
                store(miss + i, load(&residuals.residual[i]) * load(&curve_->weight[i]) /
                                    residuals.bands[b].scatter);
            }
        }
        checkpoint(line_->size);
        in_time_order(
            *curve_, line_->order, [&](size_t i) { return load(miss + i); },
            miss_.reserve(line_->size + 1), spare_);
    }

    struct Spread {
        float count = 0, squares = 0, largest = 0;

        void add(const float* values, size_t size) {
            Floats total{}, top{};
            for_vectors<float>(size, [&](size_t i, auto inside) {
                const Floats v = square(inside(load(values + i)));
                total += v;
                top = max(top, v);
            });
            count += static_cast<float>(size);
            squares += sum(total);
            largest = std::max(largest, highest(top));
        }
    };

    // The variance of a sum of `points` over `days`, if groups of a level have offsets of this
    // variance. A median of three leaves a sum about as noisy as it was.
    static float shared_variance(float points, double days, size_t level, double variance) {
        const double groups = std::max(days / (2 * kNoiseLevels[level].days), 1.0);
        return static_cast<float>(variance * square(points) / groups);
    }

    void search_windows(const Windows::Level& level) {
        // With fewer windows than this in the baseline, a noisy star's make up the number.
        constexpr float kFewest = 8, kNoisy = 4;
        const size_t half = level.width / 2;
        const size_t first =
                         std::min(begin_ / half - std::min<size_t>(begin_ / half, 1), level.count),
                     end = std::min((end_ + half - 1) / half, level.count);
        Spread baseline;
        baseline.add(level.sums, first);
        baseline.add(level.sums + end, level.count - end);
        const float missing = std::max(kFewest - baseline.count, 0.F),
                    count = baseline.count + missing;
        const float measured =
            std::max(baseline.squares / count, baseline.largest / square(kExtreme));
        const auto examine = [&](size_t window) {
            const size_t from = level.first_point(window),
                         to = std::min(from + level.width, line_->size), middle = (from + to) / 2;
            if (middle < begin_ || middle >= end_) {
                return;
            }
            const auto points = static_cast<float>(to - from);
            const double days = time(to - 1) - time(from);
            float assumed = points;
            for (size_t l = 0; l < kLevels; ++l) {
                assumed +=
                    shared_variance(points, days, l, kNoisy * square(kNoiseLevels[l].typical));
            }
            // The event may be watched more densely than the baseline, and a night's points agree.
            const float least = points + shared_variance(points, days, 0, night_variance_);
            const float variance = std::max(measured + assumed * missing / count, least);
            offer(std::abs(level.sums[window]) / std::sqrt(variance), from, to);
        };
        const float least_noise = std::sqrt(std::max(measured, static_cast<float>(half)));
        for_vectors<float>(end - first, [&](size_t i, auto inside) {
            const float worth = static_cast<float>(best_.significance) * least_noise;
            for_lanes(lane_bits(abs(inside(load(level.sums + first + i))) > worth), first + i,
                      examine);
        });
    }

    // On a thin cadence a caustic can be one bright point. So can a cosmic ray, so the point must
    // stand much higher than a run, and far above the baseline's worst, the more so outside the
    // Einstein ring, where caustics are small.
    void search_lone_points(const Lens& lens) {
        constexpr float kDoubt = 2.5;
        Spread baseline;
        baseline.add(miss_.data(), begin_);
        baseline.add(miss_.data() + end_, line_->size - end_);
        const float noise = std::max(std::sqrt(baseline.largest) / kExtreme, 1.F);
        best_.noise = noise;
        const auto examine = [&](size_t i) {
            const double remoteness = std::max(std::abs(time(i) - lens.t0) / lens.t_E, 1.0);
            offer(miss_[i] / static_cast<float>(kDoubt * remoteness * noise), i, i + 1);
        };
        for_vectors<float>(end_ - begin_, [&](size_t i, auto inside) {
            const float worth = static_cast<float>(best_.significance) * kDoubt;
            for_lanes(lane_bits(inside(load(&miss_[begin_ + i])) > worth), begin_ + i, examine);
        });
    }

    void offer(float significance, size_t from, size_t to) {
        if (significance > best_.significance) {
            best_.significance = significance;
            best_.time = time((from + to - 1) / 2);
        }
    }

    const Photometry* curve_ = nullptr;
    const Timeline* line_ = nullptr;
    double night_variance_ = 0;
    size_t begin_ = 0, end_ = 0;  // the points near the event
    Anomaly best_;
    Windows windows_;
    Buffer<float> band_miss_, miss_, despiked_, spare_;
};

}  // namespace lcaccel::measure
