# The part that needs no CUDA, so that its tests run everywhere.
add_library(q8c_cuda_plan STATIC choice.cpp grid.cpp parts.cpp plan.cpp)
target_link_libraries(q8c_cuda_plan PUBLIC q8c_runtime)

if(NOT Q8C_HAS_CUDA)
  return()
endif()

add_library(q8c_cuda_kernels OBJECT kernels.cu)
target_include_directories(q8c_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
# The options replace the project's, which nvcc would misread, and clang-tidy must not borrow them
# for a header. CMake before 3.25.2 cannot ask nvcc for C++20. The kernels are small, and a test reads
# their PTX, so they are not compressed.
set_target_properties(q8c_cuda_kernels PROPERTIES
  CUDA_STANDARD 17
  EXPORT_COMPILE_COMMANDS OFF
  COMPILE_OPTIONS "--fmad=false;--ftz=false;--no-compress;-Xcompiler=-Wall,-Wextra")
if(Q8C_WERROR)
  target_compile_options(q8c_cuda_kernels PRIVATE --Werror=all-warnings)
endif()

add_library(q8c_cuda STATIC
  algorithms.cpp
  block_cache.cpp
  gpu.cpp
  int_matmul.cpp
  stream_queue.cpp
  temporaries.cpp
  $<TARGET_OBJECTS:q8c_cuda_kernels>)
add_library(q8c::cuda ALIAS q8c_cuda)
target_link_libraries(q8c_cuda PUBLIC q8c_runtime PRIVATE q8c_cuda_plan CUDA::cublasLt CUDA::cudart)
