// The Lomb periodogram, with weights and a floating mean (Zechmeister and Kuerster 2009).
//
// With weights w that sum to 1, centred values y with sum w y^2 = 1, and z = exp(2 pi i f t):
//     H = sum w y z,   P = 1 - |sum w z|^2,   Q = sum w z^2 - (sum w z)^2,
//     power = 2 (P |H|^2 - Re(conj(Q) H^2)) / (P^2 - |Q|^2).
// A fixed mean drops the terms in sum w z. The sums are made in float. Frequencies at which the
// denominator is too small for that are redone: directly if they are few, else in double.
//
// The choice rests on one model of the cost, for N points, K frequencies and a mesh of M modes:
//     direct sums cost K (N + kSetUp),   a mesh costs c (N + M + kSetUp),
// where c is kFloatMeshCost or kDoubleMeshCost.
#pragma once

#include <span>
#include <vector>

#include "curve/points.hpp"
#include "numeric/nufft.hpp"
#include "numeric/robust.hpp"

namespace lcaccel {

inline constexpr size_t kMaxFrequencies = 100'000'000;  // for one curve

struct Frequencies {
    double first = 0, step = 0;
    size_t count = 0;
    const double* listed = nullptr;  // ascending; if given, it stands in for first and step

    double operator[](size_t k) const {
        return listed != nullptr ? listed[k] : first + static_cast<double>(k) * step;
    }
    Frequencies part(size_t begin, size_t size) const {
        return {(*this)[begin], step, size, listed != nullptr ? listed + begin : nullptr};
    }
};

enum class Normalization : std::uint8_t { standard, model, log, psd };

struct PeriodogramOptions {
    bool fit_mean = true;
    Normalization normalization = Normalization::standard;
};

class Periodogram {
  public:
    // Takes one or more points, in any order, and works in their buffers, to spare a copy: times
    // lose their origin, errors become w, and values w y. Each band loses its own mean.
    void prepare(Points& points) {
        size_ = points.size;
        double* const t = points.time.data();
        double* const w = points.error.data();
        double* const wy = points.value.data();
        const double origin = t[size_ / 2];
        double total = 0;
        Doubles squares{}, reach{};
        for (const Band& band : points.bands) {
            const double first = wy[band.begin];
            // Beside other bands, one with no errors is weighted by its scatter.
            const double scatter = band.has_errors || points.bands.size() == 1
                                       ? 1
                                       : moments(wy + band.begin, band.size, first).deviation;
            const Doubles even = splat(scatter > kNothing ? 1 / square(scatter) : square(kNothing));
            // The lanes past the band's end hold another band, or else become zero.
            const bool is_last = band.begin + band.size == size_;
            const auto replace = [&](double* at, Doubles v, auto inside) {
                store(at, is_last ? v : inside(splat(1.0)) > 0 ? v : load(at));
            };
            Doubles weights{}, shift{};
            for_vectors<double>(band.size, [&](size_t k, auto inside) {
                const size_t i = band.begin + k;
                const Doubles weight = inside(band.has_errors ? 1 / square(load(w + i)) : even);
                replace(w + i, weight, inside);
                weights += weight;
                shift += weight * inside(load(wy + i) - first);
            });
            const double mean = first + sum(shift) / sum(weights);
            for_vectors<double>(band.size, [&](size_t k, auto inside) {
                const size_t i = band.begin + k;
                const Doubles y = inside(load(wy + i) - mean), weighted = inside(load(w + i)) * y;
                const Doubles since = inside(load(t + i) - origin);
                replace(wy + i, weighted, inside);
                replace(t + i, since, inside);
                squares += weighted * y;
                reach = max(reach, abs(since));
            });
            total += sum(weights);
        }
        const size_t zeroed = points.bands.size() == 1 ? whole_vectors<double>(size_) : size_;
        for (double* column : {t, w, wy}) {
            for (size_t i = zeroed; i < whole_vectors<float>(size_); i += kLanes<double>) {
                store(column + i, Doubles{});
            }
        }
        time_ = t;
        weight_ = w;
        weighted_ = wy;
        chi2_ = sum(squares);
        weight_scale_ = 1 / total;
        weighted_scale_ = chi2_ > 0 ? 1 / (std::sqrt(chi2_) * std::sqrt(total)) : 0;
        reach_ = highest(reach);
        time_error_ = (std::abs(origin) + reach_) * std::numeric_limits<double>::epsilon();
    }

