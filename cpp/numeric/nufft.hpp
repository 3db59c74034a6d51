// Sums of phasors at uneven times, by Press and Rybicki's (1989) method: spread each point onto a
// mesh, and transform the mesh. A Kaiser-Bessel kernel, divided out afterwards, takes the place
// of their Lagrange weights. The error is about 1e-6 in float and 1e-13 in double.
#pragma once

#include <algorithm>
#include <array>

#include "numeric/fft.hpp"

namespace lcaccel {

// The kernel, as one polynomial for each of the cells that a point touches.
template <class T>
class MeshKernel {
  public:
    static constexpr size_t kCells = 2 * sizeof(T);
    static constexpr size_t kVectors = 2 * kCells / kLanes<T>;  // of interleaved complex cells
    static constexpr double kOversampling = 1.5;

    static const MeshKernel& get() {
        static const MeshKernel kernel;
        return kernel;
    }

    // Vector `v` of the weights, each twice, for a point `offset` (-1/2 to 1/2) from their middle.
    LCACCEL_INLINE Vec<T> weights(size_t v, T offset) const {
        Vec<T> total = terms_[v][kTerms - 1];
        unroll<kTerms - 1>([&](size_t k) { total = total * offset + terms_[v][kTerms - 2 - k]; });
        return total;
    }

    // One over the kernel's Fourier transform, at a frequency in cycles a cell.
    static Doubles correction(Doubles frequency) {
        const Doubles alpha2 = square(frequency * (std::numbers::pi * kCells));
        const Doubles rho = sqrt(max(kBeta * kBeta - alpha2, Doubles{}));
        return rho * (2.0 / kCells) * exp(alpha2 / (rho + kBeta));
    }

  private:
    static constexpr size_t kTerms = kCells;
    static constexpr double kBeta = 0.985 * std::numbers::pi * kCells * (1 - 0.5 / kOversampling);

    // exp(-beta) I0(beta sqrt(1 - z^2)), at `distance` cells from the point.
    static double exact(double distance) {
        const double x = kBeta * kBeta / 4 * (1 - square(2 * distance / kCells));
        double term = std::exp(-kBeta), total = term;
        for (int k = 1; k < 5 * static_cast<int>(kCells); ++k) {
            term *= x / (k * k);
            total += term;
        }
        return total;
    }

    // Newton interpolation at Chebyshev nodes, expanded into powers.
    MeshKernel() {
        for (size_t cell = 0; cell < kCells; ++cell) {
            std::array<double, kTerms> node{}, c{};
            for (size_t i = 0; i < kTerms; ++i) {
                node[i] = std::cos(std::numbers::pi * (static_cast<double>(i) + 0.5) / kTerms) / 2;
                c[i] = exact(static_cast<double>(cell) - (kCells - 1) / 2.0 - node[i]);
            }
            for (size_t order = 1; order < kTerms; ++order) {
                for (size_t i = kTerms - 1; i >= order; --i) {
                    c[i] = (c[i] - c[i - 1]) / (node[i] - node[i - order]);
                }
            }
            for (size_t order = kTerms - 1; order-- > 0;) {
                for (size_t i = order; i + 1 < kTerms; ++i) {
                    c[i] -= node[order] * c[i + 1];
                }
            }
            for (size_t k = 0; k < kTerms; ++k) {
                for (const size_t lane : {2 * cell, 2 * cell + 1}) {
                    terms_[lane / kLanes<T>][k][lane % kLanes<T>] = static_cast<T>(c[k]);
                }
            }
        }
    }

    std::array<std::array<Vec<T>, kTerms>, kVectors> terms_{};
};

// S(f) = sum_j strength[j] exp(2 pi i f time[j]), for up to two sets of strengths at once.
template <class T>
class PhasorSums {
  public:
    using Kernel = MeshKernel<T>;
    using Row = Complex<Vec<T>>;

    // The points. Strengths are zero from `size` up to a whole number of float vectors.
    struct Sources {
        const double* time;
        size_t size;
        std::array<const double*, 2> strength;  // the second may be null
    };

