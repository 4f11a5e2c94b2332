include(${PROJECT_SOURCE_DIR}/cmake/GpuBundle.cmake)

add_executable(kernel_bench kernel_bench.cpp)
target_link_libraries(kernel_bench PRIVATE q8c_runtime_internals)

add_executable(size_changes size_changes.cpp)
target_link_libraries(size_changes PRIVATE q8c_runtime)

add_library(int_matmul_bench MODULE int_matmul_bench.cpp)
target_link_libraries(int_matmul_bench PRIVATE q8c_runtime)

if(Q8C_HAS_CUDA)
  add_executable(cuda_matmul_bench cuda_matmul_bench.cpp)
  target_link_libraries(cuda_matmul_bench PRIVATE q8c::cuda CUDA::cublas CUDA::cublasLt CUDA::cudart)
  q8c_add_to_gpu_bundle(cuda_matmul_bench)
endif()

if(Q8C_HAS_VULKAN)
  add_executable(vulkan_bench vulkan_bench.cpp)
  target_link_libraries(vulkan_bench PRIVATE q8c_runtime_internals)
  q8c_add_to_gpu_bundle(vulkan_bench)
endif()
