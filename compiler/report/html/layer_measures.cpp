#include "compiler/report/html/layer_measures.h"

#include "compiler/evaluation/float_ports.h"
#include "compiler/evaluation/latency.h"

namespace q8c {
namespace {

constexpr double kSeconds = 0.25;
constexpr int kLeastRuns = 3;
constexpr int kMostRuns = 100;

/// The fastest of several runs.
Result<llvm::StringMap<double>> timeSteps(Executor& executor, const Call& call) {
  const std::vector<TensorView> inputs(call.begin(), call.end());
  const std::vector<Listing::Step>& steps = executor.program().listing().steps;
  std::vector<double> fastest(steps.size(), INFINITY);
  const Stopwatch total;
  for (int run = 0; run < kLeastRuns || (run < kMostRuns && total.milliseconds() < 1000 * kSeconds);
       ++run) {
    Stopwatch ofStep;
    Q8C_TRY(executor.run(inputs, [&](size_t step, const TensorView& /*result*/) {
      fastest[step] = std::min(fastest[step], ofStep.milliseconds());
      ofStep = {};
    }));
  }
  llvm::StringMap<double> byName;
  for (size_t step = 0; step < steps.size(); ++step) byName[steps[step].name] = fastest[step];
  return byName;
}

}  // namespace

Result<LayerMeasures> measureLayers(const CompiledMethod& compiled, const Graph& reference,
                                    std::span<const Call> calls, const PipelineOptions& options) {
  const std::shared_ptr<const Executable> program =
      Q8C_TRY(Executable::create(withFloatPorts(compiled.listing), {.device = "cpu"}));
  const std::unique_ptr<Evaluation> model = Q8C_TRY(options.evaluator().prepare(reference));
  Executor executor(program, options.threads);
  LayerProbe probe(*program, reference, bestIsa(), options.threads);
  LayerMeasures measures{"", std::vector<OutputError>(reference.outputs().size())};
  for (const Call& call : calls) {
    const Call expected = Q8C_TRY(probe.run(*model, call));
    const Call actual = Q8C_TRY(runAndCopy(executor, call));
    for (size_t i = 0; i < expected.size(); ++i) measures.outputs[i].add(expected[i], actual[i]);
  }
  measures.errors = probe.layers();
  measures.callMs = Q8C_TRY(measureLatency(executor, calls[0], {kSeconds})).medianMs;
  measures.milliseconds = Q8C_TRY(timeSteps(executor, calls[0]));
  return measures;
}

}  // namespace q8c
