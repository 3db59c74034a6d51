// One curve's measurement: the quick fit, the best lens, the posterior about it, and anomalies.
#pragma once

#include "curve/loaded.hpp"
#include "measure/details.hpp"
#include "measure/quick_fit.hpp"
#include "measure/tonight.hpp"

namespace lcaccel::measure {

// The scratch that one thread needs.
class Measurer : public LoadedCurve {
  public:
    // After a `load` that gave Status::ok. Parallax needs the orbit, on the Photometry's time axis.
    // `known` is this curve's quick fit, if one has been made.
    Measurement run(const Options& options, const ProjectedOrbit* orbit = nullptr,
                    const DetailRequest* request = nullptr, const QuickFit* known = nullptr) {
        timeline.prepare(photometry);
        // The sizes differ only if another thread has changed the caller's arrays meanwhile.
        if (known == nullptr || known->weight.size() != photometry.padded) {
            quick_.take(photometry, fitter_, fitter_.run(photometry, timeline));
            known = &quick_;
        }
        find_point_lens(options, *known);
        const Lens point = search_.lenses[0];
        switch (options.model) {
            case LensModel::finite_source:
                search_.refer_to<PointLens>(point, kScoutingWidth, true);
                finite_source_starts(point, search_.lenses);
                return extend(finite_source_, point, request);
            case LensModel::parallax:
                search_.frame.orbit = orbit;
                search_.residuals.locate_earth(*orbit);
                search_.refer_to<PointLens>(point, kScoutingWidth, true);
                parallax_starts(point, search_.frame, search_.lenses);
                return extend(parallax_, point, request);
            default: return finish(point_lens_, request);
        }
    }

  private:
    static constexpr double kScoutingWidth = 0.25;  // of bins that only rank the starts

    template <class Model>
    struct Stage {
        std::vector<Mode<Model::kSize>> modes;
        Posterior<Model> posterior;
    };

    void find_point_lens(const Options& options, const QuickFit& fit) {
        const Lens quick{fit.t0, fit.t_E, fit.u0};
        search_.attach(photometry, fit.weight.data());
        search_.prior = options.prior;
        search_.correlated = options.correlated;
        for (size_t b = 0; b < photometry.bands.size(); ++b) {
            search_.residuals.bands[b].limits = limits_of(photometry.bands[b], options);
        }
        search_.refer_to<PointLens>(quick, PointLens::kBinWidth);
        point_lens_starts(quick, search_.frame, search_.lenses);
        search_.run<PointLens>(point_lens_.modes);
    }

    ShareLimits limits_of(const FluxBand& band, const Options& options) const {
        // Fluxes whose median is nearer zero than this many errors are differences from a template.
        constexpr double kLeastTotal = 3;
        // Crowded fields do misjudge the sky, and a template can leave any offset in a flux.
        constexpr double kSlack = 0.1, kMagnitudeEscape = 0.005, kFluxEscape = 0.02;
        if (!points.is_mag && band.median < kLeastTotal * band.unit) {
            return {};
        }
        if (options.limits.apply) {
            return options.limits;
        }
        return {0, 1, kSlack, points.is_mag ? kMagnitudeEscape : kFluxEscape,
                options.prior.source_below_baseline};
    }

    // Fits a model that has more parameters, and compares the point lens under the same noise.
    template <class Model>
    Measurement extend(Stage<Model>& stage, const Lens& point, const DetailRequest* request) {
        search_.run<Model>(stage.modes);
        std::array<Mode<PointLens::kSize>, 1> simpler{{{PointLens::place(point, search_.frame)}}};
        Descent<PointLens>::run(search_.objective<PointLens>(), simpler, Search::kSteps,
                                Search::kTolerance);
        const Mode<Model::kSize> best = stage.modes[0];
        Lens mirror = Measurement{}.mirror;
        double mirror_chi2 = kNan<double>;
        if constexpr (std::is_same_v<Model, Parallax>) {
            const auto is_mirror = [&](const auto& mode) { return mode.at[2] * best.at[2] < 0; };
            const auto found = std::ranges::find_if(stage.modes, is_mirror);
            if (found != stage.modes.end()) {
                mirror = search_.lenses[static_cast<size_t>(found - stage.modes.begin())];
                mirror.t0 += photometry.epoch;
                mirror_chi2 = found->chi2;
            }
            std::erase_if(stage.modes, is_mirror);
        }
        Measurement result = finish(stage, request);
        result.delta_chi2 = std::max(simpler[0].chi2 - best.chi2, 0.0);
        result.mirror = mirror;
        result.mirror_delta_chi2 = mirror_chi2 - best.chi2;
        return result;
    }

