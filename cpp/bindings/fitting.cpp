// The fit.
#include "bindings/common.hpp"
#include "curve/loaded.hpp"
#include "kernels/finite_source.hpp"
#include "kernels/lens_fit.hpp"
#include "measure/orbit.hpp"

namespace lcaccel::bindings {
namespace {

struct Fitting : LoadedCurve {
    LensFitter lens;
};

struct FitRecord {
    LensFit fit{kNan<double>, kNan<double>, kNan<double>, kNan<double>,
                kNan<double>, kNan<double>, kNan<double>, 0};
    std::uint32_t n_points = 0, n_fitted = 0;
    std::uint64_t status = 0;
};

struct BandRecord {
    std::uint64_t curve, band;
    double source_flux, blend_flux;
};

// A record for each curve, and one for each band that was fitted, in no set order.
py::tuple fit(const py::tuple& columns, size_t threads) {
    static_assert(sizeof(FitRecord) == 80 && sizeof(BandRecord) == 32);
    const Batch batch = view_batch(columns);
    const auto curves = make_records<FitRecord>(batch.size);
    std::vector<BandRecord> bands;
    std::mutex mutex;
    run<Fitting>(batch, 40, threads, [&](size_t i, Fitting& analysis) {
        FitRecord& record = curves.second[i] = {};
        const Status status = analysis.load(batch, i);
        record.status = static_cast<std::uint64_t>(status);
        record.n_points = static_cast<std::uint32_t>(analysis.points.size);
        if (status != Status::ok) {
            return;
        }
        Photometry& curve = analysis.photometry;
        analysis.timeline.prepare(curve);
        record.fit = analysis.lens.run(curve, analysis.timeline);
        record.n_fitted = static_cast<std::uint32_t>(curve.size - record.fit.outliers);
        const std::lock_guard lock(mutex);
        for (size_t b = 0; b < curve.bands.size(); ++b) {
            const FluxBand& own = curve.bands[b];
            const BandFit& band = analysis.lens.fitter.bands[b];
            const double source = own.unit * band.source;
            bands.push_back(
                {i, own.source.code, source, own.median + own.unit * band.base - source});
        }
    });
    const auto fitted = make_records<BandRecord>(bands.size());
    std::ranges::copy(bands, fitted.second);
    return py::make_tuple(curves.first, fitted.first);
}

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

}  // namespace

void register_fitting(py::module_& module) {
    module.attr("ZERO_POINT") = kZeroPoint;
    module.def("magnification",
               py::vectorize([](double u) { return 1 + LensShape::excess(u * u); }));
    module.def("disc_magnification", &disc_magnification);
    module.def("solar_offsets", &solar_offsets);
    module.def("fit", &fit);
}

}  // namespace lcaccel::bindings
