#include "compiler/evaluation/step_runner.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/cpu_evaluator.h"
#include "serializers/cpu/graph_listing.h"

namespace q8c {

bool StepRunner::isConstant(ValueId value) const {
  return value >= listing_.inputs.size() && value < listing_.firstResult() &&
         llvm::none_of(listing_.states,
                       [&](const Listing::State& state) { return state.constant == value; });
}

Status StepRunner::prepare(const std::vector<Tensor>& operands, const Bindings& sizes) {
  Graph graph;
  std::vector<Node*> nodes;
  nodes.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    nodes.push_back(isConstant(step_.operands[i]) ? graph.addConstant("constant", operands[i])
                                                  : graph.addInput("operand", operands[i].type()));
  }
  graph.addOutput("result", Q8C_TRY(graph.addOp(step_.name, step_.op.bind(sizes), nodes)));
  program_ = Q8C_TRY(Executable::create(toListing(graph), {isa_}));
  sizes_ = sizes;
  return {};
}

Result<Tensor> StepRunner::run(const std::vector<Tensor>& operands, const Bindings& sizes) {
  if (!program_ || sizes != sizes_) Q8C_TRY(prepare(operands, sizes));
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!isConstant(step_.operands[i])) inputs.push_back(operands[i]);
  }
  // A session that stayed would keep an arena for every step of the model.
  Executor session(program_, threads_);
  return Q8C_TRY(runAndCopy(session, inputs))[0];
}

}  // namespace q8c
