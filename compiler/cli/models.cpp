#include "compiler/cli/models.h"

#include "compiler/cli/console.h"
#include "compiler/cli/paths.h"
#include "compiler/latency.h"
#include "compiler/report_json.h"
#include "runtime/q8p_reader.h"
#include "runtime/tuning/tactics.h"

namespace q8c::cli {
namespace {

ImportOptions optionsOf(const ModelArguments& model) { return {model.outputs, model.shapes}; }

Result<Graph> withWarningsPrinted(Result<Graph> graph) {
  if (graph.ok()) {
    for (const std::string& warning : graph->warnings) printWarning(warning);
  }
  return graph;
}

Result<std::shared_ptr<const Executable>> loadTuned(const ExecutionArguments& execution) {
  const std::string path = tuningCachePath(execution);
  bool hasWarned = false;
  TuningCache cache(path, [&](const std::string& message) {
    hasWarned = true;
    printWarning(message);
  });
  KernelOptions options = execution.kernels;
  options.tunedThreads = execution.threads;
  const std::string device = tuning::cpuDevice(options.isa, options.tunedThreads);
  if (!cache.entriesOf(device).empty()) {
    options.tuning = &cache;
  } else if (execution.tuningCache && !path.empty() && !hasWarned) {
    printWarning(fmt::format("{}: has nothing for {}; `q8c tune` adds that", path, device));
  }
  return loadWithNotice(execution.program.path, options);
}

}  // namespace

Result<std::shared_ptr<const Executable>> loadWithNotice(const std::string& path,
                                                         const KernelOptions& options) {
  std::shared_ptr<const Executable> program = Q8C_TRY(Executable::load(path, options));
  if (!program->notice().empty()) printWarning(program->notice());
  return program;
}

Result<Graph> importGraph(const ModelArguments& model) {
  return withWarningsPrinted(importModel(model.path, optionsOf(model)));
}

Result<Graph> openFloatGraph(const ModelArguments& model, const Poll& poll) {
  if (Q8C_TRY(isProgram(model))) {
    return makeError("{}: is a compiled program; give the .pt2 or JSON model", model.path);
  }
  return withWarningsPrinted(loadFloatGraph(model.path, optionsOf(model), poll));
}

Result<bool> isProgram(const ModelArguments& model) {
  // The suffix counts too, so that a damaged program is reported as one.
  const bool result = isQ8p(Q8C_TRY(mapFile(model.path)).bytes) || suffixOf(model.path) == ".q8p";
  if (result && (!model.outputs.empty() || !model.shapes.empty())) {
    return makeError("{}: is compiled already; give --outputs and --shape to `q8c compile`",
                     model.path);
  }
  return result;
}

std::string tuningCachePath(const ExecutionArguments& execution) {
  if (execution.tuningCache) return *execution.tuningCache;
  const auto folderIn = [](const char* variable) {
    const char* folder = std::getenv(variable);
    return std::string(folder != nullptr ? folder : "");
  };
  if (!folderIn("XDG_CACHE_HOME").empty()) return folderIn("XDG_CACHE_HOME") + "/q8c/tuning.txt";
  return folderIn("HOME").empty() ? "" : folderIn("HOME") + "/.cache/q8c/tuning.txt";
}

Result<std::shared_ptr<const Executable>> openProgram(const ExecutionArguments& execution,
                                                      const std::string& output) {
  const ModelArguments& model = execution.program;
  Q8C_TRY(detail::checkAvailable(execution.kernels.isa).within("--isa"));
  Q8C_TRY(checkOutputPath(output, {model.path, tuningCachePath(execution)}));
  if (Q8C_TRY(isProgram(model))) return loadTuned(execution);
  if (!execution.kernels.device.empty() && execution.kernels.device != "cpu")
    return makeError("{}: a model runs on the CPU; compile it with --backend vulkan", model.path);
  const Graph graph = Q8C_TRY(openFloatGraph(model));
  Q8C_TRY(checkOutputPath(output, {graph.weightsFile}));
  return toExecutable(graph, execution.kernels.isa).within(model.path);
}

Result<Call> timedInputs(const Executable& program, DataArguments input) {
  const Signature& signature = program.signature();
  if (input.path.empty()) return exampleInputs(signature);
  input.limits.maxFiles = 1;
  Call first;
  const DataSet data = Q8C_TRY(openInput(input, program));
  Q8C_TRY(data.forEachFile(signature, [&](size_t /*file*/, const CallGroup& group) {
    if (first.empty()) first = group.calls.front();
    return Status();
  }));
  return first;
}

Result<DataSet> openInput(const DataArguments& input, const Executable& program) {
  DataLimits limits = input.limits;
  limits.images = limits.images.orElse(
      Q8C_TRY(imageOptionsFromJson(program.listing().report).within("the program")));
  DataSet data = Q8C_TRY(DataSet::open(input.path, limits));
  if (!data.holdsImages() && !input.limits.images.isEmpty()) {
    printWarning(fmt::format("{}: holds arrays, which are used as they are, without {}", input.path,
                             input.limits.images.asFlags()));
  }
  return data;
}

}  // namespace q8c::cli