    // The power at each frequency. It is valid until the next call.
    const float* power(const Frequencies& frequencies, const PeriodogramOptions& options) {
        float* power = power_.reserve(frequencies.count);
        if (frequencies.count == 0) {
            return power;
        }
        options_ = options;
        const double turns = reach_ * std::max(std::abs(frequencies[0]),
                                               std::abs(frequencies[frequencies.count - 1]));
        if (!(chi2_ > 0) || reach_ < kNothing || !(turns < kMostTurns) || !std::isfinite(chi2_)) {
            std::fill_n(power, frequencies.count,
                        turns < kMostTurns && std::isfinite(chi2_) ? 0 : kNan<float>);
            return power;
        }
        direct_allowance_ = kDirectTerms + kDirectTermsEach * (size_ + frequencies.count);
        for (size_t begin = 0; begin < frequencies.count;) {
            const Frequencies chunk = next_chunk(frequencies, begin);
            solve(chunk, power + begin);
            begin += chunk.count;
        }
        return power;
    }

  private:
    static constexpr double kMostTurns = 1e13;  // past this, a double holds no phase
    static constexpr double kNothing = 1e-100;  // a scatter or span whose square is still a double

    // The cost model's constants, in terms of a direct sum.
    static constexpr size_t kSetUp = 40, kFloatMeshCost = 4, kDoubleMeshCost = 16;
    // The terms that a curve may spend on nearly singular frequencies: a fixed allowance, and some
    // for each point and frequency, so that the cost stays linear.
    static constexpr size_t kDirectTerms = 30'000'000, kDirectTermsEach = 32;

    // A mesh has at least kCellsEach cells a point, so that the transform and not the spreading is
    // most of its cost. The smallest stays in the cache; the largest bounds the memory.
    static constexpr size_t kCellsEach = 3, kLeastCells = 8192, kMostCells = 1 << 20;
    static constexpr size_t kSpareModes = 32;  // for the kernel's width, and whole vectors
    static constexpr size_t kListedAMode = 4;  // bounds a chunk of crowded listed frequencies
    static constexpr double kMostInFloatCell = 2000;  // points that a float can add up precisely

    // A direct sum in float is tried for fewer points than this, and phases under half a turn. It
    // is trusted if centring and orthogonalising leave kFloatShare of each column's sum of squares.
    static constexpr size_t kMostFloatTerms = 30'000;
    static constexpr double kMostFloatTurns = 0.5, kFloatShare = 0.1, kFloatFloor = 1e-15;
    // In double, a column is rounding if less than this share of it is left.
    static constexpr double kDoubleShare = 1e-13;

    // The mesh's error (1e-6 in float, 1e-13 in double) is divided by P and by the determinant over
    // P. These are the least of either that keep the promised precision; likewise of 1 - power, for
    // the normalizations that divide by it. Under kLeastVariance, P is only the mesh's error.
    static constexpr double kLeastInFloat = 0.05, kLeastInDouble = 1e-8, kMostPowerInFloat = 0.9;
    static constexpr double kLeastVariance = 1e-11;

    // As many frequencies as fit a mesh in the cache, or as make it worth spreading the points.
    Frequencies next_chunk(const Frequencies& all, size_t begin) const {
        const size_t cells =
            std::clamp<size_t>(std::bit_ceil(kCellsEach * size_), kLeastCells, kMostCells);
        const size_t most =
            static_cast<size_t>(static_cast<double>(cells) / MeshKernel<float>::kOversampling) -
            kSpareModes;
        const size_t left = all.count - begin;
        if (all.listed == nullptr) {
            const size_t chunks = (left + most - 1) / most;
            return all.part(begin, (left + chunks - 1) / chunks);
        }
        const double last =
            all[begin] + static_cast<double>(most) * PhasorSums<float>::dense_step(reach_);
        const double* from = all.listed + begin;
        return all.part(begin, static_cast<size_t>(
                                   std::upper_bound(
                                       from + 1, from + std::min(left, kListedAMode * most), last) -
                                   from));
    }

