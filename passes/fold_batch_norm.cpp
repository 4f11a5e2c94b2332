// Importers lower batch norm to x * scale + shift, so this also folds any other constant that
// scales or shifts a product's output channels.

#include <cmath>

#include "ir/op_traits.h"
#include "passes/passes.h"
#include "q8c/ir/rewriter.h"

namespace q8c {
namespace {

bool isFinite(const Tensor& tensor) {
  const std::span<const float> values = tensor.values<float>();
  return std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); });
}

bool isScaling(BinaryFn fn) { return fn == BinaryFn::Mul || fn == BinaryFn::Div; }

float apply(BinaryFn fn, float x, float c) {
  if (isScaling(fn)) return fn == BinaryFn::Mul ? x * c : x / c;
  return fn == BinaryFn::Add ? x + c : x - c;
}

/// fn(element, the constant's entry for that element's channel).
Tensor applyAlong(const Tensor& tensor, int axis, BinaryFn fn, const Tensor& constant) {
  Tensor result = Tensor::copyOf(tensor);
  const std::span<const float> entries = constant.values<float>();
  const int64_t run = tensor.dims.product(axis + 1, tensor.dims.rank());
  const std::span<float> values = result.mutableValues<float>();
  for (size_t first = 0, channel = 0; first < values.size(); first += run, ++channel) {
    const float entry = entries[channel % entries.size()];
    for (float& value : values.subspan(first, run)) value = apply(fn, value, entry);
  }
  return result;
}

bool canAbsorb(const Node& product, BinaryFn fn) {
  if (!product.is<MatmulOp, ConvOp>() || !product.soleUser()) return false;
  if (product.operands().size() > 2 && !product.operand(2)->constant()) return false;
  if (isScaling(fn)) return product.operand(1)->constant() != nullptr;
  return (fn == BinaryFn::Add || fn == BinaryFn::Sub) && product.shape().back().isConstant();
}

/// product(x, w, b) * c -> product(x, w * c, b * c), and product(x, w, b) + c -> product(x, w, b +
/// c).
Node* foldIntoProduct(Node& root, Rewriter& rewriter) {
  const auto* binary = root.as<BinaryOp>();
  if (!binary) return nullptr;
  const Node& product = *root.operand(0);
  if (!canAbsorb(product, binary->fn) || !isPerChannelConstant(*root.operand(1), product)) {
    return nullptr;
  }
  const Tensor& constant = *root.operand(1)->constant();
  const bool scales = isScaling(binary->fn);
  std::optional<Tensor> weight;
  std::optional<Tensor> bias;
  if (product.operands().size() > 2) {
    bias = *product.operand(2)->constant();
  } else if (!scales) {
    bias = Tensor::filled(DType::Float32, {product.shape().back().value()}, 0);
  }
  if (bias) bias = applyAlong(*bias, 0, binary->fn, constant);
  if (scales) {
    weight = applyAlong(*product.operand(1)->constant(), channelAxisOfWeight(product), binary->fn,
                        constant);
  }
  // An infinity does not distribute over a sum.
  if ((weight && !isFinite(*weight)) || (bias && !isFinite(*bias))) return nullptr;

  std::vector<Node*> operands{
      product.operand(0),
      weight ? rewriter.constant(*product.operand(1), *weight) : product.operand(1)};
  if (bias) operands.push_back(rewriter.constant(*root.operand(1), *bias));
  Node* folded = rewriter.recreate(product, *product.op(), operands);
  folded->addOrigins(root.origins());
  return folded;
}

}  // namespace

Status foldBatchNorm(Graph& graph, const PassContext& /*context*/) {
  return applyPatterns(graph, {foldIntoProduct});
}

}  // namespace q8c
