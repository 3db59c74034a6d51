// The two classifiers, each one pass over a curve.
#pragma once

#include "pipeline/analysis.hpp"

namespace lcaccel {

// A star whose noise is more than this many of its errors may be varying from point to point.
inline constexpr float kQuietErrorScale = 1.4F;

struct Score {
    double peak_time = kNan<double>;
    float probability = kNan<float>, spread = kNan<float>;
    float variable = kNan<float>;  // that the star varies, if it is no event
    std::uint32_t n_points = 0;
    Status status = Status::ok;
    std::uint8_t other_class = 0;  // 0 if the curve is unusable, else from 1 in the model's order
    bool ongoing = false;
    bool candidate = false;  // worth measuring
};

// One number for every curve, or one each.
struct Setting {
    std::span<const float> values;

    float operator[](size_t curve) const { return values[values.size() == 1 ? 0 : curve]; }
};

// The caller's batch against the one that the model was calibrated on.
struct Population {
    Setting shift;             // what the share of events adds to the log odds
    float constant, variable;  // the ratios of those stars' shares among the non-events
};

// A committee, and where its inputs lie among the features.
struct Stage {
    Committee committee;
    std::vector<size_t> positions;

    bool uses(size_t begin, size_t end) const {
        return std::ranges::any_of(positions, [&](size_t at) { return begin <= at && at < end; });
    }

    const float* run(Analysis& analysis) const {
        const float* features = analysis.features.data();
        float* inputs = analysis.inputs.reserve(positions.size());
        std::ranges::transform(positions, inputs, [&](size_t at) { return features[at]; });
        return committee.run(inputs, analysis.network);
    }
};

namespace detail {

// The mean and the variance of the members' probabilities, from the logits of their first output.
inline std::pair<float, float> vote(const Committee& committee, const float* logits, float shift) {
    Floats total{}, squares{};
    for_vectors<float>(committee.members(), [&](size_t first, auto inside) {
        Floats logit{};
        for (size_t m = first; m < std::min(first + kLanes<float>, committee.members()); ++m) {
            logit = lane_numbers<float>() == static_cast<float>(m - first)
                        ? splat(logits[m * committee.stride()])
                        : logit;
        }
        const Floats p = inside(logistic(logit + shift));
        total += p;
        squares += p * p;
    });
    const auto count = static_cast<float>(committee.members());
    const float mean = sum(total) / count;
    return {mean, std::max(sum(squares) / count - mean * mean, 0.F)};
}

inline float mean_output(const Committee& committee, const float* logits, size_t output) {
    float total = 0;
    for (size_t m = 0; m < committee.members(); ++m) {
        total += logits[m * committee.stride() + output];
    }
    return total / static_cast<float>(committee.members());
}

// Whether noise would seldom give a point this high: the highest of n is about sqrt(2 ln n).
inline bool beats_noise(float top, size_t points) {
    constexpr float kMargin = 0.6F;  // sigma; a few in a hundred constant stars pass
    const auto log_points = static_cast<float>(std::bit_width(points)) * std::numbers::ln2_v<float>;
    return top > std::sqrt(2 * log_points - 1) + kMargin;
}

// The time of the point that has this signal.
inline double time_of(const LoadedCurve& curve, float signal) {
    const Windows::Level points{curve.timeline.signal.data(), curve.timeline.size, 1, signal, 0};
    return curve.photometry.epoch +
           curve.photometry.time[curve.timeline.position(points.find(signal))];
}

inline void call_constant(Score& score) {
    score.probability = score.spread = score.variable = 0;
    score.other_class = 1;
}

// Gives the score of a curve that no network is needed for, and says whether it is one.
inline bool settle(Analysis& analysis, const Batch& batch, size_t curve, Score& score) {
    score.status = analysis.load(batch, curve);
    score.n_points = static_cast<std::uint32_t>(analysis.points.size);
    if (score.status == Status::ok && !analysis.photometry.varies) {
        call_constant(score);
    }
    return score.status != Status::ok || !analysis.photometry.varies;
}

}  // namespace detail

// Belokurov, Evans and Le Du (2003): each band is scored alone, and counts by its points.
struct PaperModel {
    const Stage& stage;
    Setting shift;  // added to the log odds, for the caller's prior

