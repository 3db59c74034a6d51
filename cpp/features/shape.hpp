// What the committee sees of the binned event: its profile, and how a point lens compares with each
// rival explanation. docs/features.md defines them. The constants are part of the model format.
#pragma once

#include "features/binned.hpp"
#include "features/evidence.hpp"
#include "features/rival_shapes.hpp"
#include "features/row.hpp"

namespace lcaccel {

class ShapeFeatures {
  public:
    // Takes the fitter as LensFitter::run leaves it.
    void compute(const Photometry& curve, const LensFitter& lens, FeatureRow& row) {
        event_.prepare(curve, lens);
        amplitude_features(curve, lens.fitter, row);
        profile_features(curve.span, row);
        walk_features(row);
        parallax_features(row);
        disc_features(row);
        outburst_features(row);
    }

  private:
    // A share of the event's signal is never known to better than one over this chi-square.
    static constexpr double kLeastGain = 25;
    static constexpr int kSteps = 12;
    static constexpr double kTolerance = 0.2;

    // A star was there before the event if the baseline stands clear of zero, as it does not in a
    // difference flux. Only then do the amplitudes mean anything, and otherwise they are zero.
    void amplitude_features(const Photometry& curve, const ShapeFitter& fitter, FeatureRow& row) {
        constexpr double kAbsent = 1.5, kPresent = 3.5;  // baselines, in a point's noise
        constexpr double kLeastAmplitude = 1e-3, kMostAmplitude = 1e3;
        double signal = 1e-9, weights = 1e-9, mean = 0, squares = 0, source = 0;
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            const BandFit& fit = fitter.bands[b];
            const double baseline = curve.bands[b].median / curve.bands[b].unit + fit.base;
            const double gain = square(std::max(fit.source, 0.F)) * fit.leverage;
            const double weight =
                gain * std::clamp((baseline - kAbsent) / (kPresent - kAbsent), 0.0, 1.0);
            signal += gain;
            if (weight > 0) {
                const double share = fit.source / baseline;
                const double size =
                    std::log(std::clamp(share * event_.excess, kLeastAmplitude, kMostAmplitude));
                weights += weight;
                mean += weight * size;
                squares += weight * size * size;
                source += weight * std::log(std::clamp(share, kLeastAmplitude, kMostAmplitude));
            }
        }
        const double present = weights > 1e-6 ? weights / signal : 0;
        row.add("star_before", present);
        row.add("amplitude", present * std::exp(mean / weights));
        row.add("amplitude_spread",
                present * std::sqrt(std::max(squares / weights - square(mean / weights), 0.0)));
        row.add("source_share", present * std::exp(source / weights));
    }

    // The residuals in eight rings of the lens's level, on either side of t0.
    void profile_features(double span, FeatureRow& row) const {
        static constexpr std::array<float, 7> kRings{0.85F, 0.62F,  0.39F, 0.2F,
                                                     0.07F, 0.012F, 5e-4F};
        static constexpr std::array<const char*, 16> kNames{
            "rise0", "rise1", "rise2", "rise3", "rise4", "rise5", "rise6", "rise7",
            "fall0", "fall1", "fall2", "fall3", "fall4", "fall5", "fall6", "fall7"};
        constexpr float kFinest = 100;  // one over the least share of the height that matters
        constexpr double kEnoughWidths = 100, kEnoughDays = 1000;  // more baseline proves no more
        const Photometry& merged = event_.merged;
        std::array<float, kNames.size()> precision{}, total{};
        float in_event = 0, misfit = 0, signal = 0, squared_signal = 1e-20F, baseline = 0;
        for (size_t i = 0; i < merged.size; ++i) {
            const float level = event_.level[i], weight = square(merged.weight[i]),
                        residual = merged.flux[i] - level;
            size_t ring = merged.time[i] < event_.at[0] ? 0 : kRings.size() + 1;
            for (const float edge : kRings) {
                ring += level < edge ? 1 : 0;
            }
            precision[ring] += weight;
            total[ring] += weight * residual;
            const bool inside = level >= BinnedEvent::kBaselineLevel;
            (inside ? in_event : baseline) += 1;
            misfit += inside ? weight * square(residual) - 1 : 0;
            signal += weight * square(level);
            squared_signal += square(weight * square(level));
        }
        for (size_t ring = 0; ring < kNames.size(); ++ring) {
            row.add(kNames[ring], "_excess", total[ring] / (precision[ring] + kLeastGain));
            row.add(kNames[ring], "_depth", std::min(std::sqrt(precision[ring]), kFinest));
        }
        row.add("event_bins", in_event);
        row.add("signal_bins", square(signal) / squared_signal);
        row.add("baseline_bins", baseline);
        row.add("binned_significance", std::sqrt(signal));
        row.add("misfit_pull", misfit / std::sqrt(2 * in_event + 2));
        row.add("misfit_share", misfit / (signal + kLeastGain));
        row.add("widths_seen_before", std::min(event_.at[0] / event_.half_width, kEnoughWidths));
        row.add("widths_seen_after",
                std::min((span - event_.at[0]) / event_.half_width, kEnoughWidths));
        row.add("days_seen", std::min(span, kEnoughDays));
    }

