#include "q8c/runtime/ops/matmul.h"

#include "q8c/runtime/matrices.h"
#include "support/type_checks.h"

namespace q8c {

Result<TensorType> MatmulOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectDType(operands, DType::Float32));
  const std::span<const Size> a = operands[0].shape;
  const std::span<const Size> b = operands[1].shape;
  if (a.size() < 2 || b.size() < 2) return makeError("both operands need at least 2 axes");
  const Size& columns = b[columnAxis(operands[1].rank())];
  Q8C_TRY(expectSameSize(a.back(), b[b.size() - (transposeB ? 1 : 2)], "the inner sizes"));
  if (operands.size() > 2) {
    Q8C_TRY(expectRank(operands[2], 1));
    Q8C_TRY(expectSameSize(operands[2].shape[0], columns, "bias and columns"));
  }
  Shape shape = Q8C_TRY(broadcastShapes(a.first(a.size() - 2), b.first(b.size() - 2)));
  shape.push_back(a[a.size() - 2]);
  shape.push_back(columns);
  return TensorType{DType::Float32, std::move(shape)};
}

Result<TensorType> IntMatmulOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectDType(operands, DType::Int8));
  TensorType type = Q8C_TRY(op.infer(std::array{TensorType{DType::Float32, operands[0].shape},
                                                TensorType{DType::Float32, operands[1].shape}}));
  if (!wraps) Q8C_TRY(detail::checkDepth(operands[0].shape.back().range().min));
  type.dtype = DType::Int32;
  return type;
}

}  // namespace q8c
