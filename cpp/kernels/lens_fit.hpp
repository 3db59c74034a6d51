// The quick point-lens fit: starts from the best bumps, rejects outliers, and rescales wrong
// errors. It is the source of features, and the start of the posterior in cpp/measure.
#pragma once

#include "curve/timeline.hpp"
#include "kernels/clip.hpp"
#include "kernels/shape_fit.hpp"

namespace lcaccel {

struct LensFit {
    double t0, t_E, u0, t0_error, t_E_error, u0_error;
    double chi2;  // against the stated errors, without the outliers
    size_t outliers;
};

// Stored models were trained on features that these give, so none of them may change.
namespace quick_fit {

// Starts. A window is one if it has this share of the best window's significance.
inline constexpr float kFairShare = 0.55F;
inline constexpr double kWindowU0 = 0.3, kTopU0 = 0.1, kGapU0 = 0.2;  // typical, for each kind
// A window of one night's points still gets this part of the time between its neighbours.
inline constexpr double kLeastWidthParts = 30;
// Within these of the best fit, in its widths and in log(width), a start would only find it again.
inline constexpr double kSameTime = 0.7, kSameLogWidth = 1;
inline constexpr float kLeastGainShare = 0.25F;  // of the best start's, to be worth a descent
inline constexpr int kMostDescents = 3;

// A fit needs no rival if its chi-square is this near the number of points, in their square root,
// it gains this much, and it has t0 to a tenth of its width and the width to 14%.
inline constexpr double kQuiet = 4, kStrongGain = 300, kTimeVariance = 0.01, kWidthVariance = 0.02;

// Steps, and the tolerance of ShapeFitter::improve: to rank starts, to try a point, and to finish.
struct Effort {
    int steps;
    double tolerance;
};
inline constexpr Effort kRough{10, 0.1}, kFair{25, 0.05}, kFull{30, 2e-3};

// Outliers: before any fit, against both neighbours; then against the fit, and against the misses
// of the neighbours.
inline constexpr float kIsolatedSigma = 4, kOutlierSigma = 5, kOverNeighbours = 4;
inline constexpr int kRejectionRounds = 3;
inline constexpr size_t kMostNearerPeak = 3;  // with more points there, the peak is well sampled
inline constexpr size_t kFewPoints = 30;      // too few to measure their own scatter

}  // namespace quick_fit

class LensFitter {
    static constexpr size_t kT0 = LensShape::kT0, kLogWidth = LensShape::kLogWidth,
                            kLogU0 = LensShape::kLogU0;

  public:
    ShapeFitter fitter;  // after run: the residuals and the bands' fluxes at `best`
    Trial best;

    LensFit run(const Photometry& curve, const Timeline& line) {
        fitter.attach(curve);
        for (const FluxBand& band : curve.bands) {
            find_isolated(curve, band, quick_fit::kIsolatedSigma,
                          [&](size_t i) { fitter.weight[band.begin + i] = 0; });
        }
        fitter.reweigh();
        search(curve, line);
        if (fitter.evaluated() != best.at) {
            refresh();
        }
        size_t outliers = converge(curve);
        while (outliers > 0 && readmit_peak(curve)) {
            const size_t before = std::exchange(outliers, converge(curve));
            if (outliers >= before) {
                break;
            }
        }
        return summary(curve, outliers);
    }

  private:
    void improve(Trial& trial, quick_fit::Effort effort) {
        fitter.improve<LensShape>(trial, effort.steps, effort.tolerance);
    }

    // Rejecting outliers moves the fit, which can show up more of them. Returns their number.
    size_t converge(const Photometry& curve) {
        size_t outliers = 0;
        for (int round = 0; round < quick_fit::kRejectionRounds; ++round) {
            const size_t before = outliers;
            if (reject_and_rescale(curve, outliers)) {
                refresh();
            }
            if (round > 0 && outliers == before && best.settled) {
                break;
            }
            improve(best, quick_fit::kFull);
            if (fitter.evaluated() != best.at) {
                refresh();
            }
        }
        return outliers;
    }

