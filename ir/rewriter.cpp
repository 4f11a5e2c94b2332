#include "ir/rewriter.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/ErrorHandling.h>

namespace q8c {

void applyPatterns(Graph& graph, llvm::ArrayRef<Pattern> patterns) {
  Rewriter(graph, true).run(patterns);
}

void applyPatternsOnce(Graph& graph, llvm::ArrayRef<Pattern> patterns) {
  Rewriter(graph, false).run(patterns);
}

Node* Rewriter::create(const Op& op, llvm::ArrayRef<Node*> operands) {
  return recreate(*root_, op, operands);
}

Node* Rewriter::recreate(const Node& original, const Op& op, llvm::ArrayRef<Node*> operands) {
  Result<Node*> node = graph_.addOp(original.name(), op, operands, root_);
  if (!node.ok()) {
    llvm::report_fatal_error(node.error().within("rewriting " + root_->name()).message.c_str());
  }
  (*node)->addOrigins(original.origins());
  (*node)->floatReason = original.floatReason;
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
    if (value->uses().empty() && (value->op() || value->constant())) {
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

void Rewriter::replaceRoot(Node* value) {
  assert(mayBeEqual(value->type(), root_->type()));
  for (const auto& [node, name] : created_) revisit(node);
  for (const Use& use : root_->uses()) revisit(use.user);
  root_->replaceAllUsesWith(value);
  eraseIfUnused(root_);
  for (const auto& [node, name] : llvm::reverse(created_)) {
    if (!graph_.find(name)) graph_.rename(node, name);
  }
  created_.clear();
}

void Rewriter::run(llvm::ArrayRef<Pattern> patterns) {
  for (Node& node : graph_) enqueue(&node);
  while (!queue_.empty()) {
    root_ = queue_.front();
    queue_.pop_front();
    if (!queued_.erase(root_) || root_->uses().empty()) continue;
    for (const Pattern& pattern : patterns) {
      if (Node* value = pattern(*root_, *this)) {
        replaceRoot(value);
        break;
      }
      assert(created_.empty() && "a pattern created nodes and then declined");
    }
  }
}

}  // namespace q8c
