#pragma once

#include "compiler/driver/feeds.h"

namespace q8c {

/// Where the recipe that meets an accuracy target is written; empty without a target or an output.
std::string foundRecipePath(const CompileOptions& options);

/// The data that the options' accuracy target is measured on: `validation`, or else `calibration`.
/// It fails before any work is done if they do not go together.
Result<std::vector<MethodSource>> openValidation(const Module& model,
                                                 std::span<const Feed> calibration,
                                                 std::span<const Feed> validation, Job& job);

/// Writes the job's recipe to foundRecipePath(), and says so for the summary.
Result<std::string> saveFoundRecipe(const Job& job);

}  // namespace q8c
