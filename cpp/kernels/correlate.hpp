// A sequence's correlation with itself and with its reversal, by FFT.
//
// Weighting x[j] by w^j, where w^N = i, makes what wraps around a transform of size N land in the
// imaginary part. So n values need a complex transform of size n, and no padding to 2 n.
#pragma once

#include "curve/points.hpp"
#include "numeric/fft.hpp"

namespace lcaccel {

class Correlator {
  public:
    // Takes one or more values. Both correlations are divided by their sum of squares, and are
    // zero if that is.
    void prepare(const float* x, size_t size) {
        size_ = size;
        plan_ = &plans_.of_size(Fft<float>::size_for(size));
        const size_t rows = plan_->fft.rows();
        float* const data = data_.reserve(2 * rows * kWidth);
        Floats squares{};
        for_vectors<float>(size, [&](size_t i, auto inside) {
            const Floats v = inside(load(x + i));
            store_interleaved(data + 2 * i, plan_->weight[i / kWidth].scaled(v));
            squares += v * v;
        });
        std::fill(data + 2 * whole_vectors<float>(size), data + 2 * rows * kWidth, 0.F);
        const float total = sum(squares);
        scale_ = total > 0 ? 1 / (total * static_cast<float>(rows * kWidth)) : 0;
        plan_->fft.run(data, spectrum_.reserve(rows));
    }

    // Takes one or more sorted points: all the bands in order of time, each less its own mean.
    void prepare(const Points& points) {
        double* centred = centred_.reserve(points.size);
        float* x = result_.reserve(points.size);
        Doubles largest{};
        for (const Band& band : points.bands) {
            const double* value = &points.value[band.begin];
            Doubles total{};
            for_vectors<double>(band.size, [&](size_t i, auto inside) {
                total += inside(load(value + i) - value[0]);
            });
            const double mean = value[0] + sum(total) / static_cast<double>(band.size);
            for_vectors<double>(band.size, [&](size_t i, auto inside) {
                const Doubles y = inside(load(value + i) - mean);
                double* to = centred + band.begin + i;
                store(to, inside(splat(1.0)) > 0 ? y : load(to));
                largest = max(largest, abs(y));
            });
        }
        const double scale = 1 / (highest(largest) + 1e-200);
        if (points.bands.size() == 1) {
            for (size_t i = 0; i < points.size; i += kWidth) {
                store(x + i,
                      narrow<float>([&](size_t k) { return load(centred + i + k) * scale; }));
            }
        } else {
            const std::uint32_t* order =
                sorter_.order(points.time.data(), points.size,
                              [&](size_t a, size_t b) { return centred[a] < centred[b]; });
            std::transform(order, order + points.size, x,
                           [&](size_t i) { return static_cast<float>(centred[i] * scale); });
        }
        prepare(x, points.size);
    }

    // sum_j x[j] x[j + lag], for lags from 0 to size - 1. Valid until the next call.
    const float* with_itself() {
        return invert([](Row z) { return Row{z.norm(), Floats{}}; }, size_);
    }

    // sum_j x[j] x[k - j], for k from 0 to 2 size - 2. Valid until the next call.
    const float* with_reversal() {
        return invert([](Row z) { return Row{z.re * z.re - z.im * z.im, -2 * z.re * z.im}; },
                      2 * size_ - 1);
    }

  private:
    using Row = Fft<float>::Row;
    static constexpr size_t kWidth = kLanes<float>;

    struct Plan {
        explicit Plan(size_t size) : fft(size) {
            weight.reserve(fft.rows());
            for (size_t row = 0; row < fft.rows(); ++row) {
                weight[row] = phasor_ramp<float>(row * kWidth, 0.25 / static_cast<double>(size));
            }
        }
        Fft<float> fft;
        Buffer<Row> weight;
    };

    // `conjugate_product` gives the conjugate of the spectrum to invert.
    template <class Product>
    const float* invert(Product conjugate_product, size_t count) {
        const size_t rows = plan_->fft.rows(), length = rows * kWidth;
        checkpoint(length);
        for (size_t row = 0; row < rows; ++row) {
            store_interleaved(&data_[2 * row * kWidth], conjugate_product(spectrum_[row]));
        }
        float* low = result_.reserve(2 * length);
        float* high = low + length;
        Row* const lags = lags_.reserve(rows);
        plan_->fft.run(data_.data(), lags);
        const float scale = scale_;
        for (size_t i = 0; i < std::min(count, length); i += kWidth) {
            const Row z = lags[i / kWidth] * plan_->weight[i / kWidth];
            store(low + i, z.re * scale);
            store(high + i, z.im * -scale);
        }
        return low;
    }

    PlanCache<Plan> plans_;
    const Plan* plan_ = nullptr;
    Sorter sorter_;
    Buffer<Row> spectrum_, lags_;
    Buffer<float> data_, result_;
    Buffer<double> centred_;
    size_t size_ = 0;
    float scale_ = 0;
};

}  // namespace lcaccel
