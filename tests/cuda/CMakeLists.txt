include(${PROJECT_SOURCE_DIR}/cmake/GpuBundle.cmake)

add_library(q8c_cuda_test_support STATIC host_queue.cpp problem.cpp)
target_link_libraries(q8c_cuda_test_support PUBLIC q8c_cuda_plan q8c_test_support)
# Their loops take most of the tests' time.
set_source_files_properties(host_queue.cpp problem.cpp PROPERTIES COMPILE_OPTIONS -O1)

q8c_add_test(cuda_host SOURCES choice_test.cpp plan_test.cpp LIBRARIES q8c_cuda_test_support)

if(Q8C_HAS_CUDA)
  q8c_add_test(cuda_no_gpu SOURCES no_gpu_test.cpp LIBRARIES q8c::cuda)
  q8c_add_test(cuda_gpu SOURCES gpu_test.cpp LIBRARIES q8c::cuda q8c_cuda_test_support CUDA::cudart)
  q8c_add_to_gpu_bundle(cuda_gpu_test)

  # It takes CUDA's headers, and a model in place of its library.
  q8c_add_test(cuda_temporaries
    SOURCES model_runtime.cpp temporaries_test.cpp
      ${PROJECT_SOURCE_DIR}/runtime/cuda/block_cache.cpp
      ${PROJECT_SOURCE_DIR}/runtime/cuda/temporaries.cpp
    LIBRARIES q8c_runtime)
  target_include_directories(cuda_temporaries_test SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

  if(CMAKE_CUDA_ARCHITECTURES STREQUAL Q8C_CUDA_DEFAULT_ARCHITECTURES)
    add_test(NAME cuda_ptx COMMAND ${CMAKE_COMMAND}
      -DOBJECT=$<TARGET_OBJECTS:q8c_cuda_kernels> -DNVCC=${CMAKE_CUDA_COMPILER}
      -P ${CMAKE_CURRENT_SOURCE_DIR}/ptx_test.cmake)
  endif()
else()
  add_test(NAME cuda_gpu COMMAND sh -c "echo 'The CUDA library was not built.'; exit 77")
endif()
set_tests_properties(cuda_gpu PROPERTIES SKIP_RETURN_CODE 77)
