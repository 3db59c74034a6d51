// A curve taken from the batch, or the reason why it cannot be used.
#pragma once

#include "curve/timeline.hpp"

namespace lcaccel {

// The order is that of STATUSES in Python.
enum class Status : std::uint8_t { ok, empty, too_few_points, no_time_span, too_many_points };

inline constexpr size_t kLeastPoints = 5;

struct LoadedCurve {
    Points points;
    Photometry photometry;
    Timeline timeline;  // the caller prepares it

    // The later stages need Status::ok.
    Status load(const Batch& batch, size_t curve) {
        points.read(batch, curve);
        points.sort();
        photometry.prepare(points, Lookahead(batch, curve + 1));
        if (points.size == 0) {
            return batch.rows(curve) > kMaxPoints ? Status::too_many_points : Status::empty;
        }
        if (photometry.size < kLeastPoints) {
            return Status::too_few_points;
        }
        return photometry.span > 1e-9 ? Status::ok : Status::no_time_span;
    }
};

}  // namespace lcaccel
