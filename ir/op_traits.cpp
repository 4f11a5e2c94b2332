#include "ir/op_traits.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/walks.h"

namespace q8c {

bool isProduct(const Node& node) {
  return node.op() && (node.op()->isMatmul() || node.op()->isConvolution());
}

bool isElementwise(const Node& node) {
  return node.is<UnaryOp, BinaryOp, CompareOp, ClampOp, WhereOp, CastOp>();
}

bool onlyMovesData(const Node& node) {
  return node.is<ReshapeOp, PermuteOp, ExpandOp, SliceOp, ConcatOp, PadOp, GatherOp, MaxPoolOp>();
}

llvm::ArrayRef<Node*> dataOperands(const Node& node) {
  return node.operands().drop_back(node.is<GatherOp>() ? 1 : 0);
}

bool isEmbedding(const Node& node) {
  const auto* gather = node.as<GatherOp>();
  return gather && gather->axis == 0 && node.operand(0)->rank() == 2;
}

bool readersCheckIndices(const Node& index) {
  return llvm::all_of(index.uses(), [&](Use use) {
    const auto* gather = use.user->as<GatherOp>();
    if (use.index != 1 || (!gather && !use.user->is<Q8EmbeddingOp>())) return false;
    return use.user->operand(0)->shape()[gather ? gather->axis : 0] == index.as<IndexOp>()->size;
  });
}

bool computesInFloat(const Node& node) {
  if (!node.op() || isQuantizedOp(node) || node.op()->isControl()) return false;
  return isFloat(node.dtype()) || (!node.operands().empty() && isFloat(node.operand(0)->dtype()));
}

bool isQuantizedOp(const Node& node) {
  return node.is<QuantizeOp, DequantizeOp, DynamicRoundOp, LookupOp, BlockDequantizeOp,
                 PackRowsOp>() ||
         (node.op() && node.op()->isQ8());
}

bool involvesInt16(const Node& node) {
  const auto isInt16 = [](const Node* value) { return value->dtype() == DType::Int16; };
  const auto* dynamic = node.as<DynamicQ8<MatmulOp>>();
  return (dynamic && dynamic->rounding().isFine()) || isInt16(&node) ||
         llvm::any_of(node.operands(), isInt16);
}

std::string_view functionName(const Node& node) {
  if (const auto* unary = node.as<UnaryOp>()) return nameOf(unary->fn);
  if (const auto* binary = node.as<BinaryOp>()) return nameOf(binary->fn);
  if (const auto* reduce = node.as<ReduceOp>()) return nameOf(reduce->fn);
  return node.op()->name();
}

const Node* softmaxBehind(const Node& value) {
  const Node* source = &lookBackPast<ReshapeOp, PermuteOp, ExpandOp, ClampOp>(value);
  if (source->is<WhereOp>()) source = source->operand(2);
  const auto* softmax = source->as<SoftmaxOp>();
  return softmax && !softmax->log ? source : nullptr;
}

int channelAxisOfWeight(const Node& product) {
  const auto* matmul = product.as<MatmulOp>();
  return matmul ? matmul->columnAxis(product.operand(1)->rank()) : 0;
}

int64_t macsOf(const Node& node) {
  if (const auto* attention = node.as<AttentionOp>()) {
    const Node& keys = *node.operand(1);
    const Size count = keys.shape()[attention->scoring.matmul.product.op.columnAxis(keys.rank())];
    const Size rows = elementCount(std::span(node.shape()).first(node.rank() - 1));
    return (rows * count * node.runs * (node.operand(0)->shape().back() + node.shape().back()))
        .example();
  }
  if (node.is<CachedAttentionOp>()) {
    const Size rows = elementCount(std::span(node.shape()).first(3));
    return (rows * node.operand(1)->shape()[2] * (node.operand(0)->shape()[3] + node.shape()[3]))
        .example();
  }
  if (!isProduct(node) && !node.is<BlockMatmulOp>()) return 0;
  const int64_t depth = node.op()->isConvolution()
                            ? node.operand(1)->type().exampleDims().product(1, 4)
                            : node.operand(0)->shape().back().example();
  return (elementCount(node.shape()) * depth * node.runs).example();
}

std::optional<float> scalarValue(const Node& node) {
  const Tensor* tensor = node.constant();
  if (!tensor || !isFloat(tensor->dtype) || node.rank() != 0) return std::nullopt;
  return tensor->values<float>()[0];
}

bool isPerChannelConstant(const Node& constant, const Node& value) {
  const Tensor* tensor = constant.constant();
  if (!tensor || !isFloat(tensor->dtype) || constant.rank() > value.rank()) return false;
  return tensor->elements() == 1 ||
         (tensor->elements() == tensor->dims.back() && value.shape().back() == tensor->dims.back());
}

}  // namespace q8c