    // Evaluates S at first + k step, for k below count.
    void on_grid(const Sources& sources, double first, double step, size_t count) {
        const size_t middle = (count + kWidth) / (2 * kWidth) * kWidth;
        const auto reach = static_cast<double>(std::max(middle, count - middle));
        const size_t cells = Fft<T>::size_for(static_cast<size_t>(2 * Kernel::kOversampling * reach));
        const Plan& plan = plans_.of_size(cells);
        const double centre = first + static_cast<double>(middle) * step;
        if (sources.strength[1] != nullptr) {
            spread<2>(sources, centre, step, cells);
        } else {
            spread<1>(sources, centre, step, cells);
        }
        for (size_t set = 0; set < sets(sources); ++set) {
            transform(plan, mesh_[set].data(), sums_[set]);
        }
        cells_ = cells;
        middle_ = middle;
        correction_ = plan.correction.data();
    }

    // The step of the grid that at_frequencies interpolates, for times within `reach` of zero.
    static double dense_step(double reach) { return 1 / (2 * Kernel::kOversampling * reach); }

    // Evaluates S at `harmonic` times each of the ascending frequencies. It runs the kernel the
    // other way as well: strengths are divided by its transform, and it interpolates the grid.
    void at_frequencies(Sources sources, double reach, const double* frequency, double harmonic, size_t count) {
        const double step = dense_step(reach), start = harmonic * frequency[0];
        const auto position = [&](size_t k) { return (harmonic * frequency[k] - start) / step; };
        const size_t padded = whole_vectors<float>(sources.size);
        for (size_t set = 0; set < sets(sources); ++set) {
            double* scaled = scaled_[set].reserve(padded);
            for (size_t j = 0; j < padded; j += kLanes<double>) {
                store(scaled + j, load(sources.strength[set] + j) * Kernel::correction(load(sources.time + j) * step));
            }
            sources.strength[set] = scaled;
        }
        const size_t dense = static_cast<size_t>(position(count - 1)) + Kernel::kCells;
        on_grid(sources, start - step * (Kernel::kCells / 2.0 - 1), step, dense);
        const Kernel& kernel = Kernel::get();
        for (size_t set = 0; set < sets(sources); ++set) {
            T* grid = mesh_[set].data();
            for (size_t k = 0; k < dense; k += kWidth) {
                store_interleaved(grid + 2 * k, at(set, k));
            }
            T* re = sums_[set].re.reserve(count);
            T* im = sums_[set].im.reserve(count);
            for (size_t k = 0; k < count; ++k) {
                const double x = position(k);
                const size_t cell = std::min(static_cast<size_t>(x), dense - Kernel::kCells);
                const auto offset = static_cast<T>(x - static_cast<double>(cell) - 0.5);
                Vec<T> total{};
                unroll<Kernel::kVectors>([&](size_t v) { total += kernel.weights(v, offset) * load(grid + 2 * cell + v * kWidth); });
                re[k] = sum(even_lanes(total, Vec<T>{}));
                im[k] = sum(odd_lanes(total, Vec<T>{}));
            }
        }
        correction_ = nullptr;
    }

    // The sums of one set at frequencies k onwards, where k is a multiple of the lanes.
    LCACCEL_INLINE Row at(size_t set, size_t k) const {
        const Planes& sums = sums_[set];
        if (correction_ == nullptr) {
            return {load(&sums.re[k]), load(&sums.im[k])};
        }
        const size_t mode = k < middle_ ? k + cells_ - middle_ : k - middle_;
        return Row{load(&sums.re[mode]), load(&sums.im[mode])}.scaled(load(correction_ + mode));
    }

  private:
    static constexpr size_t kWidth = kLanes<T>;
    static constexpr size_t kBlock = 256;  // points whose cells and strengths are prepared at once
    using Cell = Scalar<Mask<T>>;

    struct Planes {
        Buffer<T> re, im;
    };

    struct Plan {
        explicit Plan(size_t cells) : fft(cells) {
            correction.reserve(cells);
            for (size_t k = 0; k < cells; k += kWidth) {
                store(&correction[k], narrow<T>([&](size_t lane) {
                    const Doubles mode = lane_numbers<double>() + static_cast<double>(k + lane);
                    return Kernel::correction(wrap(mode / static_cast<double>(cells)));
                }));
            }
        }
        Fft<T> fft;
        Buffer<T> correction;
    };

