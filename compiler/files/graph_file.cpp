#include "compiler/files/graph_file.h"

#include <filesystem>

#include "importers/data/formats/tensor_files.h"
#include "ir/json_writer.h"
#include "support/write_files.h"

namespace q8c {

Status writeGraph(const Graph& graph, const std::string& path,
                  FunctionRef<Status(const std::string& weightsPath)> check) {
  // A plain ".npz" would often be the name of the user's data.
  const auto weights = std::filesystem::path(path).replace_extension(".weights.npz");
  const JsonGraph json = toJson(graph, weights.filename().string());
  if (json.external.empty()) return writeFile(path, json.text);
  Q8C_TRY(check(weights.string()));
  std::vector<NamedTensor> arrays;
  arrays.reserve(json.external.size());
  for (const auto& [name, tensor] : json.external) arrays.push_back({name, tensor});
  const std::string archive = Q8C_TRY(encodeNpz(arrays).within(weights.string()));
  return writeFiles({{weights.string(), {archive}}, {path, {json.text}}});
}

}  // namespace q8c
