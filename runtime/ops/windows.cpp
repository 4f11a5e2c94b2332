#include "q8c/runtime/ops/windows.h"

#include "support/type_checks.h"

namespace q8c {
namespace {

/// The image's type with the height and width that sliding `kernel` over it gives.
Result<TensorType> slide(TensorType image, std::span<const Size> kernel, const Sliding& sliding,
                         bool ceilMode) {
  Q8C_TRY(expectRank(image, 4));
  Q8C_TRY(expectSmallInts(sliding.stride, 2, 1, "stride"));
  Q8C_TRY(expectSmallInts(sliding.dilation, 2, 1, "dilation"));
  Q8C_TRY(expectSmallInts(sliding.padding, 4, 0, "padding"));
  for (size_t i = 0; i < 2; ++i) {
    const Size size = image.shape[i + 1];
    const int64_t stride = sliding.stride[i];
    const Size extent = (kernel[i] - 1) * sliding.dilation[i] + 1;
    const Size travel = size + sliding.padding[i] + sliding.padding[i + 2] - extent;
    const Size count =
        ceilMode ? min(ceilDiv(travel, stride) + 1, ceilDiv(size + sliding.padding[i], stride))
                 : floorDiv(travel, stride) + 1;
    if (provablyLess(kernel[i], 1) || provablyLess(size, 1) || provablyLess(count, 1)) {
      return makeError("a window of {} does not fit an image axis of {}", extent.str(), size.str());
    }
    image.shape[i + 1] = count;
  }
  return image;
}

Result<TensorType> pool(const TensorType& image, const PoolWindow& window) {
  Q8C_TRY(expectSmallInts(window.kernel, 2, 1, "kernel"));
  const Shape kernel(window.kernel.begin(), window.kernel.end());
  TensorType type = Q8C_TRY(slide(image, kernel, window.sliding, window.ceilMode));
  for (size_t side = 0; side < 4; ++side) {
    if (window.sliding.padding[side] >= window.kernel[side % 2]) {
      return makeError("the padding must be smaller than the kernel");
    }
  }
  return type;
}

}  // namespace

Result<TensorType> ConvOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectDType(operands, DType::Float32));
  Q8C_TRY(expectRank(operands[1], 4));
  const Shape& weight = operands[1].shape;
  TensorType type = Q8C_TRY(slide(operands[0], std::span(weight).subspan(1, 2), sliding, false));
  if (groups < 1 || provablyDiffer(mod(weight[0], groups), 0)) {
    return makeError("{} output channels do not split into {} groups", weight[0].str(), groups);
  }
  Q8C_TRY(expectSameSize(type.shape[3], weight[3] * groups, "input and weight channels"));
  if (operands.size() > 2) {
    Q8C_TRY(expectRank(operands[2], 1));
    Q8C_TRY(expectSameSize(operands[2].shape[0], weight[0], "bias and output channels"));
  }
  type.shape[3] = weight[0];
  return type;
}

Result<TensorType> MaxPoolOp::infer(OperandTypes operands) const {
  if (operands[0].dtype != DType::Int8 && operands[0].dtype != DType::Int16)
    Q8C_TRY(expectDType(operands, DType::Float32));
  return pool(operands[0], window);
}

Result<TensorType> AvgPoolOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectDType(operands, DType::Float32));
  if (window.sliding.dilation != Ints{1, 1}) return makeError("averages cannot be dilated");
  return pool(operands[0], window);
}

Result<TensorType> AdaptiveAvgPoolOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectDType(operands, DType::Float32));
  Q8C_TRY(expectRank(operands[0], 4));
  const Shape& image = operands[0].shape;
  if (image[1] == 0 || image[2] == 0) return makeError("the image is empty");
  return TensorType{DType::Float32, {image[0], height, width, image[3]}};
}

}  // namespace q8c
