// What the committee sees of a fitted curve: how well a point lens explains it, zone by zone, how
// quiet the rest is, whether the bands agree, and whether an outburst explains it better.
#pragma once

#include "features/row.hpp"
#include "kernels/lens_fit.hpp"

namespace lcaccel {

class EventFeatures {
  public:
    bool ongoing = false;  // the last point precedes the fall to a tenth of the highest excess seen
    size_t leading_band = 0;

    void compute(const Photometry& curve, const Timeline& line, const LensFit& fit,
                 const LensFitter& lens, FeatureRow& row) {
        const LensShape shape(lens.best.at);
        const double excess = measure(curve, line, lens);
        half_width_ = std::max(shape.time_to(excess / 2), 1e-6);
        const double t0 = lens.best.at[0];
        ongoing = curve.span < t0 + shape.time_to(excess / 10);
        gain_ = std::max(lens.fitter.flat_chi2 - lens.best.chi2, 0.0);
        const double true_width = shape.time_to(LensShape::excess(square(fit.u0)) / 2);

        row.add("t_E", fit.t_E);
        row.add("u0", fit.u0);
        row.add("half_width", half_width_);
        row.add("width_share", half_width_ / (curve.span + 1e-6));
        row.add("peak_seen", excess / LensShape::excess(square(fit.u0)));
        row.add("t0_uncertainty", std::min(fit.t0_error / true_width, 5.0));
        row.add("t_E_uncertainty", std::min(fit.t_E_error / fit.t_E, 3.0));
        row.add("widths_before", t0 / half_width_);
        row.add("widths_after", (curve.span - t0) / half_width_);
        row.add("unexplained", lens.best.chi2 / (gain_ + 1));
        row.add("outlier_share",
                static_cast<double>(fit.outliers) / static_cast<double>(curve.size));
        band_features(curve, t0, lens.fitter, row);
        zone_features(shape, excess, row);
        signal_features(row);
        remainder_features(line, lens.fitter, row);
    }

    // After compute. It leaves the fitter holding another shape.
    void compare_outburst(LensFitter& lens, FeatureRow& row) const {
        const double width = std::clamp(std::log(half_width_), -5.0, 8.0);
        const double t0 = lens.best.at[0] + std::clamp(0.0, static_cast<double>(since_[0]),
                                                       static_cast<double>(since_[size_ - 1]));
        // The start is the lens's own bump, with a rise about half as long as the fall.
        Trial burst =
            lens.fitter.evaluate<OutburstShape>({t0 - 0.2 * half_width_, width - 0.6, width});
        lens.fitter.improve<OutburstShape>(burst, 20, 0.1);
        const double better = lens.best.chi2 - burst.chi2,
                     in_event = static_cast<double>(edges_[kZones - 2] - edges_[2]);
        const double scatter =
            std::min(lens.best.chi2, burst.chi2) / static_cast<double>(size_) + 1e-3;
        row.add("outburst_gain", better / scatter);
        row.add("outburst_gain_share", better / (gain_ + 1));
        row.add("outburst_gain_per_point", better / scatter / (in_event + 3));
        row.add("outburst_rise", std::exp(burst.at[1]));
        row.add("outburst_fall", std::exp(burst.at[2]));
        row.add("outburst_skew", burst.at[2] - burst.at[1]);
    }

  private:
    // Stored models were trained on these values, so none may change.
    static constexpr size_t kZones = 10;
    // A size fitted to a pattern x is sum(r x) / (sum(x x) + k), which shrinks it to zero unless
    // the pattern itself would show at 5 sigma (a zone's offset) or 3 sigma (asymmetry and drift).
    static constexpr float kOffsetShrink = 25, kSlopeShrink = 9;
    // A band's source flux is halved when its squared levels add up to this: it missed the peak.
    static constexpr float kLeastCoverage = 0.05F;
    static constexpr float kPriorPoints = 4;  // the weight of the noise before the fit, in a band's
    static constexpr float kSilentGain = 4;   // a band's chi-square: 2 sigma
    static constexpr float kNight = 0.6F;     // days
    // A flare elsewhere reaches this share of the best pair of points, and this many sigma.
    static constexpr float kFlareShare = 0.3F, kFlareSigma = 4;
    static constexpr float kHighSigma = 2.5F, kMostSigma = 10;  // of the smoothed residuals

    // Sums over a run of points, named by their factors: r is the residual and a the event's
    // height, both over the noise.
    struct Sums {
        float points = 0, days = 0, ra = 0, aa = 0, rr = 0, steps = 0;

