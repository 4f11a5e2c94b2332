#include "compiler/cli/options.h"

namespace q8c::cli {
namespace {

constexpr const char* kRecipeGroup = "Recipe";

template <class Enum, class Assign>
void addNamed(CLI::App& command, const std::string& flag, const std::string& help, Assign assign) {
  const std::vector<std::string>& names = enumNames(Enum{});
  command
      .add_option_function<std::string>(
          flag, [assign](const std::string& name) { assign(*parseEnum<Enum>(name)); },
          help + ": " + joinWithCommas(names))
      ->check(oneOf(names))
      ->group(kRecipeGroup);
}

void addRecipe(CLI::App& command, CalibrationArguments& arguments) {
  Overrides& global = arguments.global;
  const auto addSetting = [&]<class Enum>(const std::string& flag, Enum Settings::*setting,
                                          const std::string& help) {
    addNamed<Enum>(command, flag, help,
                   [&global, setting](Enum value) { global.set(setting, value); });
  };
  command.add_option("--recipe", arguments.recipe, "A JSON recipe, which the flags below add to")
      ->group(kRecipeGroup);
  addNamed<Preset>(command, "--preset", "The settings to start from",
                   [&arguments](Preset preset) { arguments.preset = preset; });
  command
      .add_option("--keep-float", arguments.keepFloat,
                  "Ops, module types, modules or nodes to leave in float, as in gelu,layer4.*")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->group(kRecipeGroup);
  addSetting("--mode", &Settings::mode, "When activations get their scales");
  addSetting("--observer", &Settings::observer, "How static ranges are chosen");
  command
      .add_flag_callback(
          "--symmetric", [&global] { global.set(&Settings::activations, Scheme::Symmetric); },
          "Give activations a zero point of 0")
      ->group(kRecipeGroup);
  command
      .add_flag_callback(
          "--per-tensor", [&global] { global.set(&Settings::granularity, Granularity::PerTensor); },
          "One scale per weight instead of one per output channel")
      ->group(kRecipeGroup);
  command.add_flag("--int8-inputs", arguments.int8Inputs, "Take float inputs as int8")
      ->group(kRecipeGroup);
  command.add_flag("--int8-outputs", arguments.int8Outputs, "Give float outputs as int8")
      ->group(kRecipeGroup);
}

}  // namespace

void addCalibration(CLI::App& command, CalibrationArguments& calibration) {
  addData(command, "--calib", "Typical inputs", calibration.data);
  command
      .add_option("--statistics", calibration.statistics,
                  "Saved statistics to use or add to; may be repeated to merge shards")
      ->allow_extra_args(false);
  command.add_option("--save-statistics", calibration.savedStatistics,
                     "Write what calibration saw to this .npz");
  addChoice(command, "--effort", calibration.effort, "Time to spend on accuracy");
  addChoice(command, "--backend", calibration.backend.kind, "What runs the program");
  command.add_flag("--fp16", calibration.backend.fp16, "For qnn: half precision in place of int8");
  addChoice(command, "--target", calibration.backend.tuning, "CPUs to round the weights for");
  addThreads(command, calibration.threads);
  addRecipe(command, calibration);
}

void addAccuracyTarget(CLI::App& command, AccuracyArguments& accuracy) {
  constexpr const char* kGroup = "Accuracy target, for which layers are kept in float";
  command.add_option("--min-sqnr", accuracy.minSqnrDb, "The least SQNR of each output, in dB")
      ->check(CLI::Range(0.0, 200.0).description(""))
      ->group(kGroup);
  command
      .add_option("--max-drop", accuracy.maxDropPoints, "The most points of top-1 accuracy to lose")
      ->check(CLI::Range(0.0, 100.0).description(""))
      ->group(kGroup);
  command
      .add_option("--validate", accuracy.validation,
                  "Data to measure on (default: that of --calib)")
      ->group(kGroup);
  command.add_option("--labels", accuracy.labels, "Its labels: an .npy or a name,index CSV")
      ->group(kGroup);
}

}  // namespace q8c::cli
