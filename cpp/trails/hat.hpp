// The top hat, blurred by a Gaussian PSF, that best fits the change along a trail.
//
// A hat's match m to the data is the difference of their blurred running sum at its two edges.
// For a length l, and x = l / (2 sigma), its squares sum to
//
//   n = l erf(x) - 2 sigma (1 - exp(-x^2)) / sqrt(pi).
//
// At the height a = m / n, kept within its limits, it gains a m - a^2 n / 2 in log-likelihood at
// unit noise. Both edges are tried on grids of one step, so the lengths are few.
#pragma once

#include <numbers>

#include "trails/image.hpp"

namespace lcaccel::trails {

struct HatOptions {
    double start, end;  // the middles of the grids, in samples of the change
    double reach;       // of each grid to each side
    double sigma;       // of the PSF
    double most;        // the greatest height
    double noise;       // of a sample of sky
    double flicker;     // that of a sample of the trail, as a share of its flux
    double base, sign;  // the flux under the hat is base + sign height
};

struct Hat {
    double start, end, height, norm;
    std::array<double, 4> errors;  // the posterior's rms of the start, end, middle and length
};

class HatFitter {
  public:
    HatFitter(std::span<const double> change, const HatOptions& options)
        : options_(options), step_(2 * options.reach / (kGrid - 1)) {
        for (Index i = 0; i < kGrid; ++i) {
            up_[i] = sum_beyond(change, options.start + offset(i));
            down_[i] = sum_beyond(change, options.end + offset(i));
        }
        for (Index lag = 1 - kGrid; lag < kGrid; ++lag) {
            const double x = half_length(lag);
            norms_[lag + kGrid - 1] =
                2 * options.sigma *
                (x * std::erf(x) + std::expm1(-x * x) * std::numbers::inv_sqrtpi);
        }
    }

    [[nodiscard]] Hat best() const {
        std::array<double, kGrid * kGrid> gains{};
        for (Index at = 0; at < kGrid * kGrid; ++at) {
            gains[at] = gain(at / kGrid, at % kGrid);
        }
        const Index peak = std::ranges::max_element(gains) - gains.begin();
        const Index first = peak / kGrid, last = peak % kGrid;
        const double change =
            options_.sign * height(first, last) * std::min(half_length(last - first), 1.0);
        const double flicker = options_.flicker * std::max(options_.base + change / 2, 0.0);
        const double variance = options_.noise * options_.noise + flicker * flicker;

        Hat hat{options_.start + offset(first),
                options_.end + offset(last),
                height(first, last),
                norm(first, last),
                {}};
        double total = 0;
        for (Index at = 0; at < kGrid * kGrid; ++at) {
            const double exponent = (gains[at] - gains[peak]) / variance;
            if (exponent < kNegligible) {
                continue;
            }
            const double weight = std::exp(exponent);
            const double early = offset(at / kGrid) - offset(first),
                         late = offset(at % kGrid) - offset(last);
            const std::array misses{early, late, (early + late) / 2, late - early};
            for (size_t k = 0; k < misses.size(); ++k) {
                hat.errors[k] += weight * misses[k] * misses[k];
            }
            total += weight;
        }
        for (double& error : hat.errors) {
            error = std::sqrt(error / total);
        }
        return hat;
    }

  private:
    static constexpr Index kGrid = 21;
    static constexpr double kShortest = 0.3;  // samples; a shorter hat has the same blurred shape
    static constexpr double kTail = 4;        // sigma, beyond which a blurred edge is 0 or 1
    static constexpr double kNegligible = -20;

    [[nodiscard]] double offset(Index i) const {
        return static_cast<double>(i) * step_ - options_.reach;
    }
    [[nodiscard]] double length(Index lag) const {
        return options_.end - options_.start + static_cast<double>(lag) * step_;
    }
    [[nodiscard]] double half_length(Index lag) const {
        return std::max(length(lag), kShortest) / (2 * options_.sigma);
    }
    [[nodiscard]] double norm(Index first, Index last) const {
        return norms_[last - first + kGrid - 1];
    }
    [[nodiscard]] double height(Index first, Index last) const {
        return std::max(std::min((up_[first] - down_[last]) / norm(first, last), options_.most),
                        0.0);
    }
    [[nodiscard]] double gain(Index first, Index last) const {
        const double a = height(first, last);
        return length(last - first) < kShortest
                   ? -kInfinity<double>
                   : a * (up_[first] - down_[last] - a * norm(first, last) / 2);
    }

    [[nodiscard]] double sum_beyond(std::span<const double> change, double edge) const {
        double sum = 0;
        for (size_t j = 0; j < change.size(); ++j) {
            const double z = (static_cast<double>(j) - edge) / options_.sigma;
            if (z > -kTail) {
                sum += change[j] * (z > kTail ? 1 : std::erfc(-z / std::numbers::sqrt2) / 2);
            }
        }
        return sum;
    }

    HatOptions options_;
    double step_;
    std::array<double, kGrid> up_{}, down_{};
    std::array<double, 2 * kGrid - 1> norms_{};
};

}  // namespace lcaccel::trails
