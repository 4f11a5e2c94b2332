#pragma once

#include "q8c/runtime/ops/fields.h"

// Loops, branches and sizes that the data decides. A graph stays one flat list: a body is the ops
// that depend on its `loop` or on an `enter`, and only the exits take values out of it. What a
// body reads from outside, such as a weight, is computed once.
namespace q8c {

/// loop(within?): the int64 number of the iteration, from 0. `within` is any value of the body
/// that the loop itself is in.
struct LoopOp {
  static constexpr std::string_view kName = "loop";
  static constexpr Arity kArity{0, 1};
  /// The most iterations.
  Size count = kUnbounded;
  Q8C_FIELDS(count)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// loop.carry(first, loop): `first`, and in later iterations what its loop.next was given.
struct CarryOp {
  static constexpr std::string_view kName = "loop.carry";
  static constexpr Arity kArity{2};
  /// The loop goes on only while this bool without axes is true.
  bool isCondition = false;
  Q8C_FIELDS(isCondition)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// loop.next(value, carry): hands the value to the next iteration. It is an exit, which gives the
/// carry as the loop leaves it.
struct NextOp {
  static constexpr std::string_view kName = "loop.next";
  static constexpr Arity kArity{2};
  static Result<TensorType> infer(OperandTypes operands);
};

/// loop.stack(value, loop): an exit, which has each iteration's value along a new first axis.
struct StackOp {
  static constexpr std::string_view kName = "loop.stack";
  static constexpr Arity kArity{2};
  /// That of the loop, which has no condition.
  Size count = 0;
  Q8C_FIELDS(count)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// cond(holds): the same bool, which has no axes. It runs one of two bodies.
struct CondOp {
  static constexpr std::string_view kName = "cond";
  static constexpr Arity kArity{1};
  static Result<TensorType> infer(OperandTypes operands);
};

/// enter(x, loop or cond): x, as a value of that body.
struct EnterOp {
  static constexpr std::string_view kName = "enter";
  static constexpr Arity kArity{2};
  /// For a cond, the body that runs unless it holds.
  bool otherwise = false;
  Q8C_FIELDS(otherwise)
  static Result<TensorType> infer(OperandTypes operands);
};

/// cond.merge(a, b, cond): an exit, which gives `a` if the cond holds, or else `b`.
struct MergeOp {
  static constexpr std::string_view kName = "cond.merge";
  static constexpr Arity kArity{3};
  /// Where the sizes of the two differ, a symbol that a `size` gives its value.
  Shape shape{};
  Q8C_FIELDS(shape)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// size(n): the same int64, which has no axes. It gives the symbol that value, or fails the call
/// if that is outside the symbol's range. Ops that name the symbol run after it, in its body.
struct SizeOp {
  static constexpr std::string_view kName = "size";
  static constexpr Arity kArity{1};
  Size symbol = 0;
  Q8C_FIELDS(symbol)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

}  // namespace q8c
