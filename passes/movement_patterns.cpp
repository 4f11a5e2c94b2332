#include "passes/movement_patterns.h"

namespace q8c {

Node* mergePermutes(Node& root, Rewriter& rewriter) {
  const auto* outer = root.as<PermuteOp>();
  if (!outer) return nullptr;
  Node* source = root.operand(0);
  if (std::is_sorted(outer->order.begin(), outer->order.end())) return source;
  const auto* inner = source->as<PermuteOp>();
  if (!inner) return nullptr;
  if (inner->order == outer->inverse().order) return source->operand(0);

  PermuteOp merged;
  for (const int64_t axis : outer->order) merged.order.push_back(inner->order[axis]);
  Node* result = rewriter.create(merged, source->operand(0));
  result->addOrigins(source->origins());
  return result;
}

Node* mergeReshapes(Node& root, Rewriter& rewriter) {
  if (!root.is<ReshapeOp>()) return nullptr;
  Node* source = root.operand(0);
  if (source->shape() == root.shape()) return source;
  return source->is<ReshapeOp>() ? rewriter.create(*root.op(), source->operand(0)) : nullptr;
}

bool keepsElementOrder(const Shape& operand, const PermuteOp& permute) {
  Ints moved = permute.order;
  std::erase_if(moved, [&](int64_t axis) { return operand[axis] == 1; });
  return std::is_sorted(moved.begin(), moved.end());
}

Node* raiseRank(Node* value, int rank, Rewriter& rewriter) {
  if (value->rank() >= rank) return value;
  Shape shape = value->shape();
  shape.insert(shape.begin(), rank - value->rank(), 1);
  if (const Tensor* tensor = value->constant()) {
    return rewriter.constant(*value,
                             tensor->reshaped(TensorType{tensor->dtype, shape}.exampleDims()));
  }
  return rewriter.create(ReshapeOp{shape}, value);
}

}  // namespace q8c
