#pragma once

#include "q8c/runtime/ops/fields.h"

#pragma GCC visibility push(default)

// Ops whose int64 operands choose elements. A position out of range fails the call.
namespace q8c {

/// Checks indices against an axis of `size`, and gives them counted from 0.
struct IndexOp {
  static constexpr std::string_view kName = "index";
  static constexpr Arity kArity{1};
  Size size = 0;
  /// A negative index counts from the end.
  bool wraps = false;
  Q8C_FIELDS(size, wraps)
  static Result<TensorType> infer(OperandTypes operands);
};

/// gather(x, indices): the entries of an axis, whose place the axes of the indices take.
struct GatherOp {
  static constexpr std::string_view kName = "gather";
  static constexpr Arity kArity{2};
  int64_t axis = 0;
  Q8C_FIELDS(axis)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// As BinaryFn's. Bools take Replace, Min and Max.
Q8C_NAMED_ENUM(ScatterFn, Replace, Add, Mul, Min, Max)

/// scatter(base, positions, values): a copy of base in which the element at each flat position is
/// combined with the value beside it, in order.
struct ScatterOp {
  static constexpr std::string_view kName = "scatter";
  static constexpr Arity kArity{3};
  ScatterFn fn = ScatterFn::Replace;
  Q8C_FIELDS(fn)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// nonzero(mask[n]): the int64 positions of the first `count` bools that are true, and -1 where
/// there are no more.
struct NonzeroOp {
  static constexpr std::string_view kName = "nonzero";
  static constexpr Arity kArity{1};
  Size count = 0;
  Q8C_FIELDS(count)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// q8.embedding(table[rows, width], indices): gathers int8 rows and dequantizes them, exactly as
/// dequantize and gather would.
struct Q8EmbeddingOp {
  static constexpr std::string_view kName = "q8.embedding";
  static constexpr Arity kArity{2};
  /// One, or one per row.
  Floats scales = {1};
  int64_t zeroPoint = 0;
  Q8C_FIELDS(scales, zeroPoint)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

}  // namespace q8c

#pragma GCC visibility pop
