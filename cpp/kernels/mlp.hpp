// The forward pass of a committee of multi-layer perceptrons.
#pragma once

#include <span>
#include <vector>

#include "numeric/elementary.hpp"
#include "support/buffer.hpp"

namespace lcaccel {

enum class Activation : std::uint8_t { logistic, relu };

class Committee {
  public:
    // Inputs become (x - mean) / deviation. With `softness`, x is first replaced by
    // sign(x) log(1 + |x| / softness), and the result is limited to kMostDeviations.
    struct Inputs {
        std::span<const float> mean, deviation, softness;
    };
    struct LayerView {
        const float* weight;  // (members, outputs, inputs)
        const float* bias;    // (members, outputs)
        size_t outputs;
    };
    struct Scratch {
        Buffer<float> input, result;
        std::array<Buffer<float>, 2> hidden;
    };
    static constexpr float kMostDeviations = 6;

    // Every layer but the last has the activation.
    Committee(const Inputs& inputs, std::span<const LayerView> layers, size_t members,
              Activation activation)
        : inputs_(inputs.mean.size()),
          members_(members),
          activation_(activation),
          compress_(!inputs.softness.empty()) {
        for (std::vector<float>* column : {&mean_, &scale_, &hardness_}) {
            column->resize(whole_vectors<float>(inputs_));
        }
        for (size_t i = 0; i < inputs_; ++i) {
            mean_[i] = inputs.mean[i];
            scale_[i] = 1 / inputs.deviation[i];
            hardness_[i] = compress_ ? 1 / inputs.softness[i] : 0;
        }
        widest_ = whole_vectors<float>(inputs_);
        for (size_t width = inputs_; const LayerView& view : layers) {
            layers_.push_back(pack(view, width));
            width = view.outputs;
            widest_ = std::max(widest_, whole_vectors<float>(width));
        }
    }

    size_t inputs() const { return inputs_; }
    size_t members() const { return members_; }
    size_t outputs() const { return layers_.back().outputs; }
    size_t weights() const { return weights_; }
    // Output o of member m for row r is at (m * Rows + r) * stride() + o.
    size_t stride() const { return widest_; }

    // `x` holds Rows rows of inputs(), and a vector of slack. The result does not depend on Rows.
    template <size_t Rows = 1>
    const float* run(const float* x, Scratch& scratch) const {
        float* input = scratch.input.reserve(Rows * widest_);
        float* result = scratch.result.reserve(members_ * Rows * widest_);
        for (size_t r = 0; r < Rows; ++r) {
            normalize(x + r * inputs_, input + r * widest_);
        }
        // Layer by layer, so that the members' short dependent chains overlap.
        const float* from = input;
        for (size_t depth = 0; depth < layers_.size(); ++depth) {
            const bool last = depth + 1 == layers_.size();
            float* to =
                last ? result : scratch.hidden[depth % 2].reserve(members_ * Rows * widest_);
            for (size_t m = 0; m < members_; ++m) {
                const size_t own = m * Rows * widest_;
                forward<Rows>(layers_[depth], m, depth == 0 ? from : from + own, to + own, last);
            }
            from = to;
        }
        return result;
    }

  private:
    static constexpr size_t kWidth = kLanes<float>;
    static constexpr size_t kChains = 4;  // partial sums in flight

    struct Layer {
        size_t inputs, outputs, vectors;
        std::vector<Floats> packed;  // (members, vectors, bias and inputs)
    };

    Layer pack(const LayerView& view, size_t inputs) {
        Layer layer{(inputs + kChains - 1) / kChains * kChains,
                    view.outputs,
                    whole_vectors<float>(view.outputs) / kWidth,
                    {}};
        layer.packed.resize(members_ * layer.vectors * (layer.inputs + 1));
        weights_ += layer.packed.size() * kWidth;
        for (size_t m = 0; m < members_; ++m) {
            for (size_t o = 0; o < view.outputs; ++o) {
                Floats* column =
                    &layer.packed[(m * layer.vectors + o / kWidth) * (layer.inputs + 1)];
                column[0][o % kWidth] = view.bias[m * view.outputs + o];
                for (size_t i = 0; i < inputs; ++i) {
                    column[i + 1][o % kWidth] = view.weight[(m * view.outputs + o) * inputs + i];
                }
            }
        }
        return layer;
    }

    void normalize(const float* x, float* to) const {
        for_vectors<float>(inputs_, [&](size_t i, auto inside) {
            Floats v = inside(load(x + i));
            if (compress_) {
                const Floats size = log(1 + min(abs(v) * load(&hardness_[i]), splat(1e30F)));
                v = v < 0 ? -size : size;
            }
            v = (v - load(&mean_[i])) * load(&scale_[i]);
            store(to + i, compress_ ? clamp(v, -kMostDeviations, kMostDeviations) : v);
        });
    }

    template <size_t Rows>
    LCACCEL_INLINE void forward(const Layer& layer, size_t member, const float* from, float* to,
                                bool last) const {
        const size_t stride = widest_, inputs = layer.inputs;
        for (size_t v = 0; v < layer.vectors; ++v) {
            const Floats* column = &layer.packed[(member * layer.vectors + v) * (inputs + 1)];
            std::array<std::array<Floats, kChains>, Rows> partial{};
            for (size_t i = 0; i < inputs; i += kChains) {
                unroll<kChains * Rows>([&](size_t k) {
                    partial[k % Rows][k / Rows] +=
                        column[1 + i + k / Rows] * from[k % Rows * stride + i + k / Rows];
                });
            }
            unroll<Rows>([&](size_t r) {
                const Floats y =
                    (partial[r][0] + partial[r][1]) + (partial[r][2] + partial[r][3]) + column[0];
                store(to + r * stride + v * kWidth, last ? y
                                                    : activation_ == Activation::relu
                                                        ? max(Floats{}, y)
                                                        : logistic(y));
            });
        }
    }

    size_t inputs_, members_, widest_ = 0, weights_ = 0;
    Activation activation_;
    bool compress_;
    std::vector<float> mean_, scale_, hardness_;
    std::vector<Layer> layers_;
};

}  // namespace lcaccel
