#include "passes/passes.h"
#include "passes/quantized_constants.h"
#include "passes/state_writes.h"
#include "q8c/ir/rewriter.h"

namespace q8c {
namespace {

/// Beyond this growth, as in expanding a row to a large mask, computing beats storing.
constexpr size_t kMaxGrowthBytes = 4 << 20;

bool isFoldable(const Node& node) {
  // Folding a dequantize would turn int8 weights back into floats.
  if (node.is<DequantizeOp, BlockDequantizeOp>() || numbersState(node) || node.op()->isControl())
    return false;
  size_t operandBytes = 0;
  for (const Node* operand : node.operands()) {
    if (!operand->constant()) return false;
    operandBytes += operand->constant()->bytes();
  }
  const TensorView result{node.dtype(), node.type().exampleDims()};
  return node.op()->isStatic() && result.bytes() <= operandBytes + kMaxGrowthBytes;
}

/// cast(int8 matrix), as the weight of a matmul: a model that was quantized by hand, or by torchao.
Node* keepLevels(Node& node, Rewriter& rewriter) {
  const Node* levels = node.is<CastOp>() && isFloat(node.dtype()) ? node.operand(0) : nullptr;
  const Node* user = node.soleUser();
  if (!levels || !levels->constant() || levels->dtype() != DType::Int8 || node.rank() != 2 ||
      !user || !user->is<MatmulOp>() || user->operand(1) != &node)
    return nullptr;
  return rewriter.create(DequantizeOp(), node.operand(0));
}

Result<Tensor> compute(const Node& node, const Evaluator& evaluator) {
  if (node.is<ReshapeOp>()) return node.operand(0)->constant()->reshaped(node.type().exampleDims());
  std::vector<Tensor> operands;
  for (const Node* operand : node.operands()) operands.push_back(*operand->constant());
  return evaluator.evaluate(*node.op(), operands);
}

}  // namespace

Status foldConstants(Graph& graph, const PassContext& context) {
  Status status;
  const Pattern fold = [&](Node& node, Rewriter& rewriter) -> Node* {
    if (!status.ok()) return nullptr;
    if (!isFoldable(node)) return moveQuantizedConstant(node, rewriter, context.evaluator);
    Result<Tensor> value = compute(node, context.evaluator);
    const Node& namesake = node.is<PermuteOp, ReshapeOp>() ? *node.operand(0) : node;
    if (value.ok()) return rewriter.constant(namesake, value.take());
    status = value.error().within(fmt::format("computing '{}'", node.name()));
    return nullptr;
  };
  Q8C_TRY(applyPatterns(graph, {keepLevels, fold}));
  return status;
}

}  // namespace q8c
