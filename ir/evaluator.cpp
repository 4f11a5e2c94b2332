#include "q8c/ir/evaluator.h"

namespace q8c {

Result<Tensor> Evaluator::evaluate(const Op& op, const std::vector<Tensor>& operands) const {
  Graph graph;
  std::vector<Node*> inputs;
  inputs.reserve(operands.size());
  for (const Tensor& operand : operands) inputs.push_back(graph.addInput("x", operand.type()));
  graph.addOutput("result", Q8C_TRY(graph.addOp(op.name(), op, inputs)));
  const std::unique_ptr<Evaluation> evaluation = Q8C_TRY(prepare(graph));
  return Q8C_TRY(evaluation->run(operands, {}))[0];
}

}  // namespace q8c
