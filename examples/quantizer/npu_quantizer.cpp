// The rules of an imaginary accelerator, as an observer and two quantizers. q8c's own quantizer
// takes the nodes that these leave.

#include <q8c/compiler.h>

#include <cmath>

using namespace q8c;

/// Makes the scale a power of two, so that rescaling is a shift.
static ValueRange powerOfTwo(const Distribution& seen, const QuantSpec& spec) {
  const float steps = static_cast<float>(spec.max - spec.min) / 2;
  const float scale = std::exp2(std::ceil(std::log2(seen.extremes.peak() / steps)));
  return {-scale * steps, scale * steps};
}

/// A bias is an int32, in steps of the product of the operands' scales.
static FixedSpec biasSpec(std::span<const FixedSpec> operands) {
  FixedSpec bias{.scales = operands[1].scales, .min = INT32_MIN, .max = INT32_MAX};
  for (float& scale : bias.scales) scale *= operands[0].scales[0];
  if (bias.scales.size() > 1) bias.channelAxis = 0;
  return bias;
}

static Status annotateProducts(const Graph& graph, Annotations& annotations) {
  const QuantSpec activation{.symmetric = true, .observer = "power_of_two"};
  for (const Node& node : graph) {
    if (!isProduct(node) || !node.operand(1)->constant()) continue;
    const QuantSpec weight{
        .min = -127, .symmetric = true, .channelAxis = channelAxisOfWeight(node)};
    Annotation annotation{.operands = {activation, weight}};
    if (node.operands().size() > 2 && node.operand(2)->constant())
      annotation.operands.emplace_back(DerivedSpec{{{&node, 0}, {&node, 1}}, biasSpec});
    annotations.add(node, annotation);
  }
  return {};
}

static Status annotateElementwise(const Graph& graph, Annotations& annotations) {
  for (const Node& node : graph) {
    const auto* unary = node.as<UnaryOp>();
    const auto* binary = node.as<BinaryOp>();
    if (unary && unary->fn == UnaryFn::Sigmoid) {
      // Its results lie from 0 to 1, whatever the data.
      annotations.add(node, {{QuantSpec{}}, FixedSpec{.scales = {1.0F / 256}, .zeroPoint = -128}});
    } else if (binary && binary->fn == BinaryFn::Add && isFloat(node.dtype())) {
      // The adder cannot rescale its operands.
      annotations.add(node, {{QuantSpec{}, SharedSpec{{&node, 0}}}});
    } else if (node.is<AvgPoolOp>()) {
      annotations.add(node, {.floatReason = "the accelerator cannot divide; use a max pool"});
    }
  }
  return {};
}

Q8C_PLUGIN(extensions) {
  extensions.observers.push_back({"power_of_two", powerOfTwo});
  extensions.quantizers.push_back({"npu-products", annotateProducts});
  extensions.quantizers.push_back({"npu-elementwise", annotateElementwise});
}
