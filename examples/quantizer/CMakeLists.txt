cmake_minimum_required(VERSION 3.22)
project(npu_quantizer CXX)

if(NOT TARGET q8c::compiler)
  find_package(q8c REQUIRED COMPONENTS compiler)
endif()

add_library(npu_quantizer MODULE npu_quantizer.cpp)
target_link_libraries(npu_quantizer PRIVATE q8c::compiler)

enable_testing()
add_test(NAME npu_quantizer_golden WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND sh -c "'$<TARGET_FILE:q8c::q8c>' opt golden.json --load-plugin '$<TARGET_FILE:npu_quantizer>' \
    --passes float,quantize --calib samples.npy --verify-numerics | diff -u golden.txt -")
