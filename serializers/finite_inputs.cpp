#include "serializers/finite_inputs.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

#include <numeric>

#include "ir/walks.h"

namespace q8c {
namespace {

/// What a value must not hold, since it would reach a quantizer.
enum class Ban : uint8_t { None, Nan, NanAndInfinity };

/// `ofResult` is that of the reader's result.
Ban banFor(Use use, Ban ofResult) {
  const Node& reader = *use.user;
  if (reader.is<QuantizeOp, DynamicRoundOp, DynamicQ8<MatmulOp>, DynamicQ8<ConvOp>>())
    return Ban::NanAndInfinity;
  if (ofResult == Ban::None) return Ban::None;
  if (reader.is<LayerNormOp, MatmulOp, ConvOp>()) return Ban::NanAndInfinity;
  if (reader.is<ReshapeOp, PermuteOp, ExpandOp, ConcatOp, PadOp, AvgPoolOp, AdaptiveAvgPoolOp>())
    return ofResult;
  if (const auto* binary = reader.as<BinaryOp>()) {
    using enum BinaryFn;
    const BinaryFn fn = binary->fn;
    const bool isLinear = fn == Add || fn == Sub || fn == Mul || (fn == Div && use.index == 0);
    return isLinear ? ofResult : Ban::Nan;
  }
  // These may make an infinity finite. The other ops may leave an element out.
  return reader.is<UnaryOp, ClampOp, MaxPoolOp, ReduceOp, ScanOp>() ? Ban::Nan : Ban::None;
}

/// The mean is the cheapest pass over a tensor that these runtimes have.
Status assertBan(Graph& graph, Node* value, const std::string& input, Ban ban) {
  Node* before = graph.outputs()[0];
  const std::string name = input + ".finite";
  const auto add = [&](const Op& op, llvm::ArrayRef<Node*> operands) {
    return graph.addOp(name, op, operands, before);
  };
  Ints axes(value->rank());
  std::iota(axes.begin(), axes.end(), 0);
  const ReduceOp average{ReduceFn::Mean, axes};
  if (ban == Ban::Nan) {
    // Infinities of both signs would make a NaN.
    Node* mean = Q8C_TRY(add(average, Q8C_TRY(add(UnaryOp{UnaryFn::Abs}, value))));
    Node* isNumber = Q8C_TRY(add(CompareOp{CompareFn::Equal}, {mean, mean}));
    Q8C_TRY(add(AssertOp{fmt::format("input '{}' holds a NaN", input)}, isNumber));
    return {};
  }
  Node* mean = Q8C_TRY(add(average, value));
  const auto bound = [&](float number) {
    return graph.addConstant(name, Tensor::filled(DType::Float32, {}, number), before);
  };
  const AssertOp assertion{fmt::format("input '{}' holds a NaN or an infinity", input)};
  Q8C_TRY(add(assertion, Q8C_TRY(add(CompareOp{CompareFn::Less}, {bound(-kInfinity), mean}))));
  Q8C_TRY(add(assertion, Q8C_TRY(add(CompareOp{CompareFn::Less}, {mean, bound(kInfinity)}))));
  return {};
}

}  // namespace

Status assertFiniteInputs(Graph& graph, llvm::ArrayRef<std::string> int8Inputs) {
  llvm::DenseMap<const Node*, Ban> bans;
  const std::vector<Node*> nodes = graph.snapshot();
  for (const Node* node : llvm::reverse(nodes)) {
    Ban ban = Ban::None;
    for (const Use use : node->uses()) ban = std::max(ban, banFor(use, bans.lookup(use.user)));
    bans[node] = ban;
  }
  for (Node* node : nodes) {
    const Ban ban = bans.lookup(node);
    if (ban == Ban::None || !isFloat(node->dtype())) continue;
    const Node& source =
        node->is<SliceOp>() ? lookBackPast<SliceOp, ReshapeOp, PermuteOp>(*node) : *node;
    if (llvm::is_contained(int8Inputs, source.name())) continue;
    const bool isCheckedWhole = &source != node && bans.lookup(&source) >= ban;
    // The mean of nothing is NaN.
    if (source.kind() == Node::Kind::Input && !isCheckedWhole &&
        elementCount(node->shape()).range().min > 0)
      Q8C_TRY(assertBan(graph, node, source.name(), ban));
  }
  return {};
}

}  // namespace q8c