    // The top of a thinly sampled peak looks like an outlier to a fit that was made without it.
    // The rejected point nearest the peak comes back if a sharper lens accounts for it.
    bool readmit_peak(const Photometry& curve) {
        size_t nearest = curve.padded;
        float weight = 0;
        const auto distance = [&](size_t i) { return std::abs(curve.time[i] - best.at[kT0]); };
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            const FluxBand& band = curve.bands[b];
            for_vectors<float>(band.size, [&](size_t first, auto inside) {
                for_lanes(lane_bits(inside(load(&fitter.weight[band.begin + first]), 1) == 0),
                          band.begin + first, [&](size_t i) {
                              const bool bright =
                                  (curve.flux[i] - fitter.bands[b].base) * curve.weight[i] >
                                  quick_fit::kOutlierSigma;
                              if (bright &&
                                  (nearest == curve.padded || distance(i) < distance(nearest))) {
                                  nearest = i;
                                  weight = curve.weight[i] / noise_[b];
                              }
                          });
            });
        }
        if (nearest == curve.padded) {
            return false;
        }
        size_t nearer = 0;
        const auto reach = static_cast<float>(distance(nearest));
        for (size_t i = 0; i < curve.padded; i += kLanes<float>) {
            const unsigned used = lane_bits(load(&fitter.weight[i]) > 0);
            nearer += static_cast<size_t>(
                std::popcount(used & lane_bits(abs(curve.since(best.at[kT0], i)) < reach)));
        }
        if (nearer > quick_fit::kMostNearerPeak) {
            return false;
        }
        fitter.weight[nearest] = weight;
        fitter.reweigh();
        const double limit = best.cost + square(quick_fit::kOutlierSigma);
        const Parameters sharper{(best.at[kT0] + curve.time[nearest]) / 2,
                                 std::max(best.at[kLogWidth] - 1, LensShape::kLowest[kLogWidth]),
                                 std::max(best.at[kLogU0] - 1, LensShape::kLowest[kLogU0])};
        bool accepted = false;
        for (const Parameters& start : {Parameters(best.at), sharper}) {
            Trial trial = fitter.evaluate<LensShape>(start);
            improve(trial, quick_fit::kFair);
            if (trial.cost < limit) {
                best = trial;
                accepted = true;
                break;
            }
        }
        if (!accepted) {
            fitter.weight[nearest] = 0;
            fitter.reweigh();
        }
        refresh();
        return accepted;
    }

    void refresh() {
        const Trial before = std::exchange(best, fitter.evaluate<LensShape>(best.at));
        best.damping = std::min(before.damping, 1e-4);
        best.settled = before.settled;
    }

    struct Start {
        Parameters at;
        float gain;
    };

    void add_start(double t0, double half_width, double u0) {
        // The half width at half maximum is 1.7 u0 tE at small u0, and falls as u0 grows.
        const double scale = std::log(std::max(half_width, 1e-9) * (0.58 + 0.7 * u0));
        const Parameters at{
            t0, std::clamp(scale, LensShape::kLowest[kLogWidth], LensShape::kHighest[kLogWidth]),
            std::log(u0)};
        starts_.push_back({at, fitter.gain<LensShape>(at)});
    }

