// Each band's fluxes with their errors, the outliers, and the chi-square against the stated errors.
#pragma once

#include "measure/anomaly.hpp"
#include "measure/measurement.hpp"
#include "measure/search.hpp"

namespace lcaccel::measure {

struct DetailRequest {
    Details& details;
    bool* is_outlier;  // one for each of the curve's rows, all false
    bool with_draws;
};

class Detailer {
  public:
    // `search` holds the residuals from the best lens, and is left with those from `reported`.
    template <class Model>
    void run(const Points& points, const Photometry& curve, Search& search,
             const Posterior<Model>& posterior, const Anomaly& anomaly, const Lens& reported,
             const DetailRequest& request) {
        Details& details = request.details;
        Residuals& residuals = search.residuals;
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            const FluxBand& band = curve.bands[b];
            find_outliers(curve, residuals, b, anomaly, [&](size_t i) {
                residuals.weight[band.begin + i] = 0;
                request.is_outlier[points.row(band.source.begin + i)] = true;
                ++details.outliers;
            });
        }
        residuals.subtract(search.model_of<Model>(reported), search.frame);
        details.fitted = static_cast<double>(curve.size) - details.outliers;
        details.chi2 = chi2(curve, residuals);

        const std::vector<Model> draws = resample(posterior, search.frame);
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            draw_fluxes(draws, search.bins, b, curve.bands[b].unit);
            details.bands.push_back(summarise(curve.bands[b], residuals.bands[b], points.is_mag));
            details.bands.back().significance = std::sqrt(search.bins.bands[b].flat_chi2);
            if (request.with_draws) {
                details.bands.back().draws.assign(&source_[0], &source_[kDraws]);
                details.bands.back().draws.insert(details.bands.back().draws.end(), &blend_[0],
                                                  &blend_[kDraws]);
            }
        }
        std::ranges::sort(details.bands, {}, &BandMeasurement::code);
        for (size_t i = 0; request.with_draws && i < kDraws; ++i) {
            details.draws.push_back(lens_in(draws[i / kWidth].lenses(), i % kWidth));
        }
    }

  private:
    // A point five sigma out whose neighbours do not follow it. Near an event that has an anomaly
    // there is no telling it from a caustic, so it stays.
    template <class Reject>
    static void find_outliers(const Photometry& curve, const Residuals& residuals, size_t b,
                              const Anomaly& anomaly, Reject&& reject) {
        constexpr float kSigma = 5, kFollowing = 0.25;
        const FluxBand& band = curve.bands[b];
        const float *residual = &residuals.residual[band.begin], *w = &curve.weight[band.begin];
        const float limit = kSigma * residuals.bands[b].scatter * residuals.bands[b].spread;
        const auto examine = [&](size_t i) {
            const double time = curve.time[band.begin + i];
            const auto follows = [&](size_t j) {
                return j < band.size && residual[j] * w[j] / (residual[i] * w[i]) > kFollowing &&
                       std::abs(residual[j] * w[j]) > limit / 2;
            };
            const bool near = time >= anomaly.first && time <= anomaly.last;
            if (!near || !(anomaly.found() || follows(i - 1) || follows(i + 1))) {
                reject(i);
            }
        };
        for_vectors<float>(band.size, [&](size_t i, auto inside) {
            for_lanes(lane_bits(abs(inside(load(residual + i) * load(w + i))) > limit), i, examine);
        });
    }

    // A band without errors counts by its scatter.
    static double chi2(const Photometry& curve, const Residuals& residuals) {
        double total = 0;
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            const FluxBand& band = curve.bands[b];
            Doubles squares{};
            for (size_t i = band.begin; i < band.end(); i += kWidth) {
                const Doubles miss =
                    load_wide(&residuals.residual[i]) * load_wide(&curve.weight[i]);
                squares += load_wide(&residuals.weight[i]) > 0 ? miss * miss : Doubles{};
            }
            total += sum(squares) * square(band.error_scale > 0 ? band.error_scale
                                                                : 1 / residuals.bands[b].scatter);
        }
        return total;
    }

    // Systematic resampling.
    template <class Model>
    static std::vector<Model> resample(const Posterior<Model>& posterior, const Frame& frame) {
        const double* weight = posterior.weight.data();
        const double step = std::accumulate(weight, weight + posterior.size, 0.0) / kDraws;
        std::array<size_t, kDraws> chosen{};
        size_t sample = 0;
        double reached = weight[0];
        for (size_t i = 0; i < kDraws; ++i) {
            while (reached < (static_cast<double>(i) + 0.5) * step && sample + 1 < posterior.size) {
                reached += weight[++sample];
            }
            chosen[i] = sample;
        }
        std::vector<Model> draws;
        draws.reserve(kDraws / kWidth);
        for (size_t first = 0; first < kDraws; first += kWidth) {
            Point<Model::kSize> p;
            for (size_t k = 0; k < Model::kSize; ++k) {
                p[k] = from_lanes([&](size_t i) { return posterior.at[k][chosen[first + i]]; });
            }
            draws.emplace_back(p, frame);
        }
        return draws;
    }

    // Box and Muller's normal pairs, on a Halton sequence that the lenses did not use.
    static const auto& normal_pairs() {
        static const auto pairs = [] {
            std::array<std::array<double, kDraws>, 2> table{};
            for (size_t i = 0; i < kDraws; ++i) {
                const double radius = std::sqrt(-2 * std::log(detail::radical_inverse(i + 1, 13))),
                             angle = 2 * std::numbers::pi * detail::radical_inverse(i + 1, 17);
                table[0][i] = radius * std::cos(angle);
                table[1][i] = radius * std::sin(angle);
            }
            return table;
        }();
        return pairs;
    }

    // Given a lens, the fluxes are normal about their least-squares values.
    template <class Model>
    void draw_fluxes(const std::vector<Model>& draws, const Bins& bins, size_t b, double unit) {
        const BinnedBand& band = bins.bands[b];
        for (size_t i = 0; i < kDraws; i += kWidth) {
            checkpoint(band.end - band.begin);
            const Model& model = draws[i / kWidth];
            FluxSums sums = BandSums<1>(model, bins, band).for_fluxes(band);
            Fluxes fluxes =
                fluxes_with(sums.gy / sums.gg + load(&normal_pairs()[0][i]) / sqrt(sums.gg), sums);
            fluxes.baseline += load(&normal_pairs()[1][i]) / std::sqrt(band.weight);
            fluxes = within(fluxes, sums, band.limits);
            const LensOf<Doubles> lens = model.lenses();
            const Doubles closest = square(lens.u0) + 1e-16;
            const Doubles excess = std::is_same_v<Model, FiniteSource>
                                       ? disc_excess(closest, lens.rho).value
                                       : point_excess(closest).value;
            store(&source_[i], unit * fluxes.source);
            store(&blend_[i], unit * (fluxes.baseline - fluxes.source));
            store(&fraction_[i], 1 - fluxes.source / (abs(fluxes.baseline) + 1e-300));
            store(&peak_[i], unit * (fluxes.baseline + fluxes.source * excess));
        }
    }

    BandMeasurement summarise(const FluxBand& band, const BandState& state, bool is_mag) {
        constexpr double kLeastBaseline = 2;  // errors of a point; less is a difference flux
        std::array<double, kDraws> equal{};
        equal.fill(1);
        const auto of = [&](const Column& draws) {
            return estimate(draws.data(), equal.data(), kDraws, sorter_);
        };
        const bool has_total = state.baseline > (is_mag ? 0 : kLeastBaseline * state.scatter);
        BandMeasurement result;
        result.code = band.source.code;
        result.points = static_cast<double>(band.size);
        result.source = band.unit * state.source;
        result.blend = band.unit * (state.baseline - state.source);
        result.source_error = of(source_).half_width();
        result.blend_error = of(blend_).half_width();
        result.fraction = has_total ? 1 - state.source / state.baseline : kNan<double>;
        result.fraction_error = has_total ? of(fraction_).half_width() : kNan<double>;
        result.peak = of(peak_);
        result.scatter = band.error_scale > 0 ? state.scatter * band.error_scale : kNan<double>;
        return result;
    }

    using Column = std::array<double, kDraws + kWidth>;  // with the slack that sorting needs
    Column source_{}, blend_{}, fraction_{}, peak_{};
    Sorter sorter_;
};

}  // namespace lcaccel::measure
