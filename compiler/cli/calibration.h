#pragma once

#include "compiler/cli/commands.h"
#include "quantizer/quantize.h"

namespace q8c::cli {

QuantizationConfig configOf(const CalibrationArguments& arguments);

/// The samples of `--calib`, read behind a progress bar whenever the quantizer asks for them.
struct CalibrationSamples {
  const DataArguments& data;
  Signature signature;

  Status operator()(FunctionRef<Status(std::span<const Tensor>)> visit) const;
};

}  // namespace q8c::cli
