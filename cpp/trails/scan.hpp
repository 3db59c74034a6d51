// Finds the places where a trail is brighter, or fainter, than on both sides.
//
// The image is cut into ribbons that are sheared so that trails run down their columns, and
// smoothed across by the PSF. At level l a cell is the mean of 2^l rows, a box is three cells,
// and a flank is the cells beyond a gap of one. With f1 and f2 the flanks' means,
//
//   host  = (f1 + f2) / 2
//   step  = max(|f1 - f2| / 2 - its noise, 0)        a trail that ends in one flank
//   score = (|box - host| - step) / sqrt(sky^2 (1 + host / photons) + (flicker_l host)^2)
//
// A place is the `crest` beside a local maximum of the score, if it passes `gains_light` and
// `stands_alone`.
#pragma once

#include "trails/image.hpp"

namespace lcaccel::trails {

struct ScanOptions {
    double slope;                    // columns by which the trails move in one row
    float width;                     // their FWHM along a row
    float least_score;               // in units of the score's own noise
    std::span<const float> flicker;  // the trails' relative scatter, for each level to scan
    Index flank_rows;                // the most rows that a flank should reach over
};

struct Place {
    float row, column;
    float score;  // negative for a dip
    float level;
    float top;  // the higher of the box and the host
};

class RibbonScanner {
  public:
    static constexpr Index kWidth = 128, kHalo = 12, kCore = kWidth - 2 * kHalo;

    // Ribbon i answers for kCore columns, counted where the trails cross row 0.
    static Index count(const Plane<const float>& image, double slope) {
        const double span = std::abs(slope) * static_cast<double>(image.rows);
        return (image.columns + static_cast<Index>(span)) / kCore + 1;
    }

    void scan(const Plane<const float>& image, const ScanOptions& options, Index ribbon,
              std::vector<Place>& found) {
        options_ = options;
        origin_ = static_cast<double>(ribbon * kCore - kHalo) -
                  std::max(options.slope, 0.0) * static_cast<double>(image.rows);
        shear(image);
        for (level_ = 0; level_ < options.flicker.size() && rows_ > 0; ++level_) {
            score_boxes();
            collect(found);
            halve();
        }
    }

  private:
    static constexpr Index kLongestFlank = 6, kShortestFlank = 2, kGap = 1;  // in cells
    static constexpr Index kCrossing = 9;  // cells along the trail in which a streak may cross
    static constexpr Index kPad = std::max(kLongestFlank + kGap + 1, kCrossing);
    static constexpr Index kMostTaps = 16;
    static constexpr float kSigmaOfFwhm = 0.4247F;
    // A trail at this level, in units of a binned pixel's noise, doubles the variance. That is
    // right for a sky of 1,500 electrons, and lets more places through on darker ones.
    static constexpr float kPhotons = 80;
    static constexpr float kLeastBox = 2, kLeastFlank = 0.5F;  // cells that must be unmasked
    static constexpr float kLeastGain = 0.5F;    // of the light that a PSF of that peak holds
    static constexpr float kMostBeside = 0.45F;  // of the peak, two widths away on both sides
    static constexpr float kLeastHost = 0.6F;    // of a dip's depth: no trail goes below the sky

    // Rows of kWidth cells, with kPad rows of zeros at each end.
    class Cells {
      public:
        void clear(Index rows) {
            cells_.assign(static_cast<size_t>((rows + 2 * kPad) * kWidth), 0);
        }
        float* operator[](Index row) { return cells_.data() + (row + kPad) * kWidth; }

      private:
        std::vector<float> cells_;
    };

