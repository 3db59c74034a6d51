// What is asked of a measurement, and what it gives. Results name their own columns.
#pragma once

#include <string>

#include "measure/posterior.hpp"

namespace lcaccel::measure {

enum class LensModel : std::uint8_t { point_lens, finite_source, parallax };

struct Options {
    LensModel model = LensModel::point_lens;
    Prior prior;
    ShareLimits limits;  // the caller's own, which replace the prior's
    bool correlated = true;
};

// Draws of equal weight, from which each band's errors come.
inline constexpr size_t kDraws = 256;

template <class Visit>
void visit_estimate(Visit&& visit, const char* name, const Estimate& estimate) {
    visit(name, "", estimate.value);
    visit(name, "_low", estimate.low);
    visit(name, "_high", estimate.high);
}

struct Measurement {
    LensOf<Estimate> lens;
    double rising = kNan<double>, anomaly = kNan<double>, anomaly_time = kNan<double>;
    double delta_chi2 = kNan<double>;  // the gain over a point lens
    double mirror_delta_chi2 = kNan<double>;
    Lens mirror{kNan<double>, kNan<double>, kNan<double>, 0, kNan<double>, kNan<double>};
    double samples = 0;  // how many independent ones the posterior's are worth

    // Calls visit(name, suffix, value) for each column that a model has.
    template <class Visit>
    void columns(LensModel model, Visit&& visit) const {
        visit_estimate(visit, "t0", lens.t0);
        visit_estimate(visit, "t_E", lens.t_E);
        visit_estimate(visit, "u0", lens.u0);
        if (model == LensModel::finite_source) {
            visit_estimate(visit, "rho", lens.rho);
        }
        if (model == LensModel::parallax) {
            visit_estimate(visit, "pi_E_N", lens.pi_E_N);
            visit_estimate(visit, "pi_E_E", lens.pi_E_E);
            visit("mirror_", "t0", mirror.t0);
            visit("mirror_", "t_E", mirror.t_E);
            visit("mirror_", "u0", mirror.u0);
            visit("mirror_", "pi_E_N", mirror.pi_E_N);
            visit("mirror_", "pi_E_E", mirror.pi_E_E);
            visit("mirror_", "delta_chi2", mirror_delta_chi2);
        }
        if (model != LensModel::point_lens) {
            visit("delta_chi2", "", delta_chi2);
        }
        visit("rising", "", rising);
        visit("anomaly", "", anomaly);
        visit("anomaly_time", "", anomaly_time);
        visit("n_samples", "", samples);
    }
};

// Fluxes are in the input's units, or are 1 at magnitude kZeroPoint.
struct BandMeasurement {
    double curve = 0, code = 0, points = 0;
    double source = 0, source_error = 0, blend = 0, blend_error = 0;
    double fraction = 0, fraction_error = 0;  // of the baseline, from the blend
    Estimate peak;
    double scatter = 0, significance = 0;
    std::vector<double> draws;  // if wanted: kDraws sources, then kDraws blends

    template <class Visit>
    void columns(Visit&& visit) const {
        visit("curve", "", curve);
        visit("band", "", code);
        visit("source_flux", "", source);
        visit("blend_flux", "", blend);
        visit("source_flux", "_err", source_error);
        visit("blend_flux", "_err", blend_error);
        visit("blend_fraction", "", fraction);
        visit("blend_fraction", "_err", fraction_error);
        visit_estimate(visit, "peak_flux", peak);
        visit("error_scale", "", scatter);
        visit("significance", "", significance);
        visit("n_points", "", points);
    }
};

// What `fit` adds to a Measurement.
struct Details {
    double chi2 = kNan<double>, fitted = 0, outliers = 0;
    std::vector<BandMeasurement> bands;  // in order of code
    std::vector<Lens> draws;             // if wanted

    template <class Visit>
    void columns(Visit&& visit) const {
        visit("chi2", "", chi2);
        visit("n_fitted", "", fitted);
        visit("n_outliers", "", outliers);
    }
};

}  // namespace lcaccel::measure
