// The highest peaks of a periodogram on a grid, without most of its powers.
//
// With the sums of periodogram.hpp and the window W(f) = sum w z,
//     power <= 2 |H(f)|^2 / (1 - 2 |W(f)|^2 - |W(2 f)|).
// Times that span T make H and W smooth over 1 / T, so two samples in each 1 / T bound them over
// each cell of frequencies. Blocks of cells are then solved exactly, highest bound first, until
// none that is left could hold one of the peaks. Where that would not pay, the whole grid is
// solved.
#pragma once

#include <span>

#include "kernels/periodogram.hpp"

namespace lcaccel {

struct Peak {
    double frequency;
    float power;
};

// Bounds on |sum strength z|^2 over cells of frequency, 1 / (2 T) wide.
class Envelope {
  public:
    static constexpr size_t kCells = 16;  // in a block, which is whole vectors
    static double cell_width(const Weighted& points) { return 1 / (2 * points.span()); }

    void prepare(const Weighted& points) {
        const size_t padded = whole_vectors<float>(points.size);
        time_.reserve(padded);
        for (size_t i = 0; i < padded; i += kLanes<double>) {
            store(&time_[i], load(points.time + i) - (points.first + points.last) / 2);
        }
        points_ = points;
    }

    // These write the cells of `count` blocks, from block `first`.
    void of_data(size_t first, size_t count, float* cells) {
        bound(points_.weighted, points_.weighted_scale, MeshKernel<float>::kOversampling, first,
              count, cells);
    }
    void of_window(size_t first, size_t count, float* cells) {
        bound(points_.weight, points_.weight_scale, kWindowOversampling, first, count, cells);
    }

    // The window is at most 1, so a tighter mesh, with this error, serves for it.
    static constexpr float kWindowError = 0.015F;

  private:
    static constexpr double kWindowOversampling = 1.2;

    void bound(const double* strength, double scale, double oversampling, size_t first,
               size_t count, float* cells) {
        const size_t most = Periodogram::most_modes(points_.size, oversampling) / kCells - 2;
        const size_t chunks = (count + most - 1) / most, each = (count + chunks - 1) / chunks;
        const double width = cell_width(points_);
        const PhasorSums<float>::Sources sources{time_.data(), points_.span() / 2, points_.size,
                                                 {strength},   {scale * kMargin},  1};
        for (size_t done = 0; done < count; done += each) {
            const size_t own = std::min(each, count - done), samples = (own + 2) * kCells;
            // A cell is sampled a quarter of the way in, and interpolated at three quarters.
            const double start = ((static_cast<double>(first + done) - 1) * kCells + 0.25) * width;
            // A lone set is summed at twice the frequency.
            sums_.on_grid(sources, start / 2, width / 2, samples, oversampling);
            float *const re = re_.reserve(samples), *const im = im_.reserve(samples);
            sums_.for_rows(kWindowAtTwice, samples, [=](size_t k, Complex<Floats> z) {
                store(re + k, z.re);
                store(im + k, z.im);
            });
            for (size_t k = kCells; k < samples - kCells; k += kLanes<float>) {
                store(cells + done * kCells + (k - kCells),
                      max(square(load(re + k)) + square(load(im + k)),
                          square(midway(re + k)) + square(midway(im + k))));
            }
        }
    }

    // These weights give the value midway between two samples to 2.3%. Between those midpoints and
    // the samples, a peak stands at most 1 / cos(pi / 8) higher (Bernstein's inequality).
    static constexpr float kNear = 0.590F, kFar = -0.101F;
    static constexpr double kMargin = 1.11;

    LCACCEL_INLINE static Floats midway(const float* x) {
        return kNear * (load(x) + load(x + 1)) + kFar * (load(x - 1) + load(x + 2));
    }

    Weighted points_;
    PhasorSums<float> sums_;
    Buffer<double> time_;
    Buffer<float> re_, im_;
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
    // With fewer points than this, in effect, the window is never small.
    static constexpr double kLeastEffective = 45;
    // Neighbours that are solved apart differ in rounding, which must not hide a peak.
    static constexpr float kTie = 1e-5F;
    static constexpr size_t kCells = Envelope::kCells;

    size_t usual_blocks() const { return kBlocksAtLeast + kBlocksAPeak * wanted_; }

    bool is_worth_bounding(const Weighted& points, const Frequencies& grid) const {
        if (!points.varies() || !std::isfinite(points.chi2) || !points.holds_phases(grid.last())) {
            return false;
        }
        const double range = grid.last() - grid[0];
        const double samples =
            (range + std::min(3 * range, 2 * grid.last() - grid[0])) / Envelope::cell_width(points);
        return samples < kMostShare * 3 * static_cast<double>(grid.count) &&
               usual_blocks() * Periodogram::cost(points.size, kCells) <
                   Periodogram::cost(points.size, grid.count) &&
               points.effective_size() > kLeastEffective;
    }

