#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "ir/rewriter.h"
#include "serializers/xnnpack/delegate.h"
#include "serializers/xnnpack/legalize.h"

namespace q8c::xnnpack {
namespace {

/// In shorter rows, few probabilities are small enough to be lost.
constexpr int64_t kShortestRow = 32;
constexpr QuantizeOp kCoarse{.scale = 1.0F / UINT8_MAX, .zeroPoint = INT8_MIN};
/// For what that leaves, which is half a step at most.
constexpr QuantizeOp kFine{.scale = kCoarse.scale / UINT8_MAX};

/// Gives the value behind any reshapes and permutes, which it lists from the last to the first.
Node* skipMoves(Node* value, std::vector<const Node*>& moves) {
  for (; value->is<ReshapeOp, PermuteOp>() && value->soleUser(); value = value->operand(0))
    moves.push_back(value);
  return value;
}

Node* repeatMoves(Node* value, llvm::ArrayRef<const Node*> moves, Rewriter& rewriter) {
  for (const Node* move : llvm::reverse(moves)) {
    value = rewriter.recreate(*move, *move->op(), value);
    value->floatReason = "it lies between float ops, where int8 would add error; nothing to change";
  }
  return value;
}

/// The product of the probabilities' remainders, with a scale that no sum can exceed.
Q8<MatmulOp> fineProductFor(Q8<MatmulOp> product, int64_t longestRow) {
  Q8Params& params = product.params;
  const float mass = std::min(static_cast<float>(longestRow) * kCoarse.scale / 2, 1.0F);
  params.aScale = kFine.scale;
  params.aZeroPoint = kFine.zeroPoint;
  params.scale = mass * params.bScales[0];
  params.zeroPoint = 0;
  return product;
}

/// dequantize(quantize(p) @ v) -> dequantize(coarse(p) @ v) + dequantize(fine(p - coarse(p)) @ v).
Node* splitProbabilities(Node& root, Rewriter& rewriter) {
  if (!root.is<DequantizeOp>()) return nullptr;
  std::vector<const Node*> movesAfter;
  const Node& node = *skipMoves(root.operand(0), movesAfter);
  const auto* product = node.as<Q8<MatmulOp>>();
  if (!product || !node.soleUser() || node.operands().size() > 2 || node.operand(1)->constant() ||
      boundsOf(product->params).clamps() || whyNotDelegated(root))
    return nullptr;
  std::vector<const Node*> movesBefore;
  const Node& rounded = *skipMoves(node.operand(0), movesBefore);
  const int64_t longestRow = node.operand(0)->shape().back().range().max;
  if (!rounded.is<QuantizeOp>() || !softmaxBehind(*rounded.operand(0)) || longestRow < kShortestRow)
    return nullptr;
  Q8<MatmulOp> coarse = *product;
  coarse.params.aScale = kCoarse.scale;
  coarse.params.aZeroPoint = kCoarse.zeroPoint;
  if (!checkScaleRatio(kCoarse.scale * coarse.params.bScales[0] / coarse.params.scale, -32, 8).ok())
    return nullptr;

  const auto multiply = [&](const Q8<MatmulOp>& op, Node* levels) {
    Node* sums = rewriter.recreate(node, op, {levels, node.operand(1)});
    return rewriter.create(DequantizeOp{{op.params.scale}, op.params.zeroPoint}, sums);
  };
  Node* exact = repeatMoves(rounded.operand(0), movesBefore, rewriter);
  Node* levels = rewriter.create(kCoarse, exact);
  Node* kept = rewriter.create(DequantizeOp{{kCoarse.scale}, kCoarse.zeroPoint}, levels);
  Node* rest = rewriter.create(kFine, rewriter.create(BinaryOp{BinaryFn::Sub}, {exact, kept}));
  Node* sum = rewriter.create(
      BinaryOp{BinaryFn::Add},
      {multiply(coarse, levels), multiply(fineProductFor(*product, longestRow), rest)});
  return repeatMoves(sum, movesAfter, rewriter);
}

}  // namespace

void refineAttention(Graph& graph) { applyPatternsOnce(graph, {splitProbabilities}); }

}  // namespace q8c::xnnpack
