// The stages that a curve goes through, and the scratch that one thread needs for them.
#pragma once

#include "curve/loaded.hpp"
#include "features/event.hpp"
#include "features/paper.hpp"
#include "features/screen.hpp"
#include "kernels/mlp.hpp"

namespace lcaccel {

struct Analysis : LoadedCurve {
    LensFitter lens;
    EventFeatures event;
    PaperFeatures paper;
    FeatureRow features;
    Committee::Scratch network;

    void add_screen_features() {
        features.clear();
        timeline.prepare(photometry);
        screen_features(photometry, timeline, features);
    }

    // After add_screen_features.
    LensFit add_event_features() {
        const LensFit fit = lens.run(photometry, timeline);
        event.compute(photometry, timeline, fit, lens, features);
        paper.compute(photometry, photometry.bands[event.leading_band], features);
        return fit;
    }
};

struct FeatureNames {
    std::vector<std::string> all;
    size_t screen = 0;  // how many of them the screen sees
};

// The kernels name their features as they write them, so any curve will do.
inline FeatureNames feature_names() {
    const std::array<double, 8> column{0, 1, 2, 3, 4, 5, 6, 7};
    const std::array<std::int64_t, 2> offsets{0, column.size()};
    const Column both{column.data(), true, false};
    FeatureNames names;
    Analysis analysis;
    analysis.features = FeatureRow(&names.all);
    analysis.load({both, both, {}, {}, offsets.data(), 1, false}, 0);
    analysis.add_screen_features();
    names.screen = names.all.size();
    analysis.add_event_features();
    return names;
}

}  // namespace lcaccel
