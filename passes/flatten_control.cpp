#include "passes/flatten_control.h"

#include "ir/bodies.h"
#include "support/limits.h"

namespace q8c {
namespace {

/// Appends a copy of each op for each time that it may run, and then drops the originals.
class Flattener {
 public:
  explicit Flattener(Graph& graph) : graph_(graph) {}

  Status run() {
    const std::vector<Node*> originals = graph_.snapshot();
    Q8C_TRY(add(Q8C_TRY(findBodies(graph_))));
    for (Node* node : originals) {
      if (node->definesValue()) continue;
      node->setOperand(node->operands().size() - 1, copyOf(node->operands().back()));
      if (node != &*graph_.rbegin()) graph_.moveAfter(node, &*graph_.rbegin());
    }
    for (Node* node : llvm::reverse(originals)) {
      if (!node->op()) continue;
      const bool hasOwnCopy = !node->op()->isControl();
      graph_.erase(node);
      if (hasOwnCopy && copies_.count(node) != 0 && copies_[node]->op())
        graph_.rename(copies_[node], node->name());
    }
    return {};
  }

 private:
  using Nodes = std::vector<Node*>;

  [[nodiscard]] Node* copyOf(Node* value) const {
    return value->op() ? copies_.lookup(value) : value;
  }
  Node* scalar(DType dtype, double value) {
    return graph_.addConstant(current_->name(), Tensor::filled(dtype, {}, value));
  }

  Result<Node*> create(const Op& op, const Nodes& operands) {
    if (++created_ > kMaxNodes) return makeError("its loops unroll to more than {} ops", kMaxNodes);
    Node* node = Q8C_TRY(graph_.addOp(current_->name(), op, operands));
    node->continueWorkOf(*current_);
    if (current_->op()->isControl() && isFloat(node->dtype()))
      node->keepInFloat(
          "it stands in for a loop or a branch, which the back end lacks; nothing to change");
    return node;
  }

  /// Gives the value where the body runs, and else one that can do no harm.
  Result<Node*> defused(Node* value, double harmless) {
    return isTaken_ ? create(WhereOp{}, {isTaken_, value, scalar(value->dtype(), harmless)})
                    : value;
  }

  Result<Node*> copyOp(const Node& node) {
    using enum BinaryFn;
    Nodes operands;
    for (Node* operand : node.operands()) operands.push_back(copyOf(operand));
    // Zeros keep a body that is not taken within the ranges that calibration saw.
    if (node.is<EnterOp>()) return isFloat(node.dtype()) ? defused(operands[0], 0) : operands[0];
    const auto* binary = node.as<BinaryOp>();
    const bool divides =
        binary && !isFloat(node.dtype()) &&
        llvm::is_contained(std::array{FloorDiv, TruncDiv, Remainder, Fmod}, binary->fn);
    if (divides || node.is<IndexOp, AssertOp>())
      operands.back() = Q8C_TRY(defused(operands.back(), node.is<IndexOp>() ? 0 : 1));
    const auto* gather = node.as<GatherOp>();
    if (!gather || !node.operand(1)->is<LoopOp>()) return create(*node.op(), operands);
    const int64_t index = operands[1]->constant()->values<int64_t>()[0];
    return create(ReshapeOp{node.shape()},
                  {Q8C_TRY(create(SliceOp{gather->axis, index, 1}, {operands[0]}))});
  }

  Status add(const Body& body) {
    for (const Statement& statement : body) {
      current_ = statement.node;
      if (statement.hasBodies()) {
        Q8C_TRY(current_->is<LoopOp>() ? addLoop(statement) : addCond(statement));
      } else {
        Node* copy = Q8C_TRY(copyOp(*current_));
        copies_[statement.node] = copy;
      }
    }
    return {};
  }

  Status addCond(const Statement& cond) {
    Node* const outer = isTaken_;
    Node* const holds = copyOf(cond.node->operand(0));
    copies_[cond.node] = holds;
    for (size_t body = 0; body < 2; ++body) {
      current_ = cond.node;
      isTaken_ = body == 0 ? holds : Q8C_TRY(create(UnaryOp{UnaryFn::Not}, {holds}));
      if (outer) isTaken_ = Q8C_TRY(create(BinaryOp{BinaryFn::And}, {isTaken_, outer}));
      Q8C_TRY(add(cond.bodies[body]));
    }
    isTaken_ = outer;
    for (const Node* merge : cond.exits) {
      current_ = merge;
      Node* chosen =
          Q8C_TRY(create(WhereOp{}, {holds, copyOf(merge->operand(0)), copyOf(merge->operand(1))}));
      copies_[merge] = chosen;
    }
    return {};
  }

  Status addLoop(const Statement& loop) {
    Nodes carried;
    for (const Node* next : loop.nexts) carried.push_back(copyOf(next->operand(1)->operand(0)));
    std::vector<Nodes> stacks(loop.exits.size());
    for (int64_t index = 0; index < loop.node->as<LoopOp>()->count.value(); ++index) {
      current_ = loop.node;
      copies_[loop.node] = scalar(DType::Int64, static_cast<double>(index));
      for (const auto& [next, value] : llvm::zip(loop.nexts, carried))
        copies_[next->operand(1)] = value;
      Q8C_TRY(add(loop.bodies[0]));
      for (const auto& [next, value] : llvm::zip(loop.nexts, carried))
        value = copyOf(next->operand(0));
      for (const auto& [exit, entries] : llvm::zip(loop.exits, stacks)) {
        current_ = exit;
        Shape shape = exit->shape();
        shape[0] = 1;
        entries.push_back(Q8C_TRY(create(ReshapeOp{shape}, {copyOf(exit->operand(0))})));
      }
    }
    for (const auto& [next, value] : llvm::zip(loop.nexts, carried)) copies_[next] = value;
    for (const auto& [exit, entries] : llvm::zip(loop.exits, stacks)) {
      current_ = exit;
      Node* all =
          Q8C_TRY(entries.empty() ? create(ExpandOp{exit->shape()}, {scalar(exit->dtype(), 0)})
                                  : create(ConcatOp{0}, entries));
      copies_[exit] = all;
    }
    return {};
  }

  Graph& graph_;
  /// The latest of each op.
  llvm::DenseMap<const Node*, Node*> copies_;
  const Node* current_ = nullptr;
  /// Null outside all conds.
  Node* isTaken_ = nullptr;
  size_t created_ = 0;
};

}  // namespace

const Node* findUnflattenable(const Graph& graph) {
  for (const Node& node : graph) {
    const auto* loop = node.as<LoopOp>();
    const auto* carry = node.as<CarryOp>();
    if (node.is<SizeOp>() || (carry && carry->isCondition) ||
        (loop && (!loop->count.isConstant() || loop->count.value() > kMaxUnrolledSteps)))
      return &node;
  }
  return nullptr;
}

Status flattenControl(Graph& graph) {
  return hasControl(graph) ? Flattener(graph).run() : Status();
}

}  // namespace q8c
