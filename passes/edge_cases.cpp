#include "passes/edge_cases.h"

#include <limits>

#include "ir/op_traits.h"
#include "passes/passes.h"
#include "q8c/ir/rewriter.h"

namespace q8c {
namespace {

/// The element that changes no result of the reduction.
Tensor neutralOf(ReduceFn fn, DType dtype) {
  if (fn != ReduceFn::Min && fn != ReduceFn::Max)
    return Tensor::filled(dtype, {}, fn == ReduceFn::Product ? 1 : 0);
  Tensor extreme = Tensor::filled(dtype, {}, fn == ReduceFn::Min ? 1 : 0);
  if (dtype == DType::Bool) return extreme;
  withStorageType(dtype, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    const T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
    const auto lowest = static_cast<T>(Limits::has_infinity ? -highest : Limits::min());
    extreme.mutableValues<T>()[0] = fn == ReduceFn::Min ? highest : lowest;
  });
  return extreme;
}

/// With one more entry at the end of each of these axes that may be empty.
Node* neverEmpty(Node* x, const Ints& axes, ReduceFn fn, Rewriter& rewriter) {
  PadOp pad{Shape(x->rank(), 0), Shape(x->rank(), 0)};
  for (const int64_t axis : axes) pad.after[axis] = dataMayEmpty(x->shape()[axis]) ? 1 : 0;
  return rewriter.create(pad, {x, rewriter.constant(neutralOf(fn, x->dtype()))});
}

/// It reads the elements and not just their number, so that it runs in their body.
Node* requireElements(Node* x, const Ints& axes, Rewriter& rewriter) {
  Node* trues = rewriter.create(BinaryOp{BinaryFn::Or},
                                {rewriter.create(CompareOp{CompareFn::Equal}, {x, x}),
                                 rewriter.constant(Tensor::filled(DType::Bool, {}, 1))});
  Node* hasAny = rewriter.create(ReduceOp{ReduceFn::Max, axes},
                                 neverEmpty(trues, axes, ReduceFn::Max, rewriter));
  return rewriter.create(AssertOp{"an empty axis has no minimum or maximum"}, hasAny);
}

Node* sizeAsNode(const Size& size, Rewriter& rewriter) {
  return rewriter.create(ReshapeOp{}, rewriter.create(IotaOp{size, 1}, {}));
}

Node* guardReduction(Node& root, Rewriter& rewriter) {
  const auto* extreme = root.as<ArgExtremeOp>();
  if (!extreme && !root.is<ReduceOp>()) return nullptr;
  const auto [fn, axes] =
      extreme ? ReduceOp{extreme->largest ? ReduceFn::Max : ReduceFn::Min, {extreme->axis}}
              : *root.as<ReduceOp>();
  Node* x = root.operand(0);
  Size count = 1;
  for (const int64_t axis : axes) count = count * x->shape()[axis];
  if (!dataMayEmpty(count)) return nullptr;
  Node* padded = neverEmpty(x, axes, fn, rewriter);
  if ((fn == ReduceFn::Min || fn == ReduceFn::Max) && (extreme || x->dtype() != DType::Bool)) {
    // A rewrite keeps only what its result reads.
    Node* found = rewriter.create(*root.op(), padded);
    return rewriter.create(WhereOp{}, {requireElements(x, axes, rewriter), found, found});
  }
  if (fn != ReduceFn::Mean) return rewriter.create(*root.op(), padded);
  Node* sum = rewriter.create(ReduceOp{ReduceFn::Sum, axes}, padded);
  return rewriter.create(BinaryOp{BinaryFn::Div},
                         {sum, rewriter.create(CastOp{}, sizeAsNode(count, rewriter))});
}

Node* guardProduct(Node& root, Rewriter& rewriter) {
  if (!root.is<MatmulOp, IntMatmulOp>() || !dataMayEmpty(root.operand(0)->shape().back()))
    return nullptr;
  const MatmulOp& op = root.is<MatmulOp>() ? *root.as<MatmulOp>() : root.as<IntMatmulOp>()->op;
  std::vector<Node*> operands(root.operands().begin(), root.operands().end());
  operands[0] = neverEmpty(operands[0], {operands[0]->rank() - 1}, ReduceFn::Sum, rewriter);
  operands[1] = neverEmpty(operands[1], {operands[1]->rank() - (op.transposeB ? 1 : 2)},
                           ReduceFn::Sum, rewriter);
  return rewriter.create(*root.op(), operands);
}

bool isRealTransform(const Node& node) {
  return node.is<FftOp>() && node.as<FftOp>()->kind == FftKind::Real;
}

/// The sign of a rounding error there would turn the phase by a whole circle.
Node* clearImaginaryEnds(Node& root, Rewriter& rewriter) {
  if (!isRealTransform(root)) return nullptr;
  const Size bins = root.shape()[root.rank() - 2];
  Node* places = rewriter.create(ReshapeOp{{bins, 2}}, rewriter.create(IotaOp{0, bins * 2}, {}));
  const auto isAt = [&](const Size& place) {
    return rewriter.create(CompareOp{CompareFn::Equal}, {places, sizeAsNode(place, rewriter)});
  };
  Node* isFirst = isAt(1);
  Node* isReal =
      rewriter.create(BinaryOp{BinaryFn::Or}, {isFirst, isAt(root.operand(0)->shape().back() + 1)});
  Node* zero = rewriter.constant(Tensor::filled(DType::Float32, {}, 0));
  return rewriter.create(WhereOp{}, {isReal, zero, rewriter.create(*root.op(), root.operand(0))});
}

}  // namespace

Status spellOutEdgeCases(Graph& graph, const PassContext& context) {
  Q8C_TRY(applyPatternsOnce(graph, {guardReduction, guardProduct, clearImaginaryEnds}));
  return llvm::any_of(graph, isRealTransform) ? runPasses(graph, {"fold-constants"}, context)
                                              : Status();
}

}  // namespace q8c
