#include "passes/lookup_tables.h"

#include "ir/op_traits.h"

namespace q8c {
namespace {

constexpr int64_t kLevels = 256;

/// The int8 tensor of which `value` is a known function, or null.
Node* tabulatedSource(const Node& value) {
  if (const auto* dequantize = value.as<DequantizeOp>()) {
    return dequantize->isPerTensor() && value.operand(0)->dtype() == DType::Int8 ? value.operand(0)
                                                                                 : nullptr;
  }
  return value.is<LookupOp>() && value.operand(1)->constant() ? value.operand(0) : nullptr;
}

Tensor tableOf(const Node& value) {
  if (value.constant()) return *value.constant();
  const auto* dequantize = value.as<DequantizeOp>();
  if (!dequantize) return *value.operand(1)->constant();
  Floats table;
  for (int64_t level = INT8_MIN; level <= INT8_MAX; ++level) {
    table.push_back(static_cast<float>(level - dequantize->zeroPoint) * dequantize->scales[0]);
  }
  return Tensor::fromValues({kLevels}, table);
}

Node* commonSource(const Node& node) {
  Node* common = nullptr;
  for (const Node* operand : node.operands()) {
    if (scalarValue(*operand)) continue;
    Node* source = tabulatedSource(*operand);
    if (!source || (common && source != common) || !isFloat(operand->dtype())) return nullptr;
    common = source;
  }
  return common;
}

}  // namespace

Node* fuseIntoLookup(Node& root, Rewriter& rewriter, const Evaluator& evaluator) {
  if (!root.is<UnaryOp, BinaryOp, ClampOp, QuantizeOp>() || root.dtype() == DType::Int16)
    return nullptr;
  Node* source = commonSource(root);
  if (!source) return nullptr;
  std::vector<Tensor> tables;
  for (const Node* operand : root.operands()) tables.push_back(tableOf(*operand));
  Result<Tensor> table = evaluator.evaluate(*root.op(), tables);
  if (!table.ok()) return nullptr;

  // A quantize has no name of its own worth keeping.
  const Node& named = root.is<QuantizeOp>() ? *root.operand(0) : root;
  Node* lookup = rewriter.recreate(named, LookupOp{}, {source, rewriter.constant(table.take())});
  lookup->addOrigins(root.origins());
  for (const Node* operand : root.operands()) lookup->addOrigins(operand->origins());
  return lookup;
}

}  // namespace q8c
