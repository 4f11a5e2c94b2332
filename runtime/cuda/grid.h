#pragma once

#include "runtime/cuda/elements.h"

namespace q8c::cuda::detail {

struct Grid {
  Xyz blocks;
  Xyz threadsPerBlock;
};

/// A thread for each element of an extent that is not empty, as far as CUDA's limits allow.
Grid gridFor(Xyz extent);

}  // namespace q8c::cuda::detail
