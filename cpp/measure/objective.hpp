// The cost of a lens: its chi-square on the bins, with each band's fluxes solved, and its priors.
#pragma once

#include "measure/bins.hpp"

namespace lcaccel::measure {

struct Prior {
    double t_E = 0, t_E_dex = 0;  // the centre and scale of Student's t in log(t_E); 0 for none
    bool geometric = false;       // uniform t0 and u0, and the priors on rho and pi_E
    bool source_below_baseline = false;
};

// One band's normal equations. Column 0 is A - 1, and the others are its slopes.
template <size_t Columns>
struct BandSums {
    Point<Columns> flux{}, mean{};
    Triangle<Columns> cross{};  // about the means

    template <class Model>
    LCACCEL_INLINE BandSums(const Model& model, const Bins& bins, const BinnedBand& band) {
        std::array<Innovations<Doubles>, Columns> filters;
        for (const Bin& bin : bins.of(band)) {
            const auto excess = model(bin.moment());
            Point<Columns> x;
            x[0] = filters[0](bin, excess.value);
            unroll<Columns - 1>([&](size_t k) { x[k + 1] = filters[k + 1](bin, excess.by[k]); });
            unroll<Columns>([&](auto i) {
                flux[i] += x[i] * bin.flux;
                mean[i] += x[i] * bin.constant;
                const Doubles weighted = x[i] * bin.weight;
                unroll<i + 1>([&](size_t j) { cross[i][j] += weighted * x[j]; });
            });
        }
        unroll<Columns>([&](size_t i) { mean[i] /= band.weight; });
        cross[0][0] = FluxSums::centred(cross[0][0], mean[0], band.weight);
        for (size_t i = 1; i < Columns; ++i) {
            for (size_t j = 0; j <= i; ++j) {
                cross[i][j] -= mean[i] * mean[j] * band.weight;
            }
        }
    }

    FluxSums for_fluxes(const BinnedBand& band) const {
        return {cross[0][0], flux[0], mean[0], band.weight, band.level};
    }
};

template <class Model>
struct Objective {
    static constexpr size_t kSize = Model::kSize;

    const Bins& bins;
    const Frame& frame;
    const Prior& prior;

    // The cost with `Slopes` slopes, either none or all, and the chi-square within it.
    template <size_t Slopes>
    std::pair<Cost<Slopes>, Doubles> evaluate(const Model& model) const {
        checkpoint(bins.size());
        Cost<Slopes> cost;
        Doubles chi2{};
        for (const BinnedBand& band : bins.bands) {
            chi2 += add_band(cost, BandSums<Slopes + 1>(model, bins, band), band);
        }
        cost.value += chi2;
        if (prior.t_E > 0) {
            add_t_E_prior(cost, model.log_t_E());
        }
        if (prior.geometric) {
            model.add_own_prior(cost);
            add_impact_prior(cost, model.log_impact());
        }
        return {cost, chi2};
    }

  private:
    // Variable projection, with Kaufman's curvature. A band that would dim gains nothing.
    template <size_t Slopes>
    static Doubles add_band(Cost<Slopes>& cost, const BandSums<Slopes + 1>& sums,
                            const BinnedBand& band) {
        const Doubles per_gg = 1 / sums.cross[0][0], source = max(sums.flux[0] * per_gg, Doubles{});
        Point<Slopes> source_by{};
        unroll<Slopes>([&](auto i) {
            const Doubles on_shape = sums.cross[i + 1][0];
            const Doubles on_residual = sums.flux[i + 1] - source * on_shape;
            source_by[i] = (on_residual - source * on_shape) * per_gg;
            cost.downhill[i] += source * on_residual;
            unroll<i + 1>([&](size_t j) {
                cost.curvature[i][j] += square(source) * (sums.cross[i + 1][j + 1] -
                                                          on_shape * sums.cross[j + 1][0] * per_gg);
            });
        });
        if (band.limits.apply) {
            add_limits(cost, sums, band, source, source_by);
        }
        return band.flat_chi2 - source * sums.flux[0];
    }

    // Holding the fluxes to a limit costs z^2, where z = excess / sqrt(variance). A limit with an
    // escape costs -2 log(escape + exp(-z^2 / 2)), so that data can overrule it.
    template <size_t Slopes>
    static void add_limits(Cost<Slopes>& cost, const BandSums<Slopes + 1>& sums,
                           const BinnedBand& band, Doubles source, const Point<Slopes>& source_by) {
        const FluxSums own = sums.for_fluxes(band);
        const Fluxes fluxes = fluxes_with(source, own);
        const Overshoot past(fluxes, own, band.limits);
        if (lane_bits(past.excess != 0) == 0) {
            return;  // within the limits, the cost and its slopes are zero
        }
        const Doubles per_sigma = 1 / sqrt(past.variance), z = past.excess * per_sigma;
        Point<Slopes> by{};
        unroll<Slopes>([&](size_t i) {
            const Doubles baseline_by = -source_by[i] * own.mean - source * sums.mean[i + 1];
            const Doubles half_variance_by =
                past.lever / own.gg *
                    (past.limit * sums.mean[i + 1] - past.lever * sums.cross[i + 1][0] / own.gg) +
                square(band.limits.slack) * fluxes.baseline * baseline_by;
            by[i] = (source_by[i] - past.limit * baseline_by - z * per_sigma * half_variance_by) *
                    per_sigma;
        });
        Doubles term = z * z, held = z != 0 ? splat(1.0) : Doubles{};
        if (band.limits.escape > 0) {
            const Doubles inside = (1 - band.limits.escape) * exp(-term / 2);
            term = -2 * logarithm(band.limits.escape + inside);
            held *= inside / (band.limits.escape + inside);
        }
        cost.add(term, 2 * held * z, held, by);
    }

    template <size_t Slopes>
    void add_t_E_prior(Cost<Slopes>& cost, const Sloped<kSize>& log_t_E) const {
        constexpr double kFreedom = 5;  // tails that let planets and black holes through
        const double scale = prior.t_E_dex * std::numbers::ln10;
        const Doubles x = log_t_E.value - std::log(prior.t_E);
        const Doubles spread = kFreedom * scale * scale + x * x, bend = (kFreedom + 1) / spread;
        cost.add((kFreedom + 1) * logarithm(spread), 2 * bend * x, bend, log_t_E.by);
    }

    // Wider passages show only on the few brightest stars: 1 / (1 + (u0 / kWidest)^6). Difference
    // fluxes have nothing else to stop them.
    template <size_t Slopes>
    static void add_impact_prior(Cost<Slopes>& cost, const Sloped<kSize>& log_impact) {
        constexpr double kWidest = 1.3, kPower = 6;
        const Doubles ratio = exp(kPower * (log_impact.value - std::log(kWidest)));
        const Doubles share = ratio / (1 + ratio);
        cost.add(2 * logarithm(1 + ratio), 2 * kPower * share, square(kPower) * share * (1 - share),
                 log_impact.by);
    }
};

}  // namespace lcaccel::measure
