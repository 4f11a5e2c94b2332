#pragma once

#include <optional>

#include "q8c/runtime/ops/op.h"
#include "support/private_export.h"

namespace q8c::vulkan {

struct OperandInfo {
  TensorType type;
  bool isConstant = false;
};

/// Empty if a shader computes the op; otherwise why none does. The compiler asks to place a step,
/// and the loader asks again, so it trusts no file. Type inference must have accepted the operands.
Q8C_PRIVATE_EXPORT std::optional<std::string> whyUnsupported(const Op& op,
                                                             std::span<const OperandInfo> operands);

}  // namespace q8c::vulkan
