# Each is empty on other architectures.
set(instruction_sets
  loops/amx.cpp
  loops/avx2.cpp
  loops/avx512_vnni.cpp
  loops/avx_vnni.cpp
  loops/dotprod.cpp
  loops/i8mm.cpp
  loops/neon.cpp
  loops/sliding.cpp)

add_library(q8c_kernels OBJECT
  kernel.cpp
  wide.cpp
  work.cpp
  products/attention.cpp
  products/block_matmul.cpp
  products/cached_attention.cpp
  products/conv.cpp
  products/depthwise.cpp
  products/dynamic.cpp
  products/epilogue.cpp
  products/head_attention.cpp
  products/matmul.cpp
  products/quad_conv.cpp
  products/row_levels.cpp
  products/sliding_conv.cpp
  products/strided_matmul.cpp
  products/weight_store.cpp
  tensors/broadcast.cpp
  tensors/elementwise.cpp
  tensors/indexing.cpp
  tensors/lines.cpp
  tensors/movement.cpp
  tensors/pools.cpp
  tensors/quantize.cpp
  tensors/reductions.cpp
  loops/rare.cpp
  loops/scalar.cpp)
add_library(q8c_hot_kernels OBJECT
  products/gemm.cpp
  products/packing.cpp
  products/planes.cpp
  products/winograd.cpp
  tensors/detection.cpp
  tensors/fourier.cpp
  tensors/rotary.cpp
  strides.cpp
  ${instruction_sets})
foreach(target q8c_kernels q8c_hot_kernels)
  # Only Highway's headers are used, and an object library passes no private link on to its users.
  target_link_libraries(${target} PRIVATE q8c_headers hwy::hwy)
  # Nothing reads the floating-point flags, and keeping them exact stops comparisons vectorizing.
  target_compile_options(${target} PRIVATE -fno-trapping-math)
  set_target_properties(${target} PROPERTIES Q8C_UNGUIDED ON)
endforeach()
target_compile_options(q8c_hot_kernels PRIVATE $<$<CONFIG:Release,RelWithDebInfo>:-O3>)
# Highway has one target in a file.
set_source_files_properties(${instruction_sets} loops/scalar.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(Q8C_FEWER_CHECKS)
  # scalar.cpp shares their source, and keeps the checks of pointers that they lose.
  set_source_files_properties(${instruction_sets} PROPERTIES COMPILE_OPTIONS "${Q8C_FEWER_CHECKS}")
endif()
