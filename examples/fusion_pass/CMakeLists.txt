cmake_minimum_required(VERSION 3.22)
project(fuse_silu CXX)

if(NOT TARGET q8c::compiler)
  find_package(q8c REQUIRED COMPONENTS compiler)
endif()

add_library(fuse_silu MODULE fuse_silu.cpp)
target_link_libraries(fuse_silu PRIVATE q8c::compiler)

enable_testing()
add_test(NAME fuse_silu_golden WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND sh -c "'$<TARGET_FILE:q8c::q8c>' opt golden.json --load-plugin '$<TARGET_FILE:fuse_silu>' \
    --passes fuse-silu --verify-numerics | diff -u golden.txt -")
