// One band's correlated noise: an offset for each night, for each run of nights, and for each part
// of a season. The size of each kind is measured on the star's own residuals.
#pragma once

#include <vector>

#include "numeric/elementary.hpp"
#include "support/buffer.hpp"

namespace lcaccel::measure {

struct NoiseLevel {
    double days;     // a group takes what lies within this of its first point
    double typical;  // its offset in units of a point's error, before the star is looked at
};

// Of OGLE-IV's bulge stars, the median has 0.3 for a night and 0.15 for a season.
inline constexpr std::array<NoiseLevel, 3> kNoiseLevels{{{0.5, 0.3}, {10, 0.1}, {140, 0.15}}};
inline constexpr size_t kLevels = kNoiseLevels.size();

// Consecutive points, or consecutive groups of the level below.
struct Group {
    double first = 0, last = 0, time = 0;  // the time and the residual are weighted means
    float residual = 0;
    float weight = 0;                     // one over the variance of that mean
    float points = 0, point_weights = 0;  // their ratio is the variance of a typical point
    std::uint32_t begin = 0, end = 0;     // its members

    float point_variance() const { return points / point_weights; }
};

// Of each level's offsets, over a point's.
using Variances = std::array<double, kLevels>;

class BandNoise {
  public:
    Variances variance{};

    // Level 0 is the points, and level l + 1 the groups of kNoiseLevels[l].
    size_t count(size_t level) const { return level == 0 ? size_ : counts_[level - 1]; }

    template <size_t Level>
    LCACCEL_INLINE Group group(size_t i) const {
        if constexpr (Level == 0) {
            const float w = square(weight_[i]) + 1e-30F;
            return {time_[i], time_[i], time_[i], residual_[i], w, 1, w};
        } else {
            return groups_[Level - 1][i];
        }
    }

    // Merges the members from `begin` on, while they end by `latest`. It takes at least one.
    template <size_t Level>
    LCACCEL_INLINE Group merge(size_t begin, size_t end, double latest) const {
        Group all = group<Level>(begin);
        size_t i = begin + 1;
        if (i < end && group<Level>(i).last <= latest) {
            double weights = all.weight, later = 0, residuals = weights * all.residual;
            for (; i < end && group<Level>(i).last <= latest; ++i) {
                const Group next = group<Level>(i);
                weights += next.weight;
                later += next.weight * (next.time - all.time);
                residuals += double{next.weight} * next.residual;
                all.points += next.points;
                all.point_weights += next.point_weights;
                all.last = next.last;
            }
            all.time += later / weights;
            all.residual = static_cast<float>(residuals / weights);
            all.weight = static_cast<float>(weights);
        }
        all.begin = static_cast<std::uint32_t>(begin);
        all.end = static_cast<std::uint32_t>(i);
        return all;
    }

    // The arrays must last while the groups are used. `weight` is one over the error. The
    // variances are measured unless they are `known`.
    void measure(const double* time, const float* residual, const float* weight, size_t size,
                 const Variances* known) {
        time_ = time, residual_ = residual, weight_ = weight, size_ = size;
        unroll<kLevels>([&](auto level) {
            const size_t members = count(level);
            Group* groups = groups_[level].reserve(members);
            size_t made = 0;
            for (size_t i = 0; i < members; i = groups[made++].end) {
                groups[made] =
                    merge<level>(i, members, group<level>(i).first + kNoiseLevels[level].days);
            }
            counts_[level] = made;
            variance[level] = known != nullptr ? (*known)[level] : offset_variance(level);
            const auto offsets = static_cast<float>(variance[level]);
            for (Group* g = groups; g < groups + made; ++g) {
                g->weight *=
                    g->point_weights / (g->point_weights + g->weight * offsets * g->points);
            }
        });
    }

  private:
    // Neighbouring groups differ by d, whose variance is v + s h: v from their members, and s h
    // from their offsets. This finds the likeliest s by Fisher scoring, with the typical value
    // counting as one more pair.
    double offset_variance(size_t level) {
        constexpr float kFarthest = 16;  // four sigma, so that an anomaly is not taken for noise
        constexpr int kSteps = 6;
        const Group* groups = groups_[level].data();
        const double reach = level + 1 < kLevels ? kNoiseLevels[level + 1].days : kInfinity<double>;
        float *squares = squares_.reserve(counts_[level]), *known = known_.reserve(counts_[level]);
        size_t pairs = 0;  // both arrays are over h
        for (size_t i = 1; i < counts_[level]; ++i) {
            const Group &a = groups[i - 1], &b = groups[i];
            const float per_h = 1 / (a.point_variance() + b.point_variance());
            squares[pairs] = square(a.residual - b.residual) * per_h;
            known[pairs] = (1 / a.weight + 1 / b.weight) * per_h;
            pairs += b.first - a.last < reach ? 1 : 0;
        }
        const auto typical = static_cast<float>(square(kNoiseLevels[level].typical));
        float s = typical;
        for (int step = 0; step < kSteps; ++step) {
            Floats weights{}, total{};
            for_vectors<float>(pairs, [&](size_t i, auto inside) {
                const Floats v = inside(load(known + i), 1), w = inside(1 / square(v + s));
                weights += w;
                total += w * (min(inside(load(squares + i)), kFarthest * (v + s)) - v);
            });
            const float next = (sum(total) + typical / square(s)) / (sum(weights) + 1 / square(s));
            // The typical value's weight grows as s falls, so a full step down would overshoot.
            s = next > s ? next : (s + std::max(next, 0.F)) / 2;
        }
        return s;
    }

    const double* time_ = nullptr;
    const float *residual_ = nullptr, *weight_ = nullptr;
    size_t size_ = 0;
    std::array<Buffer<Group>, kLevels> groups_;
    std::array<size_t, kLevels> counts_{};
    Buffer<float> squares_, known_;
};

}  // namespace lcaccel::measure
