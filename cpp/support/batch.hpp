// A view of the caller's columns.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace lcaccel {

inline constexpr std::size_t kMaxPoints = 10'000'000;  // in one curve

// Asks memory for the start of an array. The processor finds the rest by itself.
inline void prefetch_start(const void* array, std::size_t bytes) {
    constexpr std::size_t kLine = 64, kMostBytes = 1024;
    for (std::size_t at = 0; at < std::min(bytes, kMostBytes); at += kLine) {
        __builtin_prefetch(static_cast<const char*>(array) + at);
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

}  // namespace lcaccel
