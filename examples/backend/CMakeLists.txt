cmake_minimum_required(VERSION 3.22)
project(assembly_backend CXX)

if(NOT TARGET q8c::compiler)
  find_package(q8c REQUIRED COMPONENTS compiler)
endif()

add_library(assembly_backend MODULE assembly_backend.cpp)
target_link_libraries(assembly_backend PRIVATE q8c::compiler)

enable_testing()
set(program ${CMAKE_CURRENT_BINARY_DIR}/model.npu)
add_test(NAME assembly_backend_golden WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND sh -c "'$<TARGET_FILE:q8c::q8c>' compile golden.json --calib samples.npy \
    --load-plugin '$<TARGET_FILE:assembly_backend>' -o '${program}' && diff -u golden.txt '${program}'")
