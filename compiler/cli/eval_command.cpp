#include "compiler/backends.h"
#include "compiler/cli/commands.h"
#include "compiler/cli/comparison_text.h"
#include "compiler/cli/console.h"
#include "compiler/cli/inputs.h"
#include "compiler/cli/programs.h"
#include "compiler/driver/models.h"
#include "compiler/evaluation/float_ports.h"
#include "compiler/evaluation/model_digest.h"
#include "importers/data/calls/class_folders.h"
#include "runtime/api/program_access.h"

namespace q8c::cli {
namespace {

/// Subfolders were not asked for as labels, so those that cannot be labels are no error.
Result<LabelledData> withLabels(DataSet data, const std::string& labels,
                                const Signature& signature) {
  const Status usable = labels.empty() ? checkSubfoldersAreClasses(data, signature) : Status();
  if (usable.ok()) return openLabels(std::move(data), labels, printWarning);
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

/// The model as that back end would run it.
Result<std::shared_ptr<const Executable>> simulate(const EvalArguments& arguments,
                                                   const ExecutionArguments& execution) {
  const std::string& path = execution.program.path;
  if (Q8C_TRY(isProgram(execution.program)))
    return makeError("{}: is compiled already; --backend takes the model", path);
  const ImportOptions& import = arguments.reference.import;
  const DataLimits& limits = execution.input.limits;
  // Methods that are compiled together may calibrate each other.
  const bool takesAll = Q8C_TRY(makeBackend({arguments.backend}))->capabilities().hasMethods;
  const CompileOptions options{.backend = arguments.backend,
                               .threads = execution.threads,
                               .method = takesAll ? "" : import.method,
                               .outputs = import.outputs,
                               .shape = import.shapes,
                               .batch = limits.batch,
                               .images = limits.images,
                               .recipeFile = arguments.recipe,
                               .measuresError = false};
  const Program program =
      Q8C_TRY(Q8C_TRY(compile(path, arguments.calibration, onConsole(options))).program());
  const auto method =
      Q8C_TRY(methodOf(detail::ProgramAccess::chosenOf(program), execution.program));
  return Executable::create(method->listing(), execution.kernels);
}

}  // namespace

Status evalCommand(const EvalArguments& arguments) {
  ExecutionArguments execution = arguments.execution;
  // Each step is also run alone.
  execution.kernels.keepsWeights = true;
  execution.program.import.method = arguments.reference.import.method;
  std::shared_ptr<const Executable> program =
      Q8C_TRY(arguments.backend.empty() ? openProgram(execution) : simulate(arguments, execution));
  const std::string& path =
      arguments.reference.path.empty() ? execution.program.path : arguments.reference.path;
  if (hasInt8Ports(program->signature()))
    program = Q8C_TRY(Executable::create(withFloatPorts(program->listing()), execution.kernels));
  const Module model = Q8C_TRY(openFloatModel(path, arguments.reference.import, printWarning));
  const size_t method =
      model.functions.size() == 1 ? 0 : Q8C_TRY(model.find(program->listing().name).within(path));
  const Graph& reference = model.functions[method].graph;
  if (!arguments.reference.path.empty())
    Q8C_TRY(checkReference(*program, reference, execution).within(path));
  const LabelledData data = Q8C_TRY(withLabels(Q8C_TRY(openInput(execution.input, *program)),
                                               arguments.labels, program->signature()));
  const auto compareWithBar = [&] {
    ProgressBar bar("Evaluating");
    return compare(
        program, reference, data,
        {arguments.layerCalls, execution.threads, execution.kernels.isa, execution.clipping},
        [&](double done) { bar.show(done); });
  };
  const Comparison comparison = Q8C_TRY(compareWithBar());
  if (data.hasLabels() && comparison.referenceAccuracy.total() == 0) {
    printWarning("every label is negative, so none counts");
  }
  printResult((arguments.json ? comparisonToJson : comparisonToText)(comparison));
  return {};
}

}  // namespace q8c::cli
