// Convolutions and pools are NHWC, so importers wrap each in two permutes. Sinking the second
// past the ops that follow brings it to the next one's first, where the two cancel.

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "passes/movement_patterns.h"
#include "passes/passes.h"

namespace q8c {
namespace {

/// The op that does to x what `node` does to permute(x), if there is one.
std::optional<Op> beforePermute(const Node& node, const PermuteOp& permute) {
  const auto onMovedAxis = [&](auto op) {
    op.axis = permute.order[op.axis];
    return op;
  };
  const auto* dequantize = node.as<DequantizeOp>();
  if (isElementwise(node) || node.is<QuantizeOp>() || (dequantize && dequantize->isPerTensor()))
    return *node.op();
  if (const auto* concat = node.as<ConcatOp>()) return onMovedAxis(*concat);
  if (const auto* slice = node.as<SliceOp>()) return onMovedAxis(*slice);
  if (const auto* softmax = node.as<SoftmaxOp>()) return onMovedAxis(*softmax);
  if (const auto* pad = node.as<PadOp>()) {
    PadOp moved = *pad;
    for (size_t axis = 0; axis < permute.order.size(); ++axis) {
      moved.before[permute.order[axis]] = pad->before[axis];
      moved.after[permute.order[axis]] = pad->after[axis];
    }
    return moved;
  }
  if (const auto* gather = node.as<GatherOp>(); gather && node.operand(1)->rank() == 1) {
    return onMovedAxis(*gather);
  }
  if (const auto* reduce = node.as<ReduceOp>()) {
    ReduceOp moved = *reduce;
    for (int64_t& axis : moved.axes) axis = permute.order[axis];
    llvm::sort(moved.axes);
    return moved;
  }
  return std::nullopt;
}

bool isPermutedBy(const Node& value, const PermuteOp& permute) {
  const auto* op = value.as<PermuteOp>();
  return op && op->order == permute.order;
}

/// Whether `value` can be had in the layout before `permute` without further copying at run time.
bool isFreeToUnpermute(const Node& value, const PermuteOp& permute) {
  if (value.constant() || isPermutedBy(value, permute)) return true;
  const PermuteOp inverse = permute.inverse();
  Shape shape = value.shape();
  shape.insert(shape.begin(), permute.order.size() - shape.size(), 1);
  return keepsElementOrder(shape, inverse) ||
         llvm::any_of(value.uses(), [&](Use use) { return isPermutedBy(*use.user, inverse); });
}

Node* unpermute(Node* value, const Node& permuted, Rewriter& rewriter) {
  const PermuteOp& permute = *permuted.as<PermuteOp>();
  if (isPermutedBy(*value, permute)) return value->operand(0);
  if (value->rank() == 0) return value;
  return rewriter.create(permute.inverse(), raiseRank(value, permuted.rank(), rewriter));
}

/// op(permute(x), ...) -> permute(op(x, ...)).
Node* sinkPermute(Node& root, Rewriter& rewriter) {
  for (const Node* permuted : dataOperands(root)) {
    const auto* permute = permuted->as<PermuteOp>();
    if (!permute || permuted->rank() != root.rank() || permuted->operand(0)->constant()) continue;
    // Only a permute that already reaches the result's size is worth following.
    if (isElementwise(root) && permuted->shape() != root.shape()) continue;
    const std::optional<Op> moved = beforePermute(root, *permute);
    const auto isFree = [&](const Node* operand) { return isFreeToUnpermute(*operand, *permute); };
    if (!moved || !llvm::all_of(dataOperands(root), isFree)) continue;

    std::vector<Node*> operands = root.operands().vec();
    for (size_t i = 0; i < dataOperands(root).size(); ++i) {
      operands[i] = unpermute(operands[i], *permuted, rewriter);
    }
    return rewriter.recreate(*permuted, *permute, rewriter.create(*moved, operands));
  }
  return nullptr;
}

/// Axes [first, end) of a reshape's operand, which hold the same elements as some of its result's.
struct AxisGroup {
  size_t first;
  size_t end;
  size_t firstOfResult;
  size_t endOfResult;
};

/// The shortest such groups, or none if the shapes do not provably divide into any.
std::vector<AxisGroup> groupsOfReshape(const Shape& from, const Shape& to) {
  std::vector<AxisGroup> groups;
  size_t axis = 0;
  size_t resultAxis = 0;
  while (axis < from.size() && resultAxis < to.size()) {
    const AxisGroup start{axis, 0, resultAxis, 0};
    Size before = from[axis++];
    Size after = to[resultAxis++];
    while (before != after) {
      const bool growsBefore = before.example() < after.example();
      if (growsBefore ? axis == from.size() : resultAxis == to.size()) return {};
      if (growsBefore) {
        before = before * from[axis++];
      } else {
        after = after * to[resultAxis++];
      }
    }
    groups.push_back({start.first, axis, start.firstOfResult, resultAxis});
  }
  if (axis < from.size() || resultAxis < to.size()) groups.clear();
  return groups;
}

/// permute(reshape(permute(x))) -> permute(reshape(x)), as where pixels become tokens and back.
Node* mergePermutesAcrossReshape(Node& root, Rewriter& rewriter) {
  const auto* outer = root.as<PermuteOp>();
  if (!outer || !root.operand(0)->is<ReshapeOp>()) return nullptr;
  const Node& reshaped = *root.operand(0);
  const Node& permuted = *reshaped.operand(0);
  const auto* inner = permuted.as<PermuteOp>();
  if (!inner) return nullptr;
  std::vector<AxisGroup> groups = groupsOfReshape(permuted.shape(), reshaped.shape());
  const auto staysTogether = [&](const AxisGroup& group) {
    for (size_t axis = group.first + 1; axis < group.end; ++axis) {
      if (inner->order[axis] != inner->order[axis - 1] + 1) return false;
    }
    return true;
  };
  if (groups.empty() || !llvm::all_of(groups, staysTogether)) return nullptr;

  llvm::sort(groups, [&](const AxisGroup& a, const AxisGroup& b) {
    return inner->order[a.first] < inner->order[b.first];
  });
  Shape shape;
  Ints placeOfAxis(reshaped.rank());
  for (const AxisGroup& group : groups) {
    for (size_t axis = group.firstOfResult; axis < group.endOfResult; ++axis) {
      placeOfAxis[axis] = std::ssize(shape);
      shape.push_back(reshaped.shape()[axis]);
    }
  }
  PermuteOp merged;
  for (const int64_t axis : outer->order) merged.order.push_back(placeOfAxis[axis]);
  Node* result = rewriter.recreate(reshaped, ReshapeOp{shape}, permuted.operand(0));
  return llvm::is_sorted(merged.order) ? result : rewriter.create(merged, result);
}

Node* permuteAsReshape(Node& root, Rewriter& rewriter) {
  const auto* permute = root.as<PermuteOp>();
  if (!permute || !keepsElementOrder(root.operand(0)->shape(), *permute)) return nullptr;
  return rewriter.create(ReshapeOp{root.shape()}, root.operand(0));
}

}  // namespace

Status propagateLayout(Graph& graph, const PassContext& /*context*/) {
  // Going over the new nodes again could trade one operand's layout for another's without end.
  Q8C_TRY(applyPatternsOnce(graph, {mergePermutes, mergePermutesAcrossReshape, sinkPermute}));
  // Reshapes would stop the sinking, so free permutes turn into them only now.
  return applyPatterns(graph, {mergePermutes, permuteAsReshape, mergeReshapes});
}

}  // namespace q8c
