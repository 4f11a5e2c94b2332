#include "serializers/finite_inputs.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace q8c {
namespace {

bool quantizes(const Node& node) {
  return node.is<QuantizeOp, DynamicRoundOp, DynamicQ8<MatmulOp>, DynamicQ8<ConvOp>>();
}

/// Whether the reader's result is not finite wherever the operand is not.
bool passesOn(Use use) {
  const auto* binary = use.user->as<BinaryOp>();
  if (!binary) {
    return use.user
        ->is<ReshapeOp, PermuteOp, ExpandOp, ConcatOp, PadOp, LayerNormOp, MatmulOp, ConvOp>();
  }
  using enum BinaryFn;
  return binary->fn == Add || binary->fn == Sub || binary->fn == Mul ||
         (binary->fn == Div && use.index == 0);
}

/// The mean is the cheapest pass over a tensor that these runtimes have.
Status assertFinite(Graph& graph, Node* input, Node* before) {
  const std::string name = input->name() + ".finite";
  Ints axes(input->rank());
  std::iota(axes.begin(), axes.end(), 0);
  Node* mean = Q8C_TRY(graph.addOp(name, ReduceOp{ReduceFn::Mean, axes}, input, before));
  const auto bound = [&](float value) {
    return graph.addConstant(name, Tensor::filled(DType::Float32, {}, value), before);
  };
  const auto less = [&](Node* a, Node* b) {
    return graph.addOp(name, CompareOp{CompareFn::Less}, {a, b}, before);
  };
  const AssertOp assertion{fmt::format("input '{}' holds a NaN or an infinity", input->name())};
  Q8C_TRY(graph.addOp(name, assertion, Q8C_TRY(less(bound(-kInfinity), mean)), before));
  Q8C_TRY(graph.addOp(name, assertion, Q8C_TRY(less(mean, bound(kInfinity))), before));
  return {};
}

}  // namespace

Status assertFiniteInputs(Graph& graph) {
  llvm::DenseSet<const Node*> reachQuantizer;
  const std::vector<Node*> nodes = graph.snapshot();
  for (Node* node : llvm::reverse(nodes)) {
    const auto leadsThere = [&](Use use) {
      return quantizes(*use.user) || (passesOn(use) && reachQuantizer.contains(use.user));
    };
    if (llvm::any_of(node->uses(), leadsThere)) reachQuantizer.insert(node);
  }
  for (Node* input : graph.inputs()) {
    // The mean of nothing is NaN.
    if (isFloat(input->dtype()) && reachQuantizer.contains(input) &&
        elementCount(input->shape()).range().min > 0)
      Q8C_TRY(assertFinite(graph, input, graph.outputs()[0]));
  }
  return {};
}

}  // namespace q8c
