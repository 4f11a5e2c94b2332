#include "quantizer/quantize.h"

#include "ir/op_traits.h"
#include "quantizer/insert_qdq.h"

namespace q8c {
namespace {

Status calibrate(const Graph& graph, const Evaluator& evaluator, Samples samples,
                 ObserverGroups& groups) {
  const std::unique_ptr<Evaluation> evaluation = Q8C_TRY(evaluator.prepare(graph));
  const auto observe = [&](const Node& node, const TensorView& value) {
    groups.observe(node, value);
  };
  return samples([&](std::span<const Tensor> inputs) -> Status {
    Q8C_TRY(evaluation->run(inputs, observe));
    return {};
  });
}

}  // namespace

Status quantize(Graph& graph, const Target& target, const Evaluator& evaluator,
                const QuantizationConfig& config, Samples samples) {
  ObserverGroups groups(graph, annotate(graph, target, config));
  if (groups.size() > 0) Q8C_TRY(calibrate(graph, evaluator, samples, groups));
  return insertQdq(graph, groups);
}

bool isQuantized(const Graph& graph) {
  return std::any_of(graph.begin(), graph.end(), isQuantizedOp);
}

}  // namespace q8c
