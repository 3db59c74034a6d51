// The posterior, by importance sampling at fixed quasi-random points, so that it has no seed.
//
// A curved valley is poorly described from its lowest point. So along each parameter that the data
// leave open, the descent is repeated at eight places, each held there by a spring. The proposal
// is a mixture of all their local shapes, each with the tails of Student's t.
#pragma once

#include "measure/descent.hpp"
#include "numeric/sort.hpp"

namespace lcaccel::measure {

// The median, and the central 68%.
struct Estimate {
    double value = kNan<double>, low = kNan<double>, high = kNan<double>;

    double half_width() const { return (high - low) / 2; }
};

// Interpolates between the values, each of which stands at the middle of its weight.
inline Estimate estimate(const double* value, const double* weight, size_t size, Sorter& sorter) {
    constexpr std::array kShares{0.158655, 0.5, 0.841345};
    if (!std::isfinite(std::accumulate(value, value + size, 0.0))) {
        return {};
    }
    const std::uint32_t* order = sorter.order(value, size, std::less{});
    const double total = std::accumulate(weight, weight + size, 0.0);
    std::array<double, kShares.size()> found{};
    size_t next = 0;
    double below = 0, last_middle = 0, last_value = value[order[0]];
    for (size_t i = 0; i < size && next < found.size(); ++i) {
        const double w = weight[order[i]], middle = below + w / 2, x = value[order[i]];
        for (; next < found.size() && kShares[next] * total < middle; ++next) {
            const double part = (kShares[next] * total - last_middle) / (middle - last_middle);
            found[next] = last_value + part * (x - last_value);
        }
        below += w, last_middle = middle, last_value = x;
    }
    std::fill(found.begin() + static_cast<std::ptrdiff_t>(next), found.end(), last_value);
    return {found[1], found[0], found[2]};
}

namespace detail {

inline constexpr size_t kMostSamples = 2048;

inline double radical_inverse(size_t index, size_t base) {
    double result = 0;
    for (double digit = 1; index > 0; index /= base) {
        digit /= static_cast<double>(base);
        result += digit * static_cast<double>(index % base);
    }
    return result;
}

// The quantile of Student's t with four degrees of freedom (Shaw 2006).
inline double student_quantile(double p) {
    const double root = std::min(2 * std::sqrt(p * (1 - p)), 1.0);
    return std::copysign(2 * std::sqrt(std::max(std::cos(std::acos(root) / 3) / root - 1, 0.0)),
                         p - 0.5);
}

// Halton's sequence through that quantile, each point followed by its opposite.
inline const auto& student_points() {
    static const auto points = [] {
        constexpr std::array<size_t, 5> kBases{2, 3, 5, 7, 11};
        std::array<std::array<double, kMostSamples>, kBases.size()> table{};
        for (size_t k = 0; k < kBases.size(); ++k) {
            for (size_t i = 0; i < kMostSamples; i += 2) {
                table[k][i] = student_quantile(radical_inverse(i / 2 + 1, kBases[k]));
                table[k][i + 1] = -table[k][i];
            }
        }
        return table;
    }();
    return points;
}

}  // namespace detail

template <class Model>
class Posterior {
  public:
    static constexpr size_t kSize = Model::kSize;

    size_t size = 0;
    std::array<Buffer<double>, kSize> at;  // each parameter of each sample
    LensOf<Buffer<double>> lenses;
    Buffer<double> weight;
    double effective_size = 0;

    // `modes` are in order of cost. Returns false if absurd data have overflowed the arithmetic.
    bool sample(const Objective<Model>& objective, std::span<const Mode<kSize>> modes) {
        for (Buffer<double>* column :
             {&lenses.t0, &lenses.t_E, &lenses.u0, &lenses.rho, &lenses.pi_E_N, &lenses.pi_E_E,
              &weight, &cost_, &density_}) {
            column->reserve(detail::kMostSamples);
        }
        for (Buffer<double>& column : at) {
            column.reserve(detail::kMostSamples);
        }
        build_mixture(objective, modes);
        if (parts_.empty()) {
            return false;
        }
        size = 0;
        do {
            for (const Part& part : parts_) {
                for (const size_t end = size + part.samples; size < end; size += kWidth) {
                    draw(objective, part);
                }
            }
            weigh();
        } while (effective_size < kEnough && size < detail::kMostSamples);
        return effective_size > 0;
    }

  private:
    // Samples. A block fills any vector, and a posterior of one part needs only half a round.
    static constexpr size_t kRound = 256, kBlock = 8;
    // A median of this many independent samples is good to a seventh of a sigma.
    static constexpr double kEnough = 80;
    // The t distribution's scale over the Gaussian's sigma, at which it wastes fewest samples.
    static constexpr double kScale = 0.9;

    struct Part {
        Mode<kSize> mode;
        Point<kSize, double> per_scale{};  // of each independent direction
        double share = 0, height = 0;
        size_t samples = 0;  // in a round
    };