    // Whether the event is one swing of a star that wanders all the time, as a quasar does.
    void walk_features(FeatureRow& row) {
        const auto [alone, with_lens] =
            walks_.judge(event_.merged, event_.level.data(), event_.half_width);
        row.add("baseline_wander", event_.wander);
        row.add("lens_over_walk", alone.cost - with_lens.cost);
        row.add("walk_size", alone.size);
        row.add("residual_walk_size", with_lens.size);
        row.add("residual_walk_gain", with_lens.white_cost - with_lens.cost);
    }

    // To first order, the Earth's orbit moves the lens along and across its track once a year.
    void parallax_features(FeatureRow& row) const {
        constexpr double kYear = 365.25;
        constexpr double kShortest = 5;  // days of half width, below which the orbit is straight
        constexpr float kTypical = 0.2F, kLargest = 1;  // the parallax, and that over u0
        const Photometry& merged = event_.merged;
        PatternTest<5, 9>::Evidence evidence;
        Floats squares{}, all{}, signal{};
        double bins = 0;
        if (event_.half_width > kShortest) {
            const LensShape shape(event_.at);
            const auto scale = static_cast<float>(1 / event_.excess);
            const float swing =
                std::min(kTypical / std::exp(static_cast<float>(event_.at[2])), kLargest);
            PatternTest<5, 9> test;
            for (size_t i = 0; i < merged.padded; i += kLanes<float>) {
                const Floats since = merged.since(event_.at[0], i), w = load(&merged.weight[i]);
                const ShapeValue lens = shape(since);
                const Floats g = w * scale, along = g * swing * lens.slope[0],
                             across = g * swing * (lens.slope[1] + lens.slope[2]);
                const auto [cosine, sine] =
                    phasor(wrap(clamp(since / static_cast<float>(kYear), -1e5F, 1e5F)));
                const Floats residual = w * load(&merged.flux[i]) - g * lens.value;
                test.add(
                    {w, g * lens.value, g * lens.slope[0], g * lens.slope[1], g * lens.slope[2],
                     along * cosine, along * sine, across * cosine, across * sine},
                    residual);
                squares += load(&event_.level[i]) >= BinnedEvent::kBaselineLevel ? square(residual)
                                                                                 : Floats{};
                all += square(residual);
                signal += square(g * lens.value);
            }
            evidence = test.solve();
            bins = static_cast<double>(merged.size);
        }
        row.add("parallax_evidence", evidence.gain - evidence.cost);
        row.add("parallax_gain_share", evidence.gain / (sum(signal) + kLeastGain));
        row.add("parallax_cure", evidence.gain / (sum(squares) + kLeastGain));
        row.add("parallax_left",
                (sum(all) - evidence.gain - evidence.absorbed - bins) / (sum(signal) + kLeastGain));
    }

    void attach(const Photometry& curve) {
        fitter_.attach(curve);
        fitter_.reweigh();
    }

    template <class Shape>
    Trial fit(const Parameters& start) {
        Trial trial = fitter_.evaluate<Shape>(start);
        fitter_.improve<Shape>(trial, kSteps, kTolerance);
        return trial;
    }

    // A rival's gain on the lens, in chi-square and as shares of the signal and of the misfit.
    void compare(const char* name, const Trial& lens, const Trial& rival, size_t bins,
                 FeatureRow& row) const {
        const double gain = lens.chi2 - rival.chi2, freedom = static_cast<double>(bins);
        const double scatter = std::max(std::min(lens.chi2, rival.chi2) / (freedom + 1), 1.0);
        const double signal = std::max(fitter_.flat_chi2 - lens.chi2, 0.0);
        row.add(name, "_evidence", gain / scatter);
        row.add(name, "_gain_share", gain / (signal + kLeastGain));
        row.add(name, "_cure", gain / (std::max(lens.chi2 - freedom, 0.0) + kLeastGain));
        row.add(name, "_left", (rival.chi2 - freedom) / (fitter_.flat_chi2 + kLeastGain));
    }