    // Returns false if the bounds turn out to spare too little.
    bool refine(const Weighted& points, const Frequencies& grid,
                const PeriodogramOptions& options) {
        const double width = Envelope::cell_width(points);
        const size_t first = static_cast<size_t>(grid[0] / width) / kCells;
        const size_t blocks = static_cast<size_t>(grid.last() / width) / kCells + 1 - first;
        bound_powers(points, options.fit_mean, first, blocks);
        const auto edge = [&](size_t cell) {
            return cell == 0 ? 0
                   : cell == blocks * kCells
                       ? grid.count
                       : grid.below(static_cast<double>(first * kCells + cell) * width);
        };
        const auto is_open = [&](float bound) {
            return options.normalized(bound, points.chi2) > least();
        };
        const size_t affordable = Periodogram::cost(points.size, grid.count);
        for (size_t solved = 1, spent = 0; spent < affordable; ++solved) {
            const size_t block = highest_of(bound_.data(), blocks);
            if (!is_open(std::exchange(bound_[block], 0))) {
                return true;
            }
            size_t begin = block * kCells, end = begin + kCells;
            const auto is_shut = [&](size_t cell) { return !is_open(cells_[cell]); };
            for (; begin + 1 < end && is_shut(begin); ++begin) {
            }
            for (; begin + 1 < end && is_shut(end - 1); --end) {
            }
            offer(points, grid, options, edge(begin), edge(end));
            spent +=
                Periodogram::cost(points.size, edge(end) - edge(begin)) + blocks / kLanes<float>;
            if (solved == usual_blocks()) {
                // The open blocks will dwindle as the peaks rise, but seldom by more than half.
                const auto open = std::count_if(&bound_[0], &bound_[blocks], is_open);
                if (static_cast<size_t>(open) / 2 * (spent / solved) > affordable) {
                    break;
                }
            }
        }
        return false;
    }

    // Leaves the most that the power can be in each cell, and in each block.
    void bound_powers(const Weighted& points, bool fit_mean, size_t first, size_t blocks) {
        float *const bound = bound_.reserve(blocks), *const cells = cells_.reserve(blocks * kCells);
        envelope_.prepare(points);
        envelope_.of_data(first, blocks, cells);
        // The window at f runs on into that at 2 f, unless the grid spans less than an octave.
        const size_t apart = std::min(first, blocks);
        float* const window = window_.reserve((apart + 2 * blocks) * kCells);
        float* const twice = window + apart * kCells;
        if (apart == first) {
            envelope_.of_window(first, first + 2 * blocks, window);
        } else {
            envelope_.of_window(first, blocks, window);
            envelope_.of_window(2 * first, 2 * blocks, twice);
        }
        for (size_t block = 0; block < blocks; ++block) {
            Floats most{};
            for (size_t k = block * kCells; k < (block + 1) * kCells; k += kLanes<float>) {
                const Floats a = load(twice + 2 * k), b = load(twice + 2 * k + kLanes<float>);
                const Floats mean = fit_mean ? load(window + k) : Floats{};
                const Floats room = (1 - Envelope::kWindowError) - 2 * mean -
                                    sqrt(max(even_lanes(a, b), odd_lanes(a, b)));
                const Floats power = min(2 * load(cells + k) / max(room, Floats{}), splat(1.F));
                store(cells + k, power);
                most = max(most, power);
            }
            bound[block] = highest(most);
        }
        std::fill(bound + blocks, bound + whole_vectors<float>(blocks), 0.F);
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
        const size_t count = end - begin;
        const float* const power = periodogram_.power(points, grid.part(begin, count), options);
        const auto outside = [&](size_t k) {
            const double standard = Periodogram::exact(points, grid[k], options.fit_mean);
            return options.normalized(standard, points.chi2) * (1 - kTie);
        };
        const auto is_peak = [&](size_t k) {
            return (k == 0 || power[k] > power[k - 1]) &&
                   (k + 1 == count || power[k] >= power[k + 1]) &&
                   (k > 0 || begin == 0 || power[k] > outside(begin - 1)) &&
                   (k + 1 < count || end == grid.count || power[k] >= outside(end));
        };
        float floor = least();
        for_vectors<float>(count, [&](size_t first, auto inside) {
            for_lanes(lane_bits(inside(load(power + first)) > floor), first, [&](size_t k) {
                if (power[k] > floor && is_peak(k)) {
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
    Buffer<float> bound_, cells_, window_;
    std::vector<Peak> peaks_;
    size_t wanted_ = 0;
};

}  // namespace lcaccel
