// Clipping, correlations, the periodogram and the period search.
#include "pipeline/signal.hpp"

#include "bindings/common.hpp"
#include "pipeline/periods.hpp"

namespace lcaccel::bindings {
namespace {

Array<bool> sigma_clip(const py::tuple& columns, double lower, double upper, size_t iterations,
                       bool about_median, size_t threads) {
    const Batch batch = view_batch(columns);
    const SigmaClipOptions options{lower, upper, iterations, about_median};
    auto mask = make_array<bool>(batch.all_rows());
    bool* const to = mask.mutable_data();
    run<Clipper>(batch, 4, threads,
                 [&](size_t i, Clipper& clipper) { clipper.sigma_clip(batch, i, options, to); });
    return mask;
}

Array<bool> clip_isolated(const py::tuple& columns, float sigma, size_t threads) {
    const Batch batch = view_batch(columns);
    auto mask = make_array<bool>(batch.all_rows());
    bool* const to = mask.mutable_data();
    run<Clipper>(batch, 4, threads,
                 [&](size_t i, Clipper& clipper) { clipper.clip_isolated(batch, i, sigma, to); });
    return mask;
}

// Every curve's lags, and how many each has.
py::tuple correlate(const py::tuple& columns, bool reversal, size_t threads) {
    const Batch batch = view_batch(columns);
    auto values = make_array<float>(CurveCorrelator::room(reversal) * batch.all_rows());
    auto counts = make_array<std::int64_t>(batch.size);
    float* const all = values.mutable_data();
    std::int64_t* const lags = counts.mutable_data();
    run<CurveCorrelator>(batch, 3, threads, [&](size_t i, CurveCorrelator& correlator) {
        lags[i] = static_cast<std::int64_t>(correlator.correlate(batch, i, reversal, all));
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
        span[i] = time_span(points);
    });
    return py::make_tuple(counts, spans);
}

// Each curve's even_cadence.
Array<double> cadences(const py::tuple& columns, size_t threads) {
    const Batch batch = view_batch(columns);
    auto cadences = make_array<double>(batch.size);
    double* const cadence = cadences.mutable_data();
    run<std::pair<Points, std::vector<double>>>(batch, 10, threads, [&](size_t i, auto& scratch) {
        scratch.first.load(batch, i);
        cadence[i] = even_cadence(scratch.first, scratch.second);
    });
    return cadences;
}

// Views a Grids tuple, which must outlive the result.
Grids view_grids(const py::tuple& tuple, size_t curves) {
    require(tuple.size() == 4, "grids must be first, step, offsets and listed");
    const auto [first, firsts] = view<double>(tuple[0]);
    const auto [step, steps] = view<double>(tuple[1]);
    const auto [offsets, edges] = view<std::int64_t>(tuple[2]);
    const auto [listed, count] = view<double>(tuple[3]);
    require(
        first != nullptr && step != nullptr && firsts == steps && (steps == 1 || steps == curves),
        "each curve needs a first frequency and a step");
    require(offsets != nullptr && edges == curves + 1 && offsets[0] == 0 &&
                std::is_sorted(offsets, offsets + edges),
            "the grids' offsets must rise from 0");
    const auto is_valid = [](double x) { return x >= 0 && std::isfinite(x); };
    require(
        std::all_of(first, first + steps, is_valid) && std::all_of(step, step + steps, is_valid),
        "frequencies must be finite, and not negative");
    require(listed == nullptr || (std::all_of(listed, listed + count, is_valid) &&
                                  std::is_sorted(listed, listed + count)),
            "listed frequencies must be finite and ascending");
    const Grids grids{first, step, listed, offsets, steps == 1 ? 0U : 1U};
    for (size_t i = 0; i < curves; ++i) {
        require(grids.of(i).count <= (listed != nullptr ? count : kMaxFrequencies),
                "too many frequencies");
    }
    return grids;
}

PeriodogramOptions options_of(bool fit_mean, int normalization) {
    require(normalization >= 0 && normalization <= static_cast<int>(Normalization::psd),
            "unknown normalization");
    return {fit_mean, static_cast<Normalization>(normalization)};
}

// As `run`, but a curve that cannot be summed exactly raises Singular with the curve's number.
struct Singular : std::runtime_error {
    using runtime_error::runtime_error;
};
template <class Scratch>
void run_on_grids(const Batch& batch, const Grids& grids, size_t threads, auto body) {
    const double nanoseconds =
        3.0 * static_cast<double>(batch.all_rows() + grids.start(batch.size));
    run<Scratch>(batch.size, nanoseconds, threads, [&](size_t i, Scratch& scratch) {
        try {
            body(i, scratch);
        } catch (const SingularSampling&) {
            throw Singular(std::to_string(i));
        }
    });
}

Array<float> periodogram(const py::tuple& columns, const py::tuple& frequencies, bool fit_mean,
                         int normalization, size_t threads) {
    const Batch batch = view_batch(columns);
    const Grids grids = view_grids(frequencies, batch.size);
    const PeriodogramOptions options = options_of(fit_mean, normalization);
    auto powers = make_array<float>(grids.start(batch.size));
    float* const all = powers.mutable_data();
    run_on_grids<Spectrum>(batch, grids, threads, [&](size_t i, Spectrum& spectrum) {
        spectrum.write_powers(batch, i, grids, options, all);
    });
    return powers;
}

// The columns of each curve's `count` peaks, of the curves, and of their bands.
py::tuple best_periods(const py::tuple& columns, const py::tuple& frequencies, bool fit_mean,
                       int normalization, size_t count, bool rank, size_t threads) {
    require(count >= 1 && count <= 100, "peaks must be from 1 to 100");
    const Batch batch = view_batch(columns);
    const Grids grids = view_grids(frequencies, batch.size);
    const PeriodOptions options{options_of(fit_mean, normalization), rank};
    std::vector<PeriodRow> peaks(batch.size * count);
    std::vector<PeriodSummary> curves(batch.size);
    run_on_grids<PeriodFinder>(batch, grids, threads, [&](size_t i, PeriodFinder& finder) {
        curves[i] = finder.find(batch, i, grids.of(i), options, {&peaks[i * count], count});
    });
    std::vector<BandAmplitude> bands;
    for (const PeriodSummary& curve : curves) {
        bands.insert(bands.end(), curve.bands.begin(), curve.bands.end());
    }
    const auto list = [](const auto& record, auto visit) { record.columns(visit); };
    return py::make_tuple(to_columns(peaks, list), to_columns(curves, list),
                          to_columns(bands, list));
}

}  // namespace

void register_signal(py::module_& module) {
    using namespace py::literals;
    const auto code = [](Normalization kind) { return static_cast<int>(kind); };
    module.attr("NORMALIZATIONS") = py::dict(
        "standard"_a = code(Normalization::standard), "model"_a = code(Normalization::model),
        "log"_a = code(Normalization::log), "psd"_a = code(Normalization::psd));
    module.attr("MAX_FREQUENCIES") = kMaxFrequencies;
    module.def("sigma_clip", &sigma_clip);
    module.def("clip_isolated", &clip_isolated);
    module.def("correlate", &correlate);
    module.def("extents", &extents);
    module.def("cadences", &cadences);
    module.def("even_step",
               [](const Array<double>& f) { return even_step({f.data(), length(f)}); });
    module.def("periodogram", &periodogram);
    module.def("best_periods", &best_periods);
    py::register_local_exception<Singular>(module, "Singular");
}

}  // namespace lcaccel::bindings
