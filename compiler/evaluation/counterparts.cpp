#include "compiler/evaluation/counterparts.h"

#include "ir/op_traits.h"

namespace q8c {
namespace {

/// Null unless the op is a q8 op or attention.
const Q8Params* paramsOf(const Op& op) {
  return op.visit([]<class T>(const T& typed) -> const Q8Params* {
    if constexpr (requires { typed.params.aScale; }) return &typed.params;
    if constexpr (requires { typed.product.params; }) return &typed.product.params;
    if constexpr (std::is_same_v<T, AttentionOp>) return &typed.mixing.matmul.product.params;
    return nullptr;
  });
}

bool movesData(const Op& op) {
  return op.is<ReshapeOp, PermuteOp, ExpandOp, SliceOp, ConcatOp, PadOp, GatherOp, MaxPoolOp>();
}

bool computes(const Listing::Step& step, const Listing& listing) {
  // A gather from a constant is an embedding, and has the error of its table.
  if (step.op.as<GatherOp>()) {
    return step.operands[0] >= listing.inputs.size() && step.operands[0] < listing.firstResult();
  }
  return !movesData(step.op) && !step.op.is<QuantizeOp, DequantizeOp, DynamicRoundOp, PackRowsOp>();
}

bool canStandFor(const Op& op, const Node& node) {
  if (!node.op()) return false;
  if (op.as<LookupOp>()) return isElementwise(node);
  if (op.is<Q8EmbeddingOp, BlockEmbeddingOp>()) return isEmbedding(node);
  if (op.is<BlockMatmulOp, CachedAttentionOp>()) return node.is<MatmulOp>();
  // Attention has the name and the value of its second product.
  if (op.is<AttentionOp>()) return node.is<MatmulOp, AttentionOp>();
  return op.visit([&]<class T>(const T& typed) {
    if constexpr (requires { typed.product.op; }) {
      return node.is<decltype(typed.product.op)>();
    } else if constexpr (requires { typed.params; }) {
      return node.is<decltype(typed.op)>();
    } else {
      return node.is<T>();
    }
  });
}

/// A fused step has the name of its first node, but the value of its last.
const Node* afterFusedClamps(const Node* node, const Op& op) {
  const Q8Params* params = paramsOf(op);
  while (params && node->soleUser()) {
    const auto* clamp = node->soleUser()->as<ClampOp>();
    if (!clamp || params->min < clamp->min || params->max > clamp->max) break;
    node = node->soleUser();
  }
  return node;
}

/// How a step reads an operand, should that be int8.
std::optional<QuantizeOp> readingOf(const Op& op, size_t operand) {
  if (const auto* dequantize = op.as<DequantizeOp>(); dequantize && dequantize->isPerTensor()) {
    return QuantizeOp{dequantize->scales[0], dequantize->zeroPoint};
  }
  if (const auto* attention = op.as<AttentionOp>()) {
    if (operand > 2) return std::nullopt;
    const AttentionProduct& product = operand < 2 ? attention->scoring : attention->mixing;
    return readingOf(product.matmul.product, std::min<size_t>(operand, 1));
  }
  const Q8Params* params = paramsOf(op);
  if (!params || operand > 1) return std::nullopt;
  if (operand == 0) return QuantizeOp{params->aScale, params->aZeroPoint};
  if (params->bScales.size() != 1) return std::nullopt;
  return QuantizeOp{params->bScales[0], params->bZeroPoint};
}

/// A lookup or a gather does not know what its result means, so the readers are asked.
std::vector<std::optional<QuantizeOp>> findQuantizations(const Listing& listing) {
  std::vector<std::optional<QuantizeOp>> ofValue(listing.firstResult() + listing.steps.size());
  for (size_t index = listing.steps.size(); index-- > 0;) {
    const Listing::Step& step = listing.steps[index];
    std::optional<QuantizeOp>& result = ofValue[listing.firstResult() + index];
    if (const Q8Params* params = paramsOf(step.op)) {
      result = QuantizeOp{params->scale, params->zeroPoint};
    }
    for (size_t i = 0; i < step.operands.size(); ++i) {
      const std::optional<QuantizeOp> reading = movesData(step.op) ? result : readingOf(step.op, i);
      if (reading) ofValue[step.operands[i]] = reading;
    }
  }
  return ofValue;
}

}  // namespace

std::vector<Counterpart> findCounterparts(const Listing& listing, const Graph& reference) {
  const std::vector<std::optional<QuantizeOp>> quantizations = findQuantizations(listing);
  std::vector<Counterpart> counterparts;
  for (const Listing::Step& step : listing.steps) {
    const size_t result = listing.firstResult() + counterparts.size();
    Counterpart& counterpart = counterparts.emplace_back();
    counterpart.computes = computes(step, listing);
    counterpart.quantization = quantizations[result];
    counterpart.isScaled = step.isRescaled;
    const Node* node = reference.find(step.name);
    if (!counterpart.computes || !node || !isFloat(node->dtype()) || !canStandFor(step.op, *node)) {
      continue;
    }
    counterpart.node = node;
    counterpart.value = afterFusedClamps(node, step.op);
  }
  return counterparts;
}

}  // namespace q8c
