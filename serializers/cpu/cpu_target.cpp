#include "serializers/cpu/cpu_target.h"

#include "ir/op_traits.h"
#include "runtime/execution/bad_values.h"
#include "runtime/ops/conv_kinds.h"
#include "serializers/cpu/graph_listing.h"
#include "serializers/cpu/q8p_writer.h"

namespace q8c {
namespace {

bool hasQ8Op(const Node& node) {
  const auto* binary = node.as<BinaryOp>();
  return binary ? hasQ8Form(binary->fn) : node.is<MatmulOp, ConvOp, AvgPoolOp, AdaptiveAvgPoolOp>();
}

bool runsAsLookup(const Node& node) {
  return node.is<UnaryOp, ClampOp>() ||
         (node.is<BinaryOp>() && (scalarValue(*node.operand(0)) || scalarValue(*node.operand(1))));
}

template <class Product>
Q8Params& resultParamsOf(DynamicQ8<Product>& op) {
  return op.product.params;
}

Q8Params& resultParamsOf(AttentionOp& op) { return resultParamsOf(op.mixing.matmul); }

/// A dynamic product with an int8 result -> quantize(the same with a float result).
template <class Dynamic>
Status splitQuantize(Graph& graph, Node& node) {
  Dynamic product = *node.as<Dynamic>();
  Q8Params& params = resultParamsOf(product);
  const QuantizeOp quantize{std::exchange(params.scale, 1), std::exchange(params.zeroPoint, 0)};
  params.dtype = DType::Float32;
  const std::string name = node.name();
  Node* floats = Q8C_TRY(graph.addOp(name, product, node.operands(), &node));
  floats->continueWorkOf(node);
  Node* levels = Q8C_TRY(graph.addOp(name + ".q", quantize, floats, &node));
  node.replaceAllUsesWith(levels);
  graph.erase(&node);
  graph.rename(floats, name);
  return {};
}

}  // namespace

Status CpuTarget::legalize(Graph& graph, const Evaluator& /*evaluator*/) const {
  const Listing listing = toListing(graph);
  for (const size_t step : firstStaticScales(listing)) {
    Node& node = *graph.find(listing.steps[step].name);
    if (node.is<QuantizeOp>()) continue;
    Q8C_TRY(node.is<AttentionOp>()         ? splitQuantize<AttentionOp>(graph, node)
            : node.is<DynamicQ8<ConvOp>>() ? splitQuantize<DynamicQ8<ConvOp>>(graph, node)
                                           : splitQuantize<DynamicQ8<MatmulOp>>(graph, node));
  }
  return {};
}

std::optional<std::string> CpuTarget::whyNotInt8(const Node& node) const {
  if (hasQ8Op(node) || runsAsLookup(node) || onlyMovesData(node)) return std::nullopt;
  return fmt::format("the {} back end has no int8 {}; nothing to change, as it does no MACs",
                     name(), functionName(node));
}

/// All else is faster in float.
bool CpuTarget::hasInt16(const Node& node) const {
  return node.is<MatmulOp>() || (node.is<ConvOp>() && node.operand(1)->constant());
}

bool CpuTarget::fusesClamp(const Node& node) const { return hasQ8Op(node); }

bool CpuTarget::writesFloat(const Node& node) const {
  return hasQ8Op(node) || runsAsLookup(node) || isEmbedding(node);
}

std::optional<ScaleSpan> CpuTarget::dynamicSpan(const Node& product) const {
  if (product.is<MatmulOp>()) return ScaleSpan::Row;
  return product.operand(1)->constant() ? std::optional(ScaleSpan::Image) : std::nullopt;
}

Target::WeightLimits CpuTarget::weightLimits(const Node& product) const {
  if (tuning_ == CpuTuning::Generic) return {};
  const auto* conv = product.as<ConvOp>();
  // A single run may end within a lane, which a very short one does not repay.
  const auto ofOneRun = [](const Size& depth) {
    return WeightLimits{provablyLess(depth, 8) ? 0 : 8};
  };
  if (!conv) return ofOneRun(product.operand(0)->shape().back());
  // Winograd saves more multiplications, and its transformed weights are int16 anyway.
  const Dims result = product.type().exampleDims();
  if (kernels::suitsWinograd(*conv, product.operand(1)->type().exampleDims()) &&
      result.product(0, 3) > kernels::kMostPixelsForLanes)
    return {};
  // Lanes are drawn from the whole depth, so each run of it must start with one.
  const Dims weight = product.operand(1)->type().exampleDims();
  if (weight.product(1, 3) == 1 || kernels::hasShortRuns(*conv, weight))
    return ofOneRun(weight.product(1, 4));
  return {.weightsPerLane = weight[3] % 16 == 0 ? 8 : weight[3] % 8 == 0 ? 4 : 0};
}

Result<size_t> CpuTarget::write(const std::string& path, const Input& input) const {
  return writeQ8p(path, input.methods);
}

}  // namespace q8c