    static size_t sets(const Sources& sources) { return sources.strength[1] != nullptr ? 2 : 1; }

    LCACCEL_INLINE static void store_interleaved(T* to, Row z) {
        store(to, interleave<0>(z.re, z.im));
        store(to + kWidth, interleave<1>(z.re, z.im));
    }

    // Mesh entry m + kCells / 2 is cell m, so the mesh overhangs by half a kernel at each end.
    template <size_t Sets>
    void spread(const Sources& sources, double centre, double step, size_t cells) {
        std::array<T*, Sets> mesh;
        const size_t length = 2 * (cells + Kernel::kCells);
        for (size_t set = 0; set < Sets; ++set) {
            mesh[set] = mesh_[set].reserve(length);
            std::fill_n(mesh[set], length, T{0});
        }
        const Kernel kernel = Kernel::get();  // a local copy stays in registers
        alignas(64) std::array<Cell, kBlock> entry;
        alignas(64) std::array<T, kBlock> offset;
        alignas(64) std::array<std::array<T, 2 * kBlock>, Sets> strength;
        // Overlapping stores stall, so points that are near in time must not follow one another:
        // a block holds vectors from all along the curve, and is walked one lane at a time.
        const size_t vectors = (sources.size + kWidth - 1) / kWidth;
        const size_t blocks = (vectors * kWidth + kBlock - 1) / kBlock;
        const auto size = static_cast<double>(cells);
        for (size_t block = 0; block < blocks; ++block) {
            size_t filled = 0;
            for (size_t j = block * kWidth; j < sources.size; j += blocks * kWidth, filled += kWidth) {
                const auto time = [&](size_t k) { return load(sources.time + j + k); };
                const auto x = [&](size_t k) { return wrap(time(k) * step - 0.5) * size + (size - 1) / 2; };
                const auto cell = [&](size_t k) { return clamp(nearest(x(k)), 0, size - 1); };
                store(&entry[filled], 2 * __builtin_convertvector(narrow<T>(cell) + 1, Vec<Cell>));
                store(&offset[filled], narrow<T>([&](size_t k) { return x(k) - cell(k); }));
                const Row phase = phasor(narrow<T>([&](size_t k) { return wrap(time(k) * centre); }));
                unroll<Sets>([&](size_t set) {
                    const Vec<T> weight = narrow<T>([&](size_t k) { return load(sources.strength[set] + j + k); });
                    store_interleaved(&strength[set][2 * filled], phase.scaled(weight));
                });
            }
            const size_t used = blocks == 1 ? sources.size : filled;
            for (size_t lane = 0; lane < kWidth; ++lane) {
                for (size_t j = lane; j < used; j += kWidth) {
                    unroll<Kernel::kVectors>([&](size_t v) {
                        const Vec<T> weights = kernel.weights(v, offset[j]);
                        unroll<Sets>([&](size_t set) {
                            T* to = mesh[set] + entry[j] + v * kWidth;
                            store(to, load(to) + weights * splat_pair(&strength[set][2 * j]));
                        });
                    });
                }
            }
        }
    }

    void transform(const Plan& plan, T* mesh, Planes& sums) {
        const size_t rows = plan.fft.rows(), length = 2 * rows * kWidth;
        T* cells = mesh + Kernel::kCells;
        for (size_t i = 0; i < Kernel::kCells; ++i) {
            mesh[length + i] += mesh[i];
            cells[i] += cells[length + i];
        }
        Row* data = rows_.reserve(rows);
        for (size_t row = 0; row < rows; ++row) {
            const Vec<T> a = load(cells + 2 * row * kWidth), b = load(cells + (2 * row + 1) * kWidth);
            data[row] = {even_lanes(a, b), odd_lanes(a, b)};
        }
        plan.fft.run(data, reinterpret_cast<Row*>(mesh), sums.re.reserve(length / 2), sums.im.reserve(length / 2));
    }

    PlanCache<Plan> plans_;
    std::array<Buffer<T>, 2> mesh_;
    std::array<Buffer<double>, 2> scaled_;
    std::array<Planes, 2> sums_;
    Buffer<Row> rows_;
    const T* correction_ = nullptr;
    size_t cells_ = 0, middle_ = 0;
};

}  // namespace lcaccel