    void solve(const Frequencies& chunk, float* power) {
        const double range = chunk[chunk.count - 1] - chunk[0];
        const size_t modes =
            chunk.listed != nullptr
                ? static_cast<size_t>(range / PhasorSums<float>::dense_step(reach_)) + chunk.count
                : chunk.count;
        const auto direct_is_cheaper = [&](size_t count, size_t cost) {
            return count * (size_ + kSetUp) <= cost * (size_ + modes + kSetUp);
        };
        checkpoint(size_ + modes);
        doubtful_.clear();
        if (direct_is_cheaper(chunk.count, kFloatMeshCost)) {
            doubtful_.resize(chunk.count);
            std::iota(doubtful_.begin(), doubtful_.end(), 0);
        } else {
            const double cells_used = 1 + 2 * MeshKernel<float>::kOversampling * range * reach_;
            const bool crowded = static_cast<double>(size_) > kMostInFloatCell * cells_used;
            if (!crowded) {
                solve_on_mesh(single_, chunk, power);
            }
            if (crowded || !direct_is_cheaper(doubtful_.size(), kDoubleMeshCost)) {
                doubtful_.clear();
                solve_on_mesh(double_, chunk, power);
                // The rest keep the power of the one direction that the times do constrain.
                doubtful_.resize(std::min(doubtful_.size(), direct_allowance_ / size_));
                direct_allowance_ -= doubtful_.size() * size_;
            }
        }
        for (const size_t k : doubtful_) {
            checkpoint(size_);
            // Nearly every floating-mean grid starts with a frequency or two that float can redo.
            const bool easy = !needs_remainder() && size_ < kMostFloatTerms &&
                              chunk[k] * reach_ < kMostFloatTurns;
            const double quick = easy ? direct<float>(chunk[k]) : kNan<double>;
            power[k] = normalized(std::isnan(quick) ? direct<double>(chunk[k]) : quick);
        }
    }

    template <class T>
    void solve_on_mesh(PhasorSums<T>& sums, const Frequencies& chunk, float* power) {
        using V = Vec<T>;
        const bool fit_mean = options_.fit_mean;
        const typename PhasorSums<T>::Sources sources{
            time_,
            size_,
            {weight_, weighted_, weight_},
            {weight_scale_, weighted_scale_, weight_scale_},
            fit_mean ? 3U : 2U};
        if (chunk.listed != nullptr) {
            sums.at_frequencies(sources, reach_, chunk.listed, chunk.count);
        } else {
            sums.on_grid(sources, chunk.first, chunk.step, chunk.count);
        }
        constexpr bool single = std::is_same_v<T, float>;
        constexpr T least = T(single ? kLeastInFloat : kLeastInDouble);
        const bool standard = options_.normalization == Normalization::standard;
        constexpr T most_with_remainder = T(single ? kMostPowerInFloat : 1 - kLeastInDouble);
        const T most = needs_remainder() ? most_with_remainder : kInfinity<T>;
        for_vectors<T>(chunk.count, [&](size_t k, auto inside) {
            const Complex<V> h = sums.at(kData, k),
                             mean = fit_mean ? sums.at(kWindow, k) : Complex<V>{};
            const Complex<V> q = sums.at(kWindowAtTwice, k) - mean * mean, h2 = h * h;
            const V p = 1 - mean.norm(), determinant = p * p - q.norm();
            V result = 2 * (p * h.norm() - q.re * h2.re - q.im * h2.im) / determinant;
            V margin = min(determinant - least * p, p - least);
            if constexpr (!single) {
                result = margin > 0 ? result : p > kLeastVariance ? h.norm() / p : V{};
            }
            result = clamp(result, 0, 1);
            margin = inside(min(margin, most - result), 1);
            for_lanes(lane_bits(margin <= 0), k, [&](size_t i) { doubtful_.push_back(i); });
            if constexpr (single) {
                if (standard) {
                    return store(power + k, result);
                }
            }
            for (size_t lane = 0; lane < kLanes<T>; ++lane) {
                power[k + lane] = normalized(result[lane]);
            }
        });
    }

