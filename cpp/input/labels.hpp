// Ids and band names, compared as bytes: where a column changes, and a code for each entry.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace lcaccel {

// Label i is bytes[start(i), start(i + 1)). Rows must pass `check` before they are read.
template <class Start>
struct Labels {
    std::string_view bytes;
    std::size_t size;
    Start start;

    std::size_t length(std::size_t i) const { return start(i + 1) - start(i); }
    std::string_view operator[](std::size_t i) const {
        return {bytes.data() + start(i), length(i)};
    }

    void check(std::size_t first, std::size_t last) const {
        unsigned wrong = start(last) > bytes.size() ? 1 : 0;
        for (std::size_t i = first; i < last; ++i) {
            wrong |= start(i + 1) < start(i) ? 1U : 0U;
        }
        if (wrong != 0) {
            throw std::invalid_argument("edges must rise, within the bytes");
        }
    }
};

// Appends the rows of [first, last) whose label differs from the one before. Row 0 does.
template <class Start>
void find_runs(const Labels<Start>& labels, std::size_t first, std::size_t last,
               std::vector<std::int64_t>& starts) {
    constexpr std::size_t kStep = 16;
    if (first == 0 && last > 0) {
        starts.push_back(static_cast<std::int64_t>(first++));
    }
    for (; first < last; first += kStep) {
        const std::size_t end = std::min(first + kStep, last);
        const std::string_view before = labels[first - 1];
        std::size_t uneven = 0;
        for (std::size_t i = first; i < end; ++i) {
            uneven |= labels.length(i) ^ before.size();
        }
        // Labels of one length are all equal if their bytes equal themselves, shifted by one label.
        const std::size_t span = (end - first) * before.size();
        if (uneven == 0 && std::memcmp(before.data(), before.data() + before.size(), span) == 0) {
            continue;
        }
        for (std::size_t i = first; i < end; ++i) {
            if (labels[i] != labels[i - 1]) {
                starts.push_back(static_cast<std::int64_t>(i));
            }
        }
    }
}

// Gives labels codes that hold within a block of rows. A block has no more rows than there are
// codes, so no column can overflow them.
class LabelCoder {
  public:
    static constexpr std::size_t kBlock = 1U << 16U;

    // Fills codes[first, last), and appends the row at which each code was first given.
    template <class Start>
    void code(const Labels<Start> labels, std::size_t first, std::size_t last, std::uint16_t* codes,
              std::vector<std::int64_t>& rows) {
        Slot* const slots = slots_.data();
        const std::size_t base = rows.size();
        for (std::size_t i = first; i < last; ++i) {
            const std::string_view label = labels[i];
            const std::uint64_t key = key_of(label, labels.bytes.size() - labels.start(i));
            Slot& slot = slots[(key * 0x9E3779B97F4A7C15) >> (64 - kBits)];
            const bool known = slot.key == key && slot.row >= first && slot.row < i &&
                               (label.size() < sizeof key || labels[slot.row] == label);
            // Two labels that share a slot evict each other. That costs codes, but none is wrong.
            if (!known) [[unlikely]] {
                slot = {key, i, static_cast<std::uint16_t>(rows.size() - base)};
                rows.push_back(static_cast<std::int64_t>(i));
            }
            codes[i] = slot.code;
        }
    }

    // Replaces the codes of the block that starts at `first` by table[k], for the label of rows[k].
    static void recode(std::span<std::uint16_t> codes, std::size_t first,
                       std::span<const std::int64_t> rows, const std::uint16_t* table) {
        const auto block = codes.subspan(first, std::min(kBlock, codes.size() - first));
        const auto own = std::ranges::lower_bound(rows, static_cast<std::int64_t>(first));
        const std::uint16_t most = std::reduce(block.begin(), block.end(), std::uint16_t{0},
                                               [](auto a, auto b) { return std::max(a, b); });
        if (most >= rows.end() - own) {
            throw std::invalid_argument("a code has no row");
        }
        const std::uint16_t* const to = table + (own - rows.begin());
        std::ranges::transform(block, block.begin(), [to](auto code) { return to[code]; });
    }

  private:
    static constexpr unsigned kBits = 12;
    struct Slot {
        std::uint64_t key = 0;
        std::size_t row = SIZE_MAX;
        std::uint16_t code = 0;
    };

    // A short label's bytes under its length, which identify it; a longer one's hash, under 255.
    static std::uint64_t key_of(std::string_view label, std::size_t readable) {
        std::uint64_t word = 0;
        if (label.size() >= sizeof word) {
            std::uint64_t hash = 0;
            for (std::size_t i = 0; i < label.size(); i += sizeof word) {
                std::memcpy(&word, label.data() + std::min(i, label.size() - sizeof word),
                            sizeof word);
                hash = (hash ^ (hash >> 29U) ^ word) * 0xBF58476D1CE4E5B9;
            }
            return (hash >> 8U) | (std::uint64_t{255} << 56U);
        }
        if (std::endian::native == std::endian::little && readable >= sizeof word) [[likely]] {
            std::memcpy(&word, label.data(), sizeof word);
            word &= (std::uint64_t{1} << (8 * label.size())) - 1;
        } else {
            for (std::size_t i = 0; i < label.size(); ++i) {
                word |= std::uint64_t{static_cast<unsigned char>(label[i])} << (8 * i);
            }
        }
        return word | (std::uint64_t{label.size()} << 56U);
    }

    std::vector<Slot> slots_ = std::vector<Slot>(std::size_t{1} << kBits);
};

}  // namespace lcaccel
