// The star-trail search's passes over pixels.
#include <pybind11/complex.h>

#include "bindings/common.hpp"
#include "trails/hat.hpp"
#include "trails/scan.hpp"
#include "trails/strips.hpp"

namespace lcaccel::bindings {
namespace {

using trails::Complex;
using trails::Index;
using trails::Plane;

constexpr double kPixelNanoseconds = 1, kSampleNanoseconds = 4;

struct Nothing {};

template <class T, class Source>
Plane<T> plane_of(T* data, const Source& array) {
    require(array.ndim() == 2 && array.shape(0) > 1 && array.shape(1) > 1,
            "an image must have two axes of at least two pixels");
    constexpr auto kSize = static_cast<Index>(sizeof(T));
    return {data, array.shape(0), array.shape(1), array.strides(0) / kSize,
            array.strides(1) / kSize};
}

void subtract_sky(Array<float> pixels, const Array<float>& knots, const Array<double>& place,
                  float scale, size_t threads) {
    const auto image = plane_of(pixels.mutable_data(), pixels);
    const auto sky = plane_of(knots.data(), knots);
    require(sky.columns == image.columns && place.size() == image.rows,
            "the sky must have the image's shape");
    const std::span<const double> places(place.data(), length(place));
    const auto last = static_cast<double>(sky.rows - 1);
    require(std::ranges::all_of(places, [&](double at) { return at >= 0 && at < last; }),
            "each row must lie between two knots");
    const double cost = kPixelNanoseconds * static_cast<double>(pixels.size());
    run<Nothing>(places.size(), cost, threads, [&](size_t r, Nothing& /*scratch*/) {
        const auto below = static_cast<Index>(places[r]);
        trails::subtract_sky({image.row(static_cast<Index>(r)), static_cast<size_t>(image.columns)},
                             sky.row(below), sky.row(below + 1),
                             static_cast<float>(places[r] - static_cast<double>(below)), scale);
    });
}

Array<float> bin_despiked(const Array<float>& pixels, size_t threads) {
    const auto image = plane_of(pixels.data(), pixels);
    const auto rows = static_cast<size_t>(image.rows / 2);
    const auto columns = static_cast<size_t>(image.columns / 2);
    auto binned = make_array<float>(rows, columns);
    float* const out = binned.mutable_data();
    const double cost = kPixelNanoseconds * static_cast<double>(pixels.size());
    run<std::vector<float>>(rows, cost, threads, [&](size_t r, std::vector<float>& sums) {
        trails::bin_row(image, static_cast<Index>(r), {out + r * columns, columns}, sums);
    });
    return binned;
}

Array<float> cut_strips(const Array<float>& pixels, const Array<Complex>& courses,
                        const Array<Complex>& normals, Index rows) {
    const auto image = plane_of(pixels.data(), pixels);
    require(courses.ndim() == 2 && normals.size() == courses.shape(0) && rows > 0,
            "each course needs a normal");
    const Index columns = courses.shape(1);
    Array<float> strips({courses.shape(0), rows, columns});
    float* const out = strips.mutable_data();
    const Complex *const course = courses.data(), *const normal = normals.data();
    const double cost = kSampleNanoseconds * static_cast<double>(strips.size());
    run<Nothing>(length(normals), cost, 1, [&](size_t strip, Nothing& /*scratch*/) {
        const auto i = static_cast<Index>(strip);
        const Plane<float> plane{out + i * rows * columns, rows, columns, columns, 1};
        trails::StripCutter(image, normal[i], plane).cut(course + i * columns);
    });
    return strips;
}

Array<double> box_means(const Array<double>& values, size_t width, double fewest) {
    require(values.ndim() == 2 && width > 0, "box means need rows, and a width");
    const auto rows = static_cast<size_t>(values.shape(0));
    const auto columns = static_cast<size_t>(values.shape(1));
    const size_t boxes = columns < width ? 0 : columns - width + 1;
    auto means = make_array<double>(rows, boxes);
    const double* const in = values.data();
    double* const out = means.mutable_data();
    const double cost = kPixelNanoseconds * static_cast<double>(values.size());
    run<std::vector<trails::RunningTotal>>(rows, cost, 1, [&](size_t r, auto& totals) {
        trails::box_means({in + r * columns, columns}, width, fewest, {out + r * boxes, boxes},
                          totals);
    });
    return means;
}

// The fields of trails::Hat, given those of trails::HatOptions.
py::tuple fit_hat(const Array<double>& change, double start, double end, double reach, double sigma,
                  double most, double noise, double flicker, double base, double sign) {
    const trails::HatOptions options{start, end, reach, sigma, most, noise, flicker, base, sign};
    const auto hat = trails::HatFitter({change.data(), length(change)}, options).best();
    const auto [first, last, middle, whole] = hat.errors;
    return py::make_tuple(hat.start, hat.end, hat.height, hat.norm,
                          py::make_tuple(first, last, middle, whole));
}

// A row for each place, with the fields of trails::Place.
Array<float> scan_trails(const py::array_t<float>& binned, double slope, float width,
                         float least_score, const Array<float>& flicker, Index flank_rows,
                         size_t threads) {
    constexpr size_t kFields = 5, kMostLevels = 16;
    static_assert(sizeof(trails::Place) == kFields * sizeof(float));
    require(std::abs(slope) <= 2 && width >= 1 && width < 100 && length(flicker) <= kMostLevels,
            "the slope, the width or the number of levels is out of range");
    const auto image = plane_of(binned.data(), binned);
    const trails::ScanOptions options{
        slope, width, least_score, {flicker.data(), length(flicker)}, flank_rows};
    std::vector<std::vector<trails::Place>> found(
        static_cast<size_t>(trails::RibbonScanner::count(image, slope)));
    const double cost = kSampleNanoseconds * static_cast<double>(binned.size());
    run<trails::RibbonScanner>(found.size(), cost, threads, [&](size_t i, auto& scanner) {
        scanner.scan(image, options, static_cast<Index>(i), found[i]);
    });
    std::vector<trails::Place> all;
    for (const auto& part : found) {
        all.insert(all.end(), part.begin(), part.end());
    }
    auto places = make_array<float>(all.size(), kFields);
    std::ranges::copy(all, reinterpret_cast<trails::Place*>(places.mutable_data()));
    return places;
}

}  // namespace

void register_trails(py::module_& module) {
    module.def("subtract_sky", &subtract_sky, py::arg("pixels").noconvert(), py::arg("knots"),
               py::arg("place"), py::arg("scale"), py::arg("threads"));
    module.def("bin_despiked", &bin_despiked);
    module.def("cut_strips", &cut_strips);
    module.def("box_means", &box_means);
    module.def("fit_hat", &fit_hat, py::arg("change"), py::kw_only(), py::arg("start"),
               py::arg("end"), py::arg("reach"), py::arg("sigma"), py::arg("most"),
               py::arg("noise"), py::arg("flicker"), py::arg("base"), py::arg("sign"));
    module.def("scan_trails", &scan_trails);
}

}  // namespace lcaccel::bindings
