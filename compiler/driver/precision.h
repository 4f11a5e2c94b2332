#pragma once

#include "compiler/driver/feeds.h"

namespace q8c {

struct ChosenProgram {
  std::vector<CompiledMethod> methods;
  /// Lines for the summary: on what it was judged, and how close each output is. May be empty.
  std::vector<std::string> closeness{};
  /// How the accuracy target was met, if there is one.
  std::string target{};
};

/// Calibrates, chooses each layer's precision by measurement, and compiles. The job's recipe then
/// has the choices. `model` is the `reference` after the plugins' float passes.
Result<ChosenProgram> choosePrecision(const Module& reference, const Module& model,
                                      std::span<const Feed> feeds, Job& job);

}  // namespace q8c
