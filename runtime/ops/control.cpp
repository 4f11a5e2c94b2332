#include "q8c/runtime/ops/control.h"

#include "support/type_checks.h"

namespace q8c {
namespace {

Status expectScalar(const TensorType& type, DType dtype) {
  Q8C_TRY(expectDType({&type, 1}, dtype));
  return expectRank(type, 0);
}

}  // namespace

Result<TensorType> LoopOp::infer(OperandTypes /*operands*/) const {
  if (provablyLess(count, 0)) return makeError("the count {} is negative", count.str());
  return TensorType{DType::Int64, {}};
}

Result<TensorType> CarryOp::infer(OperandTypes operands) const {
  if (isCondition) Q8C_TRY(expectScalar(operands[0], DType::Bool));
  return operands[0];
}

Result<TensorType> NextOp::infer(OperandTypes operands) {
  if (mayBeEqual(operands[0], operands[1])) return operands[1];
  return makeError("a loop that carries {} cannot go on with {}", operands[1].str(),
                   operands[0].str());
}

Result<TensorType> StackOp::infer(OperandTypes operands) const {
  TensorType type = operands[0];
  type.shape.insert(type.shape.begin(), count);
  return type;
}

Result<TensorType> CondOp::infer(OperandTypes operands) {
  Q8C_TRY(expectScalar(operands[0], DType::Bool));
  return operands[0];
}

Result<TensorType> EnterOp::infer(OperandTypes operands) { return operands[0]; }

Result<TensorType> MergeOp::infer(OperandTypes operands) const {
  TensorType type{operands[0].dtype, shape};
  if (mayBeEqual(type, operands[0]) && mayBeEqual(type, operands[1])) return type;
  return makeError("the branches give {} and {}; make them agree", operands[0].str(),
                   operands[1].str());
}

Result<TensorType> SizeOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectScalar(operands[0], DType::Int64));
  const std::optional<Size::Linear> linear = symbol.asLinear();
  if (!linear || linear->coefficient != 1 || linear->offset != 0)
    return makeError("{} is not a symbol", symbol.str());
  return operands[0];
}

}  // namespace q8c
