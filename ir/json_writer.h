#pragma once

#include <string>

#include "q8c/ir/graph.h"

namespace q8c {

struct JsonGraph {
  std::string text;
  /// The constants that the text expects in the weights file, under their own names.
  std::vector<std::pair<std::string, Tensor>> external;
};

/// The JSON form of docs/json-graphs.md, which the importer reads back unchanged. Large constants
/// are left to `weightsFile`; without one, all are inline.
JsonGraph toJson(const Graph& graph, std::string_view weightsFile = {});

}  // namespace q8c
