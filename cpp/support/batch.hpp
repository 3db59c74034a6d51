// A view of the caller's columns.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace lcaccel {

inline constexpr std::size_t kMaxPoints = 10'000'000;  // in one curve

// GCC drops the calls to a function that does nothing but prefetch. The empty statement stops that.
inline void prefetch_line(const char* address) {
    __builtin_prefetch(address);
    __asm__ volatile("");
}

// Asks memory for the start of an array. The processor finds the rest by itself.
inline void prefetch_start(const void* array, std::size_t bytes) {
    constexpr std::size_t kLine = 64, kMostBytes = 1024;
    for (std::size_t at = 0; at < std::min(bytes, kMostBytes); at += kLine) {
        prefetch_line(static_cast<const char*>(array) + at);
    }
}

struct Column {
    const void* data = nullptr;
    bool is_double = false;
    bool is_shared = false;  // one row that serves every curve

    template <class T>
    const T* from(std::size_t row) const {
        return static_cast<const T*>(data) + (is_shared ? 0 : row);
    }
};

struct Batch {
    Column time, value, error, band;  // error and band may have no data; band holds uint16 codes
    const std::int64_t* offsets = nullptr;
    std::size_t size = 0;
    bool is_mag = false;

    std::size_t first_row(std::size_t curve) const {
        return static_cast<std::size_t>(offsets[curve]);
    }
    std::size_t rows(std::size_t curve) const { return first_row(curve + 1) - first_row(curve); }
    std::size_t all_rows() const { return first_row(size); }

    // So that a curve arrives during the work on the one before.
    void prefetch(std::size_t curve) const {
        for (const Column* column : {&time, &value, &error}) {
            if (curve < size && column->data != nullptr && !column->is_shared) {
                const std::size_t width = column->is_double ? sizeof(double) : sizeof(float);
                prefetch_start(column->from<char>(first_row(curve) * width), rows(curve) * width);
            }
        }
    }
};

// Asks memory for a curve a part at a time. Asking for all of it would stall the work in hand.
class Lookahead {
  public:
    Lookahead() = default;
    Lookahead(const Batch& batch, std::size_t curve) {
        if (curve >= batch.size) {
            return;
        }
        const auto add = [&](const Column& column, std::size_t width) {
            if (column.data != nullptr && !column.is_shared) {
                arrays_[count_++] = {column.from<char>(batch.first_row(curve) * width),
                                     std::min(batch.rows(curve), kMostRows) * width};
            }
        };
        for (const Column* column : {&batch.time, &batch.value, &batch.error}) {
            add(*column, column->is_double ? sizeof(double) : sizeof(float));
        }
        add(batch.band, sizeof(std::uint16_t));
    }

    // Asks for one of Parts equal parts.
    template <std::size_t Parts>
    void fetch(std::size_t part) const {
        constexpr std::size_t kLine = 64;
        for (std::size_t i = 0; i < count_; ++i) {
            const std::size_t lines = (arrays_[i].size() + kLine - 1) / kLine;
            for (std::size_t at = lines * part / Parts; at < lines * (part + 1) / Parts; ++at) {
                prefetch_line(&arrays_[i][at * kLine]);
            }
        }
    }

  private:
    static constexpr std::size_t kMostRows = 2048;  // more would push the work in hand out

    std::array<std::span<const char>, 4> arrays_;
    std::size_t count_ = 0;
};

}  // namespace lcaccel
