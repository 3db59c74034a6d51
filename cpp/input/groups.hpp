// Brings together the rows that share a key, in time proportional to their number.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <stdexcept>
#include <vector>

#include "support/parallel.hpp"

namespace lcaccel {

// Numbers keys in order of first appearance, in a hash table with linear probing.
class KeyCoder {
  public:
    // Fills `codes`, and returns the row at which each code was first given.
    std::vector<std::int64_t> code(std::span<const std::int64_t> keys, std::int64_t* codes) {
        constexpr std::size_t kAhead = 16, kBetweenChecks = 1U << 16U;
        std::vector<std::int64_t> firsts;
        for (std::size_t i = 0; i < keys.size(); ++i) {
            if (i % kBetweenChecks == 0) {
                checkpoint(kBetweenChecks);
            }
            __builtin_prefetch(&slots_[home(keys[std::min(i + kAhead, keys.size() - 1)])]);
            Slot& slot = find(keys[i]);
            if (slot.code < 0) {
                slot = {keys[i], static_cast<std::int64_t>(firsts.size())};
                firsts.push_back(static_cast<std::int64_t>(i));
            }
            codes[i] = slot.code;
            if (2 * firsts.size() > slots_.size()) {
                grow();
            }
        }
        return firsts;
    }

  private:
    struct Slot {
        std::int64_t key = 0, code = -1;
    };

    // Two rounds, because survey ids are often multiples of a large power of two or ten.
    std::size_t home(std::int64_t key) const {
        const std::uint64_t mixed = static_cast<std::uint64_t>(key) * 0x9E3779B97F4A7C15;
        return ((mixed ^ (mixed >> 32U)) * 0xBF58476D1CE4E5B9) >> (64 - bits_);
    }

    Slot& find(std::int64_t key) {
        std::size_t at = home(key);
        while (slots_[at].code >= 0 && slots_[at].key != key) {
            at = (at + 1) & (slots_.size() - 1);
        }
        return slots_[at];
    }

    void grow() {
        bits_ += 2;
        for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(std::size_t{1} << bits_))) {
            if (slot.code >= 0) {
                find(slot.key) = slot;
            }
        }
    }

    unsigned bits_ = 6;
    std::vector<Slot> slots_ = std::vector<Slot>(std::size_t{1} << bits_);
};

// A counting sort. Rows order[edges[k]] to order[edges[k + 1] - 1] have code k, and keep their
// order.
inline void order_by_code(std::span<const std::int64_t> codes, std::span<std::int64_t> edges,
                          std::int64_t* order) {
    std::ranges::fill(edges, 0);
    for (const std::int64_t code : codes) {
        if (static_cast<std::size_t>(code) >= edges.size() - 1) {
            throw std::invalid_argument("a code is out of range");
        }
        ++edges[static_cast<std::size_t>(code) + 1];
    }
    std::partial_sum(edges.begin(), edges.end(), edges.begin());
    std::vector<std::int64_t> next(edges.begin(), edges.end());
    for (std::size_t i = 0; i < codes.size(); ++i) {
        order[next[static_cast<std::size_t>(codes[i])]++] = static_cast<std::int64_t>(i);
    }
}

}  // namespace lcaccel
