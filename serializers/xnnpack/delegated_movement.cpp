#include <llvm/ADT/STLExtras.h>

#include "serializers/xnnpack/delegate.h"

namespace q8c::xnnpack {
namespace {

using xnn::Operation;

Result<Wire> slice(Subgraph& graph, const Wire& x, const Node& node) {
  const SliceOp& op = *node.as<SliceOp>();
  if (op.step != 1) return makeError("XNNPACK's slices have no step");
  if (!node.op()->isStatic()) return makeError("XNNPACK's slices have fixed bounds");
  std::vector<uint32_t> starts(x.shape.size());
  starts[op.axis] = static_cast<uint32_t>(op.start.value());
  std::vector<uint32_t> counts;
  for (const Size& size : node.shape()) counts.push_back(size.isConstant() ? size.value() : 0);
  Wire result = graph.declare(node.shape(), x.levels);
  graph.addNode(Operation::Slice, xnn::CreateSliceDirect(graph.builder(), starts.size(), &starts,
                                                         &counts, x.id, result.id));
  return result;
}

Result<Wire> pad(Subgraph& graph, const Wire& x, const Node& node) {
  const Tensor* fill = node.operand(1)->constant();
  if (!fill || !node.op()->isStatic()) return makeError("XNNPACK pads by constants only");
  const float value =
      x.levels ? x.levels->real(fill->values<int8_t>()[0]) : fill->values<float>()[0];
  return graph.pad(x, node.as<PadOp>()->before, node.as<PadOp>()->after, value);
}

Wire concatFew(Subgraph& graph, llvm::ArrayRef<Wire> parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  constexpr std::array kOperations{Operation::Concat2, Operation::Concat3, Operation::Concat4,
                                   Operation::Concat5};
  Shape shape = parts[0].shape;
  for (const Wire& part : parts.drop_front()) shape[axis] = shape[axis] + part.shape[axis];
  Wire result = graph.declare(shape, parts[0].levels);
  const auto id = [&](size_t i) { return i < parts.size() ? parts[i].id : UINT32_MAX; };
  graph.addNode(
      kOperations[parts.size() - 2],
      xnn::CreateConcat(graph.builder(), axis, id(0), id(1), id(2), id(3), result.id, id(4)));
  return result;
}

/// A tree of concatenations, as each takes five parts at most.
Wire concat(Subgraph& graph, llvm::ArrayRef<Wire> parts, int64_t axis) {
  constexpr size_t kMostParts = 5;
  std::vector<Wire> joined;
  for (size_t first = 0; first < parts.size(); first += kMostParts)
    joined.push_back(concatFew(graph, parts.drop_front(first).take_front(kMostParts), axis));
  return joined.size() == 1 ? joined[0] : concat(graph, joined, axis);
}

}  // namespace

Result<Wire> delegateMovement(Delegate& delegate, const Node& node) {
  Subgraph& graph = delegate.subgraph();
  const std::optional<Levels> levels = levelsOf(node);
  if (const auto* op = node.as<ConcatOp>()) {
    std::vector<Wire> parts;
    for (const Node* operand : node.operands())
      parts.push_back(Q8C_TRY(delegate.read(*operand, levels)));
    return concat(graph, parts, op->axis);
  }
  const Wire x = Q8C_TRY(delegate.read(*node.operand(0), levels));
  if (const auto* op = node.as<PermuteOp>()) return graph.transpose(x, op->order);
  if (node.is<SliceOp>()) return slice(graph, x, node);
  if (node.is<PadOp>()) return pad(graph, x, node);
  return graph.reshape(x, node.shape());
}

}  // namespace q8c::xnnpack
