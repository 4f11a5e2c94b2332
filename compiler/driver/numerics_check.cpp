#include "compiler/driver/numerics_check.h"

#include <cmath>

#include "compiler/driver/calibration.h"
#include "compiler/evaluation/latency.h"
#include "compiler/evaluation/output_error.h"
#include "compiler/similarity.h"

namespace q8c::cli {

Result<NumericsCheck> NumericsCheck::start(const Graph& graph,
                                           const CalibrationArguments& arguments,
                                           const Evaluator& evaluator) {
  constexpr size_t kLeastCallsWithState = 3;
  std::vector<Call> calls = Q8C_TRY(firstCalibrationCalls(arguments, graph.signature()));
  if (calls.empty()) calls.push_back(exampleInputs(graph.signature()));
  while (!graph.updates().empty() && calls.size() < kLeastCallsWithState) calls.push_back(calls[0]);
  NumericsCheck check(evaluator, std::move(calls));
  check.outputs_ = Q8C_TRY(check.run(graph).within(
      arguments.hasData() ? "--verify-numerics" : "--verify-numerics needs --calib here"));
  return check;
}

Result<double> NumericsCheck::compare(const Graph& graph, double leastSqnrDb) {
  const std::vector<Call> before = std::exchange(outputs_, Q8C_TRY(run(graph)));
  // The least rounding can flip an index where two scores tie. This allows 1% at 80 dB.
  const double leastAgreement = 1 - std::pow(10, -leastSqnrDb / 40);
  double worst = INFINITY;
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const Node& output = *graph.outputs()[i];
    OutputError error;
    Similarity similarity;
    for (size_t call = 0; call < before.size(); ++call) {
      if (before[call][i].dims != outputs_[call][i].dims)
        return makeError("output '{}' has another shape", output.name());
      error.add(before[call][i], outputs_[call][i]);
      similarity.add(before[call][i], outputs_[call][i]);
    }
    if (isFloat(output.dtype()) ? error.sqnrDb() < leastSqnrDb
                                : similarity.top1Agreement().value_or(1) < leastAgreement) {
      return makeError("output '{}': {}, but the pass promises {} dB", output.name(),
                       error.describe(), leastSqnrDb);
    }
    if (isFloat(output.dtype())) worst = std::min(worst, error.sqnrDb());
  }
  return worst;
}

Result<std::vector<Call>> NumericsCheck::run(const Graph& graph) const {
  const std::unique_ptr<Evaluation> evaluation = Q8C_TRY(evaluator_.prepare(graph));
  std::vector<Call> outputs;
  outputs.reserve(calls_.size());
  for (const Call& call : calls_) outputs.push_back(Q8C_TRY(evaluation->run(call, {})));
  return outputs;
}

}  // namespace q8c::cli
