// What a measurement takes from the quick fit. The classifier has made that fit already, and keeps
// this much of it for each candidate.
#pragma once

#include <map>
#include <mutex>

#include "kernels/lens_fit.hpp"

namespace lcaccel::measure {

struct QuickFit {
    double t0 = 0, t_E = 0, u0 = 0;  // on the Photometry's time axis
    std::vector<float> weight;       // of each place in the Photometry; 0 for an outlier

    // `fit` is what the fitter's last run gave, on this curve.
    void take(const Photometry& curve, const LensFitter& lens, const LensFit& fit) {
        t0 = lens.best.at[LensShape::kT0];
        t_E = fit.t_E;
        u0 = fit.u0;
        weight.assign(lens.fitter.weight.data(), lens.fitter.weight.data() + curve.padded);
    }
};

// The quick fits of some curves of one batch.
class QuickFits {
  public:
    // Makes an empty one. Threads may do so at once, each for its own curves.
    QuickFit& add(size_t curve) {
        const std::lock_guard lock(mutex_);
        return fits_[curve];
    }

    // Null if there is none.
    const QuickFit* find(size_t curve) const {
        const auto found = fits_.find(curve);
        return found != fits_.end() ? &found->second : nullptr;
    }

    bool empty() const { return fits_.empty(); }

  private:
    std::map<size_t, QuickFit> fits_;
    std::mutex mutex_;
};

}  // namespace lcaccel::measure
