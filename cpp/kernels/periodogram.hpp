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

#include <exception>
#include <vector>

#include "kernels/condense.hpp"
#include "numeric/nufft.hpp"

namespace lcaccel {

inline constexpr size_t kMaxFrequencies = 100'000'000;  // for one curve

struct Frequencies {
    double first = 0, step = 0;
    size_t count = 0;
    const double* listed = nullptr;  // ascending; if given, it stands in for first and step

    double operator[](size_t k) const {
        return listed != nullptr ? listed[k] : first + static_cast<double>(k) * step;
    }
    double last() const { return (*this)[count - 1]; }
    // How many are below `frequency`.
    size_t below(double frequency) const {
        if (listed != nullptr) {
            return static_cast<size_t>(std::lower_bound(listed, listed + count, frequency) -
                                       listed);
        }
        return static_cast<size_t>(
            std::clamp(std::ceil((frequency - first) / step), 0.0, static_cast<double>(count)));
    }
    Frequencies part(size_t begin, size_t size) const {
        return {(*this)[begin], step, size, listed != nullptr ? listed + begin : nullptr};
    }
};

enum class Normalization : std::uint8_t { standard, model, log, psd };

struct PeriodogramOptions {
    bool fit_mean = true;
    Normalization normalization = Normalization::standard;

    // A standard power in this normalization, for a curve that has `chi2` about its mean.
    float normalized(double standard, double chi2) const {
        constexpr double kRounding = 1e-16;  // so that a perfect fit has a finite power
        const double left = std::max(1 - standard, kRounding);
        switch (normalization) {
            case Normalization::model: return static_cast<float>(standard / left);
            case Normalization::log: return static_cast<float>(-std::log(left));
            case Normalization::psd: return static_cast<float>(standard * chi2 / 2);
            default: return static_cast<float>(standard);
        }
    }
};

// A curve whose exact powers would take more direct sums than it is allowed.
struct SingularSampling : std::exception {};

class Periodogram {
  public:
    // The power at each frequency. It is valid until the next call.
    const float* power(const Weighted& points, const Frequencies& frequencies,
                       const PeriodogramOptions& options) {
        float* power = power_.reserve(frequencies.count);
        if (frequencies.count == 0) {
            return power;
        }
        points_ = points;
        options_ = options;
        const bool finite = points.holds_phases(frequencies.last()) && std::isfinite(points.chi2);
        if (!finite || !points.varies()) {
            std::fill_n(power, frequencies.count, finite ? 0 : kNan<float>);
            return power;
        }
        direct_allowance_ = kDirectTerms + kDirectTermsEach * (points.size + frequencies.count);
        for (size_t begin = 0; begin < frequencies.count;) {
            const Frequencies chunk = next_chunk(frequencies, begin);
            solve(chunk, power + begin);
            begin += chunk.count;
        }
        return power;
    }

    // The standard power at one frequency, by the direct sum.
    static double exact(const Weighted& points, double frequency, bool fit_mean) {
        return direct<double>(points, frequency, fit_mean);
    }

    // The cost of some frequencies, in terms of a direct sum.
    static size_t cost(size_t points, size_t count) {
        const size_t chunks = 1 + count / most_modes(points);
        return std::min(count * (points + kSetUp),
                        kFloatMeshCost * (chunks * (points + kSetUp) + count));
    }

    // As many frequencies as fit a mesh in the cache, or as make it worth spreading the points.
    static size_t most_modes(size_t points,
                             double oversampling = MeshKernel<float>::kOversampling) {
        const size_t cells =
            std::clamp<size_t>(std::bit_ceil(kCellsEach * points), kLeastCells, kMostCells);
        return static_cast<size_t>(static_cast<double>(cells) / oversampling) - kSpareModes;
    }

  private:
    // The cost model's constants, in terms of a direct sum.
    static constexpr size_t kSetUp = 40, kFloatMeshCost = 6, kDoubleMeshCost = 16;
    // The terms that a curve may spend on nearly singular frequencies: a fixed allowance, and some
    // for each point and frequency. Past that the cost would be quadratic, and the curve is
    // refused.
    static constexpr size_t kDirectTerms = 2'000'000'000, kDirectTermsEach = 32;
    // Condensing the points costs about as much as this many direct sums.
    static constexpr size_t kCondensingCost = 200;

    // A mesh has at least kCellsEach cells a point, so that the transform and not the spreading is
    // most of its cost. The smallest stays in the cache; the largest bounds the memory.
    static constexpr size_t kCellsEach = 3, kLeastCells = 8192, kMostCells = 1 << 20;
    static constexpr size_t kSpareModes = 32;  // for the kernel's width, and whole vectors
    static constexpr size_t kListedAMode = 4;  // bounds a chunk of crowded listed frequencies
    static constexpr double kMostInFloatCell = 2000;  // points that a float can add up precisely

    // A direct sum in float is tried for fewer points than this; where the mesh was in doubt, only
    // for phases under half a turn. It is trusted if centring and orthogonalising leave kFloatShare
    // of each column's sum of squares.
    static constexpr size_t kMostFloatTerms = 30'000;
    static constexpr double kMostFloatTurns = 0.5, kFloatShare = 0.1, kFloatFloor = 1e-15;
    // In double, a column is rounding if less than this share of it is left.
    static constexpr double kDoubleShare = 1e-13;

