#pragma once

#include <cublasLt.h>
#include <cuda_runtime_api.h>

#include <memory>
#include <string>

#include "q8c/runtime/result.h"
#include "runtime/cuda/temporaries.h"

namespace q8c::cuda::detail {

/// What all threads share of one GPU.
struct Gpu {
  int ordinal;
  /// The major part of its compute capability.
  int generation;
  /// Its key in a tuning cache.
  std::string name;
  cublasLtHandle_t blas;
  std::unique_ptr<Temporaries> temporaries;
};

/// That of the calling thread. It lasts as long as the process.
Result<const Gpu*> currentGpu();

/// Checks that the GPU can use the address, since a fault there would spoil the whole context.
Status checkAddress(const Gpu& gpu, std::string_view name, const void* address, size_t alignment);

/// Memory for any stream. Freeing it waits for the GPU.
Result<std::shared_ptr<void>> allocateLasting(const Gpu& gpu, size_t bytes);

}  // namespace q8c::cuda::detail
