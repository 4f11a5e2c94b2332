#pragma once

#include "q8c/runtime/function_ref.h"
#include "q8c/runtime/matrices.h"
#include "runtime/cuda/queue.h"

// Turns a product of any sizes and strides into steps that a GPU can take. Nothing here touches an
// element or calls CUDA, and the arguments have passed checkMatmul.
namespace q8c::cuda::detail {

/// Copies b, transposed and padded so that no product copies it again, into memory from `allocate`.
Result<Int8Matrices> packTransposed(Queue& queue, const Int8Matrices& b,
                                    FunctionRef<Result<void*>(int64_t bytes)> allocate);

/// With scales, the result is of floats. `bTransposed` may come from packTransposed.
Status multiply(Queue& queue, const Int8Matrices& a, const Int8Matrices& bTransposed,
                const Scales* scales, const Matrices<int32_t>& result);

}  // namespace q8c::cuda::detail
