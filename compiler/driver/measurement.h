#pragma once

#include "compiler/driver/feeds.h"
#include "compiler/evaluation/output_error.h"

namespace q8c {

/// The error of a compiled program against its model.
struct Measurement {
  /// Says on what, or why there is none.
  std::string basis = "not measured";
  /// Some calibration calls, or else seeded input, or else nothing.
  std::vector<MethodCall> calls{};
  /// By the outputs' names, which for several methods start with the method's.
  std::vector<std::pair<std::string, OutputError>> errors{};

  static Result<Measurement> plan(const Module& model, std::span<const CompiledMethod> program,
                                  std::span<const Feed> feeds, const Job& job);

  /// Makes the calls on both. The model is used
  /// up first, so that memory never holds both packed.
  Status run(Module model, std::span<const CompiledMethod> program, Job& job);
};

/// The HTML report, with the layers measured on the calls.
Result<std::string> htmlOf(const std::string& title, const Module& model,
                           std::span<const CompiledMethod> program, const Measurement& measurement,
                           const Job& job);

}  // namespace q8c
