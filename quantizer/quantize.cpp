#include "quantizer/quantize.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "ir/op_traits.h"
#include "quantizer/annotator.h"
#include "quantizer/dynamic_choice.h"
#include "quantizer/equalization.h"
#include "quantizer/insert_qdq.h"

namespace q8c {
namespace {

/// An infinity may be a mask, but a NaN in the data is always a mistake.
Status checkNumbers(const Graph& graph, std::span<const Tensor> inputs) {
  for (size_t i = 0; i < inputs.size() && i < graph.inputs().size(); ++i) {
    if (isFloat(inputs[i].dtype) &&
        llvm::any_of(inputs[i].values<float>(), [](float x) { return std::isnan(x); })) {
      return makeError("input '{}' holds a NaN; remove that sample", graph.inputs()[i]->name());
    }
  }
  return {};
}

int64_t sampledRowsFor(Effort effort) {
  return effort == Effort::Fast ? 256 : effort == Effort::Default ? 1024 : 4096;
}

}  // namespace

Result<Statistics> calibrate(const Graph& graph, const Evaluator& evaluator,
                             const QuantizeOptions& options, Samples samples) {
  const NodeSettings settings = Q8C_TRY(NodeSettings::resolve(options.recipe, graph));
  const StatisticsRequest request{sampledRowsFor(options.effort),
                                  settings.usesObserver(ObserverKind::MovingAverage),
                                  settings.usesObserver(ObserverKind::Pt2eHistogram)};
  Statistics statistics = Statistics::startFor(graph);
  const std::unique_ptr<Evaluation> evaluation = Q8C_TRY(evaluator.prepare(graph));
  const auto watch = [&](const Node& node, const TensorView& value) {
    statistics.observe(node, value, request);
  };
  Q8C_TRY(samples([&](std::span<const Tensor> inputs) -> Status {
    Q8C_TRY(checkNumbers(graph, inputs));
    Q8C_TRY(evaluation->run(inputs, watch));
    ++statistics.calls;
    return {};
  }));
  return statistics;
}

Status quantize(Graph& graph, const Target& target, const Evaluator& evaluator,
                const QuantizeOptions& options, Statistics statistics) {
  QuantizerContext context{target, evaluator, Q8C_TRY(NodeSettings::resolve(options.recipe, graph)),
                           options.effort, std::move(statistics)};
  if (context.settings.hasInt8Ports() && !context.isCalibrated()) {
    return makeError("int8 inputs and outputs need scales from typical inputs; pass --calib");
  }
  Q8C_TRY(chooseDynamicProducts(graph, context));
  equalize(graph, context);
  return insertQdq(graph, annotate(graph, context), context);
}

bool isQuantized(const Graph& graph) {
  return std::any_of(graph.begin(), graph.end(), isQuantizedOp);
}

}  // namespace q8c
