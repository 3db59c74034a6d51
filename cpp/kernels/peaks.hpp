// The highest peaks of a periodogram on a grid, without most of its powers.
//
// With the sums of periodogram.hpp and the window W(f) = sum w z,
//     power <= 2 |H(f)|^2 / (1 - 2 |W(f)|^2 - |W(2 f)|).
// Times that span T make H and W smooth over 1 / T, so two samples in each 1 / T bound them over a
// block of frequencies. Blocks are then solved exactly, highest bound first, until none that is
// left could hold one of the peaks. Where that would not pay, the whole grid is solved.
#pragma once

#include <span>

#include "kernels/periodogram.hpp"

namespace lcaccel {

struct Peak {
    double frequency;
    float power;
};

// The greatest |sum strength z| in each block of frequencies.
class Envelope {
  public:
    static constexpr size_t kSamples = 16;  // in a block
    static double block_width(const Weighted& points) { return kSamples / (2 * points.span()); }

    void prepare(const Weighted& points) {
        const size_t padded = whole_vectors<float>(points.size);
        time_.reserve(padded);
        for (size_t i = 0; i < padded; i += kLanes<double>) {
            store(&time_[i], load(points.time + i) - (points.first + points.last) / 2);
        }
        size_ = points.size;
        width_ = block_width(points);
    }

    // Writes `count` blocks from number `first`, which starts at `first` times the width.
    void bound(const double* strength, double scale, size_t first, size_t count, float* to) {
        const size_t most = Periodogram::most_modes(size_) / kSamples - 2;
        const size_t chunks = (count + most - 1) / most, each = (count + chunks - 1) / chunks;
        for (size_t done = 0; done < count; done += each) {
            const size_t blocks = std::min(each, count - done), samples = (blocks + 2) * kSamples;
            const double start = (static_cast<double>(first + done) - 1) * width_;
            // A lone set is summed at twice the frequencies asked for.
            sums_.on_grid({time_.data(), size_, {strength}, {scale}, 1}, start / 2,
                          width_ / kSamples / 2, samples);
            float *const re = re_.reserve(samples), *const im = im_.reserve(samples);
            sums_.for_rows(kWindowAtTwice, samples, [&](size_t k, Complex<Floats> z) {
                store(re + k, z.re);
                store(im + k, z.im);
            });
            for (size_t block = 0; block < blocks; ++block) {
                const size_t k = (block + 1) * kSamples;
                to[done + block] = kMargin * std::sqrt(highest_norm(re + k, im + k));
            }
        }
    }

  private:
    // These weights give the value midway between two samples to 2.3%. Between those midpoints and
    // the samples, a peak stands at most 1 / cos(pi / 8) higher (Bernstein's inequality).
    static constexpr float kNear = 0.590F, kFar = -0.101F, kMargin = 1.11F;

    static float highest_norm(const float* re, const float* im) {
        const auto midway = [](const float* x) {
            return kNear * (load(x) + load(x + 1)) + kFar * (load(x - 1) + load(x + 2));
        };
        Floats most = splat(square(re[kSamples]) + square(im[kSamples]));
        unroll<kSamples / kLanes<float>>([&](size_t v) {
            const size_t k = v * kLanes<float>;
            most = max(most, max(square(load(re + k)) + square(load(im + k)),
                                 square(midway(re + k)) + square(midway(im + k))));
        });
        return highest(most);
    }

    PhasorSums<float> sums_;
    Buffer<double> time_;
    Buffer<float> re_, im_;
    size_t size_ = 0;
    double width_ = 0;
};

class PeakFinder {
  public:
    // Up to `wanted` local maxima, highest first. They are valid until the next call.
    std::span<const Peak> find(const Weighted& points, const Frequencies& grid,
                               const PeriodogramOptions& options, size_t wanted) {
        wanted_ = wanted;
        peaks_.clear();
        if (grid.count > 0 && !(is_worth_bounding(points, grid) && refine(points, grid, options))) {
            peaks_.clear();
            offer(points, grid, options, 0, grid.count);
        }
        return peaks_;
    }

  private:
    // Bounding is tried if it takes under this share of the whole grid's transforms, and if the
    // grid costs more than this many blocks for each peak, which is about what noise needs.
    static constexpr double kMostShare = 0.65;
    static constexpr size_t kBlocksAPeak = 6, kBlocksAtLeast = 30;
    // Neighbours in two blocks come from two meshes, whose rounding must not hide a peak.
    static constexpr float kTie = 1e-5F;

    bool is_worth_bounding(const Weighted& points, const Frequencies& grid) const {
        if (!points.varies() || !std::isfinite(points.chi2) || !points.holds_phases(grid.last())) {
            return false;
        }
        const double range = grid.last() - grid[0];
        const double blocks = (range + std::min(3 * range, 2 * grid.last() - grid[0])) /
                              Envelope::block_width(points);
        return blocks * Envelope::kSamples < kMostShare * 3 * static_cast<double>(grid.count) &&
               (kBlocksAtLeast + kBlocksAPeak * wanted_) * Periodogram::mesh_cost(points.size, 0) <
                   Periodogram::mesh_cost(points.size, grid.count) / 2;
    }

