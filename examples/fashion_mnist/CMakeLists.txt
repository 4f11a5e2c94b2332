cmake_minimum_required(VERSION 3.22)
project(fashion_mnist CXX)

if(NOT TARGET q8c::compiler)
  find_package(q8c REQUIRED COMPONENTS compiler)
endif()

add_executable(fashion_mnist_demo demo.cpp)
target_link_libraries(fashion_mnist_demo PRIVATE q8c::compiler)
