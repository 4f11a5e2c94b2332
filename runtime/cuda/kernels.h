#pragma once

#include <cuda_runtime_api.h>

#include "runtime/cuda/elements.h"

namespace q8c::cuda::detail {

cudaError_t launch(const Padding& work, cudaStream_t stream);
cudaError_t launch(const Finishing& work, cudaStream_t stream);

}  // namespace q8c::cuda::detail
