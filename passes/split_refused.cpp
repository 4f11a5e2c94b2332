#include "passes/passes.h"
#include "q8c/ir/q8_ops.h"
#include "q8c/ir/rewriter.h"

namespace q8c {
namespace {

Node* split(Node& root, const Q8Parts& parts, Rewriter& rewriter) {
  const Q8Params& params = parts.params;
  std::vector<Node*> operands = root.operands().vec();
  operands[0] =
      rewriter.create(parts.firstRounding ? Op(*parts.firstRounding)
                                          : Op(DequantizeOp{{params.aScale}, params.aZeroPoint}),
                      operands[0]);
  if (operands.size() > 1) {
    const auto* matmul = parts.op.as<MatmulOp>();
    const int axis =
        matmul && params.bScales.size() > 1 ? matmul->columnAxis(operands[1]->rank()) : 0;
    operands[1] = rewriter.create(parts.secondRounding
                                      ? Op(*parts.secondRounding)
                                      : Op(DequantizeOp{params.bScales, params.bZeroPoint, axis}),
                                  operands[1]);
  }
  Node* result = rewriter.create(parts.op, operands);
  if (parts.clamps()) result = rewriter.create(ClampOp{params.min, params.max}, result);
  if (isFloat(params.dtype)) return result;
  return rewriter.create(QuantizeOp::to(params.dtype, params.scale, params.zeroPoint), result);
}

}  // namespace

Status splitRefused(Graph& graph, const PassContext& context) {
  return applyPatternsOnce(graph, {[&](Node& root, Rewriter& rewriter) -> Node* {
                             const std::optional<Q8Parts> parts = partsOf(root);
                             auto reason = parts ? context.target.whyNotFused(root) : std::nullopt;
                             if (!reason) return nullptr;
                             root.keepInFloat(std::move(*reason));
                             return split(root, *parts, rewriter);
                           }});
}

}  // namespace q8c
