#pragma once

#include "runtime/kernels/kernel.h"

namespace q8c::kernels {

/// Gets `count` dense elements of each input and of the result.
using ChunkVisitor = FunctionRef<void(const void* const* inputs, void* result, int64_t count)>;

/// Broadcasts up to three inputs to the call's result. A chunk is a part of a long row, or several
/// short ones.
void forEachDenseChunk(std::span<const TensorView> inputs, const KernelCall& call, DType resultType,
                       ChunkVisitor run);

}  // namespace q8c::kernels
