#include "compiler/evaluation/comparison_text.h"
#include "compiler/cli/commands.h"
#include "compiler/cli/console.h"
#include "compiler/cli/inputs.h"
#include "compiler/cli/models.h"
#include "compiler/cli/programs.h"
#include "compiler/evaluation/model_digest.h"

namespace q8c::cli {
namespace {

/// Subfolders were not asked for as labels, so those that cannot be labels are no error.
Result<LabelledData> withLabels(DataSet data, const std::string& labels,
                                const Signature& signature) {
  const Status usable = labels.empty() ? checkSubfoldersAreClasses(data, signature) : Status();
  if (usable.ok()) return openLabels(std::move(data), labels);
  printWarning("there is no accuracy: " + usable.error().message);
  return LabelledData(std::move(data));
}

Status checkReference(const Executable& program, const Graph& reference,
                      const ExecutionArguments& execution) {
  Q8C_TRY(checkComparable(program.signature(), reference.signature()));
  const ModelMatch match = matchModel(program, reference, CpuEvaluator(execution.threads));
  if (match == ModelMatch::Other) {
    return makeError(
        "gives other answers than the model that {} was compiled from; give that model, or compile "
        "this one",
        execution.program.path);
  }
  if (match == ModelMatch::Unknown) {
    printWarning(fmt::format("{} has no record that tells whether it was compiled from this model",
                             execution.program.path));
  }
  return {};
}

}  // namespace

Status evalCommand(const EvalArguments& arguments) {
  ExecutionArguments execution = arguments.execution;
  // Each step is also run alone.
  execution.kernels.keepsWeights = true;
  const std::shared_ptr<const Executable> program =
      Q8C_TRY(withFloatPorts(Q8C_TRY(openProgram(execution)), execution.kernels));
  const Graph reference = Q8C_TRY(openFloatGraph(arguments.reference));
  Q8C_TRY(checkReference(*program, reference, execution).within(arguments.reference.path));
  const LabelledData data = Q8C_TRY(withLabels(Q8C_TRY(openInput(execution.input, *program)),
                                               arguments.labels, program->signature()));
  const auto assessWithBar = [&] {
    ProgressBar bar("Evaluating");
    return assess(
        program, reference, data,
        {arguments.layerCalls, execution.threads, execution.kernels.isa, execution.clipping},
        [&](double done) { bar.show(done); });
  };
  const Assessment assessment = Q8C_TRY(assessWithBar());
  if (data.hasLabels() && assessment.referenceAccuracy.total() == 0) {
    printWarning("every label is negative, so none counts");
  }
  printResult((arguments.json ? assessmentToJson : assessmentToText)(assessment));
  return {};
}

}  // namespace q8c::cli
