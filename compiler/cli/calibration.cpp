#include "compiler/cli/calibration.h"

#include "compiler/cli/console.h"
#include "importers/data/data_set.h"

namespace q8c::cli {

QuantizationConfig configOf(const CalibrationArguments& arguments) {
  QuantizationConfig config;
  config.activations.observer = arguments.observer;
  config.perChannelWeights = !arguments.perTensorWeights;
  return config;
}

Status CalibrationSamples::operator()(FunctionRef<Status(std::span<const Tensor>)> visit) const {
  if (data.path.empty()) {
    return makeError(
        "quantizing needs typical inputs; pass --calib with an .npz of about 100 samples");
  }
  const DataSet samples = Q8C_TRY(DataSet::open(data.path, data.limits));
  ProgressBar bar("Calibrating");
  return samples.forEachCall(signature, [&](const Call& call, double done) {
    Status status = visit(call);
    bar.show(done);
    return status;
  });
}

}  // namespace q8c::cli
