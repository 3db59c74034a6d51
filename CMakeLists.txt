cmake_minimum_required(VERSION 3.20...4.0)
project(lcaccel LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# One module for each instruction set: in a single binary the linker would merge inline functions
# across them. cpu_runs_avx2_avx512 in cpp/support/simd.hpp tests for these same features.
set(flags_baseline "")
set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  # GCC would copy vectors in halves, and the stalled loads would slow the FFT fourfold.
  list(APPEND flags_avx2 -mmove-max=256 -mstore-max=256)
endif()

set(target_cpu "${CMAKE_SYSTEM_PROCESSOR}")
if(CMAKE_OSX_ARCHITECTURES)
  set(target_cpu "${CMAKE_OSX_ARCHITECTURES}")
endif()
if(target_cpu MATCHES "^(x86_64|AMD64|amd64)$")
  set(all_isas baseline avx2 avx512)
else()
  set(all_isas baseline)
endif()
set(LCACCEL_ISAS "${all_isas}" CACHE STRING "The instruction sets to build; baseline is required")
set(LCACCEL_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
foreach(isa IN LISTS LCACCEL_ISAS)
  set(module _core_${isa})
  pybind11_add_module(${module} NO_EXTRAS ${bindings})
  target_include_directories(${module} PRIVATE cpp)
  target_compile_definitions(${module} PRIVATE LCACCEL_MODULE=${module})
  target_compile_options(${module} PRIVATE ${flags_${isa}} -fno-math-errno
    -Wall -Wextra -Wno-psabi)
  # The FFT needs more registers than there are, and GCC spills fewer when it schedules first.
  target_compile_options(${module} PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
  # GCC would give all the modules one copy of a constant such as kLanes, wherever it is not folded.
  target_compile_options(${module} PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>")
  target_link_libraries(${module} PRIVATE Threads::Threads)
  if(LCACCEL_SANITIZE)
    set(sanitize -fsanitize=${LCACCEL_SANITIZE} -fno-sanitize-recover=all)
    target_compile_options(${module} PRIVATE ${sanitize} -O1 -g1 -D_GLIBCXX_ASSERTIONS)
    target_link_options(${module} PRIVATE ${sanitize})
  endif()
  install(TARGETS ${module} LIBRARY DESTINATION lcaccel)
endforeach()
