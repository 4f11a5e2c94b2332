#pragma once

#include "runtime/cuda/queue.h"

namespace q8c::cuda::detail {

/// The most bytes from one row of an operand to the next.
constexpr int64_t kMaxOperandStride = int64_t{1} << 28;

/// Runs a GEMM of any size in as few parts as cuBLASLt allows.
Status runInParts(Queue& queue, const Gemm& gemm);

}  // namespace q8c::cuda::detail