    // The best window of each length that holds a fair share of the best bump, and the gaps
    // beside the highest point, where the peak itself may lie.
    void collect_starts(const Photometry& curve, const Timeline& line) {
        const size_t last = line.size - 1;
        const auto time = [&](size_t i) { return curve.time[line.position(std::min(i, last))]; };
        const Windows::Level& bump = line.windows.best_bump();
        starts_.clear();
        for (const Windows::Level& level : line.windows.levels()) {
            if (level.significance(level.highest) <
                quick_fit::kFairShare * bump.significance(bump.highest)) {
                continue;
            }
            const size_t first = level.first_point(level.find(level.highest)),
                         end = std::min(first + level.width, line.size);
            const size_t quarter = (end - first) / 4, middle = (first + end - 1) / 2;
            const double width = std::max(time(end - 1 - quarter) - time(first + quarter),
                                          (time(end) - time(first - std::min<size_t>(first, 1))) /
                                              quick_fit::kLeastWidthParts);
            add_start((time(middle) + time(first + end - 1 - middle)) / 2, width,
                      quick_fit::kWindowU0);
        }
        size_t top = 0;
        float height = -kInfinity<float>;
        for_vectors<float>(line.size, [&](size_t first, auto inside) {
            for_lanes(lane_bits(inside(load(&line.signal[first]), -kInfinity<float>) > height),
                      first, [&](size_t i) {
                          if (line.signal[i] > height && fitter.weight[line.position(i)] > 0) {
                              top = i;
                              height = line.signal[i];
                          }
                      });
        });
        const double before = time(top) - time(top - std::min<size_t>(top, 1)),
                     after = time(top + 1) - time(top);
        const double typical = curve.span / static_cast<double>(line.size);
        const double gap = std::max({before, after, 1e-3 * typical});
        add_start(time(top), std::max(std::min(before, after), gap / 8), quick_fit::kTopU0);
        // A peak that was missed lies in the wider gap, or beyond the end of the curve.
        const bool later = top == last || (top > 0 && after > before);
        add_start(time(top) + (later ? gap : -gap) / 3, gap / 4, quick_fit::kGapU0);
    }

    void search(const Photometry& curve, const Timeline& line) {
        collect_starts(curve, line);
        std::ranges::sort(starts_, std::greater{}, &Start::gain);
        best = Trial{.at = starts_[0].at};
        double best_cost = kInfinity<double>;
        int tried = 0;
        for (const Start& start : starts_) {
            const bool known =
                std::abs(start.at[kT0] - best.at[kT0]) < quick_fit::kSameTime * best.time_unit &&
                std::abs(start.at[kLogWidth] - best.at[kLogWidth]) < quick_fit::kSameLogWidth;
            if (tried > 0 && (known || start.gain < quick_fit::kLeastGainShare * starts_[0].gain)) {
                continue;
            }
            Trial trial = fitter.evaluate<LensShape>(start.at);
            improve(trial, quick_fit::kRough);
            // A fit that has turned into a dip is not a lens.
            const double cost = trial.cost + dip_gain();
            if (cost < best_cost) {
                best = trial;
                best_cost = cost;
            }
            if (++tried == quick_fit::kMostDescents || is_convincing(curve)) {
                break;
            }
        }
    }

    // A strong, well-determined fit that leaves only noise needs no rival.
    bool is_convincing(const Photometry& curve) const {
        const auto points = static_cast<double>(curve.size);
        const Matrix3 covariance = inverse(best.curvature);
        return best.settled && best.chi2 < points + quick_fit::kQuiet * std::sqrt(points) &&
               fitter.flat_chi2 > best.chi2 + quick_fit::kStrongGain &&
               covariance[kT0][kT0] < quick_fit::kTimeVariance &&
               covariance[kLogWidth][kLogWidth] < quick_fit::kWidthVariance && dip_gain() == 0;
    }

    double dip_gain() const {
        double total = 0;
        for (const BandFit& band : fitter.bands) {
            total += square(std::min(band.source, 0.F)) * band.leverage;
        }
        return total;
    }

