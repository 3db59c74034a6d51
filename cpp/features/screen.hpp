// What the linear-time screen sees: how significant, how single and how smooth the best bump is.
#pragma once

#include "curve/timeline.hpp"
#include "features/row.hpp"

namespace lcaccel {

namespace detail {

// Added to a signal that divides, in units of the noise. It is part of the model format.
inline constexpr float kTinySignal = 0.1F;

struct Excursion {
    size_t first, last;  // the first and last value over half the peak
};

// Describes a sequence, zero up to a whole vector, against its peak.
inline Excursion describe_excursions(const char* prefix, const float* x, size_t size, float peak,
                                     FeatureRow& row) {
    const float half = peak / 2, quarter = peak / 4;
    int over = 0, starts = 0, low_starts = 0;
    Floats previous{}, travel{};
    unsigned carry = 0, low_carry = 0;
    Excursion found{size, 0};
    for (size_t i = 0; i < size; i += kLanes<float>) {
        const Floats v = load(x + i);
        travel += abs(v - lanes_from<kLanes<float> - 1>(previous, v));
        previous = v;
        const unsigned high = lane_bits(v > half), low = lane_bits(v > quarter);
        over += std::popcount(high);
        starts += std::popcount(high & ~(high << 1 | carry));
        low_starts += std::popcount(low & ~(low << 1 | low_carry));
        carry = high >> (kLanes<float> - 1);
        low_carry = low >> (kLanes<float> - 1);
        found.first = std::min(found.first,
                               high != 0 ? i + static_cast<size_t>(std::countr_zero(high)) : size);
        found.last = high != 0 ? i + static_cast<size_t>(std::bit_width(high)) - 1 : found.last;
    }
    found.first = std::min(found.first, found.last);
    row.add(prefix, "_over_half", over);
    row.add(prefix, "_runs", starts);
    row.add(prefix, "_low_runs", low_starts);
    row.add(
        prefix, "_extent",
        static_cast<float>(found.last - found.first + 1) / static_cast<float>(std::max(over, 1)));
    row.add(prefix, "_travel", sum(travel) / (peak + kTinySignal));
    return found;
}

// The best window against the others of its length, and its own length in days. Unlike the sums
// over the whole curve, these do not change when more baseline is added.
inline void describe_bump(const Photometry& curve, const Timeline& line, const Windows::Level& bump,
                          FeatureRow& row) {
    constexpr size_t kOwnWindows = 4;  // on either side: two lengths
    const size_t best = bump.find(bump.highest), from = best - std::min(best, kOwnWindows),
                 to = std::min(best + kOwnWindows + 1, bump.count);
    Floats rival{}, total{};
    for (const auto& [begin, end] : {std::pair{size_t{0}, from}, std::pair{to, bump.count}}) {
        const float* sums = bump.sums + begin;
        for_vectors<float>(end - begin, [&](size_t i, auto inside) {
            rival = max(rival, inside(load(sums + i)));
            total += abs(inside(load(sums + i)));
        });
    }
    const auto others = static_cast<float>(bump.count - (to - from));
    const float scale = 1 / (bump.highest + kTinySignal);
    const auto time = [&](size_t i) {
        return curve.time[line.position(std::min(i, line.size - 1))];
    };
    const size_t first = bump.first_point(best);
    row.add("bump_rival", highest(rival) * scale);
    row.add("bump_floor", sum(total) / std::max(others, 1.F) * scale);
    row.add("bump_sides", (bump.sums[from] + bump.sums[to - 1]) / 2 * scale);
    row.add("bump_days", time(first + bump.width - 1) - time(first));
}

}  // namespace detail

// The noise over the stated errors, averaged over the points that have any; else 0.
inline float error_scale(const Photometry& curve) {
    float scale = 0, scaled = 0;
    for (const FluxBand& band : curve.bands) {
        scale += band.error_scale * static_cast<float>(band.size);
        scaled += band.source.has_errors ? static_cast<float>(band.size) : 0;
    }
    return scale / std::max(scaled, 1.F);
}

inline float highest_point(const Timeline& line) {
    Floats top{};
    for_vectors<float>(
        line.size, [&](size_t i, auto inside) { top = max(top, inside(load(&line.signal[i]))); });
    return highest(top);
}

inline void screen_features(const Photometry& curve, const Timeline& line, FeatureRow& row) {
    using detail::kTinySignal;
    constexpr float kTinyEnergy = 1e-3F;
    const size_t n = line.size;
    const float *s = line.signal.data(), *m = line.despiked.data();
    Floats top{}, peak{}, dip{}, total{}, squares{}, steps{}, rough{}, previous = splat(m[0]);
    for_vectors<float>(n, [&](size_t i, auto inside) {
        const Floats raw = inside(load(s + i)), v = load(m + i);
        top = max(top, raw);
        peak = max(peak, v);
        dip = min(dip, v);
        total += v;
        squares += v * v;
        steps += square(inside(v - lanes_from<kLanes<float> - 1>(previous, v)));
        rough += square(raw - v);
        previous = v;
    });
    const auto count = static_cast<float>(n);
    const float height = highest(peak), energy = sum(squares) + kTinyEnergy;
    const Windows::Level &bump = line.windows.best_bump(), &trough = line.windows.best_dip();
    const float significance = bump.significance(bump.highest),
                depth = -trough.significance(trough.lowest);
    row.add("points", count);
    row.add("bands", static_cast<double>(curve.bands.size()));
    row.add("span", curve.span);
    row.add("error_scale", error_scale(curve));
    row.add("highest_point", highest(top));
    row.add("highest", height);
    row.add("lowest_share", -lowest(dip) / (height + kTinySignal));
    row.add("skew", sum(total) / std::sqrt(energy * count));
    row.add("rms", std::sqrt(energy / count));
    row.add("von_neumann", sum(steps) / energy);
    row.add("spikiness", std::sqrt(sum(rough) / energy));
    row.add("bump", significance);
    row.add("bump_width", static_cast<double>(bump.width));
    row.add("bump_share", square(significance) / energy);
    row.add("dip_share", depth / (significance + kTinySignal));
    const auto [first, last] = detail::describe_excursions("fine", m, n, height, row);
    detail::describe_excursions("coarse", bump.sums, bump.count, bump.highest, row);
    const auto time = [&](size_t i) { return curve.time[line.position(i)]; };
    row.add("high_days", time(last) - time(first));
    row.add("days_before", time(first));
    row.add("days_after", curve.span - time(last));
    row.add("points_before", static_cast<double>(first));
    row.add("points_after", static_cast<double>(n - 1 - last));
    // How far the bump has risen and fallen, one of its own lengths before and after it.
    const size_t length = last - first + 1;
    row.add("level_before", m[first - std::min(first, length)] / (height + kTinySignal));
    row.add("level_after", m[std::min(last + length, n - 1)] / (height + kTinySignal));
    detail::describe_bump(curve, line, bump, row);
}

}  // namespace lcaccel
