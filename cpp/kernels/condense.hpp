// Fewer points with the same sums, for times that crowd into a small part of a cycle.
//
// Over a short cell of time, a sum's terms are a polynomial to within rounding. So the cell's
// points can pass their weights to a few Chebyshev nodes, by Lagrange's formula. No cell is wider
// than its distance from the origin, which keeps the precision of the smallest phases.
#pragma once

#include <numeric>

#include "kernels/weighted.hpp"
#include "support/parallel.hpp"

namespace lcaccel {

class Condenser {
  public:
    // Stands in for `points` at frequencies up to `highest`, until the next call.
    Weighted condense(const Weighted& points, double highest) {
        order_.resize(points.size);
        std::iota(order_.begin(), order_.end(), 0);
        checkpoint(points.size);
        std::ranges::sort(order_, {}, [&](size_t i) { return points.time[i]; });
        for (Buffer<double>* column : {&time_, &weight_, &weighted_}) {
            std::fill_n(column->reserve(points.size), whole_vectors<float>(points.size), 0);
        }
        size_ = 0;
        const double widest = kMostTurns / highest;
        for (auto first = order_.begin(); first != order_.end();) {
            const double start = points.time[*first];
            const auto end = std::find_if(first, order_.end(), [&](size_t i) {
                const double t = points.time[i];
                return t - start > std::min({widest, std::abs(start), std::abs(t)});
            });
            add_cell(points, {first, end});
            first = end;
        }
        Weighted fewer = points;
        fewer.time = time_.data();
        fewer.weight = weight_.data();
        fewer.weighted = weighted_.data();
        fewer.size = size_;
        return fewer;
    }

  private:
    // In a cell this wide, the nodes give the second harmonic to 1e-15.
    static constexpr size_t kNodes = 10;
    static constexpr double kMostTurns = 0.03;

    void add_cell(const Weighted& points, std::span<const size_t> cell) {
        const auto pass = [&](size_t i, size_t node, double share) {
            weight_[size_ + node] += share * points.weight[i];
            weighted_[size_ + node] += share * points.weighted[i];
        };
        checkpoint(cell.size() * kNodes);
        if (cell.size() <= kNodes) {
            for (const size_t i : cell) {
                pass(i, 0, 1);
                time_[size_++] = points.time[i];
            }
            return;
        }
        const double low = points.time[cell.front()], half = (points.time[cell.back()] - low) / 2;
        std::array<double, kNodes> node{};
        for (size_t j = 0; j < kNodes; ++j) {
            node[j] = 1 + std::cos(std::numbers::pi * (static_cast<double>(j) + 0.5) / kNodes);
            time_[size_ + j] = low + half * node[j];
        }
        for (size_t j = 0; j < kNodes; ++j) {
            const auto product = [&](double x) {
                double all = 1;
                unroll<kNodes>([&](size_t k) { all *= k == j ? 1 : x - node[k]; });
                return all;
            };
            const double scale = 1 / product(node[j]);
            for (const size_t i : cell) {
                pass(i, j, scale * product(half > 0 ? (points.time[i] - low) / half : 0));
            }
        }
        size_ += kNodes;
    }

    std::vector<size_t> order_;
    Buffer<double> time_, weight_, weighted_;
    size_t size_ = 0;
};

}  // namespace lcaccel
