#pragma once

#include "compiler/driver/feeds.h"

namespace q8c {

/// Where the recipe that meets an accuracy target is written; empty without a target or an output.
std::string foundRecipePath(const CompileOptions& options);

/// The data that the options' accuracy target is measured on. It fails before any work is done if
/// they do not go together.
Result<std::vector<MethodSource>> openValidation(const Module& model,
                                                 std::span<const Feed> calibration, Job& job);

/// Adds the layers that must stay in float to the job's recipe, and describes the outcome. `model`
/// is the `reference` after the plugins' float passes.
Result<std::string> meetAccuracyTarget(const Module& reference, const Module& model,
                                       std::vector<MethodSource> validation,
                                       const std::vector<Statistics>& statistics, Job& job);

}  // namespace q8c
