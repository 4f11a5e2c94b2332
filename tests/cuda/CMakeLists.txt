add_library(q8c_cuda_test_support STATIC host_queue.cpp problem.cpp)
target_link_libraries(q8c_cuda_test_support PUBLIC q8c_cuda_plan q8c_test_support)
# Their loops take most of the tests' time.
set_source_files_properties(host_queue.cpp problem.cpp PROPERTIES COMPILE_OPTIONS -O1)

q8c_add_test(cuda_host SOURCES choice_test.cpp plan_test.cpp LIBRARIES q8c_cuda_test_support)

if(Q8C_HAS_CUDA)
  q8c_add_test(cuda_no_gpu SOURCES no_gpu_test.cpp LIBRARIES q8c::cuda)
  q8c_add_test(cuda_gpu SOURCES gpu_test.cpp LIBRARIES q8c::cuda q8c_cuda_test_support CUDA::cudart)
else()
  add_test(NAME cuda_gpu COMMAND sh -c "echo 'The CUDA library was not built.'; exit 77")
endif()
set_tests_properties(cuda_gpu PROPERTIES SKIP_RETURN_CODE 77)
