#pragma once

#include "q8c/runtime/ops/fields.h"

#pragma GCC visibility push(default)

namespace q8c {

/// matmul(a[..., m, k], b[..., k, n], bias[n]?), whose leading axes broadcast.
struct MatmulOp {
  static constexpr std::string_view kName = "matmul";
  static constexpr Arity kArity{2, 3};
  /// b is [..., n, k], as the weight of a linear layer is.
  bool transposeB = false;
  Q8C_FIELDS(transposeB)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;

  /// The axis of b that holds n.
  [[nodiscard]] int columnAxis(int rankOfB) const { return rankOfB - (transposeB ? 2 : 1); }
};

/// int_matmul(a, b): the exact int32 product of int8 operands, shaped as for matmul.
struct IntMatmulOp {
  static constexpr std::string_view kName = "int_matmul";
  static constexpr Arity kArity{2};
  MatmulOp op{};
  /// Whether only the low bits matter. Otherwise a depth whose sums could overflow is refused.
  bool wraps = false;
  Q8C_FIELDS(op, wraps)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

}  // namespace q8c

#pragma GCC visibility pop
