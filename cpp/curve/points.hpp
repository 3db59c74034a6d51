// One curve's usable points, copied out of the batch as doubles and grouped by band.
#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <tuple>
#include <vector>

#include "numeric/sort.hpp"
#include "support/batch.hpp"

namespace lcaccel {

struct Band {
    size_t begin = 0, size = 0;
    std::uint16_t code = 0;
    bool has_errors = false;  // if not, every error is 1
};

class Points {
  public:
    Buffer<double> time, value, error;
    std::vector<Band> bands;  // none is empty
    size_t size = 0, input_rows = 0;
    bool is_mag = false;

    // A curve past the limit is left empty.
    void load(const Batch& batch, size_t curve) {
        const size_t first = batch.first_row(curve);
        size = input_rows = batch.rows(curve) <= kMaxPoints ? batch.rows(curve) : 0;
        is_mag = batch.is_mag;
        moved_ = false;
        bands.clear();
        if (size == 0) {
            return;
        }
        const bool has_errors = batch.error.data != nullptr;
        widen(batch.time, first, time.reserve(size));
        widen(batch.value, first, value.reserve(size));
        widen(batch.error, first, error.reserve(size));
        const auto* codes =
            batch.band.data != nullptr ? batch.band.from<std::uint16_t>(first) : nullptr;
        batch.prefetch(curve + 1);
        if (!all_usable() || !find_runs(codes, has_errors)) {
            regroup(codes, has_errors);
        }
    }

    // Sorts each band, and drops exact copies of a point, which would make the noise seem nothing.
    void sort() {
        if (order_by_time()) {
            drop_copies();
        }
    }

    // Sorts each band by time. Ties go by brightness, so that the order of the rows has no effect.
    // Returns false if every band's times already rose strictly.
    bool order_by_time() {
        bool any_unsorted = false;
        for (const Band& band : bands) {
            const double* t = &time[band.begin];
            Doubles step = splat(1.0);
            for_vectors<double>(band.size - 1, [&](size_t i, auto inside) {
                step = min(step, inside(lcaccel::load(t + i + 1) - lcaccel::load(t + i), 1));
            });
            if (lane_bits(step <= 0) == 0) {
                continue;
            }
            any_unsorted = true;
            const double *v = &value[band.begin], *e = &error[band.begin], sign = is_mag ? -1 : 1;
            const auto before = [&](size_t a, size_t b) {
                return std::tuple(sign * v[a], e[a]) < std::tuple(sign * v[b], e[b]);
            };
            if (!std::exchange(moved_, true)) {
                std::iota(rows_.reserve(size), rows_.reserve(size) + size, 0U);
            }
            if (lane_bits(step < 0) == 0 && settle_ties(band, before)) {
                continue;
            }
            const std::uint32_t* order = sorter_.order(t, band.size, before);
            gather(band.begin, order, band.size);
            std::uint32_t* rows = &rows_[band.begin];
            std::copy_n(rows, band.size, slots_.reserve(band.size));
            std::transform(order, order + band.size, rows, [&](size_t i) { return slots_[i]; });
        }
        return any_unsorted;
    }

    // Which of the curve's rows point i came from.
    size_t row(size_t i) const { return moved_ ? rows_[i] : i; }

  private:
    // Magnitudes and their errors past these are sentinels, such as -99, 99.99 and 9.999. Times
    // and fluxes past them are fill values, such as the largest float.
    static constexpr double kMagLimit = 50, kMagErrorLimit = 9.9, kFluxLimit = 1e100,
                            kTimeLimit = 1e15;
    // From NumPy's fill value, 1e20, up, fluxes are real if they are all there is, as luminosities
    // are, or continue the rest of their band. They are not if this far above it.
    static constexpr double kLeastFill = 0.99e20, kFillGap = 1e6;
    static constexpr unsigned kMostRuns = 8;  // with more, the bands are most likely interleaved

    void widen(const Column& column, size_t first, double* to) const {
        checkpoint(size);
        const auto copy = [&](const auto* from) {
            if (size < kLanes<double>) {
                std::copy_n(from, size, to);
                return;
            }
            const size_t last = size - kLanes<double>;
            store(to + last, load_wide(from + last));
            for (size_t i = 0; i < last; i += kLanes<double>) {
                store(to + i, load_wide(from + i));
            }
        };
        if (column.data == nullptr) {
            for_vectors<double>(size,
                                [&](size_t i, auto /*inside*/) { store(to + i, splat(1.0)); });
        } else if (column.is_double) {
            copy(column.from<double>(first));
        } else {
            copy(column.from<float>(first));
        }
    }

