// Clipping, correlations and the periodogram.
#include "bindings/common.hpp"
#include "kernels/clip.hpp"
#include "kernels/correlate.hpp"
#include "kernels/periodogram.hpp"

namespace lcaccel::bindings {
namespace {

// A mask over every row: true unless `mark(points, keep)` keeps the row's point.
template <class Scratch, class Mark>
Array<bool> rejected_rows(const Batch& batch, size_t threads, Mark mark) {
    auto mask = make_array<bool>(batch.all_rows());
    bool* const all = mask.mutable_data();
    run<Scratch>(batch, 4, threads, [&](size_t i, Scratch& scratch) {
        const Points& points = scratch.points;
        scratch.points.load(batch, i);
        bool* own = all + batch.first_row(i);
        const bool dropped_some = points.size < batch.rows(i);
        std::fill_n(own, batch.rows(i), dropped_some);
        for (size_t j = 0; dropped_some && j < points.size; ++j) {
            own[points.row(j)] = false;
        }
        mark(scratch, [&](size_t point) { own[points.row(point)] = true; });
    });
    return mask;
}

Array<bool> sigma_clip(const py::tuple& columns, double lower, double upper, size_t iterations,
                       bool about_median, size_t threads) {
    struct Scratch {
        Points points;
        Buffer<double> spare;
    };
    const SigmaClipOptions options{lower, upper, iterations, about_median};
    return rejected_rows<Scratch>(view_batch(columns), threads, [&](Scratch& scratch, auto reject) {
        for (const Band& band : scratch.points.bands) {
            const double* x = &scratch.points.value[band.begin];
            const std::pair bounds = sigma_clip_bounds(x, band.size, options, scratch.spare);
            for_vectors<double>(band.size, [&](size_t i, auto inside) {
                const Doubles beyond = max(bounds.first - load(x + i), load(x + i) - bounds.second);
                for_lanes(lane_bits(inside(beyond) > 0), band.begin + i, reject);
            });
        }
    });
}

Array<bool> clip_isolated(const py::tuple& columns, float sigma, size_t threads) {
    struct Scratch {
        Points points;
        Photometry curve;
    };
    return rejected_rows<Scratch>(view_batch(columns), threads, [&](Scratch& scratch, auto reject) {
        scratch.points.sort();
        scratch.curve.prepare(scratch.points);
        for (const FluxBand& band : scratch.curve.bands) {
            find_isolated(scratch.curve, band, sigma,
                          [&](size_t i) { reject(band.source.begin + i); });
        }
    });
}

// Curve i's lags start at its first row (twice that, for the reversal). Also gives their numbers.
py::tuple correlate(const py::tuple& columns, bool reversal, size_t threads) {
    struct Scratch {
        Points points;
        Correlator correlator;
    };
    const Batch batch = view_batch(columns);
    const size_t room = reversal ? 2 : 1;
    auto values = make_array<float>(room * batch.all_rows());
    auto counts = make_array<std::int64_t>(batch.size);
    float* const all = values.mutable_data();
    std::int64_t* const lags = counts.mutable_data();
    run<Scratch>(batch, 3, threads, [&](size_t i, Scratch& scratch) {
        scratch.points.load(batch, i);
        scratch.points.sort();
        const size_t n = scratch.points.size, count = n == 0 ? 0 : room * (n - 1) + 1;
        float* own = all + room * batch.first_row(i);
        if (n > 0) {
            scratch.correlator.prepare(scratch.points);
            std::copy_n(
                reversal ? scratch.correlator.with_reversal() : scratch.correlator.with_itself(),
                count, own);
        }
        std::fill(own + count, own + room * batch.rows(i), kNan<float>);
        prefetch_start(own + room * batch.rows(i), count * sizeof(float));
        lags[i] = static_cast<std::int64_t>(count);
    });
    return py::make_tuple(values, counts);
}

// Each curve's number of usable points, and the time that they span.
py::tuple extents(const py::tuple& columns, size_t threads) {
    const Batch batch = view_batch(columns);
    auto counts = make_array<std::int64_t>(batch.size);
    auto spans = make_array<double>(batch.size);
    std::int64_t* const count = counts.mutable_data();
    double* const span = spans.mutable_data();
    run<Points>(batch, 1, threads, [&](size_t i, Points& points) {
        points.load(batch, i);
        count[i] = static_cast<std::int64_t>(points.size);
        const auto [first, last] =
            points.size > 0 ? extremes(points.time.data(), points.size) : std::pair{0.0, 0.0};
        span[i] = last - first;
    });
    return py::make_tuple(counts, spans);
}

// The step of frequencies that rise evenly from zero or above, to within rounding; else 0.
double even_step(const Array<double>& frequencies) {
    const size_t count = length(frequencies);
    const double* f = frequencies.data();
    if (count < 2 || f[0] < 0 || !std::isfinite(f[count - 1])) {
        return 0;
    }
    const double step = (f[count - 1] - f[0]) / static_cast<double>(count - 1);
    const double slack = 4 * std::numeric_limits<double>::epsilon() * f[count - 1];
    size_t strays = 0;
    for (size_t k = 0; k < count; ++k) {
        strays += std::abs(f[0] + static_cast<double>(k) * step - f[k]) <= slack ? 0 : 1;
    }
    return strays == 0 ? step : 0;
}

// Curve i has offsets[i + 1] - offsets[i] frequencies: first[i] + k step[i], or those `listed`.
class Grids {
  public:
    Grids(const py::tuple& grids, size_t curves) {
        require(grids.size() == 4, "grids must be first, step, offsets and listed");
        const auto [first, firsts] = view<double>(grids[0]);
        const auto [step, steps] = view<double>(grids[1]);
        const auto [offsets, edges] = view<std::int64_t>(grids[2]);
        const auto [listed, count] = view<double>(grids[3]);
        require(first != nullptr && step != nullptr && firsts == steps &&
                    (steps == 1 || steps == curves),
                "each curve needs a first frequency and a step");
        require(offsets != nullptr && edges == curves + 1 && offsets[0] == 0 &&
                    std::is_sorted(offsets, offsets + edges),
                "the grids' offsets must rise from 0");
        const auto is_valid = [](double x) { return x >= 0 && std::isfinite(x); };
        require(std::all_of(first, first + steps, is_valid) &&
                    std::all_of(step, step + steps, is_valid),
                "frequencies must be finite, and not negative");
        require(listed == nullptr || (std::all_of(listed, listed + count, is_valid) &&
                                      std::is_sorted(listed, listed + count)),
                "listed frequencies must be finite and ascending");
        first_ = first, step_ = step, listed_ = listed, offsets_ = offsets,
        stride_ = steps == 1 ? 0 : 1;
        for (size_t i = 0; i < curves; ++i) {
            require(of(i).count <= (listed != nullptr ? count : kMaxFrequencies),
                    "too many frequencies");
        }
    }

