#include <llvm/ADT/STLExtras.h>

#include "compiler/driver/calibration.h"
#include "compiler/driver/numerics_check.h"
#include "compiler/evaluation/latency.h"
#include "compiler/extension_checks.h"
#include "passes/passes.h"
#include "q8c/compiler/compile.h"
#include "q8c/ir/verifier.h"
#include "support/default_arithmetic.h"

namespace q8c {
namespace {

Pass quantizePass(Job& job) {
  const auto run = [&job](Graph& graph, const PassContext& context) -> Status {
    if (isQuantized(graph)) return makeError("the graph is quantized already");
    const Module model = Module::of(graph.clone());
    Q8C_TRY(job.checkSuits(model));
    const std::vector<Feed> feeds =
        Q8C_TRY(Feed::of(job.calibration, Feed::Purpose::Calibration, model, job));
    return quantize(graph, context.target, context.evaluator, job.pipeline.quantization,
                    std::move(Q8C_TRY(calibrateModel(model, feeds, job)).statistics[0]));
  };
  // Rounding is its purpose, so it fails only if the error outweighs the outputs.
  return {.name = std::string(kQuantizeName), .summary = "", .run = run, .leastSqnrDb = 0};
}

Result<std::vector<Pass>> passesNamed(llvm::ArrayRef<std::string> names, Job& job) {
  std::vector<Pass> passes;
  for (const std::string& name : names) {
    if (name == kQuantizeName) {
      passes.push_back(quantizePass(job));
    } else if (name == kFloatPipelineName) {
      for (const std::string& own : floatPipeline()) passes.push_back(*Q8C_TRY(findPass(own)));
      for (const Pass& added : job.pipeline.passes) {
        if (added.stage == Pass::Stage::Float)
          passes.insert(passes.end(), {added, *Q8C_TRY(findPass("remove-dead-code"))});
      }
    } else {
      passes.push_back(*Q8C_TRY(findPass(name, job.pipeline.passes)));
    }
  }
  return passes;
}

}  // namespace

Status applyPasses(Graph& graph, llvm::ArrayRef<std::string> names, const CompileOptions& options,
                   const PassOptions& more) {
  const DefaultArithmetic arithmetic;
  const std::unique_ptr<Job> job = Q8C_TRY(Job::start(options, more.calibration));
  job->inputFiles.push_back(graph.weightsFile);
  Q8C_TRY(verify(graph));
  const bool hasIdleOptions =
      (!more.calibration.empty() && !more.verified) || job->asksForQuantizing();
  if (hasIdleOptions && !llvm::is_contained(names, kQuantizeName))
    job->warn("data, statistics and recipes have no effect without the pass `quantize`");
  const CpuEvaluator evaluator = job->pipeline.evaluator();
  std::optional<NumericsCheck> numerics;
  if (more.verified) numerics.emplace(Q8C_TRY(NumericsCheck::start(graph, *job, evaluator)));

  for (const Pass& pass : Q8C_TRY(passesNamed(names, *job))) {
    const Stopwatch stopwatch;
    const Status status = runPass(graph, pass, {*job->backend, evaluator});
    if (more.afterPass) more.afterPass({pass, graph, stopwatch.milliseconds()});
    if (!status.ok()) return status.error();
    if (!numerics) continue;
    more.verified(Q8C_TRY(numerics->compare(graph, pass.leastSqnrDb)
                              .within(fmt::format("pass '{}' changed the results", pass.name))));
  }
  return {};
}

}  // namespace q8c
