#include "compiler/cli/programs.h"

#include <filesystem>

#include "compiler/cli/console.h"
#include "compiler/cli/models.h"
#include "runtime/tuning/tactics.h"

namespace q8c::cli {
namespace {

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
    std::error_code ignored;
    printWarning(std::filesystem::exists(path, ignored)
                     ? fmt::format("{}: has nothing for {}; `q8c tune` adds that", path, device)
                     : fmt::format("{}: does not exist; `q8c tune` writes it", path));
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
                                                      std::vector<std::string>* sources) {
  const ModelArguments& model = execution.program;
  Q8C_TRY(detail::checkAvailable(execution.kernels.isa).within("--isa"));
  if (sources) sources->insert(sources->end(), {model.path, tuningCachePath(execution)});
  if (Q8C_TRY(isProgram(model))) return loadTuned(execution);
  if (!execution.kernels.device.empty() && execution.kernels.device != "cpu")
    return makeError("{}: a model runs on the CPU; compile it with --backend vulkan", model.path);
  const Graph graph = Q8C_TRY(openFloatGraph(model));
  if (sources) sources->push_back(graph.weightsFile);
  return toExecutable(graph, execution.kernels.isa).within(model.path);
}

}  // namespace q8c::cli
