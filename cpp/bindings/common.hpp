// What every binding does: view the columns, and run a loop without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "support/batch.hpp"
#include "support/parallel.hpp"

namespace lcaccel::bindings {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style>;

void register_signal(py::module_& module);
void register_search(py::module_& module);
void register_fitting(py::module_& module);
void register_input(py::module_& module);
void register_trails(py::module_& module);

inline void require(bool condition, const char* message) {
    if (!condition) {
        throw py::value_error(message);
    }
}

template <class T>
std::size_t length(const Array<T>& array) {
    return static_cast<std::size_t>(array.size());
}

template <class T>
Array<T> make_array(std::size_t size) {
    return Array<T>(static_cast<py::ssize_t>(size));
}

template <class T>
Array<T> make_array(std::size_t rows, std::size_t columns) {
    return Array<T>({static_cast<py::ssize_t>(rows), static_cast<py::ssize_t>(columns)});
}

// Records are returned as bytes, which Python views with a structured type.
template <class Record>
std::pair<Array<std::uint8_t>, Record*> make_records(std::size_t count) {
    auto bytes = make_array<std::uint8_t>(count * sizeof(Record));
    return {bytes, reinterpret_cast<Record*>(bytes.mutable_data())};
}

// A float64 array for each column that list(record, visit) names, as the rows of one matrix.
template <class Record, class List>
py::tuple to_columns(const std::vector<Record>& records, List&& list) {
    py::list names;
    list(Record{}, [&](const char* name, const char* suffix, double /*value*/) {
        names.append(std::string(name) + suffix);
    });
    auto matrix = make_array<double>(names.size(), records.size());
    for (size_t i = 0; i < records.size(); ++i) {
        size_t cell = i;
        list(records[i], [&](const char* /*name*/, const char* /*suffix*/, double value) {
            matrix.mutable_data()[std::exchange(cell, cell + records.size())] = value;
        });
    }
    return py::make_tuple(names, matrix);
}

// The data and length of a packed, aligned array of T, or null if `object` is anything else.
template <class T>
std::pair<const T*, std::size_t> view(py::handle object) {
    if (!Array<T>::check_(object)) {
        return {nullptr, 0};
    }
    const auto array = py::reinterpret_borrow<py::array>(object);
    const bool aligned = (array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_) != 0;
    return {aligned ? static_cast<const T*>(array.data()) : nullptr,
            static_cast<std::size_t>(array.size())};
}

// Views a Columns tuple, which must outlive the result.
inline Batch view_batch(const py::tuple& columns) {
    require(columns.size() == 6, "columns must be time, value, error, band, offsets and is_mag");
    Batch batch;
    const auto [offsets, edges] = view<std::int64_t>(columns[4]);
    require(offsets != nullptr && edges > 0 && offsets[0] == 0, "offsets must be int64, from 0");
    batch.offsets = offsets;
    batch.size = edges - 1;
    batch.is_mag = columns[5].cast<bool>();
    require(std::is_sorted(offsets, offsets + edges), "offsets must not decrease");

    const auto place = [&](const void* data, std::size_t size, bool is_double) {
        require(data != nullptr, "a column must be a packed array of its own type");
        const bool is_shared = size != batch.all_rows();
        for (std::size_t i = 0; is_shared && i < batch.size; ++i) {
            require(batch.rows(i) == size, "a column must have every point, or those of one curve");
        }
        return Column{data, is_double, is_shared};
    };
    const auto floats = [&](py::handle object) {
        if (const auto [wide, size] = view<double>(object); wide != nullptr) {
            return place(wide, size, true);
        }
        const auto [narrow, size] = view<float>(object);
        return place(narrow, size, false);
    };
    batch.time = floats(columns[0]);
    batch.value = floats(columns[1]);
    if (!columns[2].is_none()) {
        batch.error = floats(columns[2]);
    }
    if (!columns[3].is_none()) {
        const auto [codes, size] = view<std::uint16_t>(columns[3]);
        batch.band = place(codes, size, false);
    }
    return batch;
}

// Calls body(i, scratch) for each item, and raises KeyboardInterrupt on Ctrl-C.
template <class Scratch, class Body>
void run(std::size_t items, double nanoseconds, std::size_t threads, Body&& body) {
    const auto poll = [] {
        const py::gil_scoped_acquire gil;
        if (PyErr_CheckSignals() != 0) {
            throw py::error_already_set();
        }
    };
    const py::gil_scoped_release release;
    parallel_for<Scratch>({items, nanoseconds, threads, poll}, body);
}

template <class Scratch, class Body>
void run(const Batch& batch, double nanoseconds_a_point, std::size_t threads, Body&& body) {
    const auto points = static_cast<double>(batch.all_rows() + 30 * batch.size);
    run<Scratch>(batch.size, nanoseconds_a_point * points, threads, body);
}

}  // namespace lcaccel::bindings
