// The one sequence by which the command, Python and C++ compile a model.

#include "q8c/compiler/compile.h"

#include <llvm/ADT/STLExtras.h>

#include <filesystem>

#include "compiler/driver/accuracy_target.h"
#include "compiler/driver/compilation_parts.h"
#include "compiler/driver/models.h"
#include "compiler/driver/precision.h"
#include "compiler/evaluation/model_digest.h"
#include "compiler/files/paths.h"
#include "compiler/report/report_json.h"
#include "q8c/ir/verifier.h"
#include "support/default_arithmetic.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

bool isHtml(const std::string& report) {
  return suffixOf(report) == ".html" || suffixOf(report) == ".htm";
}

Status checkOutputPaths(const Job& job) {
  const CompileOptions& options = job.options;
  std::vector<std::string> taken = job.inputFiles;
  Q8C_TRY(checkOutputPath(options.saveStatistics, taken));
  taken.push_back(options.saveStatistics);
  Q8C_TRY(checkOutputFile(options.output, job.backend->suffix(), taken));
  taken.push_back(options.output);
  Q8C_TRY(checkOutputFile(options.report,
                          isHtml(options.report) ? suffixOf(options.report) : ".json", taken));
  taken.push_back(options.report);
  return checkOutputFile(foundRecipePath(options), ".json", taken);
}

void warnOfUnusedInputs(const Module& model, Job& job) {
  for (const auto& [name, graph] : model.functions) {
    for (const Node* input : graph.inputs()) {
      if (!input->uses().empty()) continue;
      job.warn(fmt::format("no output{} depends on the values of input '{}'",
                           model.functions.size() > 1 ? " of '" + name + "'" : "", input->name()));
    }
  }
}

Result<detail::CompilationParts> quantizeAndFuse(const Module& reference,
                                                 std::span<const Feed> feeds, Job& job) {
  Module model = reference.clone();
  for (Function& function : model.functions)
    Q8C_TRY(runAddedPasses(function.graph, Pass::Stage::Float, job.pipeline));
  Q8C_TRY(job.checkSuits(model));
  job.pipeline.recordsActivations = isHtml(job.options.report);
  ChosenProgram chosen = Q8C_TRY(choosePrecision(reference, model, feeds, job));
  std::vector<const Graph*> graphs;
  graphs.reserve(reference.functions.size());
  for (const Function& function : reference.functions) graphs.push_back(&function.graph);
  return detail::CompilationParts{std::move(chosen.methods),
                                  job.pipeline.quantization.recipe,
                                  std::move(chosen.closeness),
                                  std::move(chosen.target),
                                  job.options.allowClipping ? Clipping::Allowed : Clipping::Fails,
                                  detail::constantBytesOf(graphs)};
}

/// Adds what a program remembers of how it was made.
void addProvenance(CompiledMethod& method, const Graph& reference, Job& job) {
  for (const std::string& warning :
       llvm::drop_begin(method.graph.warnings, reference.warnings.size()))
    job.warn(warning);
  if (job.backend->capabilities().isNative)
    method.listing.modelDigest = digestOf(reference, job.pipeline.evaluator());
  if (job.options.images.isEmpty()) return;
  method.report.images = job.options.images;
  method.listing.report = reportToJson(method.report);
}

/// `reference` is the model after q8c's own float passes, which errors are measured against.
Result<Compilation> compileFloat(Module reference, const std::string& title, Job& job) {
  const CompileOptions& options = job.options;
  for (auto& [name, graph] : reference.functions) {
    for (SourceOp& source : graph.sourceOps) source.method = name;
  }
  job.pipeline.quantization.functions = reference.functions;
  for (const Function& function : reference.functions)
    job.inputFiles.push_back(function.graph.weightsFile);
  Q8C_TRY(checkOutputPaths(job));
  warnOfUnusedInputs(reference, job);
  std::vector<Feed> feeds =
      Q8C_TRY(Feed::of(job.calibration, Feed::Purpose::Calibration, reference, job));

  orderByState(feeds, reference, job);
  detail::CompilationParts parts = Q8C_TRY(quantizeAndFuse(reference, feeds, job));
  for (auto [method, function] : llvm::zip(parts.methods, reference.functions))
    addProvenance(method, function.graph, job);
  const std::vector<Report> reports = parts.reports();
  parts.report = reportToJson(reports);
  if (options.measuresError)
    parts.measurement = Q8C_TRY(Measurement::plan(reference, parts.methods, feeds, job));

  if (!options.report.empty()) {
    Q8C_TRY(writeFile(options.report,
                      isHtml(options.report)
                          ? Q8C_TRY(htmlOf(title, reference, parts.methods, parts.measurement, job))
                          : parts.report));
  }
  Q8C_TRY(requireInt8(combined(reports), options.requireInt8));
  if (!options.output.empty())
    parts.fileBytes = Q8C_TRY(writeProgram(parts.methods, options.output));
  Q8C_TRY(parts.measurement.run(std::move(reference), parts.methods, job));
  parts.warnings = std::move(job.warnings);
  return Compilation(std::make_shared<detail::CompilationParts>(std::move(parts)));
}

}  // namespace

Result<Compilation> compile(const std::string& modelPath, const std::vector<Data>& calibration,
                            const CompileOptions& options) {
  const DefaultArithmetic arithmetic;
  const std::unique_ptr<Job> job = Q8C_TRY(Job::start(options, calibration));
  job->inputFiles.push_back(modelPath);
  Module model = Q8C_TRY(openFloatModel(
      modelPath, {options.outputs, options.shape, options.axesAboveOne, options.method},
      job->warner(), options.listener.poll));
  return compileFloat(std::move(model), std::filesystem::path(modelPath).filename().string(), *job);
}

Result<Compilation> compile(const Module& model, const std::vector<Data>& calibration,
                            const CompileOptions& options) {
  if (!options.outputs.empty() || !options.shape.empty() || !options.axesAboveOne.empty())
    return optionError("`outputs` and `shape` apply to a file as it is imported; give its path");
  const DefaultArithmetic arithmetic;
  const std::unique_ptr<Job> job = Q8C_TRY(Job::start(options, calibration));
  return compileFloat(Q8C_TRY(toFloatModel(model, options.method, options.listener.poll)),
                      std::string(kDefaultMethod), *job);
}

Result<Compilation> Compilation::create(const Graph& model, const std::vector<Call>& calibration,
                                        const CompileOptions& options) {
  // Only a graph that is in order can be copied.
  Q8C_TRY(verify(model));
  std::vector<Data> data;
  if (!calibration.empty()) data.push_back(Data::of(calibration));
  return compile(Module::of(model.clone()), data, options);
}

}  // namespace q8c
