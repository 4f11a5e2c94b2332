#include "compiler/cli/options.h"

#include "support/text.h"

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
  addNamed<Mode>(command, "--mode", "When activations get their scales",
                 [&global](Mode mode) { global.set(&Settings::mode, mode); });
  command
      .add_option_function<std::string>(
          "--observer",
          [&global](const std::string& name) { global.set(&Settings::observer, name); },
          "How static ranges are chosen: " + joinWithCommas(observerNames({})))
      ->check(oneOf([&arguments] { return observerNames(arguments.extensions.observers); }))
      ->group(kRecipeGroup);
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
  // Options take effect in this order, so the others can name what a plugin adds.
  const auto loadPlugins = [&calibration](const std::vector<std::string>& paths) {
    calibration.plugins = paths;
    for (const std::string& path : paths) {
      const Status status = calibration.extensions.loadPlugin(path);
      if (!status.ok()) throw BadInput(status.error().message);
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--load-plugin", loadPlugins,
          "A library of passes, quantizers, observers or back ends; may be repeated")
      ->allow_extra_args(false);
  addData(command, "--calib", "Typical inputs", calibration.data);
  command
      .add_option("--statistics", calibration.statistics,
                  "Saved statistics to use or add to; may be repeated to merge shards")
      ->allow_extra_args(false);
  command.add_option("--save-statistics", calibration.savedStatistics,
                     "Write what calibration saw to this .npz");
  addChoice(command, "--effort", calibration.effort, "Time to spend on accuracy");
  command
      .add_option(
          "--backend", calibration.backend.name,
          fmt::format("What runs the program: {} (default cpu)", joinWithCommas(backendNames({}))))
      ->check(oneOf([&calibration] { return backendNames(calibration.extensions.backends); }));
  command.add_flag("--fp16", calibration.backend.fp16, "For qnn: half precision in place of int8");
  addChoice(command, "--target", calibration.backend.tuning, "CPUs to round the weights for");
  addThreads(command, calibration.threads);
  addRecipe(command, calibration);
}

void addAccuracyTarget(CLI::App& command, AccuracyArguments& accuracy) {
  constexpr const char* kGroup = "Accuracy target, for which layers are kept in float";
  command
      .add_option("--min-sqnr", accuracy.target.minSqnrDb, "The least SQNR of each output, in dB")
      ->check(CLI::Range(0.0, 200.0).description(""))
      ->group(kGroup);
  command
      .add_option("--max-drop", accuracy.target.maxDrop,
                  "The most points of top-1 accuracy to lose")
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
