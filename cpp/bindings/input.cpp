// What input needs before the kernels: grouping rows, checking points, and parsing plain text.
#include <pybind11/stl.h>

#include "bindings/common.hpp"
#include "curve/loaded.hpp"
#include "input/groups.hpp"
#include "input/labels.hpp"
#include "input/number_files.hpp"
#include "input/times.hpp"

namespace lcaccel::bindings {
namespace {

using std::size_t;
using Rows = std::vector<std::int64_t>;
constexpr size_t kBlock = LabelCoder::kBlock;

Array<std::int64_t> to_array(const Rows& rows) {
    return Array<std::int64_t>(static_cast<py::ssize_t>(rows.size()), rows.data());
}

// Calls body(labels, first, last) on each block of rows, in order. The labels are the rows
// of a 2-D array of bytes, or, as in Arrow, the pieces into which `edges` cut a 1-D one.
template <class Body>
void for_blocks(const Array<std::uint8_t>& data, const py::object& edges, Body&& body) {
    const std::string_view bytes(reinterpret_cast<const char*>(data.data()), length(data));
    const auto each = [&](size_t size, auto start) {
        const Labels<decltype(start)> labels{bytes, size, start};
        run<int>((size + kBlock - 1) / kBlock, 2.0 * static_cast<double>(size), 1,
                 [&](size_t block, int) {
                     const size_t first = block * kBlock, last = std::min(first + kBlock, size);
                     labels.check(first, last);
                     body(labels, first, last);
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
    for_blocks(data, edges, [&](const auto& labels, size_t first, size_t last) {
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
    for_blocks(data, edges, [&](const auto& labels, size_t first, size_t last) {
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
    const std::span all(codes.mutable_data(), length(codes));
    const std::span firsts(rows.data(), length(rows));
    const std::uint16_t* const to = table.data();
    run<int>((all.size() + kBlock - 1) / kBlock, static_cast<double>(all.size()), 1,
             [&](size_t block, int) { LabelCoder::recode(all, block * kBlock, firsts, to); });
}

// A code for each key, and the row at which each code first appears.
py::tuple code_keys(const Array<std::int64_t>& keys) {
    auto codes = make_array<std::int64_t>(length(keys));
    const std::span from(keys.data(), length(keys));
    std::int64_t* const to = codes.mutable_data();
    Rows firsts;
    run<int>(1, 0, 1, [&](size_t, int) { firsts = KeyCoder().code(from, to); });
    return py::make_tuple(codes, to_array(firsts));
}

// The stable order of codes below `count`, and the edges of each code's rows in it.
py::tuple code_order(const Array<std::int64_t>& codes, std::uint32_t count) {
    auto order = make_array<std::int64_t>(length(codes));
    auto edges = make_array<std::int64_t>(size_t{count} + 1);
    const std::span from(codes.data(), length(codes));
    const std::span cuts(edges.mutable_data(), length(edges));
    std::int64_t* const to = order.mutable_data();
    run<int>(1, 0, 1, [&](size_t, int) { order_by_code(from, cuts, to); });
    return py::make_tuple(order, edges);
}

// Reads files until they have given about `rows` rows. Returns their first three columns, in an
// array that may be longer than they need; the offsets of each file's rows; and each one's width.
py::tuple read_number_files(const std::vector<std::string>& paths, size_t rows, size_t threads) {
    require(rows <= kMaxPoints && threads > 0, "too many rows, or no threads");
    auto columns = make_array<double>(NumberFile::kKept, NumberFiles::room_for(paths.size(), rows));
    double* const to = columns.mutable_data();
    NumberFiles files;
    {
        const py::gil_scoped_release release;
        files.read(paths, rows, threads, to);
    }
    return py::make_tuple(columns, to_array(files.offsets), to_array(files.widths));
}

Array<bool> first_epochs(const py::tuple& columns) {
    const Batch batch = view_batch(columns);
    auto mask = make_array<bool>(batch.all_rows());
    bool* const to = mask.mutable_data();
    run<EpochChooser>(batch, 2, 1,
                      [&](size_t i, EpochChooser& chooser) { chooser.mark(batch, i, to); });
    return mask;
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
    using namespace py::literals;
    const auto code = [](Status status) { return static_cast<int>(status); };
    module.attr("STATUSES") = py::dict("ok"_a = code(Status::ok), "empty"_a = code(Status::empty),
                                       "too_few_points"_a = code(Status::too_few_points),
                                       "no_time_span"_a = code(Status::no_time_span),
                                       "too_many_points"_a = code(Status::too_many_points));
    module.def("wrong_times", [](const py::tuple& columns, size_t looks) {
        return find_wrong_times(view_batch(columns), looks);
    });
    module.def("first_epochs", &first_epochs);
    module.def("code_keys", &code_keys);
    module.def("code_order", &code_order);
    module.def("usable_points", &usable_points);
    module.def("label_runs", &label_runs);
    module.def("label_codes", &label_codes, py::arg(), py::arg(), py::arg().noconvert());
    module.def("recode", &recode, py::arg().noconvert(), py::arg(), py::arg());
    module.def("read_number_files", &read_number_files);
}

}  // namespace lcaccel::bindings
