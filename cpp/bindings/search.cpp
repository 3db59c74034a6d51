// The features, the committee and the two classifiers.
#include <pybind11/stl.h>

#include "bindings/common.hpp"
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

template <class Model>
Array<std::uint8_t> classify(const py::tuple& columns, const Model& model, size_t threads) {
    static_assert(sizeof(Score) == 32);
    const Batch batch = view_batch(columns);
    const auto records = make_records<Score>(batch.size);
    run<Analysis>(batch, 8, threads, [&](size_t i, Analysis& analysis) {
        records.second[i] = model(analysis, batch, i);
    });
    return records.first;
}

const FeatureNames& names() {
    static const FeatureNames known = feature_names();
    return known;
}

Array<std::uint8_t> classify_paper(const py::tuple& columns, const Committee& committee,
                                   float shift, size_t threads) {
    require(committee.inputs() == 5, "the committee must take the five inputs");
    return classify(columns, PaperModel{committee, shift}, threads);
}

Array<std::uint8_t> classify_cascade(const py::tuple& columns, const Committee& screen,
                                     const Committee& committee, float threshold, float shift,
                                     size_t threads) {
    require(screen.inputs() == names().screen && committee.inputs() == names().all.size(),
            "the networks must take the native features");
    require(
        screen.outputs() > 2 && screen.outputs() < 256 && committee.outputs() == screen.outputs(),
        "the networks must score the same classes");
    return classify(columns, CascadeModel{screen, committee, threshold, shift}, threads);
}

// The features as (curves, features), with each curve's status, points, and weighted mean in its
// fullest band.
py::tuple features(const py::tuple& columns, size_t threads) {
    const Batch batch = view_batch(columns);
    const size_t width = names().all.size();
    auto table = make_array<float>(batch.size, width);
    auto statuses = make_array<std::uint8_t>(batch.size);
    auto counts = make_array<std::uint32_t>(batch.size);
    auto means = make_array<double>(batch.size);
    float* const rows = table.mutable_data();
    std::uint8_t* const status = statuses.mutable_data();
    std::uint32_t* const count = counts.mutable_data();
    double* const mean = means.mutable_data();
    run<Analysis>(batch, 60, threads, [&](size_t i, Analysis& analysis) {
        const Points& points = analysis.points;
        const Status loaded = analysis.load(batch, i);
        status[i] = static_cast<std::uint8_t>(loaded);
        count[i] = static_cast<std::uint32_t>(points.size);
        mean[i] = points.size > 0
                      ? weighted_mean(points, std::ranges::max(points.bands, {}, &Band::size))
                      : kNan<double>;
        std::fill_n(rows + i * width, width, kNan<float>);
        if (loaded == Status::ok) {
            analysis.add_screen_features();
            analysis.add_event_features();
            std::copy_n(analysis.features.data(), width, rows + i * width);
        }
    });
    return py::make_tuple(table, statuses, counts, means);
}

}  // namespace

void register_search(py::module_& module) {
    py::class_<Committee>(module, "Committee", py::module_local())
        .def(py::init(&make_committee))
        .def("forward", &forward);
    module.def("feature_names", [] { return std::pair(names().all, names().screen); });
    module.def("features", &features);
    module.def("classify_paper", &classify_paper);
    module.def("classify_cascade", &classify_cascade);
}

}  // namespace lcaccel::bindings
