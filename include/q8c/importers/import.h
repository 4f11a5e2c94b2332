#pragma once

#include <string>

#include "q8c/ir/module.h"

#pragma GCC visibility push(default)

namespace q8c {

struct ImportOptions {
  /// Values of the source graph to return instead of its outputs.
  std::vector<std::string> outputs{};
  /// Sizes to fix inputs to, by the inputs' names.
  std::vector<std::pair<std::string, Ints>> shapes{};
  /// Axes, by their inputs' positions among the tensors, at which an archive does not hold for a
  /// size of 1. PyTorch traces as if no dynamic size were 1, and cannot say.
  std::vector<std::pair<size_t, size_t>> axesAboveOne{};
  /// The one program to take from an archive of several.
  std::string method{};
};

/// Reads a .pt2 archive or a JSON graph, told apart by content, into a verified function for each
/// of its programs. Nothing in the file is executed. Errors name the file.
Result<Module> importModule(const std::string& path, const ImportOptions& options = {});

/// The same for a file of one program, or for the one that the options choose.
Result<Graph> importModel(const std::string& path, const ImportOptions& options = {});

}  // namespace q8c

#pragma GCC visibility pop
