#include "ir/op_traits.h"
#include "passes/passes.h"
#include "q8c/ir/rewriter.h"

namespace q8c {
namespace {

constexpr std::string_view kRoundsInFloat =
    "the back end has no 16-bit activations, so they are rounded in float; use `backend=cpu` or "
    "`backend=qnn`";

Node* inFloat(Node* node) {
  node->keepInFloat(std::string(kRoundsInFloat));
  return node;
}

Node* withNumber(BinaryFn fn, Node* x, double number, Rewriter& rewriter) {
  return inFloat(rewriter.create(
      BinaryOp{fn}, {x, rewriter.constant(Tensor::filled(DType::Float32, {}, number))}));
}

Node* spellQuantize(Node& root, Rewriter& rewriter) {
  const auto* op = root.as<QuantizeOp>();
  if (!op || op->dtype() != DType::Int16) return nullptr;
  Node* x = withNumber(BinaryFn::Mul, root.operand(0), 1 / op->scale, rewriter);
  x = withNumber(BinaryFn::Add, inFloat(rewriter.create(UnaryOp{UnaryFn::Round}, x)),
                 static_cast<double>(op->zeroPoint), rewriter);
  x = inFloat(
      rewriter.create(ClampOp{static_cast<float>(op->min), static_cast<float>(op->max)}, x));
  return inFloat(rewriter.create(CastOp{DType::Int16}, x));
}

Node* spellDequantize(Node& root, Rewriter& rewriter) {
  const auto* op = root.as<DequantizeOp>();
  if (!op || !involvesInt16(root)) return nullptr;
  Node* levels = root.operand(0);
  // What spellQuantize() casts is whole already.
  Node* x = levels->is<CastOp>() && levels->staysFloat
                ? levels->operand(0)
                : inFloat(rewriter.create(CastOp{DType::Float32}, levels));
  x = withNumber(BinaryFn::Sub, x, static_cast<double>(op->zeroPoint), rewriter);
  return withNumber(BinaryFn::Mul, x, op->scales[0], rewriter);
}

}  // namespace

Status roundWideInFloat(Graph& graph) {
  return applyPatternsOnce(graph, {spellQuantize, spellDequantize});
}

}  // namespace q8c
