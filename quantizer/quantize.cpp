#include "quantizer/quantize.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "ir/op_traits.h"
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

Status calibrate(const Graph& graph, const Evaluator& evaluator, Samples samples,
                 Evaluation::Watcher watch) {
  const std::unique_ptr<Evaluation> evaluation = Q8C_TRY(evaluator.prepare(graph));
  return samples([&](std::span<const Tensor> inputs) -> Status {
    Q8C_TRY(checkNumbers(graph, inputs));
    Q8C_TRY(evaluation->run(inputs, watch));
    return {};
  });
}

}  // namespace

Status quantize(Graph& graph, const Target& target, const Evaluator& evaluator,
                const QuantizationConfig& config, Samples samples) {
  Survey survey;
  const Annotations hoped = annotate(graph, target, config, survey);
  ObserverGroups groups(graph, hoped);
  if (groups.needsSamples()) {
    Q8C_TRY(calibrate(graph, evaluator, samples, [&](const Node& node, const TensorView& value) {
      groups.observe(node, value);
      survey.observe(node, value);
    }));
  }
  // The samples are read again only if they showed hazards, which regroup the observers.
  if (const Annotations safe = annotate(graph, target, config, survey); safe != hoped) {
    groups = ObserverGroups(graph, safe);
    Q8C_TRY(calibrate(graph, evaluator, samples, [&](const Node& node, const TensorView& value) {
      groups.observe(node, value);
    }));
  }
  return insertQdq(graph, groups);
}

bool isQuantized(const Graph& graph) {
  return std::any_of(graph.begin(), graph.end(), isQuantizedOp);
}

}  // namespace q8c