    // Judges every point afresh by its residual, rescales each band's errors, and says whether any
    // weight changed.
    bool reject_and_rescale(const Photometry& curve, size_t& outliers) {
        const LensShape shape(best.at);
        Floats change{};
        outliers = 0;
        noise_.resize(curve.bands.size());
        stated_.resize(curve.bands.size());
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            const FluxBand& band = curve.bands[b];
            const size_t n = band.size;
            const float* full = &curve.weight[band.begin];
            float *miss = misses_.reserve(n), *weight = kept_weight_.reserve(n);
            for_vectors<float>(n, [&](size_t i, auto /*inside*/) {
                const size_t at = band.begin + i;
                const Floats since = curve.since(best.at[kT0], at);
                const Floats model =
                    fitter.bands[b].source * shape(since).value + fitter.bands[b].base;
                store(miss + i, abs(load(&curve.flux[at]) - model) * load(full + i));
                store(weight + i, load(full + i));
            });
            const float stated = band.error_scale > 0 ? 1 / band.error_scale : 0;
            const float scatter = kSigmaPerMeanAbsolute *
                                  trimmed_mean<float>(n, [&](size_t i) { return load(miss + i); });
            const float limit =
                quick_fit::kOutlierSigma * std::max(scatter, least_scatter(n, stated));
            size_t kept = n;
            Floats squares{};
            for_vectors<float>(n, [&](size_t first, auto inside) {
                for_lanes(lane_bits(inside(load(miss + first)) > limit), first, [&](size_t i) {
                    if (miss[i] > quick_fit::kOverNeighbours * neighbours_miss(miss, n, i)) {
                        weight[i] = 0;
                        --kept;
                    }
                });
                squares += load(weight + first) > 0 ? square(load(miss + first)) : Floats{};
            });
            outliers += n - kept;
            const float noise = band_noise(sum(squares), kept, stated,
                                           static_cast<float>(n) / static_cast<float>(curve.size));
            stated_[b] = stated > 0 ? stated / noise : 1;
            noise_[b] = noise;
            for_vectors<float>(n, [&](size_t i, auto /*inside*/) {
                const Floats next = load(weight + i) / noise;
                change = max(change, abs(next - load(&fitter.weight[band.begin + i])));
                store(&fitter.weight[band.begin + i], next);
            });
        }
        if (highest(change) > 0) {
            fitter.reweigh();
        }
        return highest(change) > 0;
    }

    // With few points the residuals can be small by chance, so the stated errors are a floor, up to
    // three times the point-to-point noise. Without any, half of that noise is.
    static float least_scatter(size_t points, float stated) {
        constexpr float kAny = 1e-3F, kMostStated = 3, kUnstated = 0.5F;
        if (points >= quick_fit::kFewPoints) {
            return kAny;
        }
        return stated == 0 ? kUnstated : std::clamp(stated, kAny, kMostStated);
    }

    // The second largest miss among the four neighbours: a run of misses is a feature of the curve.
    static float neighbours_miss(const float* miss, size_t size, size_t i) {
        float largest = 0, second = 0;
        for (size_t j = i - std::min<size_t>(i, 2); j < std::min(i + 3, size); ++j) {
            const float value = j == i ? 0 : miss[j];
            second = std::max(second, std::min(largest, value));
            largest = std::max(largest, value);
        }
        return second;
    }

    // The stated errors stand, unless the residuals rule them out at four sigma.
    static float band_noise(float squares, size_t kept, float stated, float share) {
        const float freedom = std::max(static_cast<float>(kept) - 2 - 3 * share, 1.F);
        const float measured = std::sqrt((squares + 0.1F) / freedom);
        if (stated == 0) {
            return std::max(measured, freedom < 5 ? 1 : 1e-2F);
        }
        // The cube root of a chi-square is close to normal (Wilson and Hilferty 1931).
        const float variance = 2 / (9 * freedom),
                    offset = std::cbrt(square(measured / stated)) - 1 + variance;
        return square(offset) < 16 * variance ? stated : std::max(measured, 1e-2F);
    }

    LensFit summary(const Photometry& curve, size_t outliers) const {
        double chi2 = 0;
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            Floats squares{};
            for (size_t i = curve.bands[b].begin; i < curve.bands[b].end(); i += kLanes<float>) {
                squares += square(load(&fitter.residual[i]));
            }
            chi2 += sum(squares) / square(stated_[b]);
        }
        const Matrix3 c = inverse(best.curvature);
        const double u0 = std::exp(best.at[kLogU0]), t_E = best.time_unit / u0;
        const auto root = [](double variance) {
            return variance > 0 ? std::sqrt(variance) : kInfinity<double>;
        };
        return {curve.epoch + best.at[kT0],
                t_E,
                u0,
                best.time_unit * root(c[kT0][kT0]),
                t_E * root(c[kLogWidth][kLogWidth] + c[kLogU0][kLogU0] - 2 * c[kLogWidth][kLogU0]),
                u0 * root(c[kLogU0][kLogU0]),
                chi2,
                outliers};
    }

    std::vector<Start> starts_;
    std::vector<float> stated_;  // each band's stated errors over those in use
    std::vector<float> noise_;   // and those in use over the Photometry's
    Buffer<float> misses_, kept_weight_;
};

}  // namespace lcaccel
