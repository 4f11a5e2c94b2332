#include "ir/caches.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "ir/walks.h"

namespace q8c {
namespace {

bool isCache(const Node& value) {
  const Node& last = lookBackPast<SliceOp>(value);
  const Node& first = lookBackPast<SliceOp, ScatterOp, ConcatOp>(last);
  const auto* concat = last.as<ConcatOp>();
  const bool isExtended = last.is<ScatterOp>() || (concat && concat->axis == 2);
  return first.initialValue() || (first.kind() == Node::Kind::Input && isExtended);
}

/// Follows the sole readers of a product's scores.
class CacheMatch {
 public:
  std::optional<CacheAttention> from(Node& scoring) {
    if (!isPlainMatmul(&scoring)) return std::nullopt;
    found_.operands = {scoring.operand(0), cacheBehind(scoring, true), nullptr};
    if (!found_.operands[1]) return std::nullopt;
    found_.nodes.push_back(&scoring);
    takeFactor();
    takeMask();
    if (Node* addend = otherOperand(BinaryFn::Add)) take(addend);
    const auto* softmax = next() ? next()->as<SoftmaxOp>() : nullptr;
    if (!softmax || softmax->log || softmax->axis != 3) return std::nullopt;
    found_.op.safe = softmax->safe;
    take();
    Node* mixing = next();
    if (!isPlainMatmul(mixing) || mixing->operand(0) != found_.nodes.back()) return std::nullopt;
    found_.operands[2] = cacheBehind(*mixing, false);
    found_.nodes.push_back(mixing);
    if (!found_.operands[2]) return std::nullopt;
    const Result<TensorType> type = Op(found_.op).infer(typesOf(found_.operands));
    return type.ok() && *type == mixing->type() ? std::optional(found_) : std::nullopt;
  }

 private:
  static bool isPlainMatmul(const Node* node) {
    return node && node->is<MatmulOp>() && node->operands().size() == 2 &&
           node->operand(0)->rank() == 4 && node->operand(1)->rank() == 4;
  }

  [[nodiscard]] Node* next() const { return found_.nodes.back()->soleUser(); }

  void take(Node* operand = nullptr) {
    found_.nodes.push_back(next());
    if (operand) found_.operands.push_back(operand);
  }

  [[nodiscard]] Node* otherOperand(BinaryFn fn) const {
    const auto* binary = next() ? next()->as<BinaryOp>() : nullptr;
    if (!binary || binary->fn != fn) return nullptr;
    const bool isFirst = next()->operand(0) == found_.nodes.back();
    return isFirst || fn != BinaryFn::Div ? next()->operand(isFirst ? 1 : 0) : nullptr;
  }

  void takeFactor() {
    for (const BinaryFn fn : {BinaryFn::Mul, BinaryFn::Div}) {
      const Node* operand = otherOperand(fn);
      if (const std::optional<float> factor = operand ? scalarValue(*operand) : std::nullopt) {
        found_.op.factor *= fn == BinaryFn::Mul ? *factor : 1 / *factor;
        take();
      }
    }
  }

  void takeMask() {
    if (!next() || !next()->is<WhereOp>()) return;
    const bool keeps = next()->operand(1) == found_.nodes.back();
    if (scalarValue(*next()->operand(keeps ? 2 : 1)) != -kInfinity) return;
    found_.op.masking = keeps ? ScoreMasking::Keeps : ScoreMasking::Fills;
    take(next()->operand(0));
  }

  /// The cache that is a product's second operand, if the product reads its rows as it should.
  Node* cacheBehind(const Node& product, bool transposes) {
    Node* value = product.operand(1);
    if (product.as<MatmulOp>()->transposeB != transposes) {
      if (!value->is<PermuteOp>() || value->as<PermuteOp>()->order != Ints{0, 1, 3, 2})
        return nullptr;
      found_.nodes.push_back(std::exchange(value, value->operand(0)));
    }
    if (repeatsHeads(*value)) {
      for (int step = 0; step < 3; ++step)
        found_.nodes.push_back(std::exchange(value, value->operand(0)));
    }
    return isCache(*value) ? value : nullptr;
  }

  /// reshape(expand(x[:, :, None])), as for grouped queries.
  static bool repeatsHeads(const Node& value) {
    if (!value.is<ReshapeOp>() || !value.operand(0)->is<ExpandOp>()) return false;
    const Node& repeated = *value.operand(0);
    const Node& single = *repeated.operand(0);
    if (!single.is<ReshapeOp>() || single.operand(0)->rank() != 4 || repeated.rank() != 5)
      return false;
    const Shape& x = single.operand(0)->shape();
    const Size& group = repeated.shape()[2];
    return single.shape() == Shape{x[0], x[1], 1, x[2], x[3]} &&
           value.shape() == Shape{x[0], x[1] * group, x[2], x[3]} &&
           repeated.shape() == Shape{x[0], x[1], group, x[2], x[3]};
  }