    void shear(const Plane<const float>& image) {
        const auto start = [&](Index r) {
            return origin_ + options_.slope * static_cast<double>(r);
        };
        const auto meets = [&](Index r) {
            return start(r) > -kWidth && start(r) < static_cast<double>(image.columns);
        };
        for (first_ = 0; first_ < image.rows && !meets(first_);) {
            ++first_;
        }
        for (rows_ = 0; first_ + rows_ < image.rows && meets(first_ + rows_);) {
            ++rows_;
        }
        value_.clear(rows_);
        weight_.clear(rows_);
        const float sigma = kSigmaOfFwhm * options_.width;
        const Index reach = std::min(static_cast<Index>(std::ceil(2 * sigma)), kMostTaps / 2);
        std::array<float, kWidth + kMostTaps> line{};
        std::array<float, kMostTaps> taps{};
        float squares = 0;
        for (Index r = 0; r < rows_; ++r) {
            const double whole = std::floor(start(first_ + r));
            const auto part = static_cast<float>(start(first_ + r) - whole);
            float total = 0;
            for (Index t = 0; t < 2 * reach; ++t) {
                const float distance = (static_cast<float>(t + 1 - reach) - part) / sigma;
                total += taps[t] = std::exp(-distance * distance / 2);
            }
            for (Index t = 0; t < 2 * reach; ++t) {
                taps[t] /= total;
                squares += taps[t] * taps[t];
            }
            const Index left = static_cast<Index>(whole) + 1 - reach;
            const Index last = std::min(kWidth + 2 * reach, image.columns - left);
            line.fill(kNan<float>);
            for (Index c = std::max<Index>(-left, 0); c < last; ++c) {
                line[c] = image.at(first_ + r, left + c);
            }
            for (size_t c = 0; c < kWidth; c += kLanes<float>) {
                Floats sum{};
                for (Index t = 0; t < 2 * reach; ++t) {
                    sum += taps[t] * load(line.data() + c + t);
                }
                const auto known = abs(sum) < kInfinity<float>;
                store(value_[r] + c, known ? sum : Floats{});
                store(weight_[r] + c, known ? splat(1.0F) : Floats{});
            }
        }
        variance_ = squares / static_cast<float>(std::max<Index>(rows_, 1));
    }

    // The variance of box - host, given that of the sky alone.
    template <class T>
    [[nodiscard]] T variance_on(T host, T sky) const {
        const T flicker = options_.flicker[level_] * host;
        return sky * (1 + host * (1 / kPhotons)) + flicker * flicker;
    }

    void score_boxes() {
        flank_ = std::clamp((options_.flank_rows >> level_) - kGap, kShortestFlank, kLongestFlank);
        for (Cells* cells : {&change_, &host_, &score_}) {
            cells->clear(rows_);
        }
        for (Index r = 0; r < rows_; ++r) {
            for (size_t c = 0; c < kWidth; c += kLanes<float>) {
                const auto window = [&](Index first, Index cells) {
                    Floats sum{}, weight = splat(1e-6F);
                    for (Index i = first; i < first + cells; ++i) {
                        sum += load(value_[i] + c);
                        weight += load(weight_[i] + c);
                    }
                    const Floats share = 1 / weight;
                    return std::pair{sum * share, share};
                };
                const auto [box, box_share] = window(r - 1, 3);
                const auto [before, before_share] = window(r - 1 - kGap - flank_, flank_);
                const auto [after, after_share] = window(r + 2 + kGap, flank_);
                const Floats host = (before + after) / 2, change = box - host;
                const Floats flank_variance = variance_ * (before_share + after_share) / 4;
                const Floats step = max(abs(before - after) / 2 - sqrt(flank_variance), Floats{});
                // Beside a trail's end a box is set against one flank, which is noisier than two.
                const Floats level = change > 0 ? host + step : host;
                const Floats one_sided = min(step * step / 4, flank_variance);
                const Floats variance = variance_on(
                    max(level, Floats{}), variance_ * box_share + flank_variance + one_sided);
                const auto known = (box_share < 1 / kLeastBox) &
                                   (max(before_share, after_share) < 1 / kLeastFlank);
                store(score_[r] + c, known ? (abs(change) - step) / sqrt(variance) : Floats{});
                store(change_[r] + c, known ? change : Floats{});
                store(host_[r] + c, known ? level : Floats{});
            }
        }
    }

    bool is_peak(Index r, Index c) {
        for (Index i = r - 1; i <= r + 1; ++i) {
            if (*std::max_element(score_[i] + c - 1, score_[i] + c + 2) > score_[r][c]) {
                return false;
            }
        }
        return true;
    }

    // Where flicker outweighs the sky, a trail's wings score as well as its ridge. So the place
    // across it is where the change itself peaks.
    Index crest(Index r, Index c) {
        const float* const change = change_[r];
        const float sign = std::copysign(1.0F, change[c]);
        const Index way = sign * (change[c + 1] - change[c - 1]) > 0 ? 1 : -1;
        while (c > 1 && c < kWidth - 2 && sign * (change[c + way] - change[c]) > 0) {
            c += way;
        }
        return c;
    }

