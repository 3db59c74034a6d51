// Whether the latest night belongs to the event that the earlier nights showed.
//
// A rise that has not turned over leaves a point lens free enough to bend through a caustic's first
// points, and residuals then show little. So the event is fitted without that night, which also
// gives its true noise, and then with it. The rise in cost is the square of the significance.
#pragma once

#include "measure/anomaly.hpp"
#include "measure/search.hpp"

namespace lcaccel::measure {

class TonightTest {
  public:
    // `whole` has found the best point lens of all the points. May raise `anomaly`.
    void run(const Photometry& curve, const Timeline& line, const Search& whole, Anomaly& anomaly) {
        constexpr double kOver = 1.5;  // Einstein times after t0, when a lens can bend no more
        constexpr size_t kLeastEarlier = 10;
        constexpr float kLeftOut = 1e-4F;   // a weight that no point can overcome
        constexpr double kLoneDoubt = 1.5;  // one point may be a cosmic ray
        const Lens best = whole.lenses[0];
        const double dusk = curve.span - kNoiseLevels[0].days;
        size_t earlier = line.size;
        while (earlier > 0 && curve.time[line.position(earlier - 1)] > dusk) {
            --earlier;
        }
        if (earlier < kLeastEarlier || curve.span > best.t0 + kOver * best.t_E) {
            return;
        }

        search_.resume(whole);
        search_.bins.focus = curve.span + kNoiseLevels[0].days;
        search_.residuals.fix_weights_after(dusk, kLeftOut);
        search_.refer_to<PointLens>(best, PointLens::kBinWidth, true);
        earlier_starts(best, search_.frame, search_.lenses);
        search_.settle<PointLens>(modes_);
        const Lens reference = search_.lenses[0];
        search_.refer_to<PointLens>(reference, PointLens::kBinWidth);
        search_.lenses.resize(1);
        const double without = search_.settle<PointLens>(modes_);

        search_.residuals.fix_weights_after(dusk, 1);
        search_.rebin<PointLens>(reference, PointLens::kBinWidth, Noise::as_before);
        search_.lenses.push_back(best);
        const double with = search_.settle<PointLens>(modes_);

        const double doubt = anomaly.noise * (earlier + 1 == line.size ? kLoneDoubt : 1);
        const double significance = std::sqrt(std::max(with - without, 0.0)) / doubt;
        if (significance > anomaly.significance) {
            anomaly.significance = significance;
            anomaly.time = curve.time[line.position((earlier + line.size) / 2)];
        }
    }

  private:
    Search search_;
    std::vector<Mode<PointLens::kSize>> modes_;
};

}  // namespace lcaccel::measure
