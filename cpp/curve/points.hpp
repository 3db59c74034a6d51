// One curve's usable points, copied out of the batch as doubles and grouped by band.
#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "curve/bands.hpp"
#include "support/batch.hpp"

namespace lcaccel {

class Points {
  public:
    Buffer<double> time, value, error;
    std::vector<Band> bands;  // in order of their codes; none is empty
    size_t size = 0, input_rows = 0;
    bool is_mag = false;

    // Reads a curve, and asks memory for the start of the next.
    void load(const Batch& batch, size_t curve) {
        read(batch, curve);
        batch.prefetch(curve + 1);
    }

    // A curve past the limit is left empty.
    void read(const Batch& batch, size_t curve) {
        const size_t first = batch.first_row(curve);
        size = input_rows = batch.rows(curve) <= kMaxPoints ? batch.rows(curve) : 0;
        is_mag = batch.is_mag;
        moved_ = false;
        bands.clear();
        if (size == 0) {
            return;
        }
        if (batch.band.data == nullptr) {
            bands.push_back({0, size});
        } else {
            moved_ = finder_.find(batch.band.from<std::uint16_t>(first), size, bands, rows_);
        }
        widen(batch.time, first, time.reserve(size));
        widen(batch.value, first, value.reserve(size));
        widen(batch.error, first, error.reserve(size));
        for (Band& band : bands) {
            band.has_errors = batch.error.data != nullptr;
        }
        if (!all_usable()) {
            drop_unusable();
        }
        if (!std::ranges::is_sorted(bands, {}, &Band::code)) {
            std::ranges::sort(bands, {}, &Band::code);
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
        if (bands_rise()) {
            return false;
        }
        keep_rows();
        for (const Band& band : bands) {
            const double step = least_step(&time[band.begin], band.size);
            if (step < 0) {
                sort_points(band.begin, band.size);
            } else if (step == 0) {  // as float32 dates make them
                for_ties(&time[band.begin], band.size, [&](size_t first, size_t count) {
                    order_tied(band.begin + first, count);
                });
            }
        }
        return true;
    }

    // Which of the curve's rows point i came from.
    size_t row(size_t i) const { return moved_ ? rows_[i] : i; }
    // The same for all the points, or null if none has moved.
    const std::uint32_t* rows() const { return moved_ ? rows_.data() : nullptr; }

  private:
    // Magnitudes and their errors past these are sentinels, such as -99, 99.99 and 9.999. Times
    // and fluxes past them are fill values, such as the largest float.
    static constexpr double kMagLimit = 50, kMagErrorLimit = 9.9, kFluxLimit = 1e100,
                            kTimeLimit = 1e15;
    // From NumPy's fill value, 1e20, up, fluxes are real if they are all there is, as luminosities
    // are, or continue the rest of their band. They are not if this far above it.
    static constexpr double kLeastFill = 0.99e20, kFillGap = 1e6;
    static constexpr unsigned kWholeVector = (1U << kLanes<double>)-1;  // as lane_bits

    void widen(const Column& column, size_t first, double* to) const {
        checkpoint(size);
        const auto copy = [&](const auto* from) {
            if (moved_) {
                gather(from, rows_.data(), size, to);
                return;
            }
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

    // Starts to record the rows, before any point moves.
    void keep_rows() {
        if (!std::exchange(moved_, true)) {
            count_from(0, size, rows_.reserve(size));
        }
    }

    // Gives a function of a position: a bit for each point of the vector there that can be used.
    auto usable(double flux_limit) const {
        return [t = time.data(), v = value.data(), e = error.data(),
                most_value = is_mag ? kMagLimit : flux_limit,
                most_error = is_mag ? kMagErrorLimit : kFluxLimit](size_t i) {
            const Doubles sigma = lcaccel::load(e + i);
            return lane_bits((abs(lcaccel::load(t + i)) < kTimeLimit) &
                             (abs(lcaccel::load(v + i)) < most_value) & (sigma > 1 / kFluxLimit) &
                             (sigma < most_error));
        };
    }

    // The first point from `begin` on that cannot be used, or `end`.
    size_t next_unusable(size_t begin, size_t end, double flux_limit) const {
        const auto good = usable(flux_limit);
        for (size_t i = begin; i < end; i += kLanes<double>) {
            if (const unsigned bits = good(i); bits != kWholeVector) {
                return std::min(i + static_cast<size_t>(std::countr_one(bits)), end);
            }
        }
        return end;
    }

    bool all_usable() const { return next_unusable(0, size, kLeastFill) == size; }

    // The bands are still in order of their places.
    void drop_unusable() {
        keep_rows();
        const auto good = usable(kFluxLimit);
        size_t kept = 0;
        for (Band& band : bands) {
            checkpoint(band.size);
            repair(band);
            const size_t end = band.begin + band.size;
            size_t i = std::exchange(band.begin, kept);
            for (; i < end; i += kLanes<double>) {
                const unsigned own = end - i < kLanes<double> ? (1U << (end - i)) - 1 : ~0U;
                if (const unsigned bits = good(i) & own; bits == kWholeVector) {
                    move_points<kLanes<double>>(i, kept);
                    kept += kLanes<double>;
                } else {
                    for_lanes(bits, i, [&](size_t point) { move_points<1>(point, kept++); });
                }
            }
            band.size = kept - band.begin;
        }
        size = kept;
        std::erase_if(bands, [](const Band& band) { return band.size == 0; });
    }

    // Blanks a band's fill values, and gives it errors of 1 if none of its values has any.
    void repair(Band& band) {
        const std::span values(&value[band.begin], band.size),
            errors(&error[band.begin], band.size);
        if (!is_mag) {
            blank_fill_values(values);
        }
        size_t i = 0;
        while (i < band.size && (std::isnan(errors[i]) || std::isnan(values[i]))) {
            ++i;
        }
        if (i == band.size) {
            band.has_errors = false;
            std::ranges::fill(errors, 1);
        }
    }

    static void blank_fill_values(std::span<double> values) {
        unsigned huge = 0;
        for_vectors<double>(values.size(), [&](size_t i, auto inside) {
            huge |= lane_bits(abs(inside(lcaccel::load(&values[i]))) >= kLeastFill);
        });
        if (huge == 0) {
            return;
        }
        double below = 0, above = kInfinity<double>;
        for (const double each : values) {
            if (const double v = std::abs(each); v < kLeastFill) {
                below = std::max(below, v);
            } else if (v >= kLeastFill) {
                above = std::min(above, v);
            }
        }
        if (below > 0 && above > kFillGap * below) {
            std::ranges::replace_if(
                values, [](double v) { return std::abs(v) >= kLeastFill; }, kNan<double>);
        }
    }

    // Whether every band's times rise strictly: they may fall only where a band begins.
    bool bands_rise() const {
        if (size == 0) {
            return true;
        }
        const double* t = time.data();
        Mask<double> falls{};
        for_vectors<double>(size - 1, [&](size_t i, auto inside) {
            falls -= inside(lcaccel::load(t + i + 1) - lcaccel::load(t + i), 1) <= 0;
        });
        std::int64_t allowed = 0;
        for (const Band& band : bands) {
            allowed += band.begin > 0 && t[band.begin] <= t[band.begin - 1] ? 1 : 0;
        }
        return sum(falls) == allowed;
    }

    // Keeps the first row of each run of equal points. Equal includes a number and its float32,
    // which is what a text file and its binary copy hold.
    void drop_copies() {
        const auto same = [](double a, double b) {
            const auto narrowed = [](double x) { return double{static_cast<float>(x)}; };
            return a == b || narrowed(a) == b || a == narrowed(b);
        };
        for (Band& band : bands) {
            size_t kept = first_likely_copy(band);
            for (size_t i = kept + 1; i < band.begin + band.size; ++i) {
                if (time[i] == time[kept] && same(value[i], value[kept]) &&
                    same(error[i], error[kept])) {
                    rows_[kept] = std::min(rows_[kept], rows_[i]);
                } else {
                    move_points<1>(i, ++kept);
                }
            }
            band.size = std::min(band.size, kept + 1 - band.begin);
        }
        close_gaps();
    }

    // The first point whose next has its time and, as a float, its value; else the band's last.
    size_t first_likely_copy(const Band& band) const {
        const double *t = time.data(), *v = value.data();
        const size_t last = band.begin + band.size - 1;
        const auto narrowed = [&](size_t i) {
            return narrow<float>([&](size_t k) { return lcaccel::load(v + i + k); });
        };
        for (size_t i = band.begin; i < last; i += kLanes<float>) {
            const auto ties = [&](size_t k) {
                return lane_bits(lcaccel::load(t + i + k) == lcaccel::load(t + i + k + 1)) << k;
            };
            const unsigned alike = lane_bits(narrowed(i) == narrowed(i + 1));
            if (const unsigned both = (ties(0) | ties(kLanes<double>)) & alike; both != 0) {
                return std::min(i + static_cast<size_t>(std::countr_zero(both)), last);
            }
        }
        return last;
    }

    // Moves the bands together again, after some have shrunk.
    void close_gaps() {
        std::ranges::sort(bands, {}, &Band::begin);
        size = 0;
        for (Band& band : bands) {
            for (size_t i = 0; band.begin != size && i < band.size; ++i) {
                move_points<1>(band.begin + i, size + i);
            }
            band.begin = size;
            size += band.size;
        }
        std::ranges::sort(bands, {}, &Band::code);
    }

    template <size_t Count>
    LCACCEL_INLINE void move_points(size_t from, size_t to) {
        const auto move = [&]<class T>(T* column) {
            using Part [[gnu::vector_size(Count * sizeof(T)), gnu::aligned(sizeof(T))]] = T;
            *reinterpret_cast<Part*>(column + to) = *reinterpret_cast<Part*>(column + from);
        };
        move(time.data());
        move(value.data());
        move(error.data());
        move(rows_.data());
    }

    // Whether point a comes before point b, of the same time.
    bool wins_tie(size_t a, size_t b) const {
        const double sign = is_mag ? -1 : 1;
        return value[a] != value[b] ? sign * value[a] < sign * value[b] : error[a] < error[b];
    }

    // By insertion if they are few.
    void order_tied(size_t begin, size_t count) {
        constexpr size_t kFew = 8;
        if (count > kFew) {
            sort_points(begin, count);
            return;
        }
        for (size_t last = begin + 1; last < begin + count; ++last) {
            for (size_t i = last; i > begin; --i) {
                // An exchange with itself is quicker than a branch.
                const size_t other = i - (wins_tie(i, i - 1) ? 1 : 0);
                std::swap(value[i], value[other]);
                std::swap(error[i], error[other]);
                std::swap(rows_[i], rows_[other]);
            }
        }
    }

    void sort_points(size_t begin, size_t count) {
        const std::uint32_t* order = sorter_.order(&time[begin], count, [&](size_t a, size_t b) {
            return wins_tie(begin + a, begin + b);
        });
        const auto rearrange = [&]<class T>(Buffer<T>& column, Buffer<T>& spare) {
            checkpoint(count);
            gather(&column[begin], order, count, spare.reserve(count));
            if (count == size) {
                std::swap(column, spare);
            } else {
                std::copy_n(spare.data(), count, &column[begin]);
            }
        };
        for (Buffer<double>* column : {&time, &value, &error}) {
            rearrange(*column, spare_);
        }
        rearrange(rows_, spare_rows_);
    }

    BandFinder finder_;
    Sorter sorter_;
    Buffer<double> spare_;
    Buffer<std::uint32_t> rows_, spare_rows_;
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
