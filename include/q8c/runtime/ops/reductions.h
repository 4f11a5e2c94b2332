#pragma once

#include "q8c/runtime/ops/fields.h"

#pragma GCC visibility push(default)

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

/// The running Sum, Product, Min or Max along an axis. Floats accumulate in double.
struct ScanOp {
  static constexpr std::string_view kName = "scan";
  static constexpr Arity kArity{1};
  ReduceFn fn = ReduceFn::Sum;
  int64_t axis = 0;
  Q8C_FIELDS(fn, axis)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// The int64 index of an axis's first largest or smallest element, on an axis of size 1. A NaN
/// beats every number either way.
struct ArgExtremeOp {
  static constexpr std::string_view kName = "arg_extreme";
  static constexpr Arity kArity{1};
  int64_t axis = 0;
  bool largest = true;
  Q8C_FIELDS(axis, largest)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// The int64 indices that sort an axis stably. A NaN is larger than every number.
struct ArgSortOp {
  static constexpr std::string_view kName = "arg_sort";
  static constexpr Arity kArity{1};
  int64_t axis = 0;
  bool descending = false;
  Q8C_FIELDS(axis, descending)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// layer_norm(x, weight[n]?, bias[n]?) over the last axis, of size n.
struct LayerNormOp {
  static constexpr std::string_view kName = "layer_norm";
  static constexpr Arity kArity{1, 3};
  float eps = 1e-5F;
  /// Without centering, this is RMS norm.
  bool centers = true;
  Q8C_FIELDS(eps, centers)
  static Result<TensorType> infer(OperandTypes operands);
};

struct SoftmaxOp {
  static constexpr std::string_view kName = "softmax";
  static constexpr Arity kArity{1};
  int64_t axis = 0;
  bool log = false;
  /// A row of nothing but -infinity gives zeros instead of NaN, as it does in attention.
  bool safe = false;
  Q8C_FIELDS(axis, log, safe)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

}  // namespace q8c

#pragma GCC visibility pop