    void build_mixture(const Objective<Model>& objective, std::span<const Mode<kSize>> modes) {
        constexpr double kOpen = 0.1;  // over a smaller sigma a valley is straight enough
        // In sigmas. Valleys run further towards small values: there, only the prior ends them.
        constexpr std::array kPlaces{-4.6, -3.3, -2.1, -1.1, -0.2, 0.7, 1.7, 2.9};
        constexpr double kSlack = 0.7;  // of each spring, in sigmas, so that neighbours overlap
        constexpr int kSteps = 6;
        constexpr double kTolerance = 0.5;  // in cost: a proposal need only be near
        constexpr double kFamilyShare = 3;  // of the samples, where the free modes have 1
        parts_.clear();
        add_family(modes, 1);
        const Mode<kSize>& best = modes[0];
        for (const size_t k : Model::kLoose) {
            Point<kSize, double> unit{};
            unit[k] = 1;
            const Point<kSize, double> valley = best.precision.solve(unit);
            const double sigma = std::sqrt(valley[k]);
            if (!(sigma > kOpen)) {
                continue;
            }
            // The first parameter is open only for a peak that was not seen, and then away from it.
            const double side = k == 0 && best.at[0] > 0 ? -1 : 1;
            std::array<Mode<kSize>, kPlaces.size()> held{};
            for (size_t i = 0; i < held.size(); ++i) {
                for (size_t j = 0; j < kSize; ++j) {
                    held[i].at[j] = best.at[j] + side * kPlaces[i] * valley[j] / sigma;
                }
                held[i].parameter = k;
                held[i].anchor = held[i].at[k];
                held[i].stiffness = 1 / square(kSlack * sigma);
            }
            Descent<Model>::run(objective, held, kSteps, kTolerance);
            add_family(held, kFamilyShare);
        }
        share_out();
    }

    // Modes that together cover the posterior, each in proportion to its mass by Laplace's rule.
    void add_family(std::span<const Mode<kSize>> modes, double share) {
        const double least = std::ranges::min(modes, {}, &Mode<kSize>::cost).cost;
        const size_t first = parts_.size();
        double total = 0;
        for (const Mode<kSize>& mode : modes) {
            Part part{.mode = mode, .height = 1};
            for (size_t k = 0; k < kSize; ++k) {
                part.per_scale[k] = std::sqrt(mode.precision.diagonal[k]) / kScale;
                part.height *= part.per_scale[k];
            }
            part.share = std::exp((least - mode.cost) / 2) / part.height;
            if (std::isnormal(part.share)) {
                total += part.share;
                parts_.push_back(part);
            }
        }
        for (size_t i = first; i < parts_.size(); ++i) {
            parts_[i].share *= share / total;
        }
    }

    void share_out() {
        double total = 0, so_far = 0;
        for (const Part& part : parts_) {
            total += part.share;
        }
        const auto round = static_cast<double>(parts_.size() > 1 ? kRound : kRound / 2);
        for (size_t given = 0; Part& part : parts_) {
            so_far += part.share;
            const auto blocks = static_cast<size_t>(std::lround(so_far / total * round / kBlock));
            part.samples = blocks * kBlock - std::exchange(given, blocks * kBlock);
            part.height *= static_cast<double>(part.samples);
        }
        std::erase_if(parts_, [](const Part& part) { return part.samples == 0; });
    }

    void draw(const Objective<Model>& objective, const Part& part) {
        Point<kSize> p;
        unroll<kSize>(
            [&](size_t k) { p[k] = load(&detail::student_points()[k][size]) / part.per_scale[k]; });
        p = part.mode.precision.from_independent(p);
        Doubles outside{};
        unroll<kSize>([&](size_t k) {
            const Doubles free = p[k] + part.mode.at[k];
            p[k] = clamp(free, Model::kLowest[k], Model::kHighest[k]);
            outside = p[k] == free ? outside : splat(1e30);
            store(&at[k][size], p[k]);
        });
        const Model model(p, objective.frame);
        const Doubles cost = objective.template evaluate<0>(model).first.value + outside;
        store(&cost_[size], min(cost, splat(1e30)));
        store(&density_[size], density(p));
        const LensOf<Doubles> own = model.lenses();
        store(&lenses.t0[size], own.t0);
        store(&lenses.t_E[size], own.t_E);
        store(&lenses.u0[size], own.u0);
        store(&lenses.rho[size], own.rho);
        store(&lenses.pi_E_N[size], own.pi_E_N);
        store(&lenses.pi_E_E[size], own.pi_E_E);
    }

    // Of the mixture: each direction of each part has (1 + z^2 / 4)^(-5 / 2).
    Doubles density(const Point<kSize>& p) const {
        Doubles total = splat(1e-300);
        for (const Part& part : parts_) {
            Point<kSize> offset;
            unroll<kSize>([&](size_t k) { offset[k] = p[k] - part.mode.at[k]; });
            offset = part.mode.precision.to_independent(offset);
            Doubles product = splat(1.0);
            unroll<kSize>(
                [&](size_t k) { product *= 1 + square(offset[k] * part.per_scale[k]) / 4; });
            total += part.height / (square(product) * sqrt(product));
        }
        return total;
    }

    // No weight may pass sqrt(size) times the mean, so that one lucky sample cannot stand for the
    // whole posterior (Ionides 2008).
    void weigh() {
        Doubles least = splat(kInfinity<double>), total{}, kept{}, squares{};
        for (size_t i = 0; i < size; i += kWidth) {
            least = min(least, load(&cost_[i]));
        }
        least = splat(lowest(least));
        for (size_t i = 0; i < size; i += kWidth) {
            const Doubles log_height = (least - load(&cost_[i])) / 2;
            const Doubles w = log_height > -70 ? exp(log_height) / load(&density_[i]) : Doubles{};
            store(&weight[i], w);
            total += w;
        }
        const double per_most = std::sqrt(static_cast<double>(size)) / sum(total);
        for (size_t i = 0; i < size; i += kWidth) {
            const Doubles w = min(load(&weight[i]) * per_most, splat(1.0));
            store(&weight[i], w);
            kept += w;
            squares += w * w;
        }
        effective_size = square(sum(kept)) / sum(squares);
    }

    std::vector<Part> parts_;
    Buffer<double> cost_, density_;
};

}  // namespace lcaccel::measure
