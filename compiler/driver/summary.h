#pragma once

#include "compiler/cli/compile_model.h"
#include "compiler/evaluation/output_error.h"

namespace q8c::cli {

/// Runs the program beside the model, and warns of outputs that are far off on real data. Empty if
/// the outcome has no calls.
Result<std::vector<OutputError>> compareWithFloat(const Outcome& outcome,
                                                  std::shared_ptr<const Executable> program,
                                                  const CalibrationArguments& arguments);

/// `explainer` names what gives the reasons for float. The size is that of the file, if there is
/// one.
std::string summaryOf(const Outcome& outcome, const std::vector<OutputError>& errors,
                      std::string_view explainer, std::optional<size_t> fileBytes);

}  // namespace q8c::cli