    // 1 in the lanes whose point can be used, else 0.
    LCACCEL_INLINE Doubles usable(size_t i, double flux_limit) const {
        const Doubles e = lcaccel::load(&error[i]), no{};
        Doubles so_far = abs(lcaccel::load(&time[i])) < kTimeLimit ? splat(1.0) : no;
        so_far = abs(lcaccel::load(&value[i])) < (is_mag ? kMagLimit : flux_limit) ? so_far : no;
        so_far = e > 1 / kFluxLimit ? so_far : no;
        return e < (is_mag ? kMagErrorLimit : kFluxLimit) ? so_far : no;
    }

    bool all_usable() const {
        Doubles all = splat(1.0);
        for_vectors<double>(
            size, [&](size_t i, auto inside) { all = min(all, inside(usable(i, kLeastFill), 1)); });
        return lane_bits(all == 0) == 0;
    }

    // Finds the bands if each is already one run of rows.
    bool find_runs(const std::uint16_t* codes, bool has_errors) {
        if (codes == nullptr) {
            bands.push_back({0, size, 0, has_errors});
            return true;
        }
        unsigned changes = 0;
        for (size_t i = 1; i < size; ++i) {
            changes += codes[i] != codes[i - 1] ? 1 : 0;
        }
        if (changes > kMostRuns) {
            return false;
        }
        for (size_t begin = 0; begin < size; begin += bands.back().size) {
            const std::uint16_t code = codes[begin];
            if (std::ranges::any_of(bands, [&](const Band& band) { return band.code == code; })) {
                return false;
            }
            const auto* end = changes-- == 0 ? codes + size
                                             : std::find_if(codes + begin, codes + size,
                                                            [&](auto c) { return c != code; });
            bands.push_back({begin, static_cast<size_t>(end - codes) - begin, code, has_errors});
        }
        std::ranges::sort(bands, {}, &Band::code);
        return true;
    }

    // Drops the unusable points, and moves each band's together.
    void regroup(const std::uint16_t* codes, bool has_errors) {
        const std::uint32_t* slot = assign_bands(codes);
        if (!is_mag) {
            blank_fill_values(slot);
        }
        unsigned missing = 0;
        for_vectors<double>(size, [&](size_t i, auto inside) {
            missing |= lane_bits(~(inside(lcaccel::load(&error[i])) >= -kInfinity<double>));
        });
        for (size_t i = 0; missing > 0 && i < size; ++i) {
            bands[slot[i]].has_errors |= !std::isnan(error[i]) && !std::isnan(value[i]);
        }
        for (size_t i = 0; missing > 0 && i < size; ++i) {
            error[i] = bands[slot[i]].has_errors ? error[i] : 1;
        }
        double* keep = spare_.reserve(size);
        for_vectors<double>(
            size, [&](size_t i, auto /*inside*/) { store(keep + i, usable(i, kFluxLimit)); });
        for (size_t i = 0; i < size; ++i) {
            bands[slot[i]].size += keep[i] > 0 ? 1 : 0;
        }
        std::ranges::sort(codes_seen_);
        size_t kept = 0;
        for (const std::uint16_t code : codes_seen_) {
            Band& band = bands[slot_of_code_[code]];
            band.has_errors = has_errors && (missing == 0 || band.has_errors);
            band.begin = kept;
            kept += std::exchange(band.size, 0);
        }
        std::uint32_t* rows = rows_.reserve(size);
        for (std::uint32_t i = 0; i < size; ++i) {
            if (keep[i] > 0) {
                Band& band = bands[slot[i]];
                rows[band.begin + band.size++] = i;
            }
        }
        size = kept;
        moved_ = true;
        gather(0, rows, size);
        std::erase_if(bands, [](const Band& band) { return band.size == 0; });
        std::ranges::sort(bands, {}, &Band::code);
    }

    void blank_fill_values(const std::uint32_t* slot) {
        unsigned huge = 0;
        for_vectors<double>(size, [&](size_t i, auto inside) {
            huge |= lane_bits(abs(inside(lcaccel::load(&value[i]))) >= kLeastFill);
        });
        if (huge == 0) {
            return;
        }
        double *below = spare_.reserve(2 * bands.size()), *above = below + bands.size();
        std::fill_n(below, bands.size(), 0);
        std::fill_n(above, bands.size(), kInfinity<double>);
        for (size_t i = 0; i < size; ++i) {
            if (const double v = std::abs(value[i]); v < kLeastFill) {
                below[slot[i]] = std::max(below[slot[i]], v);
            } else if (v >= kLeastFill) {
                above[slot[i]] = std::min(above[slot[i]], v);
            }
        }
        for (size_t i = 0; i < size; ++i) {
            const double rest = below[slot[i]];
            if (std::abs(value[i]) >= kLeastFill && rest > 0 && above[slot[i]] > kFillGap * rest) {
                value[i] = std::numeric_limits<double>::quiet_NaN();
            }
        }
    }

