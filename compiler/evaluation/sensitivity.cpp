#include "compiler/evaluation/sensitivity.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/evaluation/gradients.h"

namespace q8c {

Result<std::unique_ptr<Sensitivity>> Sensitivity::create(const Graph& graph,
                                                         llvm::ArrayRef<const Node*> values,
                                                         const Evaluator& evaluator) {
  auto result = std::make_unique<Sensitivity>();
  Graph& copy = result->graph_ = graph.clone();
  result->signature_ = graph.signature();
  llvm::DenseMap<const Node*, const Node*> originals;
  for (const Node* value : values) originals[copy.find(value->name())] = value;
  BackwardPass pass(copy);
  pass.relateSeedsToOutputs();
  pass.propagate([&](Node& node, std::optional<unsigned> operand, const importer::Value& gradient) {
    if (operand || originals.count(&node) == 0) return;
    copy.addOutput("gradient", gradient.node());
    result->values_.push_back(originals[&node]);
  });
  Q8C_TRY(pass.finish(evaluator));
  result->evaluation_ = Q8C_TRY(evaluator.prepare(copy));
  return result;
}

Result<Sensitivity::Gradients> Sensitivity::run(std::span<const Tensor> inputs) {
  const Bindings sizes =
      Q8C_TRY(signature_.bind(std::vector<TensorView>(inputs.begin(), inputs.end())));
  std::vector<Tensor> all(inputs.begin(), inputs.end());
  for (const Port& output : signature_.outputs) {
    if (takesSeeds(output.type))
      all.push_back(randomSigns(output.type.bind(sizes).exampleDims(), calls_++));
  }
  const std::vector<Tensor> outputs = Q8C_TRY(evaluation_->run(all, {}));
  Gradients gradients;
  for (const auto& [value, gradient] :
       llvm::zip(values_, llvm::drop_begin(outputs, signature_.outputs.size())))
    gradients[value] = gradient;
  return gradients;
}

double effectOf(const TensorView& terms) {
  // A channel's errors may add up over the rows, but are independent of other channels'.
  const std::span<const float> values = terms.values<float>();
  std::vector<double> sums(terms.dims.rank() > 0 ? terms.dims.back() : 1);
  for (size_t i = 0; i < values.size();) {
    for (double& sum : sums) sum += values[i++];
  }
  double effect = 0;
  for (const double sum : sums) effect += std::isfinite(sum) ? sum * sum : 0;
  return effect;
}

}  // namespace q8c
