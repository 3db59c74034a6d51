// The features, the committee and the two classifiers.
#include <pybind11/stl.h>

#include "bindings/common.hpp"
#include "measure/quick_fit.hpp"
#include "pipeline/classify.hpp"

namespace lcaccel::bindings {
namespace {

using Weights = py::array_t<float, py::array::c_style | py::array::forcecast>;

Committee make_committee(const Weights& mean, const Weights& deviation,
                         const std::optional<Weights>& softness,
                         const std::vector<std::pair<Weights, Weights>>& layers, bool relu) {
    const auto values = [](const Weights& array) {
        return std::span(array.data(), static_cast<size_t>(array.size()));
    };
    require(mean.size() > 0 && deviation.size() == mean.size() &&
                (!softness || softness->size() == mean.size()),
            "each input needs its scaling");
    require(!layers.empty() && layers[0].first.ndim() == 3, "a committee needs a layer");
    const py::ssize_t members = layers[0].first.shape(0);
    std::vector<Committee::LayerView> views;
    for (py::ssize_t width = mean.size(); const auto& [weight, bias] : layers) {
        require(weight.ndim() == 3 && weight.size() > 0 && weight.shape(0) == members &&
                    weight.shape(2) == width,
                "a layer's weights must be (members, outputs, inputs)");
        width = weight.shape(1);
        require(bias.size() == members * width, "a layer's biases must be (members, outputs)");
        views.push_back({weight.data(), bias.data(), static_cast<size_t>(width)});
    }
    const Committee::Inputs inputs{values(mean), values(deviation),
                                   softness ? values(*softness) : std::span<const float>{}};
    return {inputs, views, static_cast<size_t>(members),
            relu ? Activation::relu : Activation::logistic};
}

// Every member's outputs for every row: (rows, members, outputs).
Array<float> forward(const Committee& committee, const Weights& x, size_t threads) {
    constexpr size_t kRows = 4;
    struct Scratch {
        Committee::Scratch network;
        Buffer<float> rows;
    };
    const size_t inputs = committee.inputs(), members = committee.members(),
                 outputs = committee.outputs();
    require(x.ndim() == 2 && static_cast<size_t>(x.shape(1)) == inputs,
            "the inputs must be (rows, inputs)");
    const auto rows = static_cast<size_t>(x.shape(0));
    Array<float> result({rows, members, outputs});
    const float* const from = x.data();
    float* const to = result.mutable_data();
    const double cost = static_cast<double>(rows * committee.weights()) / 50;
    run<Scratch>((rows + kRows - 1) / kRows, cost, threads, [&](size_t block, Scratch& scratch) {
        const size_t first = block * kRows, count = std::min(kRows, rows - first);
        float* own = scratch.rows.reserve(kRows * inputs);
        std::fill(std::copy_n(from + first * inputs, count * inputs, own), own + kRows * inputs,
                  0.F);
        const float* y = committee.run<kRows>(own, scratch.network);
        for (size_t k = 0; k < count * members; ++k) {
            std::copy_n(y + (k % members * kRows + k / members) * committee.stride(), outputs,
                        to + (first * members + k) * outputs);
        }
    });
    return result;
}

Stage make_stage(const Committee& committee, const std::vector<size_t>& positions) {
    require(positions.size() == committee.inputs() &&
                std::ranges::max(positions) < feature_layout().names.size(),
            "each input must be a native feature");
    return {committee, positions};
}

Setting view_setting(const Weights& values, const Batch& batch) {
    const auto size = static_cast<size_t>(values.size());
    require(size == 1 || size == batch.size, "a setting must be one number, or one for each curve");
    return {std::span(values.data(), size)};
}

// An array for each member of Score, by name, and the candidates' "quick_fits" if there are any.
template <class Model>
py::dict classify(const Batch& batch, const Model& model, size_t threads) {
    py::dict table;
    const auto column = [&]<class T>(const char* name, T /*like*/) {
        auto array = make_array<T>(batch.size);
        table[name] = array;
        return array.mutable_data();
    };
    double* const peak_time = column("peak_time", 0.0);
    float *const probability = column("probability", 0.F), *const spread = column("spread", 0.F),
                 *const variable = column("variable", 0.F);
    std::uint32_t* const n_points = column("n_points", std::uint32_t{});
    std::uint8_t *const status = column("status", std::uint8_t{}), *const other_class =
                                                                       column("other_class",
                                                                              std::uint8_t{});
    bool *const ongoing = column("ongoing", false), *const candidate = column("candidate", false);
    auto fits = std::make_unique<measure::QuickFits>();
    run<Analysis>(batch, 8, threads, [&](size_t i, Analysis& analysis) {
        const Score score = model(analysis, batch, i);
        peak_time[i] = score.peak_time;
        probability[i] = score.probability;
        spread[i] = score.spread;
        variable[i] = score.variable;
        n_points[i] = score.n_points;
        status[i] = static_cast<std::uint8_t>(score.status);
        other_class[i] = score.other_class;
        ongoing[i] = score.ongoing;
        candidate[i] = score.candidate;
        if (score.candidate) {
            fits->add(i).take(analysis.photometry, analysis.lens, analysis.fit);
        }
    });
    if (!fits->empty()) {
        table["quick_fits"] = std::move(fits);
    }
    return table;
}

py::dict classify_paper(const py::tuple& columns, const Stage& stage, const Weights& shift,
                        size_t threads) {
    const Batch batch = view_batch(columns);
    return classify(batch, PaperModel{stage, view_setting(shift, batch)}, threads);
}

py::dict classify_cascade(const py::tuple& columns, const Stage& screen, const Stage& main,
                          float least_bump, float threshold, const Weights& shift, float constant,
                          float variable, size_t threads) {
    const size_t outputs = screen.committee.outputs();
    require(!screen.uses(feature_layout().shape, feature_layout().names.size()),
            "the screen must take only its own features");
    require(outputs > 2 && outputs < 256 && main.committee.outputs() == outputs,
            "the networks must score the same classes");
    const Batch batch = view_batch(columns);
    const Population population{view_setting(shift, batch), constant, variable};
    return classify(batch, CascadeModel(screen, main, {least_bump, threshold}, population),
                    threads);
}

// The features as (curves, features), with each curve's status, points, and weighted mean in its
// fullest band.
py::tuple features(const py::tuple& columns, size_t threads) {
    const Batch batch = view_batch(columns);
    const size_t width = feature_layout().names.size();
    auto table = make_array<float>(batch.size, width);
    auto statuses = make_array<std::uint8_t>(batch.size);
    auto counts = make_array<std::uint32_t>(batch.size);
    auto means = make_array<double>(batch.size);
    float* const rows = table.mutable_data();
    std::uint8_t* const status = statuses.mutable_data();
    std::uint32_t* const count = counts.mutable_data();
    double* const mean = means.mutable_data();
    run<Analysis>(batch, 60, threads, [&](size_t i, Analysis& analysis) {
        status[i] =
            static_cast<std::uint8_t>(measure_features(analysis, batch, i, rows + i * width));
        count[i] = static_cast<std::uint32_t>(analysis.points.size);
        mean[i] = fullest_band_mean(analysis.points);
    });
    return py::make_tuple(table, statuses, counts, means);
}

}  // namespace

void register_search(py::module_& module) {
    module.attr("QUIET_ERROR_SCALE") = kQuietErrorScale;
    py::class_<Committee>(module, "Committee", py::module_local())
        .def(py::init(&make_committee))
        .def("forward", &forward);
    py::class_<Stage>(module, "Stage", py::module_local()).def(py::init(&make_stage));
    module.def("feature_names",
               [] { return std::pair(feature_layout().names, feature_layout().shape); });
    module.def("features", &features);
    module.def("classify_paper", &classify_paper);
    module.def("classify_cascade", &classify_cascade);
}

}  // namespace lcaccel::bindings
