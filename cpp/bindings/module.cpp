// The extension module. CMake builds it once for each instruction set, under its own name.
#include "bindings/common.hpp"
#include "support/simd.hpp"

PYBIND11_MODULE(LCACCEL_MODULE, module) {
    module.attr("MAX_POINTS") = lcaccel::kMaxPoints;
    module.def("cpu_runs_avx2_avx512", &lcaccel::cpu_runs_avx2_avx512);
    lcaccel::bindings::register_signal(module);
    lcaccel::bindings::register_search(module);
    lcaccel::bindings::register_fitting(module);
    lcaccel::bindings::register_input(module);
    lcaccel::bindings::register_trails(module);
}
