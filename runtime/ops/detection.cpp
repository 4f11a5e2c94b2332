#include "q8c/runtime/ops/detection.h"

#include <array>

#include "support/type_checks.h"

namespace q8c {
namespace {

Status expectBoxes(const TensorType& boxes) {
  Q8C_TRY(expectDType({&boxes, 1}, DType::Float32));
  Q8C_TRY(expectRank(boxes, 2));
  return expectSameSize(boxes.shape[1], 4, "the coordinates of a box");
}

}  // namespace

Result<TensorType> NmsOp::infer(OperandTypes operands) {
  Q8C_TRY(expectBoxes(operands[0]));
  return TensorType{DType::Bool, {operands[0].shape[0]}};
}

Result<TensorType> RoiAlignOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectDType(operands.first(1), DType::Float32));
  Q8C_TRY(expectRank(operands[0], 4));
  Q8C_TRY(expectBoxes(operands[1]));
  Q8C_TRY(expectDType(operands.subspan(2), DType::Int64));
  Q8C_TRY(expectRank(operands[2], 1));
  Q8C_TRY(expectSameSize(operands[1].shape[0], operands[2].shape[0], "the boxes"));
  Q8C_TRY(expectSmallInts(std::array{height, width}, 2, 1, "the result's size"));
  Q8C_TRY(expectSmallInts(std::array{samples}, 1, 0, "samples"));
  const Shape& images = operands[0].shape;
  if (images[1] == 0 || images[2] == 0) return makeError("the images have no pixels");
  return TensorType{DType::Float32, {operands[1].shape[0], height, width, images[3]}};
}

}  // namespace q8c
