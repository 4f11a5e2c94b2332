add_library(q8c_runtime STATIC
  files.cpp
  isa.cpp
  names.cpp
  signature.cpp
  size.cpp
  size_parser.cpp
  tensor.cpp
  tensor_type.cpp
  thread_pool.cpp
  ops/checks.cpp
  ops/elementwise.cpp
  ops/matmul.cpp
  ops/movement.cpp
  ops/op.cpp
  ops/q8.cpp
  ops/quantization.cpp
  ops/reductions.cpp
  ops/windows.cpp)
add_library(q8c::runtime ALIAS q8c_runtime)
target_include_directories(q8c_runtime PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(q8c_runtime PUBLIC fmt::fmt Threads::Threads)

add_subdirectory(kernels)
