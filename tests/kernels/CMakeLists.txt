q8c_add_test(kernels SOURCES
  broadcasting_test.cpp
  dynamic_spans_test.cpp
  dynamic_test.cpp
  elementwise_test.cpp
  indexing_test.cpp
  lines_test.cpp
  movement_test.cpp
  products_test.cpp
  reductions_test.cpp
  rows_test.cpp
  runner.cpp)
