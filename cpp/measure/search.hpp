// The best lens of a model. The noise is measured about a lens, and the lens is fitted under that
// noise, so the two take turns until they agree.
#pragma once

#include "measure/descent.hpp"
#include "measure/starts.hpp"

namespace lcaccel::measure {

class Search {
  public:
    // Steps, and the fall in cost at which they stop: to rank the starts, and to finish.
    static constexpr int kScouting = 10, kSteps = 60;
    static constexpr double kRough = 0.2, kTolerance = 0.02;

    Residuals residuals;
    Bins bins;
    Frame frame;
    Prior prior;
    bool correlated = true;
    std::vector<Lens> lenses;  // the starts, and then the distinct minima from the best on

    void attach(const Photometry& curve, const float* weights) {
        curve_ = &curve;
        frame = {};
        residuals.attach(curve, weights);
    }

    // Takes up another search's curve, assumptions and weights.
    void resume(const Search& other) {
        attach(*other.curve_, other.residuals.weight.data());
        residuals.bands = other.residuals.bands;
        prior = other.prior;
        correlated = other.correlated;
    }

    template <class Model>
    Objective<Model> objective() const {
        return {bins, frame, prior};
    }

    template <class Model>
    Model model_of(const Lens& lens) const {
        return model_at<Model>(Model::place(lens, frame), frame);
    }

    // Makes a lens of the model `Reference` the one that residuals, frame and bins follow. What
    // a `crude` one misses may be signal, so it is not taken for outliers or correlated noise.
    template <class Reference>
    void refer_to(const Lens& lens, double bin_width, bool crude = false) {
        constexpr double kLinearShare = 0.2;  // of u0, below which its parameter is linear
        const double closest = std::hypot(lens.u0, lens.rho, 1e-6);
        frame.time_unit = closest * lens.t_E;
        frame.u_unit = kLinearShare * closest;
        move_origin(lens.t0);
        residuals.subtract(model_of<Reference>(lens), frame);
        residuals.reweigh(crude);
        move_origin(residuals.centre_of_signal());
        rebin<Reference>(lens, bin_width, correlated && !crude ? Noise::measured : Noise::none);
    }

    // `lens` must be the reference.
    template <class Reference>
    void rebin(const Lens& lens, double bin_width, Noise noise) {
        bins.build(*curve_, residuals, model_of<Reference>(lens), frame, bin_width, noise);
    }

    // Descends from `lenses` under the noise as it is, and returns the least cost.
    template <class Model>
    double settle(std::vector<Mode<Model::kSize>>& modes) {
        place<Model>(modes);
        descend<Model>(modes, kScouting, kRough);
        return modes[0].cost;
    }

    // Descends from `lenses`, on bins that already exist. The first start is the plainest, and is
    // tried again once the noise is known.
    template <class Model>
    void run(std::vector<Mode<Model::kSize>>& modes) {
        constexpr int kRounds = 4;
        constexpr double kAgreed = 1;  // in cost
        const Lens plainest = lenses[0];
        settle<Model>(modes);
        descend<Model>(modes, kSteps, kTolerance);
        for (int round = 0; round < kRounds; ++round) {
            refer_to<Model>(lenses[0], Model::kBinWidth);
            if (round == 0 && !std::is_same_v<Model, PointLens>) {
                lenses.push_back(plainest);
            }
            place<Model>(modes);
            const Model reference = model_at<Model>(modes[0].at, frame);
            const double before = objective<Model>().template evaluate<0>(reference).first.value[0];
            descend<Model>(modes, kSteps, kTolerance);
            if (before - modes[0].cost < kAgreed) {
                break;
            }
        }
        // A lens that does not fit says less than its errors claim.
        const double freedom =
            std::max(static_cast<double>(bins.size()) -
                         static_cast<double>(2 * bins.bands.size() + Model::kSize),
                     1.0);
        const double misfit = modes[0].chi2 / (freedom + std::sqrt(2 * freedom));
        if (misfit > 1) {
            bins.inflate(misfit);
            descend<Model>(modes, kSteps, kTolerance);
        }
    }

