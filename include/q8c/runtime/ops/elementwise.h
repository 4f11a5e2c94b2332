#pragma once

#include "q8c/runtime/ops/fields.h"

#pragma GCC visibility push(default)

// Operands broadcast as in NumPy. They share one dtype: importers write promotions out as casts.
namespace q8c {

/// Abs, Neg and Sign take numbers of any dtype, Not integers and bools, and the rest floats.
Q8C_NAMED_ENUM(UnaryFn, Abs, Neg, Sign, Not, Floor, Ceil, Round, Trunc, Reciprocal, Sqrt, Rsqrt,
               Exp, Expm1, Log, Log1p, Log2, Log10, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh,
               Tanh, Asinh, Acosh, Atanh, Erf, Sigmoid, Silu, Gelu, GeluTanh, Hardsigmoid,
               Hardswish, Softplus, Elu)

/// PyTorch's function of the same name. Not is bitwise, and logical for bools.
struct UnaryOp {
  static constexpr std::string_view kName = "unary";
  static constexpr Arity kArity{1};
  UnaryFn fn = UnaryFn::Abs;
  Q8C_FIELDS(fn)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// Div and Atan2 take floats; And to ShiftRight take integers. Bools take Min, Max, And, Or, Xor.
Q8C_NAMED_ENUM(BinaryFn, Add, Sub, Mul, Div, FloorDiv, TruncDiv, Remainder, Fmod, Pow, Min, Max,
               Atan2, And, Or, Xor, ShiftLeft, ShiftRight)

/// PyTorch's arithmetic: integers wrap, their division by zero fails, Min and Max keep NaN.
struct BinaryOp {
  static constexpr std::string_view kName = "binary";
  static constexpr Arity kArity{2};
  BinaryFn fn = BinaryFn::Add;
  Q8C_FIELDS(fn)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// Greater-than is Less with the operands swapped.
Q8C_NAMED_ENUM(CompareFn, Equal, NotEqual, Less, LessEqual)

struct CompareOp {
  static constexpr std::string_view kName = "compare";
  static constexpr Arity kArity{2};
  CompareFn fn = CompareFn::Equal;
  Q8C_FIELDS(fn)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// Limits floats to [min, max] and keeps NaN. ReLU is a clamp from 0.
struct ClampOp {
  static constexpr std::string_view kName = "clamp";
  static constexpr Arity kArity{1};
  float min = -kInfinity;
  float max = kInfinity;
  Q8C_FIELDS(min, max)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// where(condition, a, b).
struct WhereOp {
  static constexpr std::string_view kName = "where";
  static constexpr Arity kArity{3};
  static Result<TensorType> infer(OperandTypes operands);
};

/// Converts as PyTorch does: floats truncate, integers wrap, and all but zero is true.
struct CastOp {
  static constexpr std::string_view kName = "cast";
  static constexpr Arity kArity{1};
  DType dtype = DType::Float32;
  Q8C_FIELDS(dtype)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

}  // namespace q8c

#pragma GCC visibility pop
