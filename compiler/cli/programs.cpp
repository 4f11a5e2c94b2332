#include "compiler/cli/programs.h"

#include "compiler/cli/console.h"
#include "compiler/driver/models.h"
#include "compiler/files/program_files.h"
#include "compiler/pipeline.h"
#include "support/messages/option_names.h"

namespace q8c::cli {

Result<bool> isProgram(const ModelArguments& model) {
  const bool result = Q8C_TRY(isProgramFile(model.path));
  if (result && (!model.import.outputs.empty() || !model.import.shapes.empty())) {
    return makeError("{}: is compiled already; give --outputs and --shape to `q8c compile`",
                     model.path);
  }
  return result;
}

Result<std::shared_ptr<const Executable>> methodOf(const Executable::Methods& methods,
                                                   const ModelArguments& program) {
  std::vector<std::string> names;
  for (const auto& method : methods) names.push_back(method->listing().name);
  return methods[Q8C_TRY(chooseMethod(names, program.import.method).within(program.path))];
}

Result<std::shared_ptr<const Executable>> openProgram(const ExecutionArguments& execution,
                                                      std::vector<std::string>* sources) {
  const ModelArguments& model = execution.program;
  Q8C_TRY(detail::checkAvailable(execution.kernels.isa).within("--isa"));
  if (sources)
    sources->insert(sources->end(), {model.path, tuningCachePath(execution.tuningCache)});
  if (Q8C_TRY(isProgram(model))) {
    KernelOptions options = execution.kernels;
    options.tunedThreads = execution.threads;
    return methodOf(Q8C_TRY(loadTuned(model.path, options, execution.tuningCache, printWarning)),
                    model);
  }
  if (!execution.kernels.device.empty() && execution.kernels.device != "cpu")
    return makeError("{}: a model runs on the CPU; compile it with --backend vulkan", model.path);
  const Module floats = Q8C_TRY(openFloatModel(model.path, model.import, printWarning));
  if (sources) sources->push_back(floats.functions[0].graph.weightsFile);
  return methodOf(Q8C_TRY(toExecutables(floats, execution.kernels.isa).within(model.path)), model);
}

}  // namespace q8c::cli