    template <class Model>
    Measurement finish(Stage<Model>& stage, const DetailRequest* request) {
        const Lens best = std::is_same_v<Model, PointLens>
                              ? search_.lenses[0]
                              : search_.plainest_near<Model>(stage.modes[0]);
        Posterior<Model>& posterior = stage.posterior;
        if (!posterior.sample(search_.objective<Model>(), stage.modes)) {
            return {};
        }
        Measurement result = summarise(posterior, best);

        search_.residuals.subtract(search_.model_of<Model>(best), search_.frame);
        Anomaly anomaly =
            anomalies_.run(photometry, timeline, search_.residuals, search_.bins, best);
        if constexpr (std::is_same_v<Model, PointLens>) {
            tonight_.run(photometry, timeline, search_, anomaly);
        }
        result.anomaly = anomaly.significance;
        result.anomaly_time = photometry.epoch + anomaly.time;

        auto& [t0, t_E, u0, rho, pi_E_N, pi_E_E] = result.lens;
        if (request != nullptr) {
            const Lens reported{t0.value,  t_E.value,    u0.value,
                                rho.value, pi_E_N.value, pi_E_E.value};
            detailer_.run(points, photometry, search_, posterior, anomaly, reported, *request);
            for (Lens& draw : request->details.draws) {
                draw.t0 += photometry.epoch;
            }
        }
        t0 = {photometry.epoch + t0.value, photometry.epoch + t0.low, photometry.epoch + t0.high};
        return result;
    }

    // In four or five dimensions the separate medians can lie off the valley, and fit badly. So
    // those models give their best lens, and stretch the intervals to hold it.
    template <class Model>
    Measurement summarise(const Posterior<Model>& posterior, const Lens& best) {
        const double* weight = posterior.weight.data();
        const auto of = [&](const Buffer<double>& samples, double likeliest) -> Estimate {
            const Estimate found = estimate(samples.data(), weight, posterior.size, sorter_);
            if constexpr (std::is_same_v<Model, PointLens>) {
                return found;
            }
            return {likeliest, std::min(found.low, likeliest), std::max(found.high, likeliest)};
        };
        const auto& samples = posterior.lenses;
        Measurement result;
        result.lens.t0 = of(samples.t0, best.t0);
        result.lens.t_E = of(samples.t_E, best.t_E);
        result.lens.u0 = of(samples.u0, best.u0);
        if constexpr (std::is_same_v<Model, FiniteSource>) {
            result.lens.rho = of(samples.rho, best.rho);
        }
        if constexpr (std::is_same_v<Model, Parallax>) {
            result.lens.pi_E_N = of(samples.pi_E_N, best.pi_E_N);
            result.lens.pi_E_E = of(samples.pi_E_E, best.pi_E_E);
        }
        double ahead = 0, total = 0;
        for (size_t i = 0; i < posterior.size; ++i) {
            ahead += samples.t0[i] > photometry.span ? weight[i] : 0;
            total += weight[i];
        }
        result.rising = ahead / total;
        result.samples = posterior.effective_size;
        return result;
    }

    LensFitter fitter_;
    QuickFit quick_;
    Search search_;
    Stage<PointLens> point_lens_;
    Stage<FiniteSource> finite_source_;
    Stage<Parallax> parallax_;
    AnomalySearch anomalies_;
    TonightTest tonight_;
    Detailer detailer_;
    Sorter sorter_;
};

}  // namespace lcaccel::measure
