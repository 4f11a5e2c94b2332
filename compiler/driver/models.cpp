#include "compiler/driver/models.h"

#include <set>

#include "compiler/files/program_files.h"
#include "compiler/pipeline.h"
#include "passes/passes.h"
#include "q8c/ir/verifier.h"

namespace q8c {
namespace {

Status runFloatPasses(Module& model, const Poll& poll) {
  for (auto& [name, graph] : model.functions)
    Q8C_TRY(withinMethod(runFloatPipeline(graph, poll), name, model.functions.size()));
  // Each function has folded its own copies.
  if (model.functions.size() > 1) model.shareConstants();
  return {};
}

}  // namespace

Result<Module> openFloatModel(const std::string& path, const ImportOptions& options,
                              const Warn& warn, const Poll& poll) {
  if (Q8C_TRY(isProgramFile(path)))
    return makeError("{}: is a compiled program; give the .pt2 or JSON model", path);
  Module model = Q8C_TRY(importModule(path, options));
  Q8C_TRY(runFloatPasses(model, poll).within(path));
  for (const Function& function : model.functions) {
    for (const std::string& warning : function.graph.warnings) warn(warning);
  }
  return model;
}

Result<Module> toFloatModel(const Module& model, const std::string& method, const Poll& poll) {
  if (model.functions.empty()) return makeError("the model has no function");
  if (!method.empty()) Q8C_TRY(model.find(method));
  Module copy;
  std::set<std::string> names;
  for (const auto& [name, graph] : model.functions) {
    if (name.empty() || !names.insert(name).second)
      return makeError("the model's functions need a name each");
    if (!method.empty() && name != method) continue;
    Q8C_TRY(withinMethod(verify(graph), name, model.functions.size()));
    copy.functions.push_back({name, graph.clone()});
    adoptOrphans(copy.functions.back().graph);
  }
  Q8C_TRY(runFloatPasses(copy, poll));
  return copy;
}

}  // namespace q8c
