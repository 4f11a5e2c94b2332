#pragma once

#include "runtime/ops/fields.h"

namespace q8c {

/// Mean takes floats. Min and Max keep NaN, and are all and any for bools. Integers wrap.
Q8C_NAMED_ENUM(ReduceFn, Sum, Mean, Product, Min, Max)

/// Reduces the axes, which are ascending, to size 1.
struct ReduceOp {
  static constexpr std::string_view kName = "reduce";
  static constexpr Arity kArity{1};
  ReduceFn fn = ReduceFn::Sum;
  Ints axes{};
  Q8C_FIELDS(fn, axes)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

struct SoftmaxOp {
  static constexpr std::string_view kName = "softmax";
  static constexpr Arity kArity{1};
  int64_t axis = 0;
  bool log = false;
  Q8C_FIELDS(axis, log)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

}  // namespace q8c
