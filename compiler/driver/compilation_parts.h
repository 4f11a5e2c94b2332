#pragma once

#include "compiler/driver/measurement.h"

namespace q8c::detail {

/// What is behind a Compilation.
struct CompilationParts {
  std::vector<CompiledMethod> methods;
  /// With the rules that the ladder added.
  Recipe recipe;
  /// The judge's lines for the summary.
  std::vector<std::string> closeness;
  /// How the accuracy target was met, if there was one.
  std::string target;
  Clipping clipping;
  size_t modelBytes;
  /// Set if the options had it written.
  std::optional<size_t> fileBytes{};
  std::string report{};
  Measurement measurement{};
  std::vector<std::string> warnings{};

  [[nodiscard]] std::vector<Report> reports() const;
};

/// Elements that constants share count once.
size_t constantBytesOf(llvm::ArrayRef<const Graph*> graphs);

}  // namespace q8c::detail
