#pragma once

#include <cublasLt.h>
#include <cuda_runtime_api.h>

#include "q8c/runtime/result.h"

namespace q8c::cuda::detail {

inline Status check(cudaError_t code, std::string_view action) {
  if (code == cudaSuccess) return {};
  // It is reported here, so the caller's next launch should not seem to have failed.
  cudaGetLastError();
  return makeError("CUDA cannot {}: {}", action, cudaGetErrorString(code));
}

/// Why a first call failed. CUDA would call a missing driver too old.
inline std::string_view whyNoGpu(cudaError_t code) {
  int driverVersion = 0;
  cudaDriverGetVersion(&driverVersion);
  return driverVersion == 0 ? "no NVIDIA driver is installed" : cudaGetErrorString(code);
}

inline Status check(cublasStatus_t code, std::string_view action) {
  if (code == CUBLAS_STATUS_SUCCESS) return {};
  return makeError("cuBLASLt cannot {}: {}", action, cublasLtGetStatusString(code));
}

}  // namespace q8c::cuda::detail
