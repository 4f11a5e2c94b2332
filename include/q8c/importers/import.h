#pragma once

#include <string>

#include "q8c/ir/graph.h"

namespace q8c {

struct ImportOptions {
  /// Values of the source graph to return instead of its outputs.
  std::vector<std::string> outputs{};
  /// Sizes to fix inputs to, by the inputs' names.
  std::vector<std::pair<std::string, Ints>> shapes{};
  /// Axes, by their inputs' positions among the tensors, at which an archive does not hold for a
  /// size of 1. PyTorch traces as if no dynamic size were 1, and cannot say.
  std::vector<std::pair<size_t, size_t>> axesAboveOne{};
};

/// Reads a .pt2 archive or a JSON graph, told apart by content, into a verified graph. Nothing in
/// the file is executed. Errors name the file.
Result<Graph> importModel(const std::string& path, const ImportOptions& options = {});

}  // namespace q8c
