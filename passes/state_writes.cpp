#include "passes/state_writes.h"

#include <llvm/ADT/DenseSet.h>

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "passes/positions.h"

namespace q8c {
namespace {

/// A scatter takes several times as long for an element as a copy does.
constexpr int64_t kLeastRatioToWrite = 8;

bool stemsFromState(const Node& value) {
  const auto passes = [](const Node& node) { return onlyMovesData(node) || node.is<ScatterOp>(); };
  const Node* node = &value;
  // A recurrent layer may write more often than one look goes back.
  while (passes(*node)) node = &lookBack(*node, passes);
  return node->initialValue() != nullptr;
}

Node* pastReshapes(Node* value) { return const_cast<Node*>(&lookBackPast<ReshapeOp>(*value)); }

bool isNumbering(const Node& node) { return node.is<IotaOp>() && node.as<IotaOp>()->start == 0; }

class WriteRewriter {
 public:
  explicit WriteRewriter(Graph& graph) : graph_(graph) {}

  Status run() {
    // From the first, so that a write into a view is a scatter before the view is written back.
    for (Node* node : graph_.snapshot()) {
      if (node->is<ConcatOp>()) node = Q8C_TRY(asScatter(*node));
      if (node->is<ScatterOp>() && isOfState(*node->operand(0))) Q8C_TRY(writeThrough(node));
      if (node->initialValue() ||
          ((onlyMovesData(*node) || node->is<ScatterOp>()) && isOfState(*node->operand(0))))
        ofStates_.insert(node);
    }
    for (Node* node : graph_.snapshot()) {
      if (node->is<ScatterOp>() && isOfState(*node)) Q8C_TRY(computePositions(*node));
    }
    return {};
  }

 private:
  [[nodiscard]] bool isOfState(const Node& node) const { return ofStates_.contains(&node); }

  Result<Node*> emit(Node& user, const Op& op, llvm::ArrayRef<Node*> operands) {
    Node* node = Q8C_TRY(graph_.addOp(user.name() + ".position", op, operands, &user));
    node->addOrigins(user.origins());
    return node;
  }

  Result<Node*> replace(Node& old, const ScatterOp& op, llvm::ArrayRef<Node*> operands) {
    const std::string name = old.name();
    Node* scatter = Q8C_TRY(emit(old, op, operands));
    scatter->continueWorkOf(old);
    old.replaceAllUsesWith(scatter);
    graph_.erase(&old);
    graph_.rename(scatter, name);
    ofStates_.insert(scatter);
    return scatter;
  }

  /// concat(x[:a], part, x[b:]) -> scatter(x, the positions of x[a:b], part).
  Result<Node*> asScatter(Node& concat) {
    const int64_t axis = concat.as<ConcatOp>()->axis;
    Node* whole = nullptr;
    Node* part = nullptr;
    SliceOp place{axis};
    Size start = 0;
    for (Node* operand : concat.operands()) {
      const auto* slice = operand->as<SliceOp>();
      const Size count = operand->shape()[axis];
      if (slice && slice->axis == axis && slice->start == start && slice->step == 1 &&
          operand->operand(0)->type() == concat.type() && isOfState(*operand) &&
          (!whole || whole == operand->operand(0))) {
        whole = operand->operand(0);
      } else if (count != 0) {
        if (part) return &concat;
        part = operand;
        place = {axis, start, count};
      }
      start = start + count;
    }
    if (!whole || !part) return &concat;
    const bool isSmall = kLeastRatioToWrite * place.count.example() <= start.example();
    if (!isSmall && !pastReshapes(part)->is<ScatterOp>()) return &concat;
    Node* all = Q8C_TRY(emit(concat, IotaOp{0, elementCount(concat.shape())}, {}));
    all = Q8C_TRY(emit(concat, ReshapeOp{concat.shape()}, all));
    return replace(concat, {}, {whole, Q8C_TRY(emit(concat, place, all)), part});
  }

  /// scatter(x, view(positions), scatter(view(x), some, values)) ->
  /// scatter(x, view(positions)[some], values).
  Status writeThrough(Node*& outer) {
    const Node& inner = *pastReshapes(outer->operand(2));
    if (outer->as<ScatterOp>()->fn != ScatterFn::Replace || !inner.is<ScatterOp>()) return {};
    const Placement written(*outer->operand(1));
    const Node* whole = pastReshapes(outer->operand(0));
    const Placement read(*inner.operand(0), whole);
    if (!isNumbering(written.base()) || &read.base() != whole || !read.takesSameAs(written))
      return {};
    Node* positions = Q8C_TRY(read.positionsAt(graph_, *outer, inner.operand(1)));
    outer->addOrigins(inner.origins());
    outer = Q8C_TRY(
        replace(*outer, *inner.as<ScatterOp>(), {outer->operand(0), positions, inner.operand(2)}));
    return {};
  }

  /// Replaces each view of a numbering behind the positions, with the first gather of it.
  Status computePositions(Node& scatter) {
    std::vector<Use> pending{{&scatter, 1}};
    for (int looks = 0; !pending.empty() && looks < kMaxLookPast; ++looks) {
      const auto [user, index] = pending.back();
      pending.pop_back();
      Node& value = *user->operand(index);
      const auto* gather = value.as<GatherOp>();
      const Placement view(gather ? *value.operand(0) : value);
      if (isNumbering(view.base())) {
        if (!gather && view.isIdentity()) continue;
        user->setOperand(
            index, Q8C_TRY(gather ? view.gathered(graph_, *user, gather->axis, value.operand(1))
                                  : view.positions(graph_, *user)));
      } else if (onlyMovesData(value) || value.is<BinaryOp, IndexOp>()) {
        for (unsigned i = 0; i < value.operands().size(); ++i) pending.push_back({&value, i});
      }
    }
    return {};
  }

  Graph& graph_;
  /// The states, and the values that movements and scatters make of them.
  llvm::DenseSet<const Node*> ofStates_;
};

}  // namespace

Status scatterIntoStates(Graph& graph) {
  return graph.updates().empty() ? Status() : WriteRewriter(graph).run();
}

bool numbersState(const Node& node) {
  return isNumbering(node) &&
         reaches(
             node, [](const Node& user) { return onlyMovesData(user) && !user.is<ConcatOp>(); },
             [&](const Node& user) {
               return user.is<ScatterOp>() &&
                      elementCount(user.shape()) == node.as<IotaOp>()->count &&
                      stemsFromState(user);
             });
}

}  // namespace q8c