    // A trail that wanders or sharpens moves light across itself, and gains none.
    bool gains_light(Index r, Index c) {
        const Index reach = std::min(static_cast<Index>(std::ceil(1.2F * options_.width)), kHalo);
        float gain = 0;
        for (Index j = c - reach; j <= c + reach; ++j) {
            gain += change_[r][j];
        }
        return gain / change_[r][c] > kLeastGain * options_.width;
    }

    // A streak or a column that crosses the trails goes on at both sides.
    bool stands_alone(Index r, Index c) {
        const Index side = std::min(static_cast<Index>(std::ceil(2 * options_.width)), kHalo);
        for (Index i = -kCrossing; i <= kCrossing; ++i) {
            const float peak = change_[r][c];
            if (std::min(change_[r + i][c + side] / peak, change_[r - i][c - side] / peak) >
                kMostBeside) {
                return false;
            }
        }
        return true;
    }

    // On a bright trail's side the flicker is that of its ridge, which is a column further in.
    float score_beside_ridge(Index r, Index c) {
        const float sky = variance_ * (1.0F / 3 + 0.5F / static_cast<float>(flank_));
        const float own = std::max(host_[r][c], 0.0F);
        const float ridge = std::max({own, host_[r][c - 1], host_[r][c + 1]});
        return score_[r][c] * std::sqrt(variance_on(own, sky) / variance_on(ridge, sky));
    }

    // Where the parabola through three changes peaks, within a cell of the middle one.
    static float vertex(float before, float middle, float after) {
        const float bow = 4 * middle - 2 * (before + after);
        return bow * middle > 0 ? std::clamp((after - before) / bow, -1.0F, 1.0F) : 0;
    }

    void consider(Index r, Index c, std::vector<Place>& found) {
        const float change = change_[r][c], host = host_[r][c];
        if (c < kHalo || c >= kHalo + kCore || (change < 0 && host < -kLeastHost * change)) {
            return;
        }
        const float score = score_beside_ridge(r, c);
        if (score < options_.least_score || !gains_light(r, c) || !stands_alone(r, c)) {
            return;
        }
        const float cell =
            static_cast<float>(r) + vertex(change_[r - 1][c], change, change_[r + 1][c]);
        const float row =
            static_cast<float>(first_) + (cell + 0.5F) * static_cast<float>(1 << level_) - 0.5F;
        const float column = static_cast<float>(origin_ + options_.slope * row) +
                             static_cast<float>(c) +
                             vertex(change_[r][c - 1], change, change_[r][c + 1]);
        found.push_back({row, column, std::copysign(score, change), static_cast<float>(level_),
                         host + std::max(change, 0.0F)});
    }

    void collect(std::vector<Place>& found) {
        for (Index r = 0; r < rows_; ++r) {
            for (size_t c = 0; c < kWidth; c += kLanes<float>) {
                for_lanes(lane_bits(load(score_[r] + c) > options_.least_score), c, [&](size_t j) {
                    const auto column = static_cast<Index>(j);
                    if (column > 0 && column < kWidth - 1 && is_peak(r, column)) {
                        consider(r, crest(r, column), found);
                    }
                });
            }
        }
    }

    void halve() {
        const Index rows = (rows_ + 1) / 2;
        for (Cells* plane : {&value_, &weight_}) {
            Cells& cells = *plane;
            for (Index r = 0; r < rows; ++r) {
                for (size_t c = 0; c < kWidth; c += kLanes<float>) {
                    store(cells[r] + c, (load(cells[2 * r] + c) + load(cells[2 * r + 1] + c)) / 2);
                }
            }
            std::fill(cells[rows], cells[rows + kPad], 0.0F);
        }
        rows_ = rows;
        variance_ /= 2;
    }

    ScanOptions options_{};
    double origin_ = 0;  // the image's column of the ribbon's first, in row 0
    Index first_ = 0, rows_ = 0, flank_ = 0;
    size_t level_ = 0;
    float variance_ = 0;  // of a cell of sky
    Cells value_, weight_, change_, host_, score_;
};

}  // namespace lcaccel::trails