    // The mesh's error (1e-6 in float, 1e-13 in double) is divided by P and by the determinant over
    // P. These are the least of either that keep the promised precision; likewise of 1 - power, for
    // the normalizations that divide by it.
    static constexpr double kLeastInFloat = 0.05, kLeastInDouble = 1e-8, kMostPowerInFloat = 0.9;

    Frequencies next_chunk(const Frequencies& all, size_t begin) const {
        const size_t most = most_modes(points_.size);
        const size_t left = all.count - begin;
        if (all.listed == nullptr) {
            const size_t chunks = (left + most - 1) / most;
            return all.part(begin, (left + chunks - 1) / chunks);
        }
        const double last =
            all[begin] + static_cast<double>(most) * PhasorSums<float>::dense_step(points_.reach);
        const double* from = all.listed + begin;
        return all.part(begin, static_cast<size_t>(
                                   std::upper_bound(
                                       from + 1, from + std::min(left, kListedAMode * most), last) -
                                   from));
    }

    void solve(const Frequencies& chunk, float* power) {
        const double range = chunk.last() - chunk[0];
        const size_t modes =
            chunk.listed != nullptr
                ? static_cast<size_t>(range / PhasorSums<float>::dense_step(points_.reach)) +
                      chunk.count
                : chunk.count;
        const auto direct_is_cheaper = [&](size_t count, size_t cost) {
            return count * (points_.size + kSetUp) <= cost * (points_.size + modes + kSetUp);
        };
        checkpoint(points_.size + modes);
        doubtful_.clear();
        const bool is_few = direct_is_cheaper(chunk.count, kFloatMeshCost);
        if (is_few) {
            doubtful_.resize(chunk.count);
            std::iota(doubtful_.begin(), doubtful_.end(), 0);
        } else {
            const double cells_used =
                1 + 2 * MeshKernel<float>::kOversampling * range * points_.reach;
            const bool crowded = static_cast<double>(points_.size) > kMostInFloatCell * cells_used;
            if (!crowded) {
                solve_on_mesh(single_, chunk, power);
            }
            if (crowded || !direct_is_cheaper(doubtful_.size(), kDoubleMeshCost)) {
                doubtful_.clear();
                solve_on_mesh(double_, chunk, power);
                return solve_singular(chunk, power);
            }
        }
        for (const size_t k : doubtful_) {
            checkpoint(points_.size);
            // Float can redo the frequency or two that nearly every floating-mean grid starts with.
            const bool easy = !needs_remainder() && points_.size < kMostFloatTerms &&
                              (is_few || chunk[k] * points_.reach < kMostFloatTurns);
            const double quick =
                easy ? direct<float>(points_, chunk[k], options_.fit_mean) : kNan<double>;
            power[k] =
                normalized(std::isnan(quick) ? exact(points_, chunk[k], options_.fit_mean) : quick);
        }
    }

    // The frequencies that are doubtful even in double, which can be any number.
    void solve_singular(const Frequencies& chunk, float* power) {
        const Weighted points = doubtful_.size() > kCondensingCost
                                    ? condenser_.condense(points_, chunk[doubtful_.back()])
                                    : points_;
        if (doubtful_.size() * points.size > direct_allowance_) {
            throw SingularSampling{};
        }
        direct_allowance_ -= doubtful_.size() * points.size;
        for (const size_t k : doubtful_) {
            checkpoint(points.size);
            power[k] = normalized(exact(points, chunk[k], options_.fit_mean));
        }
    }

    template <class T>
    void solve_on_mesh(PhasorSums<T>& sums, const Frequencies& chunk, float* power) {
        using V = Vec<T>;
        const bool fit_mean = options_.fit_mean;
        const typename PhasorSums<T>::Sources sources{
            points_.time,
            points_.reach,
            points_.size,
            {points_.weight, points_.weighted, points_.weight},
            {points_.weight_scale, points_.weighted_scale, points_.weight_scale},
            fit_mean ? 3U : 2U};
        if (chunk.listed != nullptr) {
            sums.at_frequencies(sources, chunk.listed, chunk.count);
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
    static double direct(const Weighted& points, double frequency, bool fit_mean) {
        using V = Vec<T>;
        V su{}, sv{}, suu{}, svv{}, suv{}, syu{}, syv{};
        for (size_t i = 0; i < points.size; i += kLanes<T>) {
            const auto scaled = [&](const double* x, double scale) {
                return narrow<T>([&](size_t k) { return load(x + i + k) * scale; });
            };
            auto [u, v] = versine_sine(
                narrow<T>([&](size_t k) { return wrap(load(points.time + i + k) * frequency); }));
            u = fit_mean ? u : 1 - u;
            const V w = scaled(points.weight, points.weight_scale),
                    wy = scaled(points.weighted, points.weighted_scale);
            su += w * u;
            sv += w * v;
            suu += w * u * u;
            svv += w * v * v;
            suv += w * u * v;
            syu += wy * u;
            syv += wy * v;
        }
        const double mean_u = fit_mean ? sum(su) : 0, mean_v = fit_mean ? sum(sv) : 0;
        const double noise = square(2 * std::numbers::pi * frequency * points.time_error),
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

    float normalized(double standard) const { return options_.normalized(standard, points_.chi2); }

    Weighted points_;
    Buffer<float> power_;
    PhasorSums<float> single_;
    PhasorSums<double> double_;
    std::vector<size_t> doubtful_;
    PeriodogramOptions options_;
    size_t direct_allowance_ = 0;
    Condenser condenser_;
};

}  // namespace lcaccel
