#include "compiler/driver/numerics_check.h"

#include <cmath>

#include "compiler/driver/feeds.h"
#include "compiler/evaluation/latency.h"
#include "compiler/evaluation/output_error.h"
#include "support/messages/option_names.h"

namespace q8c {

Result<NumericsCheck> NumericsCheck::start(const Graph& graph, Job& job,
                                           const Evaluator& evaluator) {
  constexpr size_t kLeastCallsWithState = 3;
  const std::vector<Feed> feeds = Q8C_TRY(
      Feed::of(job.calibration, Feed::Purpose::Calibration, Module::of(graph.clone()), job));
  std::vector<Call> calls;
  for (MethodCall& call : Q8C_TRY(firstCallsOf(feeds))) calls.push_back(std::move(call.inputs));
  if (calls.empty()) calls.push_back(exampleInputs(graph.signature()));
  while (!graph.updates().empty() && calls.size() < kLeastCallsWithState) calls.push_back(calls[0]);
  NumericsCheck check(evaluator, std::move(calls));
  check.outputs_ = Q8C_TRY(check.run(graph).within(
      feeds.empty() ? withOptions("`verify_numerics` needs `calibration` here")
                    : spellOption("verify_numerics")));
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
    for (size_t call = 0; call < before.size(); ++call) {
      if (before[call][i].dims != outputs_[call][i].dims)
        return makeError("output '{}' has another shape", output.name());
      error.add(before[call][i], outputs_[call][i]);
    }
    if (isFloat(output.dtype()) ? error.sqnrDb() < leastSqnrDb
                                : error.top1Agreement().value_or(1) < leastAgreement) {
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

}  // namespace q8c
