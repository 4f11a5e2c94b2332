#include "compiler/cli/options.h"

namespace q8c::cli {

void addCalibration(CLI::App& command, CalibrationArguments& calibration) {
  addData(command, "--calib", "Typical inputs", calibration.data);
  addChoice(command, "--observer", calibration.observer, "How activation ranges are chosen");
  command.add_flag("--per-tensor", calibration.perTensorWeights,
                   "One scale per weight instead of one per output channel");
  addThreads(command, calibration.threads);
}

}  // namespace q8c::cli