        void operator+=(const Sums& o) {
            points += o.points, days += o.days, ra += o.ra, aa += o.aa, rr += o.rr,
                steps += o.steps;
        }
    };

    // Fills the arrays in order of time, and returns the highest excess magnification observed.
    double measure(const Photometry& curve, const Timeline& line, const LensFitter& lens) {
        const ShapeFitter& fitter = lens.fitter;
        size_ = curve.size;
        float* level = band_level_.reserve(curve.padded);
        Floats top{};
        for (size_t i = 0; i < curve.padded; i += kLanes<float>) {
            const Floats w = load(&fitter.weight[i]),
                         a = w > 0 ? load(&fitter.profile[i]) / w : Floats{};
            store(level + i, a);
            top = max(top, a);
        }
        const float excess = std::max(highest(top), 1e-12F);
        float* residual = band_residual_.reserve(curve.padded);
        float* height = band_height_.reserve(curve.padded);
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            const FluxBand& band = curve.bands[b];
            const float* r = &fitter.residual[band.begin];
            const float steps = trimmed_mean<float>(
                band.size - 1, [&](size_t i) { return abs(load(r + i + 1) - load(r + i)); });
            // A band of a few points is fitted too well to show its own noise.
            const float own = steps * kSigmaPerMeanAbsolute / std::numbers::sqrt2_v<float>;
            const float noise = own +
                                kPriorPoints / (static_cast<float>(band.size) + kPriorPoints) *
                                    std::max(1 - own, 0.F) +
                                1e-3F;
            // A band that misses the peak has a wild source flux, so it is shrunk towards zero.
            const BandFit& fitted = fitter.bands[b];
            const float source = fitted.source * excess /
                                 (1 + kLeastCoverage * square(excess) * fitted.weights /
                                          (static_cast<float>(band.size) * fitted.leverage));
            for (size_t i = band.begin; i < band.end(); i += kLanes<float>) {
                store(residual + i, load(&fitter.residual[i]) / noise);
                store(height + i, load(&fitter.weight[i]) * (std::max(source, 0.F) / noise));
                store(level + i, load(level + i) / excess);
            }
        }
        const auto ordered = [&](const float* from, Buffer<float>& to) {
            checkpoint(size_);
            in_time_order(
                curve, line.order, [&](size_t i) { return load(from + i); }, to.reserve(size_ + 1),
                spare_);
        };
        ordered(residual, residual_);
        ordered(height, height_);
        ordered(level, level_);
        const auto since = [&](size_t i) { return curve.since(lens.best.at[0], i); };
        in_time_order(curve, line.order, since, since_.reserve(size_ + 1), spare_);
        since_[-1] = since_[0] - 1;
        residual_[-1] = residual_[0];
        return excess;
    }

    // Whether the bands differ in how much of some pattern their residuals hold.
    struct Disagreement {
        float chi2 = 0, total = 0, weight = 1e-6F;

        void add(Floats residual_by_pattern, Floats pattern_squared) {
            chi2 += square(sum(residual_by_pattern)) / (sum(pattern_squared) + 1e-6F);
            total += sum(residual_by_pattern);
            weight += sum(pattern_squared);
        }
        void report(const char* name, size_t bands, FeatureRow& row) const {
            const float excess = bands > 1 ? std::max(chi2 - square(total) / weight, 0.F) : 0;
            row.add(name, "_significance", std::sqrt(excess / static_cast<float>(bands)));
            row.add(name, "_size", std::sqrt(excess / (weight + 1)));
        }
    };

