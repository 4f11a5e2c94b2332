#pragma once

#include <string>

#include "ir/graph.h"

namespace q8c {

/// Reads a .pt2 archive or a JSON graph, told apart by content, into a verified graph. Nothing in
/// the file is executed. Errors name the file.
Result<Graph> importModel(const std::string& path);

}  // namespace q8c
