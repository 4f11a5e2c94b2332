add_executable(fashion_mnist_demo fashion_mnist/demo.cpp)
target_link_libraries(fashion_mnist_demo PRIVATE q8c::compiler)