    void band_features(const Photometry& curve, double t0, const ShapeFitter& fitter,
                       FeatureRow& row) {
        float total = 1e-6F, first = 0, second = 0, against = 0, covering = 0, silent = 0;
        Disagreement lag, width;
        leading_band = 0;
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            const BandFit& band = fitter.bands[b];
            const float gain = band.source * std::abs(band.source) * band.leverage;
            total += std::max(gain, 0.F);
            against = std::max(against, -gain);
            second = std::max(second, std::min(first, gain));
            leading_band = gain > first ? b : leading_band;
            first = std::max(first, gain);
            // A band that peaks late leaves residuals that are odd about t0; a wide one, even.
            Floats top{}, odd{}, even{}, squares{};
            for (size_t i = curve.bands[b].begin; i < curve.bands[b].end(); i += kLanes<float>) {
                const Floats level = load(&band_level_[i]);
                const Floats flank = load(&band_height_[i]) * level * (1 - level),
                             product = flank * load(&band_residual_[i]);
                top = max(top, level);
                odd += curve.since(t0, i) > 0 ? product : -product;
                even += product;
                squares += flank * flank;
            }
            covering += highest(top) > 0.5F ? 1 : 0;
            silent += highest(top) > 0.5F && gain < kSilentGain ? 1 : 0;
            lag.add(odd, squares);
            width.add(even, squares);
        }
        row.add("bands_at_peak", covering);
        row.add("bands_silent", silent);
        row.add("second_band", std::sqrt(second));
        row.add("second_band_share", second / total);
        row.add("band_against", std::sqrt(against));
        lag.report("band_lag", curve.bands.size(), row);
        width.report("band_width", curve.bands.size(), row);
    }

    Sums sums_over(size_t begin, size_t end) const {
        Floats days{}, ra{}, aa{}, rr{}, steps{};
        for_vectors<float>(end - begin, [&](size_t k, auto inside) {
            const size_t i = begin + k;
            const Floats r = inside(load(&residual_[i])), a = inside(load(&height_[i]));
            days += inside(min(load(&since_[i]) - load(since_.data() + i - 1), splat(1.F)));
            steps += square(inside(r - load(residual_.data() + i - 1)));
            ra += r * a, aa += a * a, rr += r * r;
        });
        return {static_cast<float>(end - begin), sum(days), sum(ra), sum(aa), sum(rr), sum(steps)};
    }

    void zone_features(const LensShape& shape, double excess, FeatureRow& row) {
        static constexpr std::array<double, 4> kLevels{0.02, 0.1, 0.35, 0.7};
        static constexpr std::array<const char*, kZones> kNames{
            "before",    "early_tail", "early_wing", "early_flank", "early_core",
            "late_core", "late_flank", "late_wing",  "late_tail",   "after"};
        const auto first_after = [&](double since) {
            return static_cast<size_t>(
                std::upper_bound(since_.data(), since_.data() + size_, static_cast<float>(since)) -
                since_.data());
        };
        edges_[0] = 0;
        edges_[kZones / 2] = first_after(0);
        edges_[kZones] = size_;
        for (size_t k = 0; k < kLevels.size(); ++k) {
            const double reach = shape.time_to(excess * kLevels[k]);
            edges_[k + 1] = first_after(-reach);
            edges_[kZones - 1 - k] = first_after(reach);
        }
        std::array<Sums, 3> regions{};
        for (size_t z = 0; z < kZones; ++z) {
            edges_[z + 1] = std::max(edges_[z + 1], edges_[z]);
            const Sums zone = sums_over(edges_[z], edges_[z + 1]);
            row.add(kNames[z], "_points", zone.points);
            row.add(kNames[z], "_days", zone.days);
            row.add(kNames[z], "_offset", zone.ra / (zone.aa + kOffsetShrink));
            row.add(kNames[z], "_pull", zone.ra / std::sqrt(zone.aa + 1e-6F));
            regions[(std::min(z, kZones - 1 - z) + 1) / 2] += zone;
        }
        static constexpr std::array<const char*, 3> kRegions{"baseline", "wings", "peak"};
        for (size_t k = 0; k < regions.size(); ++k) {
            const Sums& region = regions[k];
            row.add(kRegions[k], "_scatter", std::sqrt((region.rr + 1) / (region.points + 1)));
            row.add(kRegions[k], "_misfit", std::sqrt(region.rr / (region.aa + 1)));
            row.add(kRegions[k], "_von_neumann", (region.steps + 2) / (region.rr + 1));
        }
    }

    // How the event's signal is shared among points and nights, and how lopsided its residuals are.
    // The sums are named by their factors, as in Sums: x is a pattern that is odd about t0, and t
    // is the time over the span. The drift is the slope of r / a against t, weighted by a a.
    void signal_features(FeatureRow& row) {
        Floats energy{}, most{}, rx{}, xx{}, ra{}, at{}, aa{}, rat{}, att{};
        const auto rate = static_cast<float>(1 / half_width_);
        const float per_span = 1 / (since_[size_ - 1] - since_[0] + 1e-6F);
        for_vectors<float>(size_, [&](size_t i, auto inside) {
            const Floats a = inside(load(&height_[i])), r = inside(load(&residual_[i])),
                         since = inside(load(&since_[i]));
            const Floats signal = a * inside(load(&level_[i])),
                         z = clamp(since * rate, -1e4F, 1e4F);
            // Odd about t0 like the shape's own slope, but reaching further into the wings.
            const Floats odd = signal * z / sqrt(4 + z * z), t = clamp(since * per_span, -100, 100);
            energy += signal * signal;
            most = max(most, signal * signal);
            rx += r * odd, xx += odd * odd;
            ra += r * a, aa += a * a, at += a * a * t, rat += r * a * t, att += a * a * t * t;
        });
        const float total = sum(energy) + 1e-6F;
        float night = 0, best_night = 0, night_start = -kInfinity<float>;
        for (size_t i = edges_[2]; i < edges_[kZones - 2]; ++i) {
            const bool same = since_[i] - night_start < kNight;
            night_start = same ? night_start : since_[i];
            night = (same ? night : 0) + square(height_[i] * level_[i]);
            best_night = std::max(best_night, night);
        }
        const float mean_time = sum(at) / (sum(aa) + 1e-6F), drift = sum(rat) - sum(ra) * mean_time;
        const float drift_weight = std::max(sum(att) - sum(at) * mean_time, 0.F);
        row.add("significance", std::sqrt(total));
        row.add("height", std::sqrt(highest(most)));
        row.add("beyond_top_point", std::max(1 - highest(most) / total, 0.F));
        row.add("beyond_top_night", std::max(1 - best_night / total, 0.F));
        row.add("asymmetry", sum(rx) / (sum(xx) + kSlopeShrink));
        row.add("asymmetry_pull", sum(rx) / std::sqrt(sum(xx) + 1e-6F));
        row.add("drift", drift / (drift_weight + kSlopeShrink));
        row.add("drift_pull", drift / std::sqrt(drift_weight + 1e-3F));
        significance_ = std::sqrt(total);
        peak_ = std::sqrt(highest(most));
    }

    // What else happens in the curve, away from the event.
    void remainder_features(const Timeline& line, const ShapeFitter& fitter, FeatureRow& row) {
        float *rest = spare_.reserve(size_ + 1), *smooth = smooth_.reserve(size_);
        std::copy_n(residual_.data(), size_, rest);
        std::fill(rest + edges_[2], rest + edges_[kZones - 2], 0.F);
        median_of_three(rest, size_, smooth);
        windows_.build(smooth, size_);
        const Windows::Level &bump = windows_.best_bump(), &dip = windows_.best_dip();
        // The event's own height shows against the rejected points too: they may be other flares.
        float flares = 0, top = 0;
        const float tall = line.windows.levels()[0].highest / 2;
        for_vectors<float>(size_, [&](size_t first, auto inside) {
            for_lanes(lane_bits(inside(load(&line.signal[first])) >
                                std::max(kFlareShare * tall, kFlareSigma)),
                      first, [&](size_t i) {
                          const bool away = i < edges_[2] || i >= edges_[kZones - 2];
                          flares += away && fitter.weight[line.position(i)] == 0 ? 1 : 0;
                          top = std::max(top, away ? line.signal[i] : 0);
                      });
        });
        row.add("second_bump", bump.significance(bump.highest));
        row.add("second_bump_share", bump.significance(bump.highest) / (significance_ + 1));
        row.add("second_bump_width", static_cast<double>(bump.width));
        row.add("second_height", windows_.levels()[0].highest / (2 * peak_ + 1));
        row.add("deepest_dip", -dip.significance(dip.lowest));
        row.add("deepest_dip_share", -dip.significance(dip.lowest) / (significance_ + 1));
        row.add("dip_depth", -windows_.levels()[0].lowest / (2 * peak_ + 1));
        Floats high{}, low{}, cubes{};
        for_vectors<float>(size_, [&](size_t i, auto /*inside*/) {
            const Floats v = clamp(load(smooth + i), -kMostSigma, kMostSigma);
            high = v > kHighSigma ? high + 1 : high;
            low = v < -kHighSigma ? low + 1 : low;
            cubes += v * v * v;
        });
        row.add("high_elsewhere", sum(high));
        row.add("low_elsewhere", sum(low));
        row.add("skew_elsewhere", sum(cubes) / std::sqrt(static_cast<float>(size_)));
        row.add("flares", flares);
        row.add("flare_height", top / (tall + 1));
    }

    Buffer<float> band_residual_, band_height_, band_level_;  // in the Photometry's order
    Buffer<float> residual_, height_, level_, since_;         // in order of time
    Buffer<float> spare_, smooth_;
    Windows windows_;
    std::array<size_t, kZones + 1> edges_{};
    size_t size_ = 0;
    double half_width_ = 0, gain_ = 0;  // the gain is in chi-square, over a constant
    float significance_ = 0, peak_ = 0;
};

}  // namespace lcaccel
