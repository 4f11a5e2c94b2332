#pragma once

#include "runtime/kernels/loops/depthwise.h"

namespace q8c::kernels {

/// Needs AVX2. All later instruction sets share these loops.
SlidingLoop findSlidingLoop(int64_t side, int64_t stride, DType levels);

}  // namespace q8c::kernels