    // Keeps the first row of each run of equal points. Equal includes a number and its float32,
    // which is what a text file and its binary copy hold.
    void drop_copies() {
        const auto same = [](double a, double b) {
            const auto narrowed = [](double x) { return double{static_cast<float>(x)}; };
            return a == b || narrowed(a) == b || a == narrowed(b);
        };
        for (Band& band : bands) {
            const double *first = &time[band.begin], *last = first + band.size;
            const auto tie = static_cast<size_t>(std::adjacent_find(first, last) - first);
            size_t kept = band.begin + tie;
            for (size_t i = kept + 1; i < band.begin + band.size; ++i) {
                if (time[i] == time[kept] && same(value[i], value[kept]) &&
                    same(error[i], error[kept])) {
                    rows_[kept] = std::min(rows_[kept], rows_[i]);
                } else {
                    move_point(i, ++kept);
                }
            }
            band.size = std::min(band.size, kept + 1 - band.begin);
        }
        close_gaps();
    }

    // Moves the bands together again, after some have shrunk.
    void close_gaps() {
        std::ranges::sort(bands, {}, &Band::begin);
        size = 0;
        for (Band& band : bands) {
            for (size_t i = 0; band.begin != size && i < band.size; ++i) {
                move_point(band.begin + i, size + i);
            }
            band.begin = size;
            size += band.size;
        }
        std::ranges::sort(bands, {}, &Band::code);
    }

    void move_point(size_t from, size_t to) {
        time[to] = time[from];
        value[to] = value[from];
        error[to] = error[from];
        rows_[to] = rows_[from];
    }

    // Makes an empty band for each code, and gives each row's place among them.
    const std::uint32_t* assign_bands(const std::uint16_t* codes) {
        bands.clear();
        codes_seen_.clear();
        std::uint32_t* slot = slots_.reserve(size);
        for (size_t i = 0; i < size; ++i) {
            const std::uint16_t code = codes != nullptr ? codes[i] : 0;
            if (code >= slot_of_code_.size()) {
                slot_of_code_.resize(code + size_t{1});
            }
            // An entry left by an earlier curve does not point back at its own code.
            std::uint32_t& known = slot_of_code_[code];
            if (known >= codes_seen_.size() || codes_seen_[known] != code) {
                known = static_cast<std::uint32_t>(codes_seen_.size());
                codes_seen_.push_back(code);
                bands.push_back({0, 0, code, false});
            }
            slot[i] = known;
        }
        return slot;
    }

    // Orders the few equal times of a band that is otherwise sorted, as float32 dates make them.
    // Gives up if that takes more swaps than there are points.
    template <class Before>
    bool settle_ties(const Band& band, Before before) {
        const double* t = &time[band.begin];
        size_t swaps = 0;
        for_vectors<double>(band.size - 1, [&](size_t first, auto inside) {
            const Doubles step = inside(lcaccel::load(t + first + 1) - lcaccel::load(t + first), 1);
            for_lanes(lane_bits(step == 0), first + 1, [&](size_t i) {
                for (; i > 0 && t[i] == t[i - 1] && before(i, i - 1) && ++swaps < band.size; --i) {
                    const size_t at = band.begin + i;
                    std::swap(value[at], value[at - 1]);
                    std::swap(error[at], error[at - 1]);
                    std::swap(rows_[at], rows_[at - 1]);
                }
            });
        });
        return swaps < band.size;
    }

    void gather(size_t begin, const std::uint32_t* order, size_t count) {
        double* spare = spare_.reserve(count);
        for (double* column : {&time[begin], &value[begin], &error[begin]}) {
            checkpoint(count);
            std::transform(order, order + count, spare, [&](size_t i) { return column[i]; });
            std::copy_n(spare, count, column);
        }
    }

    Sorter sorter_;
    Buffer<double> spare_;
    Buffer<std::uint32_t> rows_, slots_;
    std::vector<std::uint32_t> slot_of_code_;
    std::vector<std::uint16_t> codes_seen_;
    bool moved_ = false;
};

// Fills one curve's part of a mask over the batch's rows. A curve past the limit is left whole, so
// that a search can still say why it has no result.
inline void mark_usable(const Batch& batch, size_t curve, Points& points, bool* mask) {
    points.load(batch, curve);
    points.sort();
    bool* const own = mask + batch.first_row(curve);
    const bool whole = points.size == points.input_rows;
    std::fill_n(own, batch.rows(curve), whole);
    for (size_t i = 0; !whole && i < points.size; ++i) {
        own[points.row(i)] = true;
    }
}

// The mean of a band's values, weighted by the inverse square of their errors.
inline double weighted_mean(const Points& points, const Band& band) {
    const double* value = &points.value[band.begin];
    const double* error = &points.error[band.begin];
    Doubles weights{}, total{};
    for_vectors<double>(band.size, [&](size_t i, auto inside) {
        const Doubles weight = inside(1 / square(load(error + i)));
        weights += weight;
        total += weight * inside(load(value + i) - value[0]);
    });
    return value[0] + sum(total) / sum(weights);
}

}  // namespace lcaccel
