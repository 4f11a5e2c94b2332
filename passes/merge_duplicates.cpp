#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/STLExtras.h>

#include <unordered_map>

#include "passes/passes.h"

namespace q8c {
namespace {

llvm::StringRef bytesOf(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data), tensor.bytes()};
}

size_t hashOf(const Node& node) {
  // A weight's first bytes tell it from the others without reading all of it.
  constexpr size_t kHashedBytes = 256;
  if (node.constant()) return llvm::hash_value(bytesOf(*node.constant()).take_front(kHashedBytes));
  // The start tells apart the many slices that unrolled loops take of one value.
  const auto* slice = node.as<SliceOp>();
  return llvm::hash_combine(llvm::StringRef(node.op()->name()), node.operands(),
                            slice ? slice->start.example() : 0);
}

bool areDuplicates(const Node& a, const Node& b) {
  if (a.kind() != b.kind() || a.type() != b.type()) return false;
  if (a.constant()) return bytesOf(*a.constant()) == bytesOf(*b.constant());
  return a.operands() == b.operands() && a.staysFloat == b.staysFloat && *a.op() == *b.op();
}

}  // namespace

Status mergeDuplicates(Graph& graph, const PassContext& /*context*/) {
  std::unordered_map<size_t, llvm::SmallVector<Node*, 1>> seen;
  for (Node* node : graph.snapshot()) {
    if (!node->op() && !node->constant()) continue;
    // Two loops or carries that start alike go on differently.
    if (node->is<LoopOp, CarryOp, CondOp>()) continue;
    auto& candidates = seen[hashOf(*node)];
    auto* first =
        llvm::find_if(candidates, [&](Node* other) { return areDuplicates(*other, *node); });
    if (first == candidates.end()) {
      candidates.push_back(node);
      continue;
    }
    (*first)->addOrigins(node->origins());
    node->replaceAllUsesWith(*first);
    graph.erase(node);
  }
  return {};
}

}  // namespace q8c
