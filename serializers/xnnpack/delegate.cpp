#include "serializers/xnnpack/delegate.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "q8c/ir/q8_ops.h"

namespace q8c::xnnpack {
namespace {

constexpr int kLargestRank = 6;

Status checkShape(const Node& value) {
  if (value.rank() > kLargestRank) return makeError("XNNPACK takes at most {} axes", kLargestRank);
  if (elementCount(value.shape()).example() == 0) return makeError("XNNPACK takes no empty tensor");
  if (value.type().dependsOnData() && elementCount(value.shape()).range().min <= 0)
    return makeError("XNNPACK takes no tensor that the data may leave empty");
  return {};
}

bool isIntegerOp(const Node& node) {
  if (computesInFloat(node) || isQuantizedOp(node)) return false;
  return !onlyMovesData(node) || !levelsOf(node);
}

Result<Wire> translate(Delegate& delegate, const Node& node) {
  if (isProduct(node)) return delegateProduct(delegate, node);
  if (node.is<BlockMatmulOp>()) return delegateBlockProduct(delegate, node);
  if (node.is<UnaryOp, BinaryOp, ClampOp, Q8<BinaryOp>, QuantizeOp, DequantizeOp>())
    return delegateElementwise(delegate, node);
  if (node.is<ReshapeOp, PermuteOp, SliceOp, ConcatOp, PadOp>())
    return delegateMovement(delegate, node);
  if (node.is<MaxPoolOp, AvgPoolOp, AdaptiveAvgPoolOp, Q8<AdaptiveAvgPoolOp>, ReduceOp, LayerNormOp,
              SoftmaxOp>())
    return delegateReduction(delegate, node);
  return lacks(node);
}

}  // namespace

Status Delegate::add(const Node& node) {
  if (isIntegerOp(node)) return makeError("XNNPACK has no integer ops");
  Q8C_TRY(checkShape(node));
  for (const Node* operand : node.operands()) Q8C_TRY(checkShape(*operand));
  if (node.rank() == 0) return makeError("its result is a single number");
  Wire result = Q8C_TRY(translate(*this, node));
  result.shape = node.shape();
  results_[&node] = std::move(result);
  return {};
}

Result<Wire> Delegate::read(const Node& value, std::optional<Levels> levels) {
  assert(value.dtype() == (levels ? DType::Int8 : DType::Float32));
  if (const std::optional<Levels> own = levelsOf(value); own && own != levels)
    return makeError("it reads int8 values with another scale than they were written with");
  if (const auto result = results_.find(&value); result != results_.end()) return result->second;
  const auto [input, isNew] = inputWires_.try_emplace({&value, levels});
  if (isNew) {
    inputs_.emplace_back(&value);
    input->second = subgraph_.addInput(value.shape(), levels);
  }
  return input->second;
}

Wire Delegate::constant(const Tensor& floats) {
  inputs_.emplace_back(floats);
  return subgraph_.addInput(toShape(floats.dims), std::nullopt);
}

std::optional<std::string> whyNotDelegated(const Node& node) {
  const Status status = Delegate().add(node);
  return status.ok() ? std::nullopt : std::optional(status.error().message);
}

std::optional<Levels> levelsOf(const Node& value) {
  if (value.dtype() != DType::Int8) return std::nullopt;
  const Node* source = &value;
  for (int steps = 0; onlyMovesData(*source); ++steps) {
    if (steps == kMaxLookPast) return std::nullopt;
    const auto* const computed =
        llvm::find_if(dataOperands(*source), [](const Node* x) { return !x->constant(); });
    if (computed == dataOperands(*source).end()) return std::nullopt;
    source = *computed;
  }
  if (const auto* quantize = source->as<QuantizeOp>())
    return Levels{quantize->scale, quantize->zeroPoint};
  const std::optional<Q8Parts> parts = partsOf(*source);
  return parts ? resultLevelsOf(parts->params) : std::nullopt;
}

std::optional<Levels> resultLevelsOf(const Q8Params& params) {
  if (isFloat(params.dtype)) return std::nullopt;
  return Levels{params.scale, params.zeroPoint};
}

Bounds boundsOf(const Q8Params& params) {
  const std::optional<Levels> levels = resultLevelsOf(params);
  return {levels && params.min <= levels->real(INT8_MIN) ? -kInfinity : params.min,
          levels && params.max >= levels->real(INT8_MAX) ? kInfinity : params.max};
}

Status checkScaleRatio(double ratio, int low, int high) {
  // XNNPACK divides in float32, which may round onto a limit.
  constexpr double kMargin = 1.001;
  if (ratio >= std::ldexp(kMargin, low) && ratio * kMargin < std::ldexp(1, high)) return {};
  return makeError("its scales have a ratio of {:.3g}, and XNNPACK needs one from 2^{} to 2^{}",
                   ratio, low, high);
}

Error lacks(const Node& node) {
  return makeError("XNNPACK has no {}",
                   node.is<Q8EmbeddingOp>() ? "embedding" : functionName(node));
}

}  // namespace q8c::xnnpack
