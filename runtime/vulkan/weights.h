#pragma once

#include "runtime/vulkan/dispatch.h"

namespace q8c::vulkan {

/// How a step reads its constant second operand. Empty unless that is packed as weights.
std::optional<ConstantKey> weightsKeyOf(const Op& op, ValueId value, const Dims& dims);

/// How many words of the input each tap of a quad of outputs reads.
int64_t wordsPerTapOf(const ConstantKey& key, const Dims& dims);

/// The bytes that go to the device. shaders/windows.glsl describes those of weights.
Tensor deviceFormOf(const ConstantKey& key, const Tensor& constant);

}  // namespace q8c::vulkan
