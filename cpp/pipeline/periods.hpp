// A curve's best periods: the periodogram's peaks, ranked and described by Fourier series.
//
// A sinusoid fits a sawtooth no better than it fits the sawtooth's daily aliases, and a series with
// three harmonics in each band does. So the highest peaks and their aliases are each refined by
// that series, and ranked by the likelihood of what it leaves.
#pragma once

#include "curve/loaded.hpp"
#include "kernels/harmonics.hpp"
#include "kernels/peaks.hpp"
#include "pipeline/signal.hpp"

namespace lcaccel {

struct PeriodOptions {
    PeriodogramOptions spectrum;
    bool rank = false;  // if not, the peaks are the grid's own
};

struct PeriodRow {
    double frequency = kNan<double>, power = kNan<double>, standard_power = kNan<double>;

    void columns(auto visit) const {
        visit("frequency", "", frequency);
        visit("power", "", power);
        visit("standard_power", "", standard_power);
    }
};

struct BandAmplitude {
    double curve = 0, band = 0, points = 0, amplitude = 0;

    void columns(auto visit) const {
        visit("curve", "", curve);
        visit("band", "", band);
        visit("n_points", "", points);
        visit("amplitude", "", amplitude);
    }
};

struct PeriodSummary {
    Status status = Status::ok;
    size_t points = 0, n_bands = 0;
    double span = 0, time_spread = 0;
    bool unequal_minima = false;  // twice the best peak's period fits better
    bool dips = false;            // each cycle of that peak is an even dip from a rounder maximum
    std::vector<BandAmplitude> bands;

    void columns(auto visit) const {
        visit("status", "", static_cast<double>(status));
        visit("n_points", "", static_cast<double>(points));
        visit("n_bands", "", static_cast<double>(n_bands));
        visit("span", "", span);
        visit("time_spread", "", time_spread);
        visit("unequal_minima", "", unequal_minima ? 1 : 0);
        visit("dips", "", dips ? 1 : 0);
    }
};

class PeriodFinder {
  public:
    PeriodSummary find(const Batch& batch, size_t curve, const Frequencies& grid,
                       const PeriodOptions& options, std::span<PeriodRow> rows) {
        PeriodSummary summary;
        if (!load_for_spectrum(points_, batch, curve)) {
            summary.status = Status::empty;
            return summary;
        }
        if (options.rank) {
            points_.sort();
        }
        weighted_ = Weighted(points_);
        summary.points = points_.size;
        summary.n_bands = points_.bands.size();
        summary.span = weighted_.span();
        summary.time_spread = weighted_.time_spread();
        if (options.rank && points_.size + 1 < kLeastPoints + points_.bands.size()) {
            summary.status = Status::too_few_points;
            return summary;
        }
        summary.status = summary.span > 0 ? Status::ok : Status::no_time_span;

        candidates_.clear();
        const size_t wanted = options.rank ? std::max(rows.size(), kRankedPeaks) : rows.size();
        for (const Peak& peak : peaks_.find(weighted_, grid, options.spectrum, wanted)) {
            candidates_.push_back({peak.frequency, peak.power});
        }
        if (candidates_.empty()) {
            return summary;
        }
        if (options.rank) {
            rank(grid, rows.size());
        }
        for (size_t k = 0; k < std::min(rows.size(), candidates_.size()); ++k) {
            const double frequency = candidates_[k].frequency;
            const double power =
                Periodogram::exact(weighted_, frequency, options.spectrum.fit_mean);
            rows[k] = {frequency, options.spectrum.normalized(power, weighted_.chi2), power};
        }
        describe(curve, candidates_[0].frequency, summary);
        return summary;
    }

  private:
    static constexpr size_t kHarmonics = 3, kRankedPeaks = 8;
    using Series = HarmonicFit<kHarmonics>;
    using DoubledSeries = HarmonicFit<2 * kHarmonics>;

    static constexpr double kSiderealDay = 1.00273791;  // cycles a day
    // A candidate is refined if it starts with this share of the best one's fit.
    static constexpr double kWorthRefining = 0.6;
    // The first step of refinement, in peak widths, and the most steps that may be walked uphill.
    // The third harmonic's peak is a third as wide as the periodogram's.
    static constexpr double kFirstStep = 0.1;
    static constexpr size_t kMostSteps = 5;
    static constexpr double kLeastLeft = 1e-4;  // of the chi-square: the ridge leaves nearly this

    // In a dip the second harmonic is at least kLeastSecond of the first, and deepens its minimum.
    // Pulsators rise faster than they fall, so theirs is out of step: a cycle is lopsided if the
    // part that is out of step passes kMostSkew of the part that deepens, or of kLeastSecond.
    static constexpr double kLeastSecond = 0.1, kMostSkew = 0.5;
    // Minima are unequal if the doubled period removes this share of what the single one leaves, by
    // this F ratio. Red noise passes the ratio alone, and over few cycles it passes both.
    static constexpr double kLeastGain = 0.25, kLeastRatio = 5, kLeastCycles = 16;

    struct Candidate {
        double frequency, explained;
    };
    struct Quality {
        double explained = 0, parameters = 0;
        void add(const auto& fit) {
            explained += fit.explained;
            parameters += static_cast<double>(fit.parameters);
        }
        double left() const { return std::max(1 - explained, kLeastLeft); }
    };

    template <class Fit = Series>
    Quality quality(double frequency) const {
        Quality total;
        for (const Band& band : points_.bands) {
            total.add(Fit(weighted_, band, frequency));
        }
        return total;
    }

