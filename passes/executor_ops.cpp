#include "passes/passes.h"
#include "q8c/ir/rewriter.h"
#include "support/messages/option_names.h"

namespace q8c {

Status removeExecutorOps(Graph& graph, const PassContext& context) {
  const Pattern expandWeight = [&](Node& root, Rewriter& rewriter) -> Node* {
    if (!root.is<BlockDequantizeOp>() || !root.operand(0)->constant()) return nullptr;
    const Result<Tensor> floats =
        context.evaluator.evaluate(*root.op(), {*root.operand(0)->constant()});
    return floats.ok() ? rewriter.constant(*floats) : nullptr;
  };
  Q8C_TRY(applyPatternsOnce(graph, expandWeight));
  for (const Node& node : graph) {
    bool isLacking =
        node.is<BlockDequantizeOp, BlockEmbeddingOp, PackRowsOp, CachedAttentionOp, RotaryOp>();
    if (const auto* round = node.as<DynamicRoundOp>()) isLacking = isByBlocks(round->span);
    if (const auto* product = node.as<BlockMatmulOp>()) {
      const std::optional<Target::BlockForm> form = context.target.blockForm(product->matrix.bits);
      isLacking = !form || !form->takes(product->rounding.span) || !node.operand(1)->constant();
    }
    if (isLacking) {
      return optionError(
          "node '{}': the {} back end has no such {}; compile the float model, or use "
          "`backend=cpu`",
          node.name(), context.target.name(), node.op()->name());
    }
  }
  return {};
}

}  // namespace q8c