    // Least squares on the sine and on 1 - cosine, which stay precise where the phases are small.
    // A column that is no larger than the rounding of the times is left out.
    // In float it gives NaN, unless the problem is easy enough for float.
    template <class T>
    double direct(double frequency) const {
        using V = Vec<T>;
        V su{}, sv{}, suu{}, svv{}, suv{}, syu{}, syv{};
        for (size_t i = 0; i < size_; i += kLanes<T>) {
            const auto scaled = [&](const double* x, double scale) {
                return narrow<T>([&](size_t k) { return load(x + i + k) * scale; });
            };
            auto [u, v] = versine_sine(
                narrow<T>([&](size_t k) { return wrap(load(time_ + i + k) * frequency); }));
            u = options_.fit_mean ? u : 1 - u;
            const V w = scaled(weight_, weight_scale_), wy = scaled(weighted_, weighted_scale_);
            su += w * u;
            sv += w * v;
            suu += w * u * u;
            svv += w * v * v;
            suv += w * u * v;
            syu += wy * u;
            syv += wy * v;
        }
        const double mean_u = options_.fit_mean ? sum(su) : 0,
                     mean_v = options_.fit_mean ? sum(sv) : 0;
        const double noise = square(2 * std::numbers::pi * frequency * time_error_),
                     raw_u = sum(suu), raw_v = sum(svv);
        struct Term {
            double variance, projection, raw, floor;
        };
        Term a{raw_u - mean_u * mean_u, sum(syu), raw_u,
               kDoubleShare * raw_u + noise * (raw_v + noise)};
        Term b{raw_v - mean_v * mean_v, sum(syv), raw_v, kDoubleShare * raw_v + noise};
        if (b.variance > a.variance) {
            std::swap(a, b);
        }
        const double covariance = sum(suv) - mean_u * mean_v, slope = covariance / a.variance;
        const double rest = b.variance - slope * covariance;
        if (std::is_same_v<T, float> &&
            !(a.variance > kFloatShare * a.raw && rest > kFloatShare * b.raw + kFloatFloor)) {
            return kNan<double>;
        }
        if (a.variance <= a.floor) {
            return 0;
        }
        const double second =
            rest > b.floor ? square(b.projection - slope * a.projection) / rest : 0;
        return std::min(square(a.projection) / a.variance + second, 1.0);
    }

    // "model" and "log" divide by what the fit leaves, so a near-perfect fit needs precision.
    bool needs_remainder() const {
        return options_.normalization == Normalization::model ||
               options_.normalization == Normalization::log;
    }

    float normalized(double standard) const {
        constexpr double kRounding = 1e-16;  // so that a perfect fit has a finite power
        const double left = std::max(1 - standard, kRounding);
        switch (options_.normalization) {
            case Normalization::model: return static_cast<float>(standard / left);
            case Normalization::log: return static_cast<float>(-std::log(left));
            case Normalization::psd: return static_cast<float>(standard * chi2_ / 2);
            default: return static_cast<float>(standard);
        }
    }

    const double *time_ = nullptr, *weight_ = nullptr, *weighted_ = nullptr;
    Buffer<float> power_;
    PhasorSums<float> single_;
    PhasorSums<double> double_;
    std::vector<size_t> doubtful_;
    PeriodogramOptions options_;
    size_t size_ = 0, direct_allowance_ = 0;
    double weight_scale_ = 0, weighted_scale_ = 0;  // which normalise weight_ and weighted_
    double chi2_ = 0, reach_ = 0, time_error_ = 0;
};

// The positions of the highest local maxima, highest first, or -1 where there are no more.
inline void highest_peaks(const float* power, size_t count, std::span<std::int64_t> peaks) {
    std::ranges::fill(peaks, -1);
    float least = 0;
    for_vectors<float>(count, [&](size_t first, auto inside) {
        for_lanes(lane_bits(inside(load(power + first)) > least), first, [&](size_t k) {
            if (power[k] <= least || (k > 0 && power[k - 1] >= power[k]) ||
                (k + 1 < count && power[k + 1] > power[k])) {
                return;
            }
            size_t place = peaks.size() - 1;
            for (; place > 0 && (peaks[place - 1] < 0 || power[peaks[place - 1]] < power[k]);
                 --place) {
                peaks[place] = peaks[place - 1];
            }
            peaks[place] = static_cast<std::int64_t>(k);
            least = peaks.back() < 0 ? 0 : power[peaks.back()];
        });
    });
}

}  // namespace lcaccel
