#include "q8c/ir/rewriter.h"

#include <llvm/ADT/STLExtras.h>

#include <stdexcept>

namespace q8c {
namespace {

/// For each node of the graph. Only patterns that undo each other need more.
constexpr size_t kMostRewrites = 1000;

/// Spares patterns a check of each node that they create.
struct RejectedOp : std::runtime_error {
  using runtime_error::runtime_error;
};

}  // namespace

Status applyPatterns(Graph& graph, llvm::ArrayRef<Pattern> patterns) {
  return Rewriter(graph, true).run(patterns);
}

Status applyPatternsOnce(Graph& graph, llvm::ArrayRef<Pattern> patterns) {
  return Rewriter(graph, false).run(patterns);
}

Node* Rewriter::create(const Op& op, llvm::ArrayRef<Node*> operands) {
  return recreate(*root_, op, operands);
}

Node* Rewriter::recreate(const Node& original, const Op& op, llvm::ArrayRef<Node*> operands) {
  Result<Node*> node = graph_.addOp(original.name(), op, operands, root_);
  if (!node.ok()) throw RejectedOp(node.error().within(op.name()).message);
  (*node)->continueWorkOf(original);
  created_[*node] = original.name();
  return *node;
}

Node* Rewriter::constant(const Node& original, Tensor value) {
  Node* node = graph_.addConstant(original.name(), std::move(value), root_);
  created_[node] = original.name();
  return node;
}

void Rewriter::enqueue(Node* node) {
  if (node->op() && queued_.insert(node).second) queue_.push_back(node);
}

void Rewriter::revisit(Node* node) {
  if (revisits_) enqueue(node);
}

void Rewriter::eraseIfUnused(Node* node) {
  std::vector<Node*> unused;
  const auto consider = [&](Node* value) {
    if (value->isDead()) {
      if (!llvm::is_contained(unused, value)) unused.push_back(value);
    } else if (Node* user = value->soleUser()) {
      revisit(user);  // Patterns often need an operand to have no other user.
    }
  };
  consider(node);
  while (!unused.empty()) {
    Node* dead = unused.back();
    unused.pop_back();
    const std::vector<Node*> operands = dead->operands().vec();
    queued_.erase(dead);
    created_.erase(dead);
    graph_.erase(dead);
    for (Node* operand : operands) consider(operand);
  }
}

void Rewriter::eraseUnusedCreations() {
  for (const auto& [node, name] : llvm::reverse(created_)) {
    if (!node->uses().empty()) continue;
    queued_.erase(node);
    graph_.erase(node);
  }
  created_.clear();
}

Status Rewriter::replaceRoot(Node* value) {
  if (!value->definesValue() || !mayBeEqual(value->type(), root_->type())) {
    return makeError("it is {}, but its replacement is {}", root_->type().str(),
                     value->definesValue() ? value->type().str() : "no value");
  }
  if (rewritesLeft_-- == 0)
    return makeError("the patterns never stop matching; use applyPatternsOnce, or narrow them");
  // A replacement may be built on the root itself.
  std::vector<Use> uses = root_->uses().vec();
  std::erase_if(uses, [&](Use use) { return created_.count(use.user) != 0; });
  for (const auto& [node, name] : created_) revisit(node);
  for (const Use& use : uses) revisit(use.user);
  for (const Use& use : llvm::reverse(uses)) use.user->setOperand(use.index, value);
  if (!root_->uses().empty()) {
    // The new nodes must follow what they read.
    for (const auto& [node, name] : llvm::reverse(created_)) graph_.moveAfter(node, root_);
  }
  eraseIfUnused(root_);
  for (const auto& [node, name] : llvm::reverse(created_)) {
    if (!graph_.find(name)) graph_.rename(node, name);
  }
  return {};
}

Status Rewriter::rewriteRoot(llvm::ArrayRef<Pattern> patterns) {
  for (const Pattern& pattern : patterns) {
    Node* value = nullptr;
    Status status;
    try {
      value = pattern(*root_, *this);
    } catch (const RejectedOp& rejected) {
      status = Error{rejected.what()};
    }
    const bool replaces = value != nullptr && value != root_;
    if (replaces) status = replaceRoot(value);
    eraseUnusedCreations();
    if (replaces || !status.ok()) return status;
  }
  return {};
}

Status Rewriter::run(llvm::ArrayRef<Pattern> patterns) {
  for (Node& node : graph_) enqueue(&node);
  rewritesLeft_ = kMostRewrites * queue_.size();
  while (!queue_.empty()) {
    root_ = queue_.front();
    queue_.pop_front();
    if (!queued_.erase(root_) || root_->uses().empty()) continue;
    const Status status = rewriteRoot(patterns);
    if (!status.ok()) return status.error().within("rewriting '" + root_->name() + "'");
  }
  return {};
}

}  // namespace q8c
