#include "q8c/ir/module.h"

#include "ir/shared_constants.h"
#include "support/method_names.h"

namespace q8c {

Module Module::of(Graph graph) {
  Module module;
  module.functions.push_back({std::string(kDefaultMethod), std::move(graph)});
  return module;
}

Module Module::clone() const {
  Module copy;
  for (const auto& [name, graph] : functions) copy.functions.push_back({name, graph.clone()});
  return copy;
}

Result<size_t> Module::find(std::string_view name) const {
  std::vector<std::string> names;
  names.reserve(functions.size());
  for (const Function& function : functions) names.push_back(function.name);
  return findMethod(names, name);
}

void Module::shareConstants() {
  std::vector<Graph*> graphs;
  graphs.reserve(functions.size());
  for (Function& function : functions) graphs.push_back(&function.graph);
  q8c::shareConstants(graphs);
}

}  // namespace q8c
