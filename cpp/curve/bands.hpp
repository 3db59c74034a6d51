// Which of a curve's rows belong to each band.
#pragma once

#include <vector>

#include "numeric/sort.hpp"

namespace lcaccel {

struct Band {
    size_t begin = 0, size = 0;
    std::uint16_t code = 0;
    bool has_errors = false;  // if not, every error is 1
};

class BandFinder {
  public:
    // Adds the bands of one or more rows to an empty list. If each is one run of rows it returns
    // false. If not, they lie in `rows`, which gets each band's rows in rising order.
    bool find(const std::uint16_t* codes, size_t size, std::vector<Band>& bands,
              Buffer<std::uint32_t>& rows) {
        std::int32_t* code = codes_.reserve(size);
        std::copy_n(codes, size, code);
        store(code + size, splat(kNoCode));
        if (add_runs(size, kFewBands, bands)) {
            if (are_distinct(bands)) {
                return false;
            }
            bands.clear();
        }
        if (!pick_each_band(size, bands, rows.reserve(size))) {
            bands.clear();
            sort_rows(size, bands, rows.data());
        }
        return true;
    }

  private:
    static constexpr size_t kStep = kLanes<std::int32_t>;
    static constexpr std::int32_t kNoCode = 1 << 16;
    // With more runs than this the bands are most likely interleaved, and with more bands a sort
    // is quicker than a pass for each.
    static constexpr size_t kFewBands = 16;

    // Adds a band for each run of equal codes, unless there are more than `most`.
    bool add_runs(size_t size, size_t most, std::vector<Band>& bands) {
        const std::int32_t* code = codes_.data();
        std::uint32_t *const ends = ends_.reserve(std::min(size, most)), *last = ends;
        for (size_t i = 0; i < size; i += kStep) {
            const unsigned own = size - i < kStep ? (1U << (size - i)) - 1 : ~0U;
            last = list_lanes(lane_bits(load(code + i) != load(code + i + 1)) & own, i + 1, last);
            if (last > ends + most) {
                return false;
            }
        }
        size_t begin = 0;
        for (const std::uint32_t* end = ends; end < last; begin = *end++) {
            add(bands, begin, *end, code[begin]);
        }
        return true;
    }

    static void add(std::vector<Band>& bands, size_t begin, size_t end, std::int32_t code) {
        Band& band = bands.emplace_back();
        band.begin = begin;
        band.size = end - begin;
        band.code = static_cast<std::uint16_t>(code);
    }

    static bool are_distinct(const std::vector<Band>& bands) {
        bool repeats = false;
        for (size_t a = 1; a < bands.size(); ++a) {
            for (size_t b = 0; b < a; ++b) {
                repeats |= bands[a].code == bands[b].code;
            }
        }
        return !repeats;
    }

    // Each pass lists the rows of one code and finds the next. Gives up if there are many.
    bool pick_each_band(size_t size, std::vector<Band>& bands, std::uint32_t* rows) const {
        const std::int32_t* code = codes_.data();
        std::uint32_t* end = rows;
        for (std::int32_t wanted = 0; wanted != kNoCode;) {
            if (bands.size() == kFewBands) {
                return false;
            }
            checkpoint(size);
            const std::uint32_t* begin = end;
            Ints next = splat(kNoCode);
            for (size_t i = 0; i < size; i += kStep) {
                const Ints own = load(code + i);
                end = list_lanes(lane_bits(own == wanted), i, end);
                next = min(next, (own > wanted) ? own : splat(kNoCode));
            }
            if (end != begin) {
                add(bands, static_cast<size_t>(begin - rows), static_cast<size_t>(end - rows),
                    wanted);
            }
            wanted = fold(next, [](Ints a, Ints b) { return min(a, b); })[0];
        }
        return true;
    }

    void sort_rows(size_t size, std::vector<Band>& bands, std::uint32_t* rows) {
        double* key = keys_.reserve(size);
        for (size_t i = 0; i < size; ++i) {
            key[i] = codes_[i] + static_cast<double>(i) / static_cast<double>(size);
        }
        std::copy_n(sorter_.order(key, size, std::less{}), size, rows);
        std::transform(rows, rows + size, codes_.data(),
                       [&](size_t row) { return static_cast<std::int32_t>(key[row]); });
        add_runs(size, kNoCode, bands);
    }

    Buffer<std::int32_t> codes_;  // and a vector of kNoCode
    Buffer<std::uint32_t> ends_;
    Buffer<double> keys_;
    Sorter sorter_;
};

}  // namespace lcaccel
