#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/MapVector.h>

#include <deque>
#include <functional>

#include "q8c/ir/graph.h"

#pragma GCC visibility push(default)

namespace q8c {

class Rewriter;

/// Looks at one op node, the root, and returns the value that replaces it, or null to leave it.
/// What it creates and then leaves unused is removed again.
using Pattern = std::function<Node*(Node& root, Rewriter& rewriter)>;

/// Applies patterns until none matches, and removes the nodes that this leaves unused. Fails,
/// naming the root, if a pattern creates an op on operands that it rejects, changes the root's type
/// or never stops matching.
Status applyPatterns(Graph& graph, llvm::ArrayRef<Pattern> patterns);

/// Visits each op of the graph once, in order, and leaves the nodes that patterns create alone.
Status applyPatternsOnce(Graph& graph, llvm::ArrayRef<Pattern> patterns);

/// What a pattern changes the graph through. New nodes go before the root and take its origins,
/// its notes and, once it is gone, its name.
class Rewriter {
 public:
  /// If the op rejects the operands, this leaves the pattern by an exception that the driver
  /// catches.
  Node* create(const Op& op, llvm::ArrayRef<Node*> operands);
  Node* constant(Tensor value) { return constant(*root_, std::move(value)); }
  /// A constant that is a new version of `original`, and named after it.
  Node* constant(const Node& original, Tensor value);
  /// A node that continues the work of `original` rather than the root's.
  Node* recreate(const Node& original, const Op& op, llvm::ArrayRef<Node*> operands);

 private:
  friend Status applyPatterns(Graph& graph, llvm::ArrayRef<Pattern> patterns);
  friend Status applyPatternsOnce(Graph& graph, llvm::ArrayRef<Pattern> patterns);
  Rewriter(Graph& graph, bool revisits) : graph_(graph), revisits_(revisits) {}

  Status run(llvm::ArrayRef<Pattern> patterns);
  Status rewriteRoot(llvm::ArrayRef<Pattern> patterns);
  Status replaceRoot(Node* value);
  void eraseUnusedCreations();
  void eraseIfUnused(Node* node);
  void enqueue(Node* node);
  void revisit(Node* node);

  Graph& graph_;
  bool revisits_;
  Node* root_ = nullptr;
  size_t rewritesLeft_ = 0;
  /// The nodes of the current rewrite, with the names that they would like.
  llvm::MapVector<Node*, std::string> created_;
  std::deque<Node*> queue_;
  /// The nodes in `queue_` that still exist.
  llvm::DenseSet<Node*> queued_;
};

}  // namespace q8c

#pragma GCC visibility pop