    // Returns false if the bounds turn out to spare too little.
    bool refine(const Weighted& points, const Frequencies& grid,
                const PeriodogramOptions& options) {
        const double width = Envelope::block_width(points);
        const auto first = static_cast<size_t>(grid[0] / width);
        const size_t blocks = static_cast<size_t>(grid.last() / width) + 1 - first;
        float* const bound = bound_powers(points, options.fit_mean, first, blocks);
        const auto edge = [&](size_t block) {
            return block == 0        ? 0
                   : block == blocks ? grid.count
                                     : grid.below(static_cast<double>(first + block) * width);
        };
        const size_t each =
            Periodogram::mesh_cost(points.size, grid.count / blocks) + blocks / kLanes<float>;
        const size_t affordable = Periodogram::mesh_cost(points.size, grid.count) / each;
        for (size_t solved = 0; solved <= affordable; ++solved) {
            const size_t block = highest_of(bound, blocks);
            if (!(options.normalized(bound[block], points.chi2) > least())) {
                return true;
            }
            bound[block] = 0;
            offer(points, grid, options, edge(block), edge(block + 1));
            const auto is_open = [&](float x) {
                return options.normalized(x, points.chi2) > least();
            };
            if (solved == kBlocksAtLeast + kBlocksAPeak * wanted_ &&
                static_cast<size_t>(std::count_if(bound, bound + blocks, is_open)) > affordable) {
                break;
            }
        }
        return false;
    }

    float* bound_powers(const Weighted& points, bool fit_mean, size_t first, size_t blocks) {
        float* const bound = bound_.reserve(blocks);
        envelope_.prepare(points);
        envelope_.bound(points.weighted, points.weighted_scale, first, blocks, bound);
        // The window at f runs on into that at 2 f, unless the grid spans less than an octave.
        const size_t apart = std::min(first, blocks);
        float* const window = window_.reserve(apart + 2 * blocks);
        const float* const twice = window + apart;
        if (apart == first) {
            envelope_.bound(points.weight, points.weight_scale, first, first + 2 * blocks, window);
        } else {
            envelope_.bound(points.weight, points.weight_scale, first, blocks, window);
            envelope_.bound(points.weight, points.weight_scale, 2 * first, 2 * blocks,
                            window + apart);
        }
        for_vectors<float>(blocks, [&](size_t k, auto inside) {
            const Floats a = load(twice + 2 * k), b = load(twice + 2 * k + kLanes<float>);
            const Floats mean = fit_mean ? load(window + k) : Floats{};
            const Floats room = 1 - 2 * square(mean) - max(even_lanes(a, b), odd_lanes(a, b));
            const Floats most = 2 * square(load(bound + k));
            store(bound + k, inside(most < room ? most / room : splat(1.F)));
        });
        return bound;
    }

    static size_t highest_of(const float* x, size_t count) {
        Floats most{};
        for (size_t k = 0; k < count; k += kLanes<float>) {
            most = max(load(x + k), most);
        }
        const float top = highest(most);
        for (size_t k = 0; k < count; k += kLanes<float>) {
            if (const unsigned found = lane_bits(load(x + k) == top); found != 0) {
                return k + static_cast<size_t>(std::countr_zero(found));
            }
        }
        return 0;
    }

    // The power that a new peak must pass.
    float least() const { return peaks_.size() < wanted_ ? 0 : peaks_.back().power; }

    // Solves the grid from `begin` to `end`, and keeps the local maxima that are high enough.
    void offer(const Weighted& points, const Frequencies& grid, const PeriodogramOptions& options,
               size_t begin, size_t end) {
        if (begin >= end) {
            return;
        }
        const size_t before = begin > 0 ? 1 : 0, after = end < grid.count ? 1 : 0;
        const size_t count = end - begin;
        const float* const power =
            periodogram_.power(points, grid.part(begin - before, before + count + after), options) +
            before;
        const float left = before > 0 ? *(power - 1) * (1 - kTie) : 0;
        const float right = after > 0 ? power[count] * (1 - kTie) : 0;
        float floor = least();
        for_vectors<float>(count, [&](size_t first, auto inside) {
            for_lanes(lane_bits(inside(load(power + first)) > floor), first, [&](size_t k) {
                if (power[k] > floor && power[k] > (k > 0 ? power[k - 1] : left) &&
                    power[k] >= (k + 1 < count ? power[k + 1] : right)) {
                    peaks_.insert(
                        std::ranges::upper_bound(peaks_, power[k], std::greater{}, &Peak::power),
                        {grid[begin + k], power[k]});
                    peaks_.resize(std::min(peaks_.size(), wanted_));
                    floor = least();
                }
            });
        });
    }

    Periodogram periodogram_;
    Envelope envelope_;
    Buffer<float> bound_, window_;
    std::vector<Peak> peaks_;
    size_t wanted_ = 0;
};

}  // namespace lcaccel
