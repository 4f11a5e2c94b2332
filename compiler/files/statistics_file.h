#pragma once

#include "quantizer/calibration/statistics.h"

// Statistics as an .npz, whose arrays docs/quantization.md lists.
namespace q8c {

Status writeStatistics(const std::string& path, const Statistics& statistics);
Result<Statistics> readStatistics(const std::string& path);

}  // namespace q8c
