# These build by themselves against an installed q8c, and as part of q8c's tests.
cmake_minimum_required(VERSION 3.22)
project(q8c_examples C CXX)
enable_testing()

if(NOT TARGET q8c::runtime)
  find_package(q8c REQUIRED)
endif()

add_subdirectory(application)
if(TARGET q8c::compiler)
  add_subdirectory(backend)
  add_subdirectory(fashion_mnist)
  add_subdirectory(fusion_pass)
  add_subdirectory(quantizer)
endif()
