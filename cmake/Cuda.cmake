# Sets Q8C_HAS_CUDA, and enables the language if it is true.
set(Q8C_CUDA AUTO CACHE STRING "Build the CUDA library: AUTO (if the toolkit is found), ON or OFF")
set_property(CACHE Q8C_CUDA PROPERTY STRINGS AUTO ON OFF)
string(TOUPPER "${Q8C_CUDA}" cuda_wish)
if(NOT cuda_wish MATCHES "^(AUTO|ON|OFF|TRUE|FALSE|YES|NO|1|0)$")
  message(FATAL_ERROR "Q8C_CUDA is '${Q8C_CUDA}'; it must be AUTO, ON or OFF")
endif()

set(Q8C_HAS_CUDA OFF)
if(NOT cuda_wish)
  return()
endif()

# Code for 8.0 runs on every 8.x but Jetson's 8.7. A driver compiles PTX for any GPU from its number
# on, but only if it is as new as the toolkit, so 8.7 has code of its own too.
set(Q8C_CUDA_DEFAULT_ARCHITECTURES 75-real 80 87-real 90)

set(cuda_obstacle "")
if(CMAKE_CROSSCOMPILING)
  set(cuda_obstacle "it cannot be cross-compiled")
else()
  include(CheckLanguage)
  check_language(CUDA)
  if(NOT CMAKE_CUDA_COMPILER)
    set(cuda_obstacle "no working nvcc was found; put it on PATH or set CMAKE_CUDA_COMPILER")
    # Look again next time.
    unset(CMAKE_CUDA_COMPILER CACHE)
  else()
    if(CMAKE_CUDA_ARCHITECTURES STREQUAL "75-real;80-real;90")
      # The default of version 0.1, which a build folder may still hold.
      unset(CMAKE_CUDA_ARCHITECTURES CACHE)
    endif()
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      set(CMAKE_CUDA_ARCHITECTURES ${Q8C_CUDA_DEFAULT_ARCHITECTURES} CACHE STRING "CUDA architectures")
    endif()
    enable_language(CUDA)
    find_package(CUDAToolkit 12 QUIET)
    if(NOT CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA" OR NOT CUDAToolkit_FOUND
       OR NOT TARGET CUDA::cublasLt OR NOT TARGET CUDA::cublas)
      set(cuda_obstacle "it needs nvcc, cuBLAS and cuBLASLt of CUDA 12 or later")
    endif()
  endif()
endif()

if(NOT cuda_obstacle)
  set(Q8C_HAS_CUDA ON)
  list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_headers)
  set(Q8C_CUDA_HEADERS ${cuda_headers} CACHE INTERNAL "For scripts/lint")
elseif(cuda_wish STREQUAL "AUTO")
  message(STATUS "Leaving out the CUDA library: ${cuda_obstacle}")
else()
  message(FATAL_ERROR "Q8C_CUDA asks for the CUDA library, but ${cuda_obstacle}")
endif()