    // Least squares against the points' own errors is what other programs report, and what a
    // chi-square is compared with. Of the lenses within one sigma of `best`, this finds the one
    // that does best by that measure, along the path of Levenberg's steps.
    template <class Model>
    Lens plainest_near(const Mode<Model::kSize>& best) {
        constexpr size_t kSize = Model::kSize, kTrials = 16;
        const Model centre = model_at<Model>(best.at, frame);
        residuals.subtract(centre, frame);
        plain_bins_.build(*curve_, residuals, centre, frame, Model::kBinWidth, Noise::none);
        const Prior none;
        const Objective<Model> plain{plain_bins_, frame, none};
        const auto [slope, chi2] = plain.template evaluate<kSize>(centre);
        const Cost<kSize> bowl = objective<Model>().template evaluate<kSize>(centre).first;
        Lens chosen = lens_in(centre.lenses(), 0);
        double least = chi2[0];
        for (size_t first = 0; first < kTrials; first += kWidth) {
            // From 0.05 to 1,000.
            const Doubles damping =
                exp((lane_numbers<double>() + static_cast<double>(first)) * 0.66 - 3);
            Triangle<kSize> curvature = slope.curvature;
            unroll<kSize * kSize>([&](size_t k) {
                curvature[k / kSize][k % kSize] += damping * bowl.curvature[k / kSize][k % kSize];
            });
            Point<kSize> p = Factored<kSize, Doubles>(curvature, damping).solve(slope.downhill);
            unroll<kSize>([&](size_t k) {
                p[k] = clamp(p[k] + best.at[k], Model::kLowest[k], Model::kHighest[k]);
            });
            const Model trial(p, frame);
            const Doubles rise = objective<Model>().template evaluate<0>(trial).first.value -
                                 bowl.value,
                          reached = plain.template evaluate<0>(trial).second;
            for (size_t lane = 0; lane < kWidth; ++lane) {
                if (rise[lane] < 1 && reached[lane] < least) {
                    least = reached[lane];
                    chosen = lens_in(trial.lenses(), lane);
                }
            }
        }
        return chosen;
    }

    template <class Model>
    void place(std::vector<Mode<Model::kSize>>& modes) const {
        modes.clear();
        for (const Lens& lens : lenses) {
            modes.push_back({Model::place(lens, frame)});
        }
    }

  private:
    void move_origin(double time) {
        frame.origin = time;
        if (frame.orbit != nullptr) {
            frame.earth = frame.orbit->at(time);
        }
    }

    // Keeps the best few.
    template <class Model>
    void descend(std::vector<Mode<Model::kSize>>& modes, int steps, double tolerance) {
        constexpr size_t kKept = 4;
        constexpr double kHopeless = 50;
        Descent<Model>::run(objective<Model>(), modes, steps, tolerance);
        keep_distinct(modes);
        if (std::is_same_v<Model, Parallax> && modes.size() > kKept) {
            // The best on the lens's other side stays, however poor.
            const auto mirror = std::ranges::find_if(
                modes, [&](const auto& mode) { return mode.at[2] * modes[0].at[2] < 0; });
            if (mirror != modes.end() && mirror - modes.begin() >= std::ptrdiff_t{kKept}) {
                modes[kKept - 1] = *mirror;
            }
        }
        modes.resize(std::min(modes.size(), kKept));
        // Every lane waits for the slowest, so a finished search drops what cannot matter.
        while (steps == kSteps && !std::is_same_v<Model, Parallax> &&
               modes.back().cost > modes[0].cost + kHopeless) {
            modes.pop_back();
        }
        lenses.clear();
        for (const auto& mode : modes) {
            lenses.push_back(lens_in(model_at<Model>(mode.at, frame).lenses(), 0));
        }
    }

    const Photometry* curve_ = nullptr;
    Bins plain_bins_;
};

}  // namespace lcaccel::measure
