#pragma once

#include "q8c/runtime/ops/fields.h"

#pragma GCC visibility push(default)

namespace q8c {

/// assert(condition) fails the call unless all its bools are true. It is the one op that matters
/// though nothing reads its result, a true without axes.
struct AssertOp {
  static constexpr std::string_view kName = "assert";
  static constexpr Arity kArity{1};
  /// What the error says.
  std::string message{};
  Q8C_FIELDS(message)
  static Result<TensorType> infer(OperandTypes operands);
};

}  // namespace q8c

#pragma GCC visibility pop
