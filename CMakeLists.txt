cmake_minimum_required(VERSION 3.22)
# LLVM's package configuration needs C.
project(q8c VERSION 0.1.0 LANGUAGES C CXX)

option(Q8C_BUILD_TESTS "Build the tests" OFF)
option(Q8C_WERROR "Treat warnings as errors" OFF)

include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)

add_subdirectory(runtime)
add_subdirectory(ir)
add_subdirectory(importers)
add_subdirectory(quantizer)
add_subdirectory(passes)
add_subdirectory(serializers)
add_subdirectory(compiler)
add_subdirectory(examples)

if(Q8C_BUILD_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
