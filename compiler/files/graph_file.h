#pragma once

#include "q8c/ir/graph.h"
#include "q8c/runtime/function_ref.h"

namespace q8c {

/// Writes a JSON graph, and any large constants to a file beside it if `check` allows its path.
Status writeGraph(const Graph& graph, const std::string& path,
                  FunctionRef<Status(const std::string& weightsPath)> check);

}  // namespace q8c
