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

    // The weights of two points, each `offset` (-1/2 to 1/2) from the cells' middle: one point in
    // the even lanes and one in the odd. It calls use(v, first, second) for each vector of cells,
    // with each point's weights two lanes a cell.
    LCACCEL_INLINE void weigh(Vec<T> offset, auto use) const {
        // The kernel is even, so a cell and its mirror image share the two halves of a polynomial.
        const Vec<T> squared = offset * offset;
        unroll<(kVectors + 1) / 2>([&](size_t v) {
            Vec<T> even = terms_[v][kTerms - 2], odd = terms_[v][kTerms - 1];
            unroll<kTerms / 2 - 1>([&](size_t k) {
                even = even * squared + terms_[v][kTerms - 4 - 2 * k];
                odd = odd * squared + terms_[v][kTerms - 3 - 2 * k];
            });
            const Vec<T> near = even + odd * offset, far = even - odd * offset;
            use(v, repeat_lanes<0>(near), repeat_lanes<1>(near));
            if constexpr (kVectors > 1) {
                use(kVectors - 1 - v, repeat_lanes_reversed<0>(far), repeat_lanes_reversed<1>(far));
            }
        });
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
        double reach;  // no time is further from zero
        size_t size;
        std::array<const double*, 3> strength;
        std::array<double, 3> scale;  // of each set's strengths
        size_t sets;                  // how many, from the first
    };

    // Evaluates S at first + k step, for k below count.
    // Less `oversampling` costs precision: the error is 1% of the largest sum at 1.2.
    void on_grid(const Sources& sources, double first, double step, size_t count,
                 double oversampling = Kernel::kOversampling) {
        middle_ = (count + kWidth) / (2 * kWidth) * kWidth;
        const auto reach = static_cast<double>(std::max(middle_, count - middle_));
        cells_ = Fft<T>::size_for(static_cast<size_t>(2 * oversampling * reach));
        const Plan& plan = plans_.of_size(cells_);
        const double centre = first + static_cast<double>(middle_) * step;
        switch (sources.sets) {
            case 1: spread<1>(sources, centre, step); break;
            case 2: spread<2>(sources, centre, step); break;
            default: spread<3>(sources, centre, step);
        }
        for (size_t set = 0; set < sources.sets; ++set) {
            checkpoint(cells_);
            transform(plan.fft, set, sources.reach * step);
        }
        correction_ = plan.correction.data();
    }

    // The step of the grid that at_frequencies interpolates, for times within `reach` of zero.
    static double dense_step(double reach) { return 1 / (4 * Kernel::kOversampling * reach); }

    // Evaluates S at ascending frequencies. It runs the kernel the other way as well: strengths
    // are divided by its transform, and it interpolates the sums on a grid.
    void at_frequencies(Sources sources, const double* frequency, size_t count) {
        const double step = dense_step(sources.reach);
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
        T* grid = work_.reserve(2 * dense);
        for (size_t set = 0; set < sources.sets; ++set) {
            for_rows(set, dense, [&](size_t k, Row z) { store_interleaved(grid + 2 * k, z); });
            Row* const sums = sums_[set].reserve(count / kWidth + 1);
            for (size_t k = 0; k < count; ++k) {
                const double x = position(k);
                const size_t cell = std::min(static_cast<size_t>(x), dense - Kernel::kCells);
                const Vec<T> offset = splat(static_cast<T>(x - static_cast<double>(cell) - 0.5));
                Vec<T> total{};
                kernel.weigh(offset, [&](size_t v, Vec<T> weights, Vec<T> /*same*/) {
                    total += weights * load(grid + 2 * cell + v * kWidth);
                });
                total = fold<2>(total, std::plus{});
                sums[k / kWidth].re[k % kWidth] = total[0];
                sums[k / kWidth].im[k % kWidth] = total[1];
            }
        }
        correction_ = nullptr;
    }

    // The sums of one set at frequencies k onwards, where k is a multiple of the lanes.
    LCACCEL_INLINE Row at(size_t set, size_t k) const {
        if (correction_ == nullptr) {
            return sums_[set][k / kWidth];
        }
        const size_t mode = k < middle_ ? k + cells_ - middle_ : k - middle_;
        return sums_[set][mode / kWidth].scaled(load(correction_ + mode));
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
        kernel.weigh(splat_pair(&block.offset[2 * j]), [&](size_t v, Vec<T> twice, Vec<T> once) {
            unroll<Sets>([&](size_t set) {
                const bool doubled = set == kWindowAtTwice;
                T* to = mesh[set] + at[doubled ? 0 : 1] + v * kWidth;
                store(to, load(to) +
                              (doubled ? twice : once) * splat_pair(&block.strength[set][2 * j]));
            });
        });
    }

    // The points lie within so many `turns` of the mesh's ends.
    void transform(const Fft<T>& fft, size_t set, double turns) {
        const size_t length = 2 * cells_;
        T* cells = mesh_[set].reserve(cells_);
        for (size_t i = 0; i < kMargin; i += kWidth) {
            T *before = cells - kMargin + i, *after = cells + length + i;
            store(before + length, load(before + length) + load(before));
            store(cells + i, load(cells + i) + load(after));
            store(before, Vec<T>{});
            store(after, Vec<T>{});
        }
        const double used = std::min((set == kWindowAtTwice ? 2 : 1) * turns, 1.0);
        fft.run(cells, sums_[set].reserve(fft.rows()),
                static_cast<size_t>(used * static_cast<double>(cells_)) + Kernel::kCells);
    }

    PlanCache<Plan> plans_;
    std::array<Mesh, 3> mesh_;
    std::array<Buffer<Row>, 3> sums_;
    std::array<Buffer<double>, 3> scaled_;
    Buffer<T> work_;
    const T* correction_ = nullptr;
    size_t cells_ = 0, middle_ = 0;
};

}  // namespace lcaccel