    Score operator()(Analysis& analysis, const Batch& batch, size_t curve) const {
        Score score;
        if (detail::settle(analysis, batch, curve, score)) {
            return score;
        }
        float probability = 0, variance = 0;
        for (const FluxBand& band : analysis.photometry.bands) {
            analysis.features.seek(0);
            analysis.paper.compute(analysis.photometry, band, analysis.features);
            const auto [mean, scatter] = detail::vote(stage.committee, stage.run(analysis), 0);
            const float share =
                static_cast<float>(band.size) / static_cast<float>(analysis.photometry.size);
            probability += share * mean;
            variance += share * scatter;
        }
        probability = std::min(probability, 1.F);
        const float odds = probability * std::exp(std::clamp(shift[curve], -80.F, 80.F));
        score.probability = odds / (odds + (1 - probability));
        score.spread = std::sqrt(variance);
        return score;
    }
};

// A screen, then the fit and the committee on what it passes. Both networks' outputs are the logit
// of microlensing, one that only training uses, and the logits of the other classes, of which the
// first is "constant".
class CascadeModel {
  public:
    struct Thresholds {
        float bump;   // the least that is worth the screen, in a star that scatters by its errors
        float logit;  // the least that the screen passes
    };

    CascadeModel(const Stage& screen, const Stage& main, Thresholds least, Population population)
        : screen_(screen),
          main_(main),
          least_(least),
          population_(population),
          groups_{main.uses(layout_.shape, layout_.event),
                  main.uses(layout_.outburst, layout_.paper),
                  main.uses(layout_.paper, layout_.names.size())} {}

    Score operator()(Analysis& analysis, const Batch& batch, size_t curve) const {
        Score score;
        if (detail::settle(analysis, batch, curve, score)) {
            return score;
        }
        analysis.timeline.prepare(analysis.photometry);
        const float top = highest_point(analysis.timeline);
        const bool has_peak = detail::beats_noise(top, analysis.timeline.size);
        if (!has_peak && top < least_.bump && is_quiet(analysis)) {
            detail::call_constant(score);
            return score;
        }
        analysis.add_screen_features();
        score.spread = 0;
        const bool passes =
            read(screen_.committee, screen_.run(analysis), curve, score).most() >= least_.logit;
        if (passes || has_peak) {
            score.peak_time = detail::time_of(analysis, top);
        }
        if (!passes) {
            return score;
        }
        analysis.add_fitted_features(layout_, groups_);
        const float* logits = main_.run(analysis);
        const Odds odds = read(main_.committee, logits, curve, score);
        score.spread = std::sqrt(detail::vote(main_.committee, logits, odds.shift).second);
        score.ongoing = analysis.event.ongoing;
        score.candidate = odds.most() > kLeastCandidate;
        return score;
    }

  private:
    static constexpr float kLeastCandidate = -2.95F;  // the log odds of 5%
    static constexpr size_t kFirstClass = 2;

    struct Odds {
        float logit, shift;  // for the model's own population, and what the caller's adds

        // Where events are commoner, weaker curves can reach a verdict. Where they are rarer, the
        // same curves are still ranked and measured.
        float most() const { return logit + std::max(shift, 0.F); }
    };

    bool is_quiet(const Analysis& analysis) const {
        const Windows::Level &bump = analysis.timeline.windows.best_bump(),
                             &dip = analysis.timeline.windows.best_dip();
        const float scale = error_scale(analysis.photometry);
        return scale > 0 && scale < kQuietErrorScale &&
               std::max(bump.significance(bump.highest), -dip.significance(dip.lowest)) <
                   least_.bump;
    }

    // odds = model's odds * exp(shift) / ((1 - q) constant + q variable), where q is the
    // probability that a curve like this one varies if it is no event.
    Odds read(const Committee& network, const float* logits, size_t curve, Score& score) const {
        const size_t classes = network.outputs() - kFirstClass;
        float best = -kInfinity<float>, quiet = 0;
        Floats varying{};
        for_vectors<float>(classes, [&](size_t first, auto inside) {
            Floats mean{};
            for (size_t m = 0; m < network.members(); ++m) {
                mean += inside(load(logits + m * network.stride() + kFirstClass + first));
            }
            mean = inside(mean / static_cast<float>(network.members()), -kInfinity<float>);
            quiet = first == 0 ? mean[0] : quiet;
            if (const float top = highest(mean); top > best) {
                best = top;
                score.other_class =
                    static_cast<std::uint8_t>(first + 1 + std::countr_zero(lane_bits(mean == top)));
            }
            varying += lane_numbers<float>() + static_cast<float>(first) > 0
                           ? inside(exp(mean - quiet))
                           : Floats{};
        });
        const float ratio = sum(varying);
        score.variable = ratio / (1 + ratio);
        const float constant = population_.constant, variable = population_.variable;
        Odds odds{detail::mean_output(network, logits, 0), population_.shift[curve]};
        if (constant != 1 || variable != 1) {
            odds.shift -= std::log(constant / (1 + ratio) + variable * score.variable);
        }
        score.probability = logistic(odds.logit + odds.shift);
        return odds;
    }

    const FeatureLayout& layout_ = feature_layout();
    const Stage &screen_, &main_;
    Thresholds least_;
    Population population_;
    FeatureGroups groups_;
};

}  // namespace lcaccel
