// A curve reduced to about a hundred bins, with a filter that makes their noise independent.
//
// A bin spans at most Model::kBinWidth of its distance from the peak, so their number grows only
// with the logarithm of the curve's length. Its value is the reference at its mean time plus its
// mean residual: exact for the reference, and right to second order for any lens near it.
//
// The offsets of measure/noise.hpp and a linear drift are the state of a Kalman filter. Its gains
// do not depend on the lens, and its innovations give the likelihood with all of them marginalised.
#pragma once

#include <span>

#include "measure/noise.hpp"
#include "measure/residuals.hpp"

namespace lcaccel::measure {

inline constexpr size_t kStates = kLevels + 1;  // the last is the drift

struct Bin {
    double since;
    OnSky sun;
    std::array<double, kLevels> keep;  // 0 where an offset ends before this bin, else 1
    std::array<double, kStates> gain;
    double weight;          // one over the innovation's variance
    double flux, constant;  // their innovations, times that weight

    LCACCEL_INLINE Moment moment() const {
        return {splat(since), splat(sun.real()), splat(sun.imag())};
    }
};

// Takes a value at each bin in turn, and gives the part that the noise so far does not predict.
template <class T>
class Innovations {
  public:
    LCACCEL_INLINE T operator()(const Bin& bin, T value) {
        static_assert(kLevels == 3);
        unroll<kLevels>([&](size_t k) { state_[k] *= bin.keep[k]; });
        const T news = (value - state_[0] - state_[3] * bin.since) - (state_[1] + state_[2]);
        unroll<kStates>([&](size_t k) { state_[k] += bin.gain[k] * news; });
        return news;
    }

  private:
    std::array<T, kStates> state_{};
};

struct BinnedBand {
    size_t begin = 0, end = 0;
    double weight = 0, level = 0;  // as in FluxSums
    double flat_chi2 = 0;
    Variances variance{};
    ShareLimits limits;
};

// Where the sizes of the correlated noise come from.
enum class Noise : std::uint8_t { none, measured, as_before };

class Bins {
  public:
    std::vector<BinnedBand> bands;
    double focus = kInfinity<double>;  // a time besides the peak's at which bins are narrow

    std::span<const Bin> of(const BinnedBand& band) const {
        return {bins_.data() + band.begin, band.end - band.begin};
    }
    size_t size() const { return bins_.size(); }

    // `reference` is what `residuals` subtracted, and `share` the bins' relative width.
    template <class Reference>
    void build(const Photometry& curve, const Residuals& residuals, const Reference& reference,
               const Frame& frame, double share, Noise noise) {
        bins_.clear();
        bands.resize(curve.bands.size());
        frame_ = frame;
        share_ = share;
        // A peak that was not seen may be nearer than the reference has it.
        peak_ = std::clamp(reference.lenses().t0[0], 0.0, curve.span);
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            const FluxBand& band = curve.bands[b];
            checkpoint(band.size);
            const Variances known = noise == Noise::as_before ? bands[b].variance : Variances{};
            noise_.measure(&curve.time[band.begin], &residuals.residual[band.begin],
                           &residuals.weight[band.begin], band.size,
                           noise == Noise::measured ? nullptr : &known);
            const BandState& state = residuals.bands[b];
            bands[b] = {.begin = size(), .variance = noise_.variance, .limits = state.limits};
            // In a year the baseline drifts about as far as it steps between seasons.
            constexpr double kYear = 365.25;
            covariance_ = {};
            covariance_[kLevels][kLevels] =
                noise_.variance[kLevels - 1] * square(state.scatter / kYear);
            add_bins<kLevels>(0, noise_.count(kLevels));
            bands[b].end = size();
            filter_fluxes(bands[b], [&](const Bin& bin) {
                return state.source * reference(bin.moment()).value[0];
            });
            bands[b].level += state.baseline;
        }
    }

    // Multiplies every variance.
    void inflate(double factor) {
        for (Bin& bin : bins_) {
            bin.weight /= factor, bin.flux /= factor, bin.constant /= factor;
        }
        for (BinnedBand& band : bands) {
            band.weight /= factor, band.flat_chi2 /= factor;
        }
    }

  private:
    double widest(double time) const {
        constexpr double kWidestWithParallax = 20;  // days: the orbit turns the path at any time
        const double distance = std::sqrt(square(frame_.time_unit) + square(time - peak_));
        const double width = share_ * std::min(distance, std::abs(time - focus));
        return frame_.orbit != nullptr ? std::min(width, kWidestWithParallax) : width;
    }

    // Groups that fit in a bin take their offsets with them, as noise of that bin alone. A group
    // that does not is opened: its members are binned, and share its offset through the filter.
    template <size_t Level>
    void add_bins(size_t begin, size_t end) {
        while (begin < end) {
            const Group group = noise_.group<Level>(begin);
            const double latest = group.first + widest(group.first);
            if constexpr (Level > 0) {
                if (group.last > latest) {
                    restart(Level - 1, noise_.variance[Level - 1] * group.point_variance());
                    add_bins<Level - 1>(group.begin, group.end);
                    restart(Level - 1, 0);
                    ++begin;
                    continue;
                }
            }
            const Group merged = noise_.merge<Level>(begin, end, latest);
            observe(merged);
            begin = merged.end;
        }
    }

    void restart(size_t state, double variance) {
        for (size_t k = 0; k < kStates; ++k) {
            covariance_[state][k] = covariance_[k][state] = 0;
        }
        covariance_[state][state] = variance;
        keep_[state] = 0;
    }

    // The bin's `flux` is left holding its residual.
    void observe(const Group& group) {
        const double since = group.time - frame_.origin;
        const auto seen = [&](const std::array<double, kStates>& x) {
            return x[0] + x[1] + x[2] + x[3] * since;
        };
        std::array<double, kStates> shared{}, gain{};
        std::ranges::transform(covariance_, shared.begin(), seen);
        const double weight = group.weight / (1 + group.weight * std::max(seen(shared), 0.0));
        for (size_t i = 0; i < kStates; ++i) {
            gain[i] = shared[i] * weight;
            for (size_t j = 0; j < kStates; ++j) {
                covariance_[i][j] -= gain[i] * shared[j];
            }
        }
        bins_.push_back({since, frame_.sun(since), keep_, gain, weight, group.residual, 0});
        keep_.fill(1);
    }

    // Adds the lensed flux to each residual, filters it, and takes out the best constant.
    template <class Lensed>
    void filter_fluxes(BinnedBand& band, Lensed&& lensed) {
        const std::span<Bin> own(bins_.data() + band.begin, band.end - band.begin);
        Innovations<double> flux, constant;
        double total = 0;
        for (Bin& bin : own) {
            bin.flux = flux(bin, bin.flux + lensed(bin));
            bin.constant = constant(bin, 1);
            band.weight += bin.weight * square(bin.constant);
            total += bin.weight * bin.constant * bin.flux;
        }
        band.level = total / band.weight;
        for (Bin& bin : own) {
            const double varying = bin.flux - band.level * bin.constant;
            band.flat_chi2 += bin.weight * square(varying);
            bin.flux = varying * bin.weight;
            bin.constant *= bin.weight;
        }
    }

    std::vector<Bin> bins_;
    BandNoise noise_;
    Frame frame_;
    double share_ = 0, peak_ = 0;
    std::array<std::array<double, kStates>, kStates> covariance_{};
    std::array<double, kLevels> keep_{};
};

}  // namespace lcaccel::measure
