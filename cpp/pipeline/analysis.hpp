// The stages that a curve goes through, and the scratch that one thread needs for them.
#pragma once

#include "curve/loaded.hpp"
#include "features/event.hpp"
#include "features/paper.hpp"
#include "features/screen.hpp"
#include "features/shape.hpp"
#include "kernels/mlp.hpp"

namespace lcaccel {

// The features come in five groups. These are the places in the row where the later four start.
struct FeatureLayout {
    std::vector<std::string> names;
    size_t shape = 0, event = 0, outburst = 0, paper = 0;
};

// The costly groups. A model pays only for those that it uses.
struct FeatureGroups {
    bool shape = true, outburst = true, paper = true;
};

struct Analysis : LoadedCurve {
    LensFitter lens;
    LensFit fit{};
    ShapeFeatures shape;
    EventFeatures event;
    PaperFeatures paper;
    FeatureRow features;
    Buffer<float> inputs;
    Committee::Scratch network;

    // After the timeline is prepared.
    void add_screen_features() {
        features.seek(0);
        screen_features(photometry, timeline, features);
    }

    // After add_screen_features.
    void add_fitted_features(const FeatureLayout& layout, FeatureGroups wanted) {
        fit = lens.run(photometry, timeline);
        if (wanted.shape) {
            shape.compute(photometry, lens, features);
        } else {
            features.seek(layout.event);
        }
        event.compute(photometry, timeline, fit, lens, features);
        if (wanted.outburst) {
            event.compare_outburst(lens, features);
        } else {
            features.seek(layout.paper);
        }
        if (wanted.paper) {
            paper.compute(photometry, photometry.bands[event.leading_band], features);
        }
    }
};

// The kernels name their features as they write them, so any curve will do.
inline FeatureLayout find_feature_layout() {
    const std::array<double, 8> column{0, 1, 2, 3, 4, 5, 6, 7};
    const std::array<std::int64_t, 2> offsets{0, column.size()};
    const Column both{column.data(), true, false};
    FeatureLayout layout;
    const auto analysis = std::make_unique<Analysis>();
    analysis->features = FeatureRow(&layout.names);
    analysis->load({both, both, {}, {}, offsets.data(), 1, false}, 0);
    analysis->timeline.prepare(analysis->photometry);
    analysis->add_screen_features();
    analysis->add_fitted_features(layout, {});
    const auto place = [&](const char* first) {
        return static_cast<size_t>(std::ranges::find(layout.names, first) - layout.names.begin());
    };
    layout.shape = place("star_before");
    layout.event = place("t_E");
    layout.outburst = place("outburst_gain");
    layout.paper = place("x1");
    return layout;
}

inline const FeatureLayout& feature_layout() {
    static const FeatureLayout layout = find_feature_layout();
    return layout;
}

// Writes every feature of a curve, or NaN if it is unusable.
inline Status measure_features(Analysis& analysis, const Batch& batch, size_t curve, float* row) {
    const FeatureLayout& layout = feature_layout();
    const Status status = analysis.load(batch, curve);
    std::fill_n(row, layout.names.size(), kNan<float>);
    if (status == Status::ok) {
        analysis.timeline.prepare(analysis.photometry);
        analysis.add_screen_features();
        analysis.add_fitted_features(layout, {});
        std::copy_n(analysis.features.data(), layout.names.size(), row);
    }
    return status;
}

// The weighted mean of the band with the most points.
inline double fullest_band_mean(const Points& points) {
    return points.size > 0 ? weighted_mean(points, std::ranges::max(points.bands, {}, &Band::size))
                           : kNan<double>;
}

}  // namespace lcaccel
