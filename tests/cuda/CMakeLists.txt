add_library(q8c_cuda_test_support STATIC host_queue.cpp problem.cpp)
target_link_libraries(q8c_cuda_test_support PUBLIC q8c_cuda_plan q8c_test_support)
# Their loops take most of the tests' time.
set_source_files_properties(host_queue.cpp problem.cpp PROPERTIES COMPILE_OPTIONS -O1)

q8c_add_test(cuda_host SOURCES choice_test.cpp plan_test.cpp LIBRARIES q8c_cuda_test_support)
