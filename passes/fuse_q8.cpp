// Each pattern takes one step: an op absorbs the dequantizes before it, then the clamp after it,
// then the quantize after that. So whatever is absent simply stays absent.

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "passes/lookup_tables.h"
#include "passes/passes.h"

namespace q8c {
namespace {

/// Adds the parameters with which an int8 form would read the second operand, if it can.
std::optional<Q8Params> withSecondOperand(Q8Params params, const Node& node) {
  if (node.operands().size() == 1) return params;
  const auto* b = node.operand(1)->as<DequantizeOp>();
  if (!b || !(b->isPerTensor() || (isProduct(node) && b->axis == channelAxisOfWeight(node)))) {
    return std::nullopt;
  }
  params.bScales = b->scales;
  params.bZeroPoint = b->zeroPoint;
  return params;
}

std::optional<Q8Params> operandParams(const Node& node) {
  const auto* a = node.operand(0)->as<DequantizeOp>();
  if (!a || !a->isPerTensor()) return std::nullopt;
  return withSecondOperand({.aScale = a->scales[0], .aZeroPoint = a->zeroPoint}, node);
}

/// product(dynamic_round(a), dequantize(b) or dynamic_round(b), bias) -> q8.dynamic_product(...).
template <class Product>
Node* absorbDynamicRound(Node& root, Rewriter& rewriter) {
  const auto* round = root.is<Product>() ? root.operand(0)->as<DynamicRoundOp>() : nullptr;
  if (!round) return nullptr;
  const std::optional<Q8Params> params = withSecondOperand({}, root);
  const DynamicQ8<Product> fused{{*root.as<Product>(), params.value_or(Q8Params())},
                                 round->min,
                                 round->max,
                                 round->eps,
                                 round->span,
                                 round->symmetric};
  bool readsSecond = params.has_value();
  if constexpr (std::is_same_v<Product, MatmulOp>) {
    readsSecond =
        readsSecond || (root.operand(1)->op() && *root.operand(1)->op() == fused.secondRounding());
  }
  if (!readsSecond) return nullptr;
  std::vector<Node*> operands = root.operands().vec();
  for (size_t i = 0; i < 2; ++i) operands[i] = operands[i]->operand(0);
  return fused.infer(typesOf(operands)).ok() ? rewriter.create(fused, operands) : nullptr;
}

/// rearrange(dynamic_round(x)) -> dynamic_round(rearrange(x)), towards the product.
Node* sinkDynamicRound(Node& root, Rewriter& rewriter) {
  if (!root.is<ReshapeOp, PermuteOp>() || !root.operand(0)->is<DynamicRoundOp>()) return nullptr;
  const Node& round = *root.operand(0);
  if (round.as<DynamicRoundOp>()->span != ScaleSpan::Tensor) return nullptr;
  return rewriter.recreate(round, *round.op(), rewriter.create(*root.op(), round.operand(0)));
}

/// quantize(move(x)) -> move(quantize(x)), towards the op that could write int8.
Node* hoistQuantize(Node& root, Rewriter& rewriter) {
  if (!root.is<QuantizeOp>()) return nullptr;
  const Node* source = &lookBack(*root.operand(0), [](const Node& node) {
    return node.is<ReshapeOp, PermuteOp, SliceOp>() && node.soleUser();
  });
  const Node& move = *root.operand(0);
  if (source == &move || !source->soleUser() || !isProduct(*source) || !isQuantizedOp(*source))
    return nullptr;
  return rewriter.recreate(move, *move.op(), rewriter.create(*root.op(), move.operand(0)));
}

/// op(dequantize(a), dequantize(b), bias) -> q8.op(a, b, bias), with a float result.
Node* absorbDequantizes(Node& root, Rewriter& rewriter) {
  return root.op()->visit([&]<class T>(const T& op) -> Node* {
    if constexpr (detail::AllOps::kContains<Q8<T>>) {
      if constexpr (std::is_same_v<T, BinaryOp>) {
        if (!hasQ8Form(op.fn)) return nullptr;
      }
      if (const std::optional<Q8Params> params = operandParams(root)) {
        std::vector<Node*> operands = root.operands().vec();
        for (size_t i = 0; i < operands.size() && i < 2; ++i) operands[i] = operands[i]->operand(0);
        return rewriter.create(Q8<T>{op, *params}, operands);
      }
    }
    return nullptr;
  });
}

/// Narrows the bounds as a following clamp does.
void clampFurther(Q8Params& params, float min, float max) {
  params.min = std::clamp(params.min, min, max);
  params.max = std::clamp(params.max, min, max);
}

void quantizeResult(Q8Params& params, const QuantizeOp& quantize) {
  const QuantizeOp all = QuantizeOp::to(quantize.dtype(), 1, 0);
  params.dtype = quantize.dtype();
  params.scale = quantize.scale;
  params.zeroPoint = quantize.zeroPoint;
  const auto real = [&](int64_t level) {
    return static_cast<float>(level - quantize.zeroPoint) * quantize.scale;
  };
  clampFurther(params, quantize.min > all.min ? real(quantize.min) : -kInfinity,
               quantize.max < all.max ? real(quantize.max) : kInfinity);
}

template <class T>
Q8Params& paramsOf(Q8<T>& op) {
  return op.params;
}

template <class T>
Q8Params& paramsOf(DynamicQ8<T>& op) {
  return op.product.params;
}

/// clamp(q8.op(...)) or quantize(q8.op(...)) -> q8.op(...).
Node* absorbIntoResult(Node& root, Rewriter& rewriter) {
  if (!root.is<ClampOp, QuantizeOp>()) return nullptr;
  const Node& producer = *root.operand(0);
  if (!producer.op() || !producer.soleUser()) return nullptr;
  // The int8 kernels write floats as fast, and the dynamic ones have no other way.
  if (root.dtype() == DType::Int16 &&
      (producer.operands().empty() || producer.operand(0)->dtype() != DType::Int16))
    return nullptr;
  return producer.op()->visit([&]<class T>(const T& op) -> Node* {
    if constexpr (requires(T fused) { paramsOf(fused); }) {
      T fused = op;
      if (const auto* clamp = root.as<ClampOp>()) {
        clampFurther(paramsOf(fused), clamp->min, clamp->max);
      } else {
        quantizeResult(paramsOf(fused), *root.as<QuantizeOp>());
      }
      Node* result = rewriter.recreate(producer, fused, producer.operands());
      result->addOrigins(root.origins());
      return result;
    }
    return nullptr;
  });
}

/// Whether `quantize` gives back exactly what `value`, a dequantize, was given.
bool undoes(const QuantizeOp& quantize, const Node& value) {
  const auto* dequantize = value.as<DequantizeOp>();
  if (!dequantize || dequantize->scales != Floats{quantize.scale} ||
      dequantize->zeroPoint != quantize.zeroPoint) {
    return false;
  }
  return quantize == QuantizeOp::to(value.operand(0)->dtype(), quantize.scale, quantize.zeroPoint);
}

/// quantize(dequantize(q)) -> q.
Node* cancelRoundTrip(Node& root, Rewriter& /*rewriter*/) {
  const auto* quantize = root.as<QuantizeOp>();
  return quantize && undoes(*quantize, *root.operand(0)) ? root.operand(0)->operand(0) : nullptr;
}

/// move(dequantize(q), ...) -> dequantize(move(q, ...)), where all share their parameters.
Node* moveQuantized(Node& root, Rewriter& rewriter) {
  if (!onlyMovesData(root)) return nullptr;
  const auto* first = root.operand(0)->as<DequantizeOp>();
  if (!first || !first->isPerTensor()) return nullptr;
  std::vector<Node*> operands;
  for (const Node* operand : dataOperands(root)) {
    if (!operand->op() || !(*operand->op() == *first) ||
        operand->operand(0)->dtype() != root.operand(0)->operand(0)->dtype())
      return nullptr;
    operands.push_back(operand->operand(0));
  }
  if (root.is<GatherOp>()) operands.push_back(root.operand(1));
  return rewriter.recreate(*root.operand(0), *first, rewriter.create(*root.op(), operands));
}

/// gather(dequantize(table), indices) -> q8.embedding(table, indices), for scales per row.
Node* fuseEmbedding(Node& root, Rewriter& rewriter) {
  const auto* table = isEmbedding(root) ? root.operand(0)->as<DequantizeOp>() : nullptr;
  if (!table || table->isPerTensor() || table->axis != 0) return nullptr;
  return rewriter.create(Q8EmbeddingOp{table->scales, table->zeroPoint},
                         {root.operand(0)->operand(0), root.operand(1)});
}

/// matmul(dynamic_round(a), block_dequantize(b), bias) -> q8.block_matmul(a, b, bias), and
/// gather(block_dequantize(table), indices) -> q8.block_embedding(table, indices).
Node* fuseBlocks(Node& root, Rewriter& rewriter, const Target& target) {
  if (!root.is<MatmulOp>() && !isEmbedding(root)) return nullptr;
  const auto* blocks = root.operand(root.is<MatmulOp>() ? 1 : 0)->as<BlockDequantizeOp>();
  const std::optional<Target::BlockForm> form =
      blocks ? target.blockForm(blocks->matrix.bits) : std::nullopt;
  if (!form) return nullptr;
  if (isEmbedding(root)) {
    if (blocks->transposes || !form->hasTables) return nullptr;
    return rewriter.create(BlockEmbeddingOp{blocks->matrix},
                           {root.operand(0)->operand(0), root.operand(1)});
  }
  const auto* round = root.operand(0)->as<DynamicRoundOp>();
  if (!round || blocks->transposes == root.as<MatmulOp>()->transposeB || !form->takes(round->span))
    return nullptr;
  std::vector<Node*> operands = root.operands().vec();
  for (size_t i = 0; i < 2; ++i) operands[i] = operands[i]->operand(0);
  const BlockMatmulOp fused{blocks->matrix, *round};
  return fused.infer(typesOf(operands)).ok() ? rewriter.create(fused, operands) : nullptr;
}

}  // namespace

Status fuseQ8(Graph& graph, const PassContext& context) {
  const auto ifAllowed = [&](Pattern pattern) -> Pattern {
    return [&context, pattern = std::move(pattern)](Node& root, Rewriter& rewriter) {
      const bool allowed =
          !root.staysFloat && (root.is<QuantizeOp>() || !context.target.whyNotInt8(root));
      return allowed ? pattern(root, rewriter) : nullptr;
    };
  };
  const Pattern tabulate = [&](Node& root, Rewriter& rewriter) {
    return context.target.hasTables() ? fuseIntoLookup(root, rewriter, context.evaluator) : nullptr;
  };
  const Pattern inBlocks = [&](Node& root, Rewriter& rewriter) {
    return fuseBlocks(root, rewriter, context.target);
  };
  return applyPatterns(
      graph, {cancelRoundTrip, ifAllowed(inBlocks), ifAllowed(moveQuantized),
              ifAllowed(fuseEmbedding), ifAllowed(tabulate), ifAllowed(absorbDequantizes),
              ifAllowed(absorbDynamicRound<MatmulOp>), ifAllowed(absorbDynamicRound<ConvOp>),
              sinkDynamicRound, hoistQuantize, ifAllowed(absorbIntoResult)});
}

}  // namespace q8c
