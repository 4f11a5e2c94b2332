#include "importers/pt2/names.h"

#include <llvm/ADT/StringExtras.h>

#include "support/json/reader.h"

namespace q8c::importer {
namespace {

/// The keys that a container's context lists, if it does.
std::vector<std::string> keysOf(const Json& context) {
  if (context.kind() != Json::Kind::String) return {};
  const Result<Json> parsed = Json::parse(context.text());
  if (!parsed.ok() || parsed->kind() != Json::Kind::Array) return {};
  // A dataclass lists its fields, and then those that were None.
  const Json list = parsed->at(0).kind() == Json::Kind::Array ? parsed->at(0) : *parsed;
  std::vector<std::string> keys;
  for (const Json& key : list.items()) {
    keys.push_back(key.kind() == Json::Kind::Integer ? std::to_string(key.integer()) : key.text());
  }
  return keys;
}

void appendLeafNames(const Json& tree, const std::string& path, std::vector<std::string>& names) {
  if (!tree["type"]) return names.push_back(path);
  const std::vector<Json> children = tree["children_spec"].items();
  const std::vector<std::string> keys = keysOf(tree["context"]);
  const bool hasKeys = keys.size() == children.size();
  for (size_t i = 0; i < children.size(); ++i) {
    const std::string step = hasKeys ? keys[i] : std::to_string(i);
    const std::string outermost = hasKeys ? step : "";
    appendLeafNames(children[i], path.empty() ? outermost : fmt::format("{}.{}", path, step),
                    names);
  }
}

}  // namespace

std::string modulePathOf(std::string_view moduleStack) {
  // Each entry is "key,path,class", and a path may hold commas.
  const llvm::StringRef innermost = moduleStack.substr(moduleStack.rfind(';') + 1);
  const llvm::StringRef path = innermost.split(',').second.rsplit(',').first;
  // PyTorch's placeholder, on nodes that its own passes added.
  if (path == "_empty_nn_module_stack_from_metadata_hook") return "";
  if (!path.contains("L['")) return path.str();

  // torch 2.6 may write the path as Python: getattr(L['self'].layer1, '0').conv1
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(path.split("']").second, words, ".,'()[] ");
  words.erase(std::remove(words.begin(), words.end(), "_modules"), words.end());
  return llvm::join(words, ".");
}

std::vector<std::string> moduleTypesOf(std::string_view moduleStack) {
  llvm::SmallVector<llvm::StringRef> entries;
  llvm::SplitString(moduleStack, entries, ";");
  std::vector<std::string> types;
  for (const llvm::StringRef entry : entries) types.push_back(entry.rsplit(',').second.str());
  return types;
}

std::vector<std::string> leafNamesOf(std::string_view treeSpec) {
  std::vector<std::string> names;
  if (const Result<Json> spec = Json::parse(treeSpec); spec.ok()) {
    appendLeafNames(spec->at(1), "", names);
  }
  return names;
}

std::vector<std::string> argumentPathsOf(std::string_view treeSpec,
                                         const std::vector<std::string>& parameters) {
  std::vector<std::string> paths;
  const Result<Json> spec = Json::parse(treeSpec);
  if (!spec.ok()) return paths;
  const Json argsAndKwargs = spec->at(1)["children_spec"];
  const std::vector<Json> args = argsAndKwargs.at(0)["children_spec"].items();
  for (size_t i = 0; i < args.size(); ++i) {
    appendLeafNames(args[i], i < parameters.size() ? parameters[i] : fmt::format("args_{}", i),
                    paths);
  }
  appendLeafNames(argsAndKwargs.at(1), "", paths);
  return paths;
}

}  // namespace q8c::importer
