#include "passes/input_slices.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/walks.h"
#include "q8c/ir/rewriter.h"

namespace q8c {
namespace {

bool isReadOnlyInPart(const Node& value) {
  int64_t unread = elementCount(value.shape()).example();
  for (const Use use : value.uses()) {
    if (!use.user->is<SliceOp>()) return false;
    unread -= elementCount(use.user->shape()).example();
  }
  return unread > 0;
}

}  // namespace

Status quantizeAfterSlicing(Graph& graph, llvm::ArrayRef<std::string> whole) {
  const Pattern swap = [&](Node& root, Rewriter& rewriter) -> Node* {
    if (!root.is<SliceOp>() || !root.operand(0)->is<QuantizeOp>()) return nullptr;
    const Node& quantize = *root.operand(0);
    const Node& source = lookBackPast<SliceOp, ReshapeOp, PermuteOp>(*quantize.operand(0));
    if (source.kind() != Node::Kind::Input || llvm::is_contained(whole, source.name()) ||
        !isReadOnlyInPart(quantize))
      return nullptr;
    // The slice only chooses what is quantized, so the report judges it by the quantize.
    Node* part = rewriter.recreate(quantize, *root.op(), quantize.operand(0));
    return rewriter.create(*quantize.op(), part);
  };
  return applyPatterns(graph, {swap});
}

}  // namespace q8c