    bool is_listed(double frequency, size_t among) const {
        return std::ranges::any_of(std::span(candidates_).first(among), [&](const Candidate& c) {
            return std::abs(c.frequency - frequency) * weighted_.span() < 0.5;
        });
    }

    // Adds the peaks' aliases, refines all that could be among the `wanted` best, and sorts them.
    void rank(const Frequencies& grid, size_t wanted) {
        for (size_t k = 0, peaks = std::min(candidates_.size(), kRankedPeaks); k < peaks; ++k) {
            for (const double shift : {-kSiderealDay, kSiderealDay}) {
                const double alias = std::abs(candidates_[k].frequency + shift);
                if (alias >= grid[0] && alias <= grid.last() &&
                    !is_listed(alias, candidates_.size())) {
                    candidates_.push_back({alias, 0});
                }
            }
        }
        for (Candidate& candidate : candidates_) {
            candidate.explained = quality(candidate.frequency).explained;
        }
        std::ranges::sort(candidates_, std::greater{}, &Candidate::explained);
        const double least = kWorthRefining * candidates_[0].explained;
        for (size_t k = 0; k < candidates_.size(); ++k) {
            if (k < wanted || candidates_[k].explained > least) {
                climb(candidates_[k], kFirstStep, grid);
            }
        }
        std::ranges::sort(candidates_, std::greater{}, &Candidate::explained);
        size_t distinct = 0;
        for (const Candidate candidate : candidates_) {
            if (distinct < wanted && !is_listed(candidate.frequency, distinct)) {
                climb(candidates_[distinct++] = candidate, kFirstStep / 8, grid);
            }
        }
        candidates_.resize(distinct);
    }

    // Walks uphill in steps of so many peak widths, then moves to the top of a parabola.
    void climb(Candidate& at, double widths, const Frequencies& grid) const {
        const auto tried = [&](double frequency) {
            const bool inside = frequency >= grid[0] && frequency <= grid.last();
            return Candidate{frequency, inside ? quality(frequency).explained : -1};
        };
        const double step = widths / weighted_.span();
        Candidate low = tried(at.frequency - step), high = tried(at.frequency + step);
        for (size_t walked = 0; walked < kMostSteps; ++walked) {
            if (high.explained > std::max(at.explained, low.explained)) {
                low = std::exchange(at, std::exchange(high, tried(high.frequency + step)));
            } else if (low.explained > at.explained) {
                high = std::exchange(at, std::exchange(low, tried(low.frequency - step)));
            } else {
                break;
            }
        }
        const double bend = 2 * at.explained - low.explained - high.explained;
        if (bend > 0) {
            const Candidate top =
                tried(at.frequency + step * (high.explained - low.explained) / (2 * bend));
            at = top.explained > at.explained ? top : at;
        }
    }

    // The second harmonic over the first, in the phase that puts the first's faintest point at 0,
    // and averaged over the bands by how well they show it.
    Complex<double> second_harmonic() const {
        Complex<double> total{};
        double weights = 0;
        for (const Series& fit : series_) {
            const Series::Terms x = fit.coefficients();
            const Complex<double> back{x[1], -x[2]};
            if (const double size = std::sqrt(back.norm()); size > 0 && fit.parameters > 2) {
                const Complex<double> turned = Complex<double>{x[3], x[4]} * back * back;
                total = total + turned.scaled(fit.explained / (size * size * size));
                weights += fit.explained;
            }
        }
        return total.scaled(weights > 0 ? (points_.is_mag ? 1 : -1) / weights : 0);
    }

    bool fits_better_doubled(double frequency) const {
        if (frequency * weighted_.span() < kLeastCycles) {
            return false;
        }
        Quality single;
        for (const Series& fit : series_) {
            single.add(fit);
        }
        const Quality doubled = quality<DoubledSeries>(frequency / 2);
        const double freedom =
            static_cast<double>(points_.size - points_.bands.size()) - doubled.parameters;
        const double gain = single.left() - doubled.left();
        const double added = doubled.parameters - single.parameters;
        return added > 0 && gain > kLeastGain * single.left() &&
               gain / added > kLeastRatio * doubled.left() / freedom;
    }

    void describe(size_t curve, double frequency, PeriodSummary& summary) {
        series_.clear();
        for (const Band& band : points_.bands) {
            series_.emplace_back(weighted_, band, frequency);
        }
        const Complex<double> second = second_harmonic();
        const bool is_even = std::abs(second.im) < kMostSkew * std::max(second.re, kLeastSecond);
        summary.dips = is_even && second.re > kLeastSecond;
        summary.unequal_minima = is_even && fits_better_doubled(frequency);

        const double unit = weighted_.weight_scale / weighted_.weighted_scale;
        for (size_t k = 0; k < series_.size(); ++k) {
            const Band& band = points_.bands[k];
            const auto [low, high] =
                summary.unequal_minima
                    ? DoubledSeries(weighted_, band, frequency / 2).extremes(weighted_, band)
                    : series_[k].extremes(weighted_, band);
            const double amplitude = series_[k].parameters > 0 ? (high - low) * unit : kNan<double>;
            summary.bands.push_back({static_cast<double>(curve), static_cast<double>(band.code),
                                     static_cast<double>(band.size), amplitude});
        }
    }

    Points points_;
    Weighted weighted_;
    PeakFinder peaks_;
    std::vector<Candidate> candidates_;
    std::vector<Series> series_;  // of each band, at the best frequency
};

}  // namespace lcaccel
