# Each is empty on other architectures.
set(instruction_sets
  loops/amx.cpp
  loops/avx2.cpp
  loops/avx512_vnni.cpp
  loops/avx_vnni.cpp
  loops/dotprod.cpp
  loops/i8mm.cpp
  loops/neon.cpp)

add_library(q8c_kernels OBJECT
  attention.cpp
  conv.cpp
  depthwise.cpp
  dynamic.cpp
  elementwise.cpp
  epilogue.cpp
  gemm.cpp
  indexing.cpp
  kernel.cpp
  lines.cpp
  matmul.cpp
  movement.cpp
  packing.cpp
  pools.cpp
  quad_conv.cpp
  quantize.cpp
  reductions.cpp
  row_levels.cpp
  strided_matmul.cpp
  strides.cpp
  weight_store.cpp
  winograd.cpp
  work.cpp
  ${instruction_sets}
  loops/rare.cpp
  loops/scalar.cpp)
target_include_directories(q8c_kernels PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
# Only Highway's headers are used, and an object library passes no private link on to its users.
target_link_libraries(q8c_kernels PRIVATE fmt::fmt hwy::hwy)
# Nothing reads the floating-point flags, and keeping them exact stops comparisons vectorizing.
target_compile_options(q8c_kernels PRIVATE -fno-trapping-math)
set_source_files_properties(packing.cpp strides.cpp winograd.cpp ${instruction_sets}
  PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
# Highway has one target in a file.
set_source_files_properties(${instruction_sets} loops/scalar.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(Q8C_SANITIZERS AND CMAKE_CXX_COMPILER_ID MATCHES Clang)
  # Fully checked, one of these takes minutes to compile. scalar.cpp shares their source, and keeps
  # the checks of pointers that they lose.
  set(fewer_checks -O1 -fno-sanitize=alignment,null,object-size,pointer-overflow)
  if(Q8C_SANITIZERS MATCHES address)
    list(APPEND fewer_checks -fsanitize-trap=undefined -fsanitize-address-outline-instrumentation
      -fno-sanitize-address-use-after-scope)
  endif()
  set_source_files_properties(${instruction_sets} PROPERTIES COMPILE_OPTIONS "${fewer_checks}")
endif()

target_sources(q8c_runtime PRIVATE $<TARGET_OBJECTS:q8c_kernels>)
set_target_properties(q8c_kernels PROPERTIES Q8C_UNGUIDED ON)
