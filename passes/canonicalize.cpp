#include <numeric>

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "passes/movement_patterns.h"
#include "passes/passes.h"

namespace q8c {
namespace {

bool isNeutralOperand(BinaryFn fn, const Node& operand) {
  const std::optional<float> scalar = scalarValue(operand);
  if (fn == BinaryFn::Add || fn == BinaryFn::Sub) return scalar == 0.0F;
  return (fn == BinaryFn::Mul || fn == BinaryFn::Div) && scalar == 1.0F;
}

bool isNoOp(const Node& node) {
  if (node.operands().empty() || node.operand(0)->type() != node.type()) return false;
  if (const auto* slice = node.as<SliceOp>()) return slice->step == 1;
  if (const auto* clamp = node.as<ClampOp>())
    return clamp->min == -kInfinity && clamp->max == kInfinity;
  if (const auto* binary = node.as<BinaryOp>())
    return isNeutralOperand(binary->fn, *node.operand(1));
  if (node.is<ConcatOp>()) return node.operands().size() == 1;
  return node.is<ExpandOp, PadOp, CastOp, ReduceOp, AdaptiveAvgPoolOp>();
}

Node* dropNoOp(Node& root, Rewriter& /*rewriter*/) {
  return isNoOp(root) ? root.operand(0) : nullptr;
}

/// clamp(clamp(x)) -> clamp(x), to the inner bounds as the outer clamp leaves them.
Node* mergeClamps(Node& root, Rewriter& rewriter) {
  const auto* outer = root.as<ClampOp>();
  const auto* inner = outer ? root.operand(0)->as<ClampOp>() : nullptr;
  if (!inner) return nullptr;
  Node* merged = rewriter.create(ClampOp{std::clamp(inner->min, outer->min, outer->max),
                                         std::clamp(inner->max, outer->min, outer->max)},
                                 root.operand(0)->operand(0));
  merged->addOrigins(root.operand(0)->origins());
  return merged;
}

/// c + x -> x + c, and c * x -> x * c.
Node* moveConstantRight(Node& root, Rewriter& rewriter) {
  const auto* binary = root.as<BinaryOp>();
  if (!binary || (binary->fn != BinaryFn::Add && binary->fn != BinaryFn::Mul)) return nullptr;
  if (!root.operand(0)->constant() || root.operand(1)->constant()) return nullptr;
  return rewriter.create(*binary, {root.operand(1), root.operand(0)});
}

/// Gives a constant operand with one element rank 0, so that others know it for a scalar.
Node* exposeScalar(Node& root, Rewriter& rewriter) {
  if (!root.is<BinaryOp>()) return nullptr;
  for (unsigned side = 0; side < 2; ++side) {
    const Tensor* tensor = root.operand(side)->constant();
    Node* other = root.operand(1 - side);
    if (!tensor || tensor->elements() != 1 || tensor->dims.rank() == 0 || other->constant())
      continue;
    std::array<Node*, 2> operands{};
    operands[side] = rewriter.constant(*root.operand(side), tensor->reshaped({}));
    operands[1 - side] = raiseRank(other, root.rank(), rewriter);
    return rewriter.create(*root.op(), operands);
  }
  return nullptr;
}

PermuteOp swapLastTwoAxes(int rank) {
  PermuteOp swap{Ints(rank)};
  std::iota(swap.order.begin(), swap.order.end(), 0);
  std::swap(swap.order[rank - 2], swap.order[rank - 1]);
  return swap;
}

bool isTranspose(const Node& node) {
  const auto* permute = node.as<PermuteOp>();
  return permute && node.rank() >= 2 && permute->order == swapLastTwoAxes(node.rank()).order;
}

/// matmul(a, transpose(b)) -> matmul(a, b) with the flag flipped.
Node* absorbTranspose(Node& root, Rewriter& rewriter) {
  const auto* matmul = root.as<MatmulOp>();
  if (!matmul || !isTranspose(*root.operand(1))) return nullptr;
  std::vector<Node*> operands = root.operands().vec();
  operands[1] = operands[1]->operand(0);
  return rewriter.create(MatmulOp{!matmul->transposeB}, operands);
}

/// W x -> (x' W')': only the second operand is packed ahead and quantized per channel.
Node* moveWeightRight(Node& root, Rewriter& rewriter) {
  const auto* matmul = root.as<MatmulOp>();
  if (!matmul || root.operands().size() > 2) return nullptr;
  Node* weight = root.operand(0);
  Node* x = root.operand(1);
  if (!weight->constant() || x->constant()) return nullptr;
  if (!matmul->transposeB) x = rewriter.create(swapLastTwoAxes(x->rank()), x);
  Node* product = rewriter.create(MatmulOp{.transposeB = true}, {x, weight});
  return rewriter.create(swapLastTwoAxes(root.rank()), product);
}

/// int_matmul(a, transpose(b)), likewise.
Node* absorbIntTranspose(Node& root, Rewriter& rewriter) {
  const auto* matmul = root.as<IntMatmulOp>();
  if (!matmul || !isTranspose(*root.operand(1))) return nullptr;
  return rewriter.create(IntMatmulOp{{!matmul->op.transposeB}, matmul->wraps},
                         {root.operand(0), root.operand(1)->operand(0)});
}

/// conv(pad(x, 0)) -> conv(x) with more padding of its own.
Node* absorbPad(Node& root, Rewriter& rewriter) {
  const auto* conv = root.as<ConvOp>();
  const Node& padded = conv ? *root.operand(0) : root;
  const auto* pad = conv ? padded.as<PadOp>() : nullptr;
  if (!pad || scalarValue(*padded.operand(1)) != 0.0F) return nullptr;
  ConvOp wider = *conv;
  for (int side = 0; side < 2; ++side) {
    const Shape& sizes = side == 0 ? pad->before : pad->after;
    if (sizes[0] != 0 || sizes[3] != 0 || !sizes[1].isConstant() || !sizes[2].isConstant()) {
      return nullptr;
    }
    for (int axis = 0; axis < 2; ++axis)
      wider.sliding.padding[2 * side + axis] += sizes[1 + axis].value();
  }
  std::vector<Node*> operands = root.operands().vec();
  operands[0] = padded.operand(0);
  if (!wider.infer(typesOf(operands)).ok()) return nullptr;
  Node* result = rewriter.create(wider, operands);
  result->addOrigins(padded.origins());
  return result;
}

/// A mean over an NHWC image's pixels is a pool, which has an int8 form.
Node* meanAsPool(Node& root, Rewriter& rewriter) {
  const auto* reduce = root.as<ReduceOp>();
  if (!reduce || reduce->fn != ReduceFn::Mean || root.rank() != 4 || reduce->axes != Ints{1, 2}) {
    return nullptr;
  }
  const Shape& image = root.operand(0)->shape();
  if (!provablyLess(0, image[1]) || !provablyLess(0, image[2])) return nullptr;
  return rewriter.create(AdaptiveAvgPoolOp{1, 1}, root.operand(0));
}

/// Whether `root` does the same to each row of `reshape`'s operand as to each row of its result.
bool commutesWithReshape(const Node& root, const Node& reshape) {
  if (root.is<ClampOp>()) return true;
  return root.is<BinaryOp>() && isPerChannelConstant(*root.operand(1), reshape) &&
         isPerChannelConstant(*root.operand(1), *reshape.operand(0));
}

/// A product, perhaps scaled and shifted by constants, that nothing else reads on the way.
bool endsProductChain(const Node* value) {
  value = &lookBack(*value, [](const Node& node) {
    return node.soleUser() && node.is<BinaryOp>() && node.operand(1)->constant();
  });
  return isProduct(*value) && value->soleUser();
}

/// f(reshape(product)) -> reshape(f(product)), so that a bias or activation can fuse.
Node* hoistAboveReshape(Node& root, Rewriter& rewriter) {
  if (!root.is<ClampOp, BinaryOp>()) return nullptr;
  const Node& reshape = *root.operand(0);
  if (!reshape.is<ReshapeOp>() || !reshape.soleUser() || !commutesWithReshape(root, reshape)) {
    return nullptr;
  }
  Node* product = reshape.operand(0);
  if (!endsProductChain(product)) return nullptr;
  std::vector<Node*> operands = root.operands().vec();
  operands[0] = product;
  return rewriter.recreate(reshape, *reshape.op(), rewriter.create(*root.op(), operands));
}

/// reshape(reshape(x) + constant) -> x + constant, where the reshapes only add and drop a leading
/// axis of 1. Attention on shifted windows adds its mask so.
Node* dropAxisAroundConstant(Node& root, Rewriter& rewriter) {
  if (!root.is<ReshapeOp>()) return nullptr;
  const Node& binary = *root.operand(0);
  if (!binary.is<BinaryOp>() || !binary.soleUser() || !binary.operand(0)->is<ReshapeOp>())
    return nullptr;
  Node* x = binary.operand(0)->operand(0);
  const Tensor* constant = binary.operand(1)->constant();
  Shape raised = root.shape();
  raised.insert(raised.begin(), 1);
  if (!constant || x->shape() != root.shape() || binary.operand(0)->shape() != raised ||
      binary.shape() != raised)
    return nullptr;
  const Dims dims(std::span(constant->dims.end() - std::min(constant->dims.rank(), root.rank()),
                            constant->dims.end()));
  return rewriter.recreate(binary, *binary.op(),
                           {x, rewriter.constant(*binary.operand(1), constant->reshaped(dims))});
}

}  // namespace

Status canonicalize(Graph& graph, const PassContext& /*context*/) {
  return applyPatterns(
      graph, {dropNoOp, mergeReshapes, mergePermutes, mergeClamps, moveConstantRight, exposeScalar,
              absorbTranspose, absorbIntTranspose, absorbPad, moveWeightRight, meanAsPool,
              hoistAboveReshape, dropAxisAroundConstant});
}

}  // namespace q8c
