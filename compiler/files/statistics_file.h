#pragma once

#include "q8c/ir/module.h"
#include "quantizer/calibration/statistics.h"

// Statistics as an .npz, whose arrays docs/quantization.md lists.
namespace q8c {

Status writeStatistics(const std::string& path, const Statistics& statistics);
Result<Statistics> readStatistics(const std::string& path);

// A file holds the statistics of all methods as one. With several, each name starts with a
// method's.

Statistics joinStatistics(const Module& model, std::vector<Statistics> ofFunctions);
/// Fails unless they describe the model.
Result<std::vector<Statistics>> splitStatistics(const Module& model, Statistics joined);

}  // namespace q8c
