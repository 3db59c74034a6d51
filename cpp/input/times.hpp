// What a curve's times alone can show: that they are not days, and that epochs are listed twice.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <tuple>
#include <vector>

#include "support/batch.hpp"

namespace lcaccel {

inline double number_at(const Column& column, std::size_t first, std::size_t i) {
    return column.is_double ? column.from<double>(first)[i] : double{column.from<float>(first)[i]};
}

// How many of every step-th time of a curve lie on each of the axes that astronomers use.
class TimeCensus {
  public:
    TimeCensus(const Batch& batch, std::size_t curve, std::size_t step) {
        const std::size_t first = batch.first_row(curve), rows = batch.rows(curve);
        for (std::size_t i = 0; rows > 0 && i < rows - 1 + step; i += step) {
            ++counts_[axis_of(number_at(batch.time, first, std::min(i, rows - 1)))];
        }
    }

    bool is_suspect() const { return counts_[too_large] > 0 || axes_with(1) > 1; }
    bool is_too_large() const { return 2 * counts_[too_large] > known(); }

    // A stray row or two is a slip of the pen, and times between the axes are just a long run.
    bool has_two_origins() const {
        return axes_with(std::clamp<std::size_t>(known() / 4, 1, 3)) > 1 &&
               counts_[other] <= known() / 100;
    }

  private:
    // Shortened is JD - 2450000, or a mission's own days; under 1, a date is just missing. Too
    // large is over 27,000 years, as Unix times are, from seconds to nanoseconds.
    enum Axis : std::uint8_t { shortened, modified, julian, too_large, other, missing };

    static Axis axis_of(double t) {
        if (t >= 1 && t < 15'000) {
            return shortened;
        }
        if (t > 45'000 && t < 70'000) {
            return modified;
        }
        if (t > 2'400'000 && t < 2'470'000) {
            return julian;
        }
        if (!(std::abs(t) < 9e18)) {
            return missing;
        }
        return std::abs(t) > 1e7 ? too_large : other;
    }

    std::size_t known() const {
        return counts_[shortened] + counts_[modified] + counts_[julian] + counts_[too_large] +
               counts_[other];
    }
    std::ptrdiff_t axes_with(std::size_t least) const {
        return std::count_if(counts_.begin(), counts_.begin() + too_large,
                             [&](std::size_t count) { return count >= least; });
    }

    std::array<std::size_t, missing + 1> counts_{};
};

// Returns each curve whose times cannot be right, with true if they are too large, and false if
// they have two origins. Only about `looks` times are read, and at least each curve's first and
// last; a curve in which those are suspect is read whole.
inline std::vector<std::pair<std::size_t, bool>> find_wrong_times(const Batch& batch,
                                                                  std::size_t looks) {
    std::vector<std::pair<std::size_t, bool>> wrong;
    constexpr std::size_t kAhead = 16;
    const std::size_t each = looks / (batch.size + 1);
    const std::size_t width = batch.time.is_double ? sizeof(double) : sizeof(float);
    for (std::size_t i = 0; i < batch.size; ++i) {
        const std::size_t ahead = batch.first_row(std::min(i + kAhead, batch.size));
        __builtin_prefetch(batch.time.from<char>(ahead * width));
        if (TimeCensus(batch, i, 1 + (each > 1 ? batch.rows(i) / each : batch.rows(i)))
                .is_suspect()) {
            if (const TimeCensus all(batch, i, 1); all.is_too_large() || all.has_two_origins()) {
                wrong.emplace_back(i, all.is_too_large());
            }
        }
    }
    return wrong;
}

// Successive alerts repeat their epochs, with new values. Of the rows of one band and time, this
// keeps one that a flag rejected (it is infinite), else the first that has a value, else the first.
class EpochChooser {
  public:
    void mark(const Batch& batch, std::size_t curve, bool* mask) {
        const std::size_t first = batch.first_row(curve), rows = batch.rows(curve);
        std::fill_n(mask + first, rows, true);
        const auto time = [&](std::size_t i) { return number_at(batch.time, first, i); };
        std::size_t falls = 0;
        for (std::size_t i = 1; i < rows; ++i) {
            falls += time(i) > time(i - 1) ? 0 : 1;
        }
        epochs_.clear();
        for (std::size_t i = 0; falls > 0 && i < rows; ++i) {
            const double value = number_at(batch.value, first, i);
            const int band =
                batch.band.data != nullptr ? batch.band.from<std::uint16_t>(first)[i] : 0;
            const int rank =
                static_cast<int>(std::isnan(value)) - static_cast<int>(std::isinf(value));
            if (!std::isnan(time(i))) {
                epochs_.push_back({time(i), band, rank, i});
            }
        }
        std::ranges::sort(epochs_, {},
                          [](const Epoch& e) { return std::tie(e.time, e.band, e.rank, e.row); });
        for (std::size_t k = 1; k < epochs_.size(); ++k) {
            const Epoch &here = epochs_[k], &before = epochs_[k - 1];
            mask[first + here.row] = here.time != before.time || here.band != before.band;
        }
    }

  private:
    struct Epoch {
        double time;
        int band, rank;
        std::size_t row;
    };
    std::vector<Epoch> epochs_;
};

}  // namespace lcaccel
