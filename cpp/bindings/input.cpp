// What input needs before the kernels: grouping rows by label, and parsing plain text files.
#include <pybind11/stl.h>

#include <numeric>
#include <stdexcept>

#include "bindings/common.hpp"
#include "curve/points.hpp"
#include "input/labels.hpp"
#include "input/number_files.hpp"

namespace lcaccel::bindings {
namespace {

using std::size_t;
using Rows = std::vector<std::int64_t>;
constexpr size_t kBlock = LabelCoder::kBlock;

Array<std::int64_t> to_array(const Rows& rows) {
    return Array<std::int64_t>(static_cast<py::ssize_t>(rows.size()), rows.data());
}

// Calls body(labels, first, last, scratch) on each block of rows, in order. The labels are the rows
// of a 2-D array of bytes, or, as in Arrow, the pieces into which `edges` cut a 1-D one.
template <class Scratch, class Body>
void for_blocks(const Array<std::uint8_t>& data, const py::object& edges, Body&& body) {
    const std::string_view bytes(reinterpret_cast<const char*>(data.data()), length(data));
    const auto each = [&](size_t size, auto start) {
        run<Scratch>((size + kBlock - 1) / kBlock, 2.0 * static_cast<double>(size), 1,
                     [&](size_t block, Scratch& scratch) {
                         const size_t first = block * kBlock, last = std::min(first + kBlock, size);
                         unsigned wrong = start(last) > bytes.size() ? 1 : 0;
                         for (size_t i = first; i < last; ++i) {
                             wrong |= start(i + 1) < start(i) ? 1U : 0U;
                         }
                         if (wrong != 0) {
                             throw std::invalid_argument("edges must rise, within the bytes");
                         }
                         body(Labels<decltype(start)>{bytes, size, start}, first, last, scratch);
                     });
    };
    const auto cut = [&](auto viewed) {
        require(viewed.first != nullptr && viewed.second > 0, "edges must be int32 or int64");
        each(viewed.second - 1,
             [at = viewed.first](size_t i) { return static_cast<size_t>(at[i]); });
    };
    if (edges.is_none()) {
        require(data.ndim() == 2, "labels of one width must be the rows of a 2-D array");
        each(static_cast<size_t>(data.shape(0)),
             [width = static_cast<size_t>(data.shape(1))](size_t i) { return i * width; });
    } else if (const auto narrow = view<std::int32_t>(edges); narrow.first != nullptr) {
        cut(narrow);
    } else {
        cut(view<std::int64_t>(edges));
    }
}

Array<std::int64_t> label_runs(const Array<std::uint8_t>& data, const py::object& edges) {
    Rows starts;
    for_blocks<int>(data, edges, [&](const auto& labels, size_t first, size_t last, int /*none*/) {
        find_runs(labels, first, last, starts);
    });
    return to_array(starts);
}

// Fills `codes`, and returns the row at which each block first gives each of its codes.
Array<std::int64_t> label_codes(const Array<std::uint8_t>& data, const py::object& edges,
                                Array<std::uint16_t>& codes) {
    Rows rows;
    std::uint16_t* const to = codes.mutable_data();
    const size_t size = length(codes);
    LabelCoder coder;
    for_blocks<int>(data, edges, [&](const auto& labels, size_t first, size_t last, int /*none*/) {
        if (labels.size != size) {
            throw std::invalid_argument("there must be a code for each label");
        }
        coder.code(labels, first, last, to, rows);
    });
    return to_array(rows);
}

// Replaces the codes of label_codes, which returned `rows`, by table[k] for the label of rows[k].
void recode(Array<std::uint16_t>& codes, const Array<std::int64_t>& rows,
            const Array<std::uint16_t>& table) {
    require(length(rows) == length(table), "there must be a new code for each row");
    const std::int64_t *const begin = rows.data(), *const end = begin + length(rows);
    std::uint16_t* const code = codes.mutable_data();
    const size_t size = length(codes);
    const std::uint16_t* const all = table.data();
    run<int>((size + kBlock - 1) / kBlock, static_cast<double>(size), 1, [&](size_t block, int) {
        const size_t first = block * kBlock, last = std::min(first + kBlock, size);
        const std::int64_t* const own = std::lower_bound(begin, end, std::int64_t(first));
        const std::uint16_t most = std::reduce(code + first, code + last, std::uint16_t{0},
                                               [](auto a, auto b) { return std::max(a, b); });
        if (most >= end - own) {
            throw std::invalid_argument("a code has no row");
        }
        const std::uint16_t* const to = all + (own - begin);
        std::transform(code + first, code + last, code + first, [to](auto c) { return to[c]; });
    });
}

// Reads files until they have given about `rows` rows. Returns their first three columns, in an
// array that may be longer than they need; the offsets of each file's rows; and each one's width.
py::tuple read_number_files(const std::vector<std::string>& paths, size_t rows, size_t threads) {
    constexpr size_t kMost = NumberFile::kMaxRows;
    require(rows <= kMaxPoints && threads > 0, "too many rows, or no threads");
    // Files are read some at a time into reused memory, which costs less than fresh pages.
    std::vector<NumberFile> files(std::min(paths.size(), 128 * std::min<size_t>(threads, 4)));
    const size_t room = std::min(paths.size() * kMost, rows + rows / 4 + kMost);
    auto columns = make_array<double>(NumberFile::kKept, room);
    double* const to = columns.mutable_data();
    Rows offsets{0}, widths;
    size_t filled = 0;
    {
        const py::gil_scoped_release release;
        while (widths.size() < paths.size() && filled <= rows) {
            const size_t first = widths.size();
            const size_t wanted = first == 0 ? 8 : 1 + (rows - filled) / (1 + filled / first);
            const size_t count = std::min({wanted, files.size(), paths.size() - first});
            parallel_for<NumberFileReader>(
                {count, 2e4 * static_cast<double>(count), threads, [] {}},
                [&](size_t i, NumberFileReader& reader) {
                    reader.read(paths[first + i], files[i]);
                });
            for (size_t i = 0; i < count && filled + files[i].rows.size() <= room; ++i) {
                for (size_t k = 0; k < NumberFile::kKept; ++k) {
                    std::ranges::transform(files[i].rows, to + k * room + filled,
                                           [k](const auto& row) { return row[k]; });
                }
                filled += files[i].rows.size();
                offsets.push_back(static_cast<std::int64_t>(filled));
                widths.push_back(static_cast<std::int64_t>(files[i].width));
            }
        }
    }
    return py::make_tuple(columns, to_array(offsets), to_array(widths));
}

Array<bool> usable_points(const py::tuple& columns, size_t threads) {
    const Batch batch = view_batch(columns);
    auto mask = make_array<bool>(batch.all_rows());
    bool* const to = mask.mutable_data();
    run<Points>(batch, 2, threads,
                [&](size_t i, Points& points) { mark_usable(batch, i, points, to); });
    return mask;
}

}  // namespace

void register_input(py::module_& module) {
    module.def("usable_points", &usable_points);
    module.def("label_runs", &label_runs);
    module.def("label_codes", &label_codes, py::arg(), py::arg(), py::arg().noconvert());
    module.def("recode", &recode, py::arg().noconvert(), py::arg(), py::arg());
    module.def("read_number_files", &read_number_files);
}

}  // namespace lcaccel::bindings
