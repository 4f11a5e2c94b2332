#include "compiler/search/rungs.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "q8c/ir/op_kinds.h"
#include "quantizer/methods/weight_matrix.h"

namespace q8c {
namespace {

// Rough costs in int8 MACs, from profiles on AVX2. They are not timed here, so that a program does
// not depend on the machine that compiles it.
constexpr double kPerLevel = 4;
constexpr double kPerFloat = 16;
constexpr double kPerWeightByte = 6;
constexpr double kPerDepthwiseMac = 3;
constexpr double kDepthwiseFloatSlowdown = 1.5;

double countOf(const Node& value) {
  return static_cast<double>(elementCount(value.shape()).example());
}

Layer productLayer(const Node& node, const Target& target) {
  const bool isDepthwise =
      node.is<ConvOp>() && node.as<ConvOp>()->groups > 1 && node.operand(1)->shape().back() == 1;
  const bool hasWeights = node.operand(1)->constant() != nullptr;
  const double work = static_cast<double>(macsOf(node)) * (isDepthwise ? kPerDepthwiseMac : 1);
  const double weights = hasWeights ? kPerWeightByte * countOf(*node.operand(1)) : 0;
  const double read = countOf(*node.operand(0)) + (hasWeights ? 0 : countOf(*node.operand(1)));
  const double written = countOf(node);
  const double plain = work + weights + kPerLevel * (read + written);

  Layer layer{.isProduct = true, .timeToWiden = (weights + work) / 2};
  layer.timeAt(Rung::Static) = plain;
  if (hasWeightMatrix(node))
    layer.timeAt(Rung::Even) =
        plain + kPerFloat / 2 * (read + (target.writesFloat(node) ? 0 : written));
  if (target.dynamicSpan(node) && target.repaysDynamic(node))
    layer.timeAt(Rung::Dynamic) = plain + kPerFloat * (read + written / 2);
  if (target.hasInt16(node))
    layer.timeAt(Rung::Int16) = plain + work * (isDepthwise ? 0 : target.int16Slowdown() - 1) +
                                kPerFloat * (read + written / 2);
  layer.timeAt(Rung::Float) =
      work * (isDepthwise ? kDepthwiseFloatSlowdown : target.floatSlowdown()) +
      sizeof(float) * weights + (kPerLevel + kPerFloat) * (read + written);
  return layer;
}

Layer otherLayer(const Node& node, const Target& target) {
  const bool isTable = isEmbedding(node) && node.operand(0)->constant();
  const double elements =
      node.is<ReshapeOp>() ? 0 : std::max(countOf(node), isTable ? 0 : countOf(*node.operand(0)));
  Layer layer;
  layer.timeAt(Rung::Static) = elements * (target.whyNotInt8(node) ? kPerFloat : kPerLevel);
  if (target.hasInt16(node) && !target.whyNotInt8(node))
    layer.timeAt(Rung::Int16) = elements * 2 * kPerLevel;
  // A table in float costs a call no time, so its size counts as that of weights would.
  layer.timeAt(Rung::Float) =
      elements * kPerFloat + (isTable ? 3 * kPerWeightByte * countOf(*node.operand(0)) : 0);
  // Attention reads what is written to a cache, on average half of it, in every later call.
  if (node.is<ScatterOp>()) *layer.timeAt(Rung::Float) += elements * kPerWeightByte * 3 / 2;
  return layer;
}

}  // namespace

std::optional<Rung> Layer::above(Rung from) const {
  if (from == Rung::Float || !timeAt(Rung::Float)) return std::nullopt;
  for (const Rung next : {Rung::Even, Rung::Dynamic, Rung::Int16}) {
    if (next > from && timeAt(next) && *timeAt(next) <= *timeAt(Rung::Float)) return next;
  }
  return Rung::Float;
}

std::vector<Layer> layersOf(const Graph& graph, const Target& target) {
  std::vector<Layer> layers(graph.sourceOps.size());
  // A rung is the layer's if its first product has it. An op that lacks it takes the one below.
  for (const bool takesProducts : {true, false}) {
    for (const Node& node : graph) {
      if (!computesInFloat(node) || node.origins().empty() || isProduct(node) != takesProducts)
        continue;
      const Layer own = takesProducts ? productLayer(node, target) : otherLayer(node, target);
      Layer& layer = layers[node.origins().front()];
      const bool isFirst = !layer.times[0];
      layer.isProduct = layer.isProduct || own.isProduct;
      layer.timeToWiden += own.timeToWiden;
      double below = 0;
      for (auto [sum, time] : llvm::zip(layer.times, own.times)) {
        below = time.value_or(below);
        if (isFirst ? time : sum) sum = sum.value_or(0) + below;
      }
    }
  }
  return layers;
}

Overrides overridesOf(const Layer& layer) {
  const Rung rung = *layer.rung;
  Overrides overrides;
  if (layer.evens && rung <= Rung::Dynamic) overrides.set(&Settings::evenChannels, true);
  if (layer.isWidened) overrides.set(&Settings::weightBits, 8);
  if (rung == Rung::Int16) overrides.set(&Settings::activationBits, 16);
  if (rung == Rung::Dynamic) overrides.set(&Settings::mode, Mode::Dynamic);
  if (rung == Rung::Float) overrides.set(&Settings::mode, Mode::Float);
  return overrides.set(&Settings::reason, layer.reason);
}

}  // namespace q8c
