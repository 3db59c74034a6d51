// Scratch memory that a worker keeps from one curve to the next.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

#include "support/simd.hpp"

namespace lcaccel {

// Page faults would otherwise be a third of the work on a very long curve. NumPy does the same.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
    constexpr size_t kPage = size_t{2} << 20;
    if (std::align(kPage, kPage, memory, bytes) != nullptr) {
        madvise(memory, bytes / kPage * kPage, MADV_HUGEPAGE);
    }
#endif
}

// An aligned array that only grows, with slack at both ends for whole-vector loads and stores.
// What lies in the slack is left over from earlier curves, so it must be masked and not scaled.
template <class T>
class Buffer {
  public:
    // Makes room for `count` elements. Growing loses the contents.
    T* reserve(size_t count) {
        if (count > capacity_ || !memory_) [[unlikely]] {
            grow(count);
        }
        return data_;
    }
    T* data() const { return data_; }
    T& operator[](size_t i) const { return data_[i]; }

  private:
    static constexpr size_t kAlignment = 64;
    static constexpr size_t kSlackBytes = 4 * kAlignment;
    struct Free {
        void operator()(std::byte* p) const { ::operator delete(p, std::align_val_t{kAlignment}); }
    };

    [[gnu::noinline]] void grow(size_t count) {
        const size_t capacity = std::max(count, capacity_ + capacity_ / 2);
        const size_t bytes = capacity * sizeof(T) + kAlignment + kSlackBytes;
        memory_.reset();
        memory_.reset(static_cast<std::byte*>(::operator new(bytes, std::align_val_t{kAlignment})));
        prefer_huge_pages(memory_.get(), bytes);
        std::memset(memory_.get(), 0, kAlignment);
        std::memset(memory_.get() + bytes - kSlackBytes, 0, kSlackBytes);
        data_ = reinterpret_cast<T*>(memory_.get() + kAlignment);
        capacity_ = capacity;
    }

    std::unique_ptr<std::byte, Free> memory_;
    T* data_ = nullptr;
    size_t capacity_ = 0;
};

// The tables made so far for each transform size. Sizes come three to an octave, so together they
// take about five times the memory of the largest.
template <class Plan>
class PlanCache {
  public:
    const Plan& of_size(size_t size) {
        for (const auto& [known, plan] : plans_) {
            if (known == size) {
                return *plan;
            }
        }
        return *plans_.emplace_back(size, std::make_unique<Plan>(size)).second;
    }

  private:
    std::vector<std::pair<size_t, std::unique_ptr<Plan>>> plans_;
};

}  // namespace lcaccel