  CacheAttention found_;
};

/// Whether all that come of a cache by moving it end in attention, as its keys or values.
bool feedsAttention(Use use, const llvm::DenseSet<const Node*>& attentions) {
  if (!attentions.contains(use.user)) return false;
  if (use.user->is<MatmulOp>()) return use.index == 1;
  return onlyMovesData(*use.user) && llvm::all_of(use.user->uses(), [&](Use later) {
           return feedsAttention(later, attentions);
         });
}

Status composeCached(Graph& graph, const CacheAttention& found) {
  Node* result = found.nodes.back();
  const std::string name = result->name();
  Node* attention = Q8C_TRY(graph.addOp(name + ".attention", found.op, found.operands, result));
  attention->continueWorkOf(*result);
  for (const Node* node : found.nodes) attention->addOrigins(node->origins());
  result->replaceAllUsesWith(attention);
  graph.erase(result);
  graph.rename(attention, name);
  return {};
}

}  // namespace

std::vector<CacheAttention> findCacheAttentions(Graph& graph) {
  std::vector<CacheAttention> all;
  for (Node& node : graph) {
    if (std::optional<CacheAttention> found = CacheMatch().from(node))
      all.push_back(std::move(*found));
  }
  return all;
}

Status composeCacheAttentions(Graph& graph) {
  const std::vector<CacheAttention> all = findCacheAttentions(graph);
  llvm::DenseSet<const Node*> parts;
  // From the last, since one's result may be an operand of a later one.
  for (const CacheAttention& found : llvm::reverse(all)) {
    parts.insert(found.nodes.begin(), found.nodes.end() - 1);
    Q8C_TRY(composeCached(graph, found));
  }
  const std::vector<Node*> nodes = graph.snapshot();
  for (Node* node : llvm::reverse(nodes)) {
    if (parts.contains(node) && node->uses().empty()) graph.erase(node);
  }
  return {};
}

bool attendsToCache(const Graph& graph) {
  return llvm::any_of(graph, [](const Node& node) {
    return llvm::any_of(node.uses(),
                        [](Use use) { return CacheMatch().from(*use.user).has_value(); });
  });
}

namespace {

bool writesCache(const Node& node) {
  return node.is<ScatterOp>() && node.rank() == 4 && rowChoiceOf(node) && isCache(node);
}

}  // namespace

bool keepsCache(const Graph& graph) {
  return llvm::any_of(graph, writesCache) &&
         llvm::any_of(graph, [](const Node& node) { return node.is<SoftmaxOp>(); });
}

bool attendsToOwnWrites(const Graph& graph) {
  llvm::DenseSet<const Node*> fromCache;
  for (const Node& node : graph) {
    const bool readsCache =
        llvm::any_of(node.operands(), [&](const Node* x) { return fromCache.contains(x); });
    if (readsCache && node.is<SoftmaxOp>()) return true;
    if (readsCache || writesCache(node)) fromCache.insert(&node);
  }
  return false;
}

const Node* rowChoiceOf(const Node& scatter) {
  if (!scatter.is<ScatterOp>() || scatter.as<ScatterOp>()->fn != ScatterFn::Replace) return nullptr;
  const Node& positions = *scatter.operand(1);
  if (!positions.is<GatherOp>() || positions.as<GatherOp>()->axis + 1 >= scatter.rank() ||
      positions.shape() != scatter.operand(2)->shape())
    return nullptr;
  const Node& numbering = *positions.operand(0);
  const auto* iota = lookBackPast<ReshapeOp>(numbering).as<IotaOp>();
  return iota && iota->start == 0 && numbering.shape() == scatter.shape() ? &positions : nullptr;
}

std::optional<std::vector<Node*>> writesOfCache(const Node& state,
                                                const llvm::DenseSet<const Node*>& attentions) {
  std::vector<Node*> writes;
  for (size_t next = 0; next <= writes.size(); ++next) {
    for (const Use use : (next == 0 ? &state : writes[next - 1])->uses()) {
      if (use.user->kind() == Node::Kind::Update) {
        if (use.user->operand(0) != &state ||
            &lookBackPast<ScatterOp>(*use.user->operand(1)) != &state)
          return std::nullopt;
      } else if (use.index == 0 && rowChoiceOf(*use.user)) {
        writes.push_back(use.user);
      } else if (!feedsAttention(use, attentions)) {
        return std::nullopt;
      }
    }
  }
  return writes;
}

}  // namespace q8c
