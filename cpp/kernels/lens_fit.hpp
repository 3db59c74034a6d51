// The point-lens fit: starts from the best bumps, rejects outliers, and rescales wrong errors.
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

class LensFitter {
  public:
    ShapeFitter fitter;  // after run: the residuals and the bands' fluxes at `best`
    Trial best;

    LensFit run(const Photometry& curve, const Timeline& line) {
        fitter.attach(curve);
        for (const FluxBand& band : curve.bands) {
            find_isolated(curve, band, 4, [&](size_t i) { fitter.weight[band.begin + i] = 0; });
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
    static constexpr float kOutlierSigma = 5;

    // Rejecting outliers moves the fit, which can show up more of them. Returns their number.
    size_t converge(const Photometry& curve) {
        size_t outliers = 0;
        for (int round = 0; round < 3; ++round) {
            const size_t before = outliers;
            if (reweigh(curve, outliers)) {
                refresh();
            }
            if (round > 0 && outliers == before && best.settled) {
                break;
            }
            fitter.improve<LensShape>(best, 30, 2e-3);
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
        const auto distance = [&](size_t i) { return std::abs(curve.time[i] - best.at[0]); };
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            const FluxBand& band = curve.bands[b];
            for_vectors<float>(band.size, [&](size_t first, auto inside) {
                for_lanes(lane_bits(inside(load(&fitter.weight[band.begin + first]), 1) == 0),
                          band.begin + first, [&](size_t i) {
                              const bool bright =
                                  (curve.flux[i] - fitter.bands[b].base) * curve.weight[i] >
                                  kOutlierSigma;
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
                std::popcount(used & lane_bits(abs(curve.since(best.at[0], i)) < reach)));
        }
        if (nearer > 3) {
            return false;
        }
        fitter.weight[nearest] = weight;
        fitter.reweigh();
        const double limit = best.cost + square(kOutlierSigma);
        const Parameters sharper{(best.at[0] + curve.time[nearest]) / 2,
                                 std::max(best.at[1] - 1, LensShape::kLowest[1]),
                                 std::max(best.at[2] - 1, LensShape::kLowest[2])};
        bool accepted = false;
        for (const Parameters& start : {Parameters(best.at), sharper}) {
            Trial trial = fitter.evaluate<LensShape>(start);
            fitter.improve<LensShape>(trial, 25, 0.05);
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
        const Parameters at{t0, std::clamp(scale, LensShape::kLowest[1], LensShape::kHighest[1]),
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
            if (level.significance(level.highest) < 0.55F * bump.significance(bump.highest)) {
                continue;
            }
            const size_t first = level.first_point(level.find(level.highest)),
                         end = std::min(first + level.width, line.size);
            const size_t quarter = (end - first) / 4, middle = (first + end - 1) / 2;
            const double width =
                std::max(time(end - 1 - quarter) - time(first + quarter),
                         (time(end) - time(first - std::min<size_t>(first, 1))) / 30);
            add_start((time(middle) + time(first + end - 1 - middle)) / 2, width, 0.3);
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
        add_start(time(top), std::max(std::min(before, after), gap / 8), 0.1);
        add_start(time(top) + (top == last || (top > 0 && after > before) ? gap : -gap) / 3,
                  gap / 4, 0.2);
    }

    void search(const Photometry& curve, const Timeline& line) {
        collect_starts(curve, line);
        std::ranges::sort(starts_, std::greater{}, &Start::gain);
        best = Trial{.at = starts_[0].at};
        double best_cost = kInfinity<double>;
        int tried = 0;
        for (const Start& start : starts_) {
            // A start inside the best fit's own peak, and about as wide, would only find it again.
            const bool known = std::abs(start.at[0] - best.at[0]) < 0.7 * best.time_unit &&
                               std::abs(start.at[1] - best.at[1]) < 1;
            if (tried > 0 && (known || start.gain < 0.25F * starts_[0].gain)) {
                continue;
            }
            Trial trial = fitter.evaluate<LensShape>(start.at);
            fitter.improve<LensShape>(trial, 10, 0.1);
            // A fit that has turned into a dip is not a lens.
            const double cost = trial.cost + dip_gain();
            if (cost < best_cost) {
                best = trial;
                best_cost = cost;
            }
            if (++tried == 3 || is_convincing(curve)) {
                break;
            }
        }
    }

    // A strong, well-determined fit that leaves only noise needs no rival.
    bool is_convincing(const Photometry& curve) const {
        const auto points = static_cast<double>(curve.size);
        const Matrix3 covariance = inverse(best.curvature);
        return best.settled && best.chi2 < points + 4 * std::sqrt(points) &&
               fitter.flat_chi2 > best.chi2 + 300 && covariance[0][0] < 0.01 &&
               covariance[1][1] < 0.02 && dip_gain() == 0;
    }

    double dip_gain() const {
        double total = 0;
        for (const BandFit& band : fitter.bands) {
            total += square(std::min(band.source, 0.F)) * band.leverage;
        }
        return total;
    }

    // Sets the weights from the residuals of every point, and says whether any changed.
    bool reweigh(const Photometry& curve, size_t& outliers) {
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
                const Floats since = curve.since(best.at[0], at);
                const Floats model =
                    fitter.bands[b].source * shape(since).value + fitter.bands[b].base;
                store(miss + i, abs(load(&curve.flux[at]) - model) * load(full + i));
                store(weight + i, load(full + i));
            });
            // With few points the residuals can be small by chance, so the stated errors are a
            // floor.
            const float stated = band.error_scale > 0 ? 1 / band.error_scale : 0;
            const float scatter = kSigmaPerMeanAbsolute *
                                  trimmed_mean<float>(n, [&](size_t i) { return load(miss + i); });
            const float limit =
                kOutlierSigma * std::max({scatter, n < 30 ? std::min(stated, 3.F) : 0,
                                          n < 30 && stated == 0 ? 0.5F : 1e-3F});
            size_t kept = n;
            Floats squares{};
            for_vectors<float>(n, [&](size_t first, auto inside) {
                for_lanes(lane_bits(inside(load(miss + first)) > limit), first, [&](size_t i) {
                    if (miss[i] > 4 * neighbours_miss(miss, n, i)) {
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
        const double u0 = std::exp(best.at[2]), t_E = best.time_unit / u0;
        const auto root = [](double variance) {
            return variance > 0 ? std::sqrt(variance) : kInfinity<double>;
        };
        return {curve.epoch + best.at[0],
                t_E,
                u0,
                best.time_unit * root(c[0][0]),
                t_E * root(c[1][1] + c[2][2] - 2 * c[1][2]),
                u0 * root(c[2][2]),
                chi2,
                outliers};
    }

    std::vector<Start> starts_;
    std::vector<float> stated_;  // each band's stated errors over those in use
    std::vector<float> noise_;   // and those in use over the Photometry's
    Buffer<float> misses_, kept_weight_;
};

}  // namespace lcaccel
