#pragma once

#include "compiler/cli/commands.h"
#include "compiler/pipeline.h"

namespace q8c::cli {

/// Enough for a steady figure of the error without doubling the time that calibration took.
constexpr size_t kComparedCalls = 16;

/// With the recipe that the file and the flags make together.
Result<PipelineOptions> optionsOf(const CalibrationArguments& arguments);

/// Whether there is a recipe, or statistics to read or write.
bool asksForQuantizing(const CalibrationArguments& arguments, const PipelineOptions& options);

/// Fails if the options cannot apply to the model.
Status checkOptions(const Graph& graph, const CalibrationArguments& arguments,
                    const PipelineOptions& options);

/// `--calib`, to be cut and sampled as the model allows.
DataArguments calibrationData(const CalibrationArguments& arguments, const Graph& graph);

/// The first kComparedCalls of that data; none without data.
Result<std::vector<Call>> firstCalibrationCalls(const CalibrationArguments& arguments,
                                                const Graph& graph);
/// The same of the data as it lies in its files, neither cut nor spread.
Result<std::vector<Call>> firstCalibrationCalls(const CalibrationArguments& arguments,
                                                const Signature& signature);

/// Merges the saved statistics with those of `--calib`, and saves the result if asked to. It says
/// so if there are none, or if the model needs none.
Result<Statistics> statisticsFor(const Graph& graph, const ModelArguments& model,
                                 const CalibrationArguments& arguments,
                                 const PipelineOptions& options);

}  // namespace q8c::cli
