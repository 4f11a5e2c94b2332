#pragma once

#include <optional>

#include "q8c/runtime/ops/op.h"

namespace q8c::vulkan {

struct OperandInfo {
  TensorType type;
  bool isConstant = false;
};

/// Empty if a shader computes the op; otherwise why none does. The compiler asks to place a step,
/// and the loader asks again, so it trusts no file. Type inference must have accepted the operands.
std::optional<std::string> whyUnsupported(const Op& op, std::span<const OperandInfo> operands);

}  // namespace q8c::vulkan
