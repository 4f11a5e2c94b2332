#include "passes/quantized_constants.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"

namespace q8c {
namespace {

/// The scale of padding, which is zero at any scale.
constexpr float kAnyScale = 0;

Tensor scaleOfEachElement(const DequantizeOp& op, const Dims& dims) {
  Tensor scales(DType::Float32, dims);
  const size_t run = dims.product(op.isPerTensor() ? 0 : op.axis + 1, dims.rank());
  const std::span<float> values = scales.mutableValues<float>();
  for (size_t i = 0; i < values.size(); ++i) values[i] = op.scales[i / run % op.scales.size()];
  return scales;
}

/// A scale for each entry of the axis, if they vary along no other.
std::optional<Floats> scalesAlong(const Tensor& scales, int axis) {
  Floats found(scales.dims[axis], kAnyScale);
  const size_t run = scales.dims.product(axis + 1, scales.dims.rank());
  const std::span<const float> values = scales.values<float>();
  for (size_t i = 0; i < values.size(); ++i) {
    float& scale = found[i / run % found.size()];
    if (scale == kAnyScale) scale = values[i];
    if (values[i] != scale && values[i] != kAnyScale) return std::nullopt;
  }
  std::replace(found.begin(), found.end(), kAnyScale, 1.0F);
  return found;
}

}  // namespace

Node* moveQuantizedConstant(Node& root, Rewriter& rewriter, const Evaluator& evaluator) {
  if (!root.is<ReshapeOp, PermuteOp, SliceOp, PadOp, GatherOp>() || !root.op()->isStatic())
    return nullptr;
  const Node& source = *root.operand(0);
  const auto* op = source.as<DequantizeOp>();
  if (!op || !source.operand(0)->constant() || elementCount(root.shape()) == 0) return nullptr;
  if (root.is<GatherOp>() && !root.operand(1)->constant()) return nullptr;
  if (root.is<PadOp>() && scalarValue(*root.operand(1)) != 0.0F) return nullptr;

  const auto move = [&](const Tensor& tensor, double fill) {
    std::vector<Tensor> operands{tensor};
    if (root.is<GatherOp>()) operands.push_back(*root.operand(1)->constant());
    if (root.is<PadOp>()) operands.push_back(Tensor::filled(tensor.dtype, {}, fill));
    return evaluator.evaluate(*root.op(), operands);
  };
  const Tensor& levels = *source.operand(0)->constant();
  Result<Tensor> moved = move(levels, static_cast<double>(op->zeroPoint));
  const auto replacement = [&](const DequantizeOp& dequantize) {
    return rewriter.recreate(source, dequantize,
                             rewriter.constant(*source.operand(0), moved.take()));
  };
  if (!moved.ok()) return nullptr;
  if (op->isPerTensor()) return replacement({op->scales, op->zeroPoint});
  const Result<Tensor> scales = move(scaleOfEachElement(*op, levels.dims), kAnyScale);
  for (int axis = 0; scales.ok() && axis < root.rank(); ++axis) {
    if (std::optional<Floats> along = scalesAlong(*scales, axis))
      return replacement({std::move(*along), op->zeroPoint, axis});
  }
  return nullptr;
}

}  // namespace q8c
