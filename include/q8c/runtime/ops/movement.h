#pragma once

#include "q8c/runtime/ops/fields.h"

#pragma GCC visibility push(default)

// Ops that copy or number elements without computing on them. They take any dtype.
namespace q8c {

/// The same elements under another shape. It costs nothing: the result aliases the operand.
struct ReshapeOp {
  static constexpr std::string_view kName = "reshape";
  static constexpr Arity kArity{1};
  Shape shape{};
  Q8C_FIELDS(shape)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// Axis i of the result is axis order[i] of the operand.
struct PermuteOp {
  static constexpr std::string_view kName = "permute";
  static constexpr Arity kArity{1};
  Ints order{};
  Q8C_FIELDS(order)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;

  [[nodiscard]] PermuteOp inverse() const;
};

/// Broadcasts to a shape.
struct ExpandOp {
  static constexpr std::string_view kName = "expand";
  static constexpr Arity kArity{1};
  Shape shape{};
  Q8C_FIELDS(shape)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// Takes `count` entries of an axis: start, start + step, ... The step may be negative.
struct SliceOp {
  static constexpr std::string_view kName = "slice";
  static constexpr Arity kArity{1};
  int64_t axis = 0;
  Size start = 0;
  Size count = 0;
  int64_t step = 1;
  Q8C_FIELDS(axis, start, count, step)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

struct ConcatOp {
  static constexpr std::string_view kName = "concat";
  static constexpr Arity kArity{1, std::numeric_limits<size_t>::max()};
  int64_t axis = 0;
  Q8C_FIELDS(axis)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// The int64 vector start, start + 1, ... of `count` elements. It turns sizes into data.
struct IotaOp {
  static constexpr std::string_view kName = "iota";
  static constexpr Arity kArity{0};
  Size start = 0;
  Size count = 0;
  Q8C_FIELDS(start, count)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// pad(x, value): surrounds x with a value of rank 0, by sizes for each axis.
struct PadOp {
  static constexpr std::string_view kName = "pad";
  static constexpr Arity kArity{2};
  Shape before{};
  Shape after{};
  Q8C_FIELDS(before, after)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

}  // namespace q8c

#pragma GCC visibility pop
