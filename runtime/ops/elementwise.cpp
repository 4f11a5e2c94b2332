#include "q8c/runtime/ops/elementwise.h"

#include "support/type_checks.h"

namespace q8c {
namespace {

bool accepts(UnaryFn fn, DType dtype) {
  if (fn == UnaryFn::Not) return !isFloat(dtype);
  return fn < UnaryFn::Not ? dtype != DType::Bool : isFloat(dtype);
}

bool accepts(BinaryFn fn, DType dtype) {
  switch (fn) {
    case BinaryFn::Min:
    case BinaryFn::Max:
      return true;
    case BinaryFn::Div:
    case BinaryFn::Atan2:
      return isFloat(dtype);
    case BinaryFn::And:
    case BinaryFn::Or:
    case BinaryFn::Xor:
      return !isFloat(dtype);
    case BinaryFn::ShiftLeft:
    case BinaryFn::ShiftRight:
      return !isFloat(dtype) && dtype != DType::Bool;
    default:
      return dtype != DType::Bool;
  }
}

template <class Fn>
Status expectAccepted(Fn fn, DType dtype) {
  if (accepts(fn, dtype)) return {};
  return makeError("{} is not defined for {}", nameOf(fn), nameOf(dtype));
}

Result<TensorType> broadcastPair(OperandTypes pair) {
  Q8C_TRY(expectDType(pair, pair[0].dtype));
  Shape shape = Q8C_TRY(broadcastShapes(pair[0].shape, pair[1].shape));
  return TensorType{pair[0].dtype, std::move(shape)};
}

}  // namespace

Result<TensorType> UnaryOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectAccepted(fn, operands[0].dtype));
  return operands[0];
}

Result<TensorType> BinaryOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectAccepted(fn, operands[0].dtype));
  return broadcastPair(operands);
}

Result<TensorType> CompareOp::infer(OperandTypes operands) const {
  TensorType type = Q8C_TRY(broadcastPair(operands));
  type.dtype = DType::Bool;
  return type;
}

Result<TensorType> ClampOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectDType(operands, DType::Float32));
  if (!(min <= max)) return makeError("the range [{}, {}] is empty", min, max);
  return operands[0];
}

Result<TensorType> WhereOp::infer(OperandTypes operands) {
  Q8C_TRY(expectDType(operands.first(1), DType::Bool));
  TensorType type = Q8C_TRY(broadcastPair(operands.subspan(1)));
  type.shape = Q8C_TRY(broadcastShapes(operands[0].shape, type.shape));
  return type;
}

Result<TensorType> CastOp::infer(OperandTypes operands) const {
  return TensorType{dtype, operands[0].shape};
}

}  // namespace q8c
