// The lens models, and the measurement of events.
#include <pybind11/stl.h>

#include "bindings/common.hpp"
#include "measure/measurer.hpp"

namespace lcaccel::bindings {
namespace {

using namespace measure;

Array<double> disc_magnification(const Array<double>& u, double rho) {
    auto gain = make_array<double>(length(u));
    for (size_t i = 0; i < length(u); i += kLanes<double>) {
        const size_t count = std::min(kLanes<double>, length(u) - i);
        std::array<double, kLanes<double>> lanes{};
        std::copy_n(u.data() + i, count, lanes.data());
        const Doubles q = min(splat(1e8), square(load(lanes.data())));
        store(lanes.data(), q == q ? 1 + disc_excess(q, rho).value : q);
        std::copy_n(lanes.data(), count, gain.mutable_data() + i);
    }
    return gain;
}

// Views (rows, first date, step), which must outlive the result.
Ephemeris view_ephemeris(const py::tuple& table) {
    const auto [rows, size] = view<double>(table[0]);
    require(rows != nullptr && size >= 12 && size % 6 == 0, "an ephemeris must be (dates, 6)");
    return {rows, size / 6, table[1].cast<double>(), table[2].cast<double>()};
}

Array<OnSky> solar_offsets(const py::tuple& ephemeris, const Array<double>& time, double reference,
                           double origin, double ra, double dec) {
    const ProjectedOrbit orbit(view_ephemeris(ephemeris), origin, ra, dec);
    const ProjectedOrbit::State state = orbit.at(reference);
    auto offsets = make_array<OnSky>(length(time));
    std::transform(time.data(), time.data() + length(time), offsets.mutable_data(),
                   [&](double t) { return orbit.offset(t, state, t - reference); });
    return offsets;
}

Options make_options(LensModel model, double t_E, double t_E_dex, bool geometric,
                     bool source_below_baseline, std::optional<std::pair<double, double>> share,
                     bool correlated) {
    return {model,
            {t_E, t_E_dex, geometric, source_below_baseline},
            share ? ShareLimits{share->first, share->second, 0, 0, true} : ShareLimits{},
            correlated};
}

double nanoseconds(const Options& options, size_t curves, size_t points) {
    const double each = options.model == LensModel::point_lens ? 40e3 : 400e3;
    return each * static_cast<double>(curves) + 40 * static_cast<double>(points);
}

// The point-lens columns of some curves. `known` is null, or comes from classifying this batch.
py::tuple measure_rows(const py::tuple& columns, const Array<std::int64_t>& rows,
                       const Options& options, size_t threads, const QuickFits* known) {
    require(options.model == LensModel::point_lens, "only fit takes the other models");
    const Batch batch = view_batch(columns);
    const std::span<const std::int64_t> chosen(rows.data(), length(rows));
    size_t points = 0;
    for (const std::int64_t row : chosen) {
        require(static_cast<size_t>(row) < batch.size, "a row is out of range");
        points += batch.rows(static_cast<size_t>(row));
    }
    std::vector<Measurement> found(chosen.size());
    const double cost = nanoseconds(options, chosen.size(), points);
    run<Measurer>(chosen.size(), cost, threads, [&](size_t i, Measurer& measurer) {
        const auto curve = static_cast<size_t>(chosen[i]);
        if (measurer.load(batch, curve) == Status::ok) {
            found[i] = measurer.run(options, nullptr, nullptr,
                                    known != nullptr ? known->find(curve) : nullptr);
        }
    });
    return to_columns(found, [&](const auto& m, auto visit) { m.columns(options.model, visit); });
}

struct Fitted {
    Measurement measurement;
    Details details;
    Status status = Status::ok;
    size_t points = 0;
};

// The draws of every curve, (curves, draws, 6), and of every band, (bands, 2, draws).
py::tuple gather_draws(const std::vector<Fitted>& curves,
                       const std::vector<BandMeasurement>& bands) {
    constexpr size_t kFields = sizeof(Lens) / sizeof(double);
    Array<double> lenses({curves.size(), kDraws, kFields}),
        fluxes({bands.size(), size_t{2}, kDraws});
    std::fill_n(lenses.mutable_data(), lenses.size(), kNan<double>);
    for (size_t i = 0; i < curves.size(); ++i) {
        for (double* to = lenses.mutable_data(i); const Lens& lens : curves[i].details.draws) {
            to = std::ranges::copy(std::bit_cast<std::array<double, kFields>>(lens), to).out;
        }
    }
    for (size_t i = 0; i < bands.size(); ++i) {
        std::ranges::copy(bands[i].draws, fluxes.mutable_data(i));
    }
    return py::make_tuple(lenses, fluxes);
}

// `sky` is for parallax: the ephemeris, and each curve's time origin, ra and dec. A curve whose
// origin is NaN is passed over. Returns the curves' columns, the bands' columns, which points are
// outliers, and the draws or None.
py::tuple fit(const py::tuple& columns, size_t threads, const Options& options,
              const std::optional<std::pair<py::tuple, Array<double>>>& sky, bool with_draws) {
    const Batch batch = view_batch(columns);
    require(sky.has_value() == (options.model == LensModel::parallax) &&
                (!sky || length(sky->second) == 3 * batch.size),
            "parallax, and no other model, needs each curve's origin, ra and dec");
    const Ephemeris ephemeris = sky ? view_ephemeris(sky->first) : Ephemeris{};
    const double* const places = sky ? sky->second.data() : nullptr;
    auto outliers = make_array<bool>(batch.all_rows());
    bool* const is_outlier = outliers.mutable_data();
    std::fill_n(is_outlier, batch.all_rows(), false);
    std::vector<Fitted> curves(batch.size);
    const double cost = nanoseconds(options, batch.size, batch.all_rows());
    run<Measurer>(batch.size, cost, threads, [&](size_t i, Measurer& measurer) {
        Fitted& own = curves[i];
        own.status = measurer.load(batch, i);
        own.points = measurer.points.size;
        if (own.status != Status::ok || (places != nullptr && std::isnan(places[3 * i]))) {
            return;
        }
        ProjectedOrbit orbit;
        if (places != nullptr) {
            const double* place = places + 3 * i;
            orbit = {ephemeris, place[0] + measurer.photometry.epoch, place[1], place[2]};
        }
        const DetailRequest request{own.details, is_outlier + batch.first_row(i), with_draws};
        own.measurement = measurer.run(options, &orbit, &request);
    });
    std::vector<BandMeasurement> bands;
    for (size_t i = 0; i < batch.size; ++i) {
        for (BandMeasurement& band : curves[i].details.bands) {
            bands.emplace_back(std::move(band)).curve = static_cast<double>(i);
        }
    }
    const auto list = [&](const Fitted& own, auto visit) {
        own.measurement.columns(options.model, visit);
        own.details.columns(visit);
        visit("status", "", static_cast<double>(own.status));
        visit("n_points", "", static_cast<double>(own.points));
    };
    return py::make_tuple(to_columns(curves, list),
                          to_columns(bands, [](const auto& b, auto visit) { b.columns(visit); }),
                          outliers,
                          with_draws ? py::object(gather_draws(curves, bands)) : py::none());
}

}  // namespace

void register_fitting(py::module_& module) {
    module.attr("ZERO_POINT") = kZeroPoint;
    module.attr("ANOMALY_THRESHOLD") = Anomaly::kThreshold;
    module.def("magnification",
               py::vectorize([](double u) { return 1 + LensShape::excess(u * u); }));
    module.def("disc_magnification", &disc_magnification);
    module.def("solar_offsets", &solar_offsets);
    py::enum_<LensModel>(module, "LensModel", py::module_local())
        .value("point_lens", LensModel::point_lens)
        .value("finite_source", LensModel::finite_source)
        .value("parallax", LensModel::parallax);
    py::class_<Options>(module, "FitOptions", py::module_local()).def(py::init(&make_options));
    py::class_<QuickFits>(module, "QuickFits", py::module_local()).doc() = "For measure_rows.";
    module.def("measure_rows", &measure_rows);
    module.def("fit", &fit, py::arg(), py::arg(), py::arg() = Options{}, py::arg() = py::none(),
               py::arg() = false);
}

}  // namespace lcaccel::bindings
