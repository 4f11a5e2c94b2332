#pragma once

#include "runtime/vulkan/dispatch.h"

// Each function fills in the parameters of one family of shaders, for operands that suit it.
namespace q8c::vulkan {

/// Entry i of the result's axis comes from entry start + i * step of the operand's.
struct Source {
  int64_t start = 0;
  int64_t step = 1;
};
using Sources = std::array<Source, kMaxRank>;

/// Where the source lies outside the operand, the result is `fill`.
Dispatch copyCall(const Placed& operand, const Placed& result, const Sources& sources = {},
                  int32_t fill = 0);
/// Writes one operand of a concatenation. They must be written in order.
Dispatch insertCall(const Placed& operand, const Placed& result, int axis, int64_t start);
/// Quantize, dequantize, lookup, or a q8 binary op.
Dispatch elementwiseCall(const Op& op, std::vector<Placed> operands, const Placed& result);
Result<Dispatch> poolCall(const Op& op, const Placed& image, const Placed& result);
/// `weights` gives the sizes of the second operand, and `bias` may be null.
Dispatch productCall(const Op& op, std::vector<Placed> operands, const Dims& weights,
                     const TensorView* bias, const Placed& result);

}  // namespace q8c::vulkan
