q8c_add_test(kernels SOURCES
  blocks_test.cpp
  broadcasting_test.cpp
  caches_test.cpp detection_test.cpp fourier_test.cpp
  dynamic_spans_test.cpp
  dynamic_test.cpp
  elementwise_test.cpp
  indexing_test.cpp
  instruction_models.cpp
  int_matmul_test.cpp
  kernel_sets.cpp
  lines_test.cpp
  movement_test.cpp
  products_test.cpp
  reductions_test.cpp
  rows_test.cpp
  runner.cpp
  tactics_test.cpp
  wide_test.cpp
  LIBRARIES hwy::hwy q8c_allocations q8c_runtime_internals)
# Highway's vectors work only inlined, and the models would be too slow otherwise.
set_source_files_properties(instruction_models.cpp PROPERTIES COMPILE_OPTIONS -O2)
if(Q8C_FEWER_CHECKS)
  set_source_files_properties(instruction_models.cpp PROPERTIES COMPILE_OPTIONS "${Q8C_FEWER_CHECKS}")
endif()
if(CMAKE_CROSSCOMPILING OR Q8C_SANITIZERS)
  # The references are loops over every element, which there take minutes unless they are optimized.
  set_source_files_properties(dynamic_spans_test.cpp dynamic_test.cpp int_matmul_test.cpp products_test.cpp runner.cpp
    PROPERTIES COMPILE_OPTIONS "-O1;-fno-sanitize=all")
endif()
