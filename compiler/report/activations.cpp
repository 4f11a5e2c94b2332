#include "compiler/report/activations.h"

#include "ir/walks.h"

namespace q8c {
namespace {

ValueRange rangeOf(const QuantizeOp& op) {
  return {static_cast<float>(op.min - op.zeroPoint) * op.scale,
          static_cast<float>(op.max - op.zeroPoint) * op.scale};
}

void addReaders(const Node& value, std::vector<std::string>& names) {
  for (const Use use : value.uses()) {
    if (use.user->is<DequantizeOp>()) {
      addReaders(*use.user, names);
    } else if (use.user->op()) {
      names.push_back(use.user->name());
    }
  }
}

}  // namespace

std::vector<Activation> findActivations(const Graph& graph, const Statistics& statistics) {
  std::vector<Activation> activations;
  for (const Node& node : graph) {
    if (!node.is<QuantizeOp, DynamicRoundOp>()) continue;
    const Node* value = &lookBackPast<QuantizeOp, DequantizeOp>(*node.operand(0));
    // A value that is only rearranged has the histogram of its source.
    const auto hasHistogram = [&](const Node& each) {
      return statistics.of(each) && !statistics.of(each)->histogram.isEmpty();
    };
    const Node& source = lookBack(*value, [&](const Node& each) {
      return !hasHistogram(each) && each.is<ReshapeOp, PermuteOp, QuantizeOp, DequantizeOp>();
    });
    if (!hasHistogram(source)) continue;

    const ValueStatistics& seen = *statistics.of(source);
    const auto* quantize = node.as<QuantizeOp>();
    Activation activation{value->name(),
                          {seen.extremes(), seen.histogram.bins()},
                          quantize ? std::optional(rangeOf(*quantize)) : std::nullopt};
    if (quantize) {
      activation.writers = {node.name(), value->name()};
      if (value->is<ClampOp>()) activation.writers.push_back(value->operand(0)->name());
    }
    addReaders(node, activation.readers);
    activations.push_back(std::move(activation));
  }
  return activations;
}

}  // namespace q8c
