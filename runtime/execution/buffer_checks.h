#pragma once

#include "q8c/runtime/buffer.h"
#include "q8c/runtime/signature.h"

// Checks of the memory that a caller hands to a run. They allocate only to fail.
namespace q8c {

bool overlap(const void* a, size_t bytesOfA, const void* b, size_t bytesOfB);

/// For inputs that fit the signature.
Status checkInputData(const Signature& signature, std::span<const TensorView> inputs);

/// `outputs` has the dtypes and sizes that the buffers must hold.
Status checkBuffers(const Signature& signature, std::span<const TensorView> inputs,
                    std::span<const TensorView> outputs, std::span<const Buffer> buffers);

}  // namespace q8c
