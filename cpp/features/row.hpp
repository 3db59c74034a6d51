// Where a kernel writes its features. Each is named where it is computed.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "support/simd.hpp"

namespace lcaccel {

class FeatureRow {
  public:
    static constexpr size_t kCapacity = 256;

    // With `names`, the row also records the name of each feature. Every curve gets the same ones.
    explicit FeatureRow(std::vector<std::string>* names = nullptr) : names_(names) {}

    LCACCEL_INLINE void add(const char* prefix, const char* name, double value) {
        if (names_ != nullptr) [[unlikely]] {
            record(prefix, name);
        }
        values_[size_++] = static_cast<float>(value);
    }
    LCACCEL_INLINE void add(const char* name, double value) { add("", name, value); }

    // The next feature goes to this position.
    void seek(size_t position) { size_ = position; }
    size_t size() const { return size_; }
    const float* data() const { return values_.data(); }

  private:
    [[gnu::noinline]] void record(const char* prefix, const char* name) {
        names_->push_back(std::string(prefix) + name);
    }

    alignas(64) std::array<float, kCapacity> values_{};
    size_t size_ = 0;
    std::vector<std::string>* names_;
};

}  // namespace lcaccel
