// The two classifiers, each one pass over a curve.
#pragma once

#include "pipeline/analysis.hpp"

namespace lcaccel {

struct Score {
    double t0 = kNan<double>;
    float probability = kNan<float>, spread = kNan<float>, t_E = kNan<float>, u0 = kNan<float>;
    std::uint32_t n_points = 0;
    Status status = Status::ok;
    std::uint8_t other_class = 0;  // 0 if the curve is unusable, else from 1 in the model's order
    bool ongoing = false, anomalous = false;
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

// Gives the score of a curve that no network is needed for, and says whether it is one.
inline bool settle(Analysis& analysis, const Batch& batch, size_t curve, Score& score) {
    score.status = analysis.load(batch, curve);
    score.n_points = static_cast<std::uint32_t>(analysis.points.size);
    if (score.status == Status::ok && !analysis.photometry.varies) {
        score.probability = score.spread = 0;
        score.other_class = 1;
    }
    return score.status != Status::ok || !analysis.photometry.varies;
}

}  // namespace detail

// Belokurov, Evans and Le Du (2003): each band is scored alone, and counts by its points.
struct PaperModel {
    const Committee& committee;
    float shift;  // added to the log odds, for the caller's prior

    Score operator()(Analysis& analysis, const Batch& batch, size_t curve) const {
        Score score;
        if (detail::settle(analysis, batch, curve, score)) {
            return score;
        }
        float probability = 0, variance = 0;
        for (const FluxBand& band : analysis.photometry.bands) {
            analysis.features.clear();
            analysis.paper.compute(analysis.photometry, band, analysis.features);
            const auto [mean, scatter] = detail::vote(
                committee, committee.run(analysis.features.data(), analysis.network), 0);
            const float share =
                static_cast<float>(band.size) / static_cast<float>(analysis.photometry.size);
            probability += share * mean;
            variance += share * scatter;
        }
        probability = std::min(probability, 1.F);
        const float odds = probability * std::exp(std::clamp(shift, -80.F, 80.F));
        score.probability = odds / (odds + (1 - probability));
        score.spread = std::sqrt(variance);
        return score;
    }
};

// A screen, then the fit and the committee on what it passes. Both networks' outputs are the
// logit of microlensing, the logit of an anomaly, and the logits of the other classes.
struct CascadeModel {
    const Committee& screen;
    const Committee& committee;
    float threshold;  // the screen's least logit
    float shift;

    Score operator()(Analysis& analysis, const Batch& batch, size_t curve) const {
        Score score;
        if (detail::settle(analysis, batch, curve, score)) {
            return score;
        }
        analysis.add_screen_features();
        const float* logits = screen.run(analysis.features.data(), analysis.network);
        if (detail::mean_output(screen, logits, 0) < threshold) {
            read(screen, logits, score);
            return score;
        }
        const LensFit fit = analysis.add_event_features();
        logits = committee.run(analysis.features.data(), analysis.network);
        read(committee, logits, score);
        score.spread = std::sqrt(detail::vote(committee, logits, shift).second);
        score.t0 = fit.t0;
        score.t_E = static_cast<float>(fit.t_E);
        score.u0 = static_cast<float>(fit.u0);
        score.ongoing = analysis.event.ongoing;
        score.anomalous = detail::mean_output(committee, logits, 1) > 0;
        return score;
    }

  private:
    void read(const Committee& network, const float* logits, Score& score) const {
        score.probability = logistic(detail::mean_output(network, logits, 0) + shift);
        score.spread = 0;
        float best = -kInfinity<float>;
        for (size_t output = 2; output < network.outputs(); ++output) {
            const float logit = detail::mean_output(network, logits, output);
            score.other_class =
                logit > best ? static_cast<std::uint8_t>(output - 1) : score.other_class;
            best = std::max(best, logit);
        }
    }
};

}  // namespace lcaccel