    size_t start(size_t i) const { return static_cast<size_t>(offsets_[i]); }
    Frequencies of(size_t i) const {
        return {first_[i * stride_], step_[i * stride_], start(i + 1) - start(i), listed_};
    }

  private:
    const double *first_, *step_, *listed_;
    const std::int64_t* offsets_;
    size_t stride_;
};

// Calls use(i, power) for each curve that has points.
template <class Use>
void each_spectrum(const Batch& batch, const Grids& grids, bool fit_mean, int normalization,
                   size_t threads, Use use) {
    struct Scratch {
        Points points;
        Periodogram periodogram;
    };
    require(normalization >= 0 && normalization <= static_cast<int>(Normalization::psd),
            "unknown normalization");
    const PeriodogramOptions options{fit_mean, static_cast<Normalization>(normalization)};
    const auto cost = 3.0 * static_cast<double>(batch.all_rows() + grids.start(batch.size));
    run<Scratch>(batch.size, cost, threads, [&](size_t i, Scratch& scratch) {
        scratch.points.load(batch, i);
        const bool usable = scratch.points.size > 0;
        if (scratch.points.size > 30'000) {  // in order, the points walk a large mesh once
            scratch.points.sort();
        }
        if (usable) {
            scratch.periodogram.prepare(scratch.points);
        }
        use(i, usable ? scratch.periodogram.power(grids.of(i), options) : nullptr);
    });
}

Array<float> periodogram(const py::tuple& columns, const py::tuple& frequencies, bool fit_mean,
                         int normalization, size_t threads) {
    const Batch batch = view_batch(columns);
    const Grids grids(frequencies, batch.size);
    auto powers = make_array<float>(grids.start(batch.size));
    float* const all = powers.mutable_data();
    each_spectrum(batch, grids, fit_mean, normalization, threads,
                  [&](size_t i, const float* power) {
                      if (power != nullptr) {
                          std::copy_n(power, grids.of(i).count, all + grids.start(i));
                      } else {
                          std::fill_n(all + grids.start(i), grids.of(i).count, kNan<float>);
                      }
                      prefetch_start(all + grids.start(i + 1), grids.of(i).count * sizeof(float));
                  });
    return powers;
}

// The frequencies and powers of each curve's highest peaks.
py::tuple best_peaks(const py::tuple& columns, const py::tuple& frequencies, bool fit_mean,
                     int normalization, size_t count, size_t threads) {
    constexpr size_t kMostPeaks = 100;
    require(count >= 1 && count <= kMostPeaks, "peaks must be from 1 to 100");
    const Batch batch = view_batch(columns);
    const Grids grids(frequencies, batch.size);
    auto places = make_array<double>(batch.size, count);
    auto heights = make_array<float>(batch.size, count);
    double* const place = places.mutable_data();
    float* const height = heights.mutable_data();
    each_spectrum(
        batch, grids, fit_mean, normalization, threads, [&](size_t i, const float* power) {
            std::array<std::int64_t, kMostPeaks> peaks;
            highest_peaks(power, power != nullptr ? grids.of(i).count : 0, {peaks.data(), count});
            for (size_t k = 0; k < count; ++k) {
                const bool found = power != nullptr && peaks[k] >= 0;
                place[i * count + k] =
                    found ? grids.of(i)[static_cast<size_t>(peaks[k])] : kNan<double>;
                height[i * count + k] = found ? power[peaks[k]] : kNan<float>;
            }
        });
    return py::make_tuple(places, heights);
}

}  // namespace

void register_signal(py::module_& module) {
    module.attr("MAX_FREQUENCIES") = kMaxFrequencies;
    module.def("sigma_clip", &sigma_clip);
    module.def("clip_isolated", &clip_isolated);
    module.def("correlate", &correlate);
    module.def("extents", &extents);
    module.def("even_step", &even_step);
    module.def("periodogram", &periodogram);
    module.def("best_peaks", &best_peaks);
}

}  // namespace lcaccel::bindings
