q8c_add_test(kernels SOURCES
  elementwise_test.cpp
  movement_test.cpp
  products_test.cpp
  reductions_test.cpp
  runner.cpp)