    // The disc is costly, so it is tried only where it could matter.
    void disc_features(FeatureRow& row) {
        constexpr double kLongest = 40;       // days of half width: no star takes longer to cross
        constexpr double kLeastSignal = 150;  // below this chi-square its edges cannot show
        attach(event_.merged);
        const Trial lens = fitter_.evaluate<LensShape>(event_.at);
        Trial disc = lens;
        disc.at[2] = DiscShape::kLowest[2];
        if (event_.half_width < kLongest && fitter_.flat_chi2 > kLeastSignal) {
            disc = fitter_.evaluate<DiscShape>({event_.at[0], std::log(event_.half_width), 0});
            fitter_.improve<DiscShape>(disc, kSteps / 2, 5 * kTolerance);
        }
        compare("disc", lens, disc, event_.merged.size, row);
        row.add("disc_rho", std::exp(disc.at[2]));
    }

    // Whether each band wants a time and a width of its own: a lens has no colour.
    template <class Shape>
    PatternTest<2, 4>::Evidence colour_change(const Trial& trial) {
        constexpr float kSpread = 0.25F;  // of both, among a supernova's bands, over its width
        const Photometry& curve = event_.bands;
        PatternTest<2, 4>::Evidence total;
        if (curve.bands.size() < 2) {
            return total;
        }
        if (fitter_.evaluated() != trial.at) {
            fitter_.evaluate<Shape>(trial.at);
        }
        const Shape shape(trial.at);
        const auto per_unit = static_cast<float>(kSpread / shape.time_unit()),
                   lag = static_cast<float>(std::min(event_.half_width, 3 * shape.time_unit()));
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            PatternTest<2, 4> test;
            for (size_t i = curve.bands[b].begin; i < curve.bands[b].end(); i += kLanes<float>) {
                const Floats since = curve.since(trial.at[0], i), w = load(&curve.weight[i]);
                const Floats slope =
                    w * shape(since).slope[0] * (per_unit * fitter_.bands[b].source);
                test.add({w, load(&fitter_.profile[i]), slope * lag, slope * since},
                         load(&fitter_.residual[i]));
            }
            const auto own = test.solve();
            total.gain += own.gain;
            total.cost += own.cost;
        }
        return total;
    }

    // A supernova, a nova or a flare, band by band.
    void outburst_features(FeatureRow& row) {
        const Photometry& curve = event_.bands;
        const double width = std::clamp(std::log(event_.half_width), -6.0, 8.0);
        const double peak = std::clamp(event_.at[0], event_.merged.time[0],
                                       event_.merged.time[event_.merged.size - 1]);
        attach(curve);
        const Trial lens = fit<LensShape>(event_.at);
        const auto as_lens = colour_change<LensShape>(lens);
        const Trial burst =
            fit<OutburstShape>({peak - 0.2 * event_.half_width, width - 0.8, width});
        const auto as_burst = colour_change<OutburstShape>(burst);
        const Trial ball = fit<FireballShape>({peak - 0.1 * event_.half_width, width - 0.1, -0.9});
        const auto as_ball = colour_change<FireballShape>(ball);
        const double signal = std::max(fitter_.flat_chi2 - lens.chi2, 0.0);
        const double coloured = std::min(burst.chi2 - as_burst.gain + as_burst.cost,
                                         ball.chi2 - as_ball.gain + as_ball.cost);
        row.add("binned_gain", std::sqrt(signal));
        row.add("binned_u0", std::exp(lens.at[2]));
        compare("burst", lens, burst, curve.size, row);
        row.add("burst_skew", burst.at[2] - burst.at[1]);
        row.add("burst_rise", std::exp(burst.at[1]));
        row.add("burst_fall", std::exp(burst.at[2]));
        compare("fireball", lens, ball, curve.size, row);
        row.add("fireball_skew", std::exp(ball.at[2]));
        row.add("fireball_width", ball.time_unit);
        compare("transient", lens, Trial{.chi2 = coloured}, curve.size, row);
        row.add("colour_evidence", as_lens.gain - as_lens.cost);
        row.add("colour_gain_share", as_lens.gain / (signal + kLeastGain));
        row.add("colour_depth", std::min(as_lens.cost, 40.0));
        row.add("transient_colour_evidence", ball.chi2 < burst.chi2
                                                 ? as_ball.gain - as_ball.cost
                                                 : as_burst.gain - as_burst.cost);
    }

    BinnedEvent event_;
    RandomWalks walks_;
    ShapeFitter fitter_;
};

}  // namespace lcaccel
