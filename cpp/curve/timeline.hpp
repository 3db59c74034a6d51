// A curve as one sequence.
#pragma once

#include "curve/photometry.hpp"
#include "curve/windows.hpp"

namespace lcaccel {

// The points of all bands in order of time, each in units of its own error.
class Timeline {
  public:
    const std::uint32_t* order = nullptr;  // as Photometry::chronology
    Buffer<float> signal, despiked;
    Windows windows;  // of `despiked`
    size_t size = 0;

    void prepare(Photometry& curve) {
        size = curve.size;
        order = curve.chronology();
        checkpoint(size);
        const auto value = [&](size_t i) { return load(&curve.flux[i]) * load(&curve.weight[i]); };
        in_time_order(curve, order, value, signal.reserve(size + 1), spare_);
        median_of_three(signal.data(), size, despiked.reserve(size));
        windows.build(despiked.data(), size);
    }

    // Where the i-th point in time lies in the Photometry.
    size_t position(size_t i) const { return order != nullptr ? order[i] : i; }

  private:
    Buffer<float> spare_;
};

}  // namespace lcaccel
