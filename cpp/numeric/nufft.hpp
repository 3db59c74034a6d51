// Sums of phasors at uneven times, by Press and Rybicki's (1989) method: spread each point onto a
// mesh, and transform the mesh. A Kaiser-Bessel kernel, divided out afterwards, takes the place
// of their Lagrange weights. The error is about 1e-6 in float and 1e-13 in double.
#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "numeric/fft.hpp"
#include "support/parallel.hpp"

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

    // Vector `v` of the weights, two lanes a cell, for points `offset` (-1/2 to 1/2) from the
    // cells' middle. The even and the odd lanes may be for different points.
    LCACCEL_INLINE Vec<T> weights(size_t v, Vec<T> offset) const {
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
    // The shape is pi kCells (1 - 1 / (2 kOversampling)), at which the transform's main lobe ends
    // where the first alias starts, less 1.5%, which keeps the lobe's edge away from that alias.
    static constexpr double kBeta = 0.985 * std::numbers::pi * kCells * (1 - 0.5 / kOversampling);

    // exp(-beta) I0(beta sqrt(1 - z^2)), at `distance` cells from the point.
    static double exact(double distance) {
        const double x = kBeta * kBeta / 4 * (1 - square(2 * distance / kCells));
        constexpr int kSeriesTerms = 5 * kCells;  // over twice beta: the rest are below rounding
        double term = std::exp(-kBeta), total = term;
        for (int k = 1; k < kSeriesTerms; ++k) {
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

// The sets of sums, with z = exp(2 pi i f t): sum w z^2, sum w y z, and sum w z.
inline constexpr size_t kWindowAtTwice = 0, kData = 1, kWindow = 2;

// The sums that a periodogram needs, S(f) = sum_j strength[j] exp(2 pi i h f time[j]). The harmonic
// h is 2 for kWindowAtTwice, and else 1.
template <class T>
class PhasorSums {
  public:
    using Kernel = MeshKernel<T>;
    using Row = Complex<Vec<T>>;

    // The points. Strengths are zero from `size` up to a whole number of float vectors.
    struct Sources {
        const double* time;
        size_t size;
        std::array<const double*, 3> strength;
        std::array<double, 3> scale;  // of each set's strengths
        size_t sets;                  // how many, from the first
    };

    // Evaluates S at first + k step, for k below count.
    void on_grid(const Sources& sources, double first, double step, size_t count) {
        middle_ = (count + kWidth) / (2 * kWidth) * kWidth;
        const auto reach = static_cast<double>(std::max(middle_, count - middle_));
        cells_ = Fft<T>::size_for(static_cast<size_t>(2 * Kernel::kOversampling * reach));
        const Plan& plan = plans_.of_size(cells_);
        const double centre = first + static_cast<double>(middle_) * step;
        switch (sources.sets) {
            case 1: spread<1>(sources, centre, step); break;
            case 2: spread<2>(sources, centre, step); break;
            default: spread<3>(sources, centre, step);
        }
        for (size_t set = 0; set < sources.sets; ++set) {
            checkpoint(cells_);
            transform(plan.fft, set);
        }
        correction_ = plan.correction.data();
    }

    // The step of the grid that at_frequencies interpolates, for times within `reach` of zero.
    static double dense_step(double reach) { return 1 / (4 * Kernel::kOversampling * reach); }

    // Evaluates S at ascending frequencies. It runs the kernel the other way as well: strengths
    // are divided by its transform, and it interpolates the sums on a grid.
    void at_frequencies(Sources sources, double reach, const double* frequency, size_t count) {
        const double step = dense_step(reach);
        const auto position = [&](size_t k) { return (frequency[k] - frequency[0]) / step; };
        const size_t padded = whole_vectors<float>(sources.size);
        for (size_t set = 0; set < sources.sets; ++set) {
            double* scaled = scaled_[set].reserve(padded);
            for (size_t j = 0; j < padded; j += kLanes<double>) {
                const Doubles turns =
                    load(sources.time + j) * (set == kWindowAtTwice ? 2 * step : step);
                store(scaled + j, load(sources.strength[set] + j) * Kernel::correction(turns));
            }
            sources.strength[set] = scaled;
        }
        const size_t dense = static_cast<size_t>(position(count - 1)) + Kernel::kCells;
        on_grid(sources, frequency[0] - step * (Kernel::kCells / 2.0 - 1), step, dense);
        const Kernel& kernel = Kernel::get();
        T* grid = work_.data();
        for (size_t set = 0; set < sources.sets; ++set) {
            for_rows(set, dense, [&](size_t k, Row z) { store_interleaved(grid + 2 * k, z); });
            T* sums = sums_[set].reserve(2 * count + 2 * kWidth);
            for (size_t k = 0; k < count; ++k) {
                const double x = position(k);
                const size_t cell = std::min(static_cast<size_t>(x), dense - Kernel::kCells);
                const Vec<T> offset = splat(static_cast<T>(x - static_cast<double>(cell) - 0.5));
                Vec<T> total{};
                unroll<Kernel::kVectors>([&](size_t v) {
                    total += kernel.weights(v, offset) * load(grid + 2 * cell + v * kWidth);
                });
                total = fold<2>(total, std::plus{});
                sums[2 * k] = total[0];
                sums[2 * k + 1] = total[1];
            }
        }
        correction_ = nullptr;
    }

    // The sums of one set at frequencies k onwards, where k is a multiple of the lanes.
    LCACCEL_INLINE Row at(size_t set, size_t k) const {
        const T* sums = sums_[set].data();
        if (correction_ == nullptr) {
            return load_interleaved(sums + 2 * k);
        }
        const size_t mode = k < middle_ ? k + cells_ - middle_ : k - middle_;
        return Row{load(sums + mode), load(sums + cells_ + mode)}.scaled(load(correction_ + mode));
    }

    // Calls visit(k, at(set, k)) for each row of the first `count` frequencies.
    LCACCEL_INLINE void for_rows(size_t set, size_t count, auto visit) const {
        for (size_t k = 0; k < count; k += kWidth) {
            visit(k, at(set, k));
        }
    }

  private:
    static constexpr size_t kWidth = kLanes<T>;
    static constexpr size_t kBlock = 256;  // points prepared at once
    static constexpr size_t kStride = 16;  // between those that are spread in turn
    // Values before cell 0. The kernel overhangs the mesh by kCells values at each end.
    static constexpr size_t kMargin = whole_vectors<T>(Kernel::kCells);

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

    // Interleaved complex cells, all zero except between spread and transform.
    struct Mesh {
        Buffer<T> values;
        size_t zeroed = 0;

        T* reserve(size_t cells) {
            if (const size_t length = 2 * (cells + kMargin); length > zeroed) {
                std::fill_n(values.reserve(length), length, T{0});
                zeroed = length;
            }
            return values.data() + kMargin;
        }
    };

    LCACCEL_INLINE static void store_interleaved(T* to, Row z) {
        store(to, interleave<0>(z.re, z.im));
        store(to + kWidth, interleave<1>(z.re, z.im));
    }
    LCACCEL_INLINE static Row load_interleaved(const T* from) {
        const Vec<T> a = load(from), b = load(from + kWidth);
        return {even_lanes(a, b), odd_lanes(a, b)};
    }

    // Up to kBlock points, ready to be spread. Pairs are for the harmonics 2 and 1, in that order.
    template <size_t Sets>
    struct Block {
        using Index = Scalar<Mask<T>>;
        alignas(64) std::array<std::array<Index, kBlock>, 2> entry;  // of the cell, in the mesh
        alignas(64) std::array<T, 2 * kBlock> offset;                // from the cell's middle
        alignas(64) std::array<std::array<T, 2 * kBlock>, Sets> strength;  // complex
    };

    template <size_t Sets>
    [[gnu::flatten]] void spread(const Sources& sources, double centre, double step) {
        std::array<T*, Sets> mesh;  // each at the first cell that a point in cell 0 touches
        unroll<Sets>(
            [&](size_t set) { mesh[set] = mesh_[set].reserve(cells_) + 2 - Kernel::kCells; });
        const Kernel kernel = Kernel::get();  // a local copy stays in registers
        Block<Sets> block;
        for (size_t first = 0; first < sources.size; first += kBlock) {
            const size_t count = std::min(kBlock, sources.size - first);
            for (size_t j = 0; j < count; j += kWidth) {
                place(sources, first + j, centre, step, block, j);
            }
            // Overlapping stores stall, so points that are near in time do not follow one another.
            for (size_t start = 0; start < kStride; ++start) {
                for (size_t j = start; j < count; j += kStride) {
                    deposit(kernel, block, j, mesh);
                }
            }
        }
    }

    // Prepares a vector of points, from `row` of the sources, at entry j of the block. On a mesh of
    // n cells a point lies at x = n frac(t step) - 1/2 = cell + within, with |within| <= 1/2. Its
    // second harmonic lies at 2 x + 1/2, modulo n: in cell 2 cell if within < 0, else in the next.
    // The strengths are turned by exp(2 pi i h centre t), which makes `centre` mode 0.
    template <size_t Sets>
    void place(const Sources& sources, size_t row, double centre, double step, Block<Sets>& block,
               size_t j) const {
        using Indices = Vec<typename Block<Sets>::Index>;
        const auto n = static_cast<T>(cells_);
        const auto time = [&](size_t k) { return load(sources.time + row + k); };
        // Only here is double precision needed.
        const auto x = [&](size_t k) {
            return wrap(time(k) * step - 0.5) * double{n} + (double{n} - 1) / 2;
        };
        const auto nearest_cell = [&](size_t k) { return clamp(nearest(x(k)), 0, n - 1); };
        const Vec<T> cell = narrow<T>(nearest_cell);
        const Vec<T> within = narrow<T>([&](size_t k) { return x(k) - nearest_cell(k); });
        const Vec<T> twice = within < 0 ? 2 * cell : 2 * cell + 1;
        store(&block.entry[0][j],
              2 * __builtin_convertvector(twice < n ? twice : twice - n, Indices));
        store(&block.entry[1][j], 2 * __builtin_convertvector(cell, Indices));
        store_interleaved(&block.offset[2 * j],
                          {2 * within + (within < 0 ? splat(T{0.5}) : splat(T{-0.5})), within});
        const Row phase = phasor(narrow<T>([&](size_t k) { return wrap(time(k) * centre); }));
        unroll<Sets>([&](size_t set) {
            const Vec<T> weight = narrow<T>([&](size_t k) {
                return load(sources.strength[set] + row + k) * sources.scale[set];
            });
            store_interleaved(&block.strength[set][2 * j],
                              (set == kWindowAtTwice ? phase * phase : phase).scaled(weight));
        });
    }

    // Adds point j of the block to each mesh. One evaluation of the kernel serves both harmonics.
    template <size_t Sets>
    static void deposit(const Kernel& kernel, const Block<Sets>& block, size_t j,
                        const std::array<T*, Sets>& mesh) {
        const std::array at{block.entry[0][j], block.entry[1][j]};
        unroll<Kernel::kVectors>([&](size_t v) {
            const Vec<T> both = kernel.weights(v, splat_pair(&block.offset[2 * j]));
            unroll<Sets>([&](size_t set) {
                const bool doubled = set == kWindowAtTwice;
                const Vec<T> weights = doubled ? repeat_lanes<0>(both) : repeat_lanes<1>(both);
                T* to = mesh[set] + at[doubled ? 0 : 1] + v * kWidth;
                store(to, load(to) + weights * splat_pair(&block.strength[set][2 * j]));
            });
        });
    }

    // Leaves the real parts, then the imaginary parts, in sums_[set].
    void transform(const Fft<T>& fft, size_t set) {
        const size_t length = 2 * cells_;
        T* cells = mesh_[set].reserve(cells_);
        T* sums = sums_[set].reserve(length);
        const auto [data, spare] = fft.arrange(reinterpret_cast<Row*>(work_.reserve(length)),
                                               reinterpret_cast<Row*>(sums));
        for (size_t i = 0; i < kMargin; i += kWidth) {
            T *before = cells - kMargin + i, *after = cells + length + i;
            store(before + length, load(before + length) + load(before));
            store(cells + i, load(cells + i) + load(after));
            store(before, Vec<T>{});
            store(after, Vec<T>{});
        }
        for (size_t i = 0; i < length; i += 2 * kWidth) {
            data[i / (2 * kWidth)] = load_interleaved(cells + i);
            store(cells + i, Vec<T>{});
            store(cells + i + kWidth, Vec<T>{});
        }
        fft.run(data, spare, sums, sums + cells_);
    }

    PlanCache<Plan> plans_;
    std::array<Mesh, 3> mesh_;
    std::array<Buffer<T>, 3> sums_;
    std::array<Buffer<double>, 3> scaled_;
    Buffer<T> work_;
    const T* correction_ = nullptr;
    size_t cells_ = 0, middle_ = 0;
};

}  // namespace lcaccel
