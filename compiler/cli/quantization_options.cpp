#include <filesystem>

#include "compiler/backends.h"
#include "compiler/cli/options.h"
#include "quantizer/recipe/spec.h"

namespace q8c::cli {
namespace {

constexpr const char* kRecipeGroup = "Recipe";

template <class Enum>
void addSetting(CLI::App& command, const std::string& flag, std::optional<Enum>& value,
                const std::string& help) {
  const std::vector<std::string>& names = enumNames(Enum{});
  command
      .add_option_function<std::string>(
          flag, [&value](const std::string& name) { value = parseEnum<Enum>(name); },
          help + ": " + joinWithCommas(names))
      ->check(oneOf(names))
      ->group(kRecipeGroup);
}

/// "PATH" or "METHOD=PATH". A file whose own name has an equals sign is that file.
Data parseData(const std::string& word) {
  const size_t equals = word.find('=');
  std::error_code ignored;
  if (equals == std::string::npos || word.find('/') < equals ||
      std::filesystem::exists(word, ignored))
    return {word};
  return {word.substr(equals + 1), word.substr(0, equals)};
}

void addRecipe(CLI::App& command, CompileArguments& arguments) {
  CompileOptions& options = arguments.options;
  const auto addFlag = [&](const std::string& flag, bool& value, const std::string& help) {
    command.add_flag(flag, value, help)->group(kRecipeGroup);
  };
  command.add_option("--recipe", options.recipeFile, "A JSON recipe, which the flags below add to")
      ->group(kRecipeGroup);
  addSetting(command, "--preset", options.preset, "The settings to start from");
  command
      .add_option("--keep-float", options.keepFloat,
                  "Ops, module types, modules or nodes to leave in float, as in gelu,layer4.*")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->group(kRecipeGroup);
  addSetting(command, "--mode", options.mode, "When activations get their scales");
  command
      .add_option("--observer", options.observer,
                  "How static ranges are chosen: " + joinWithCommas(observerNames({})))
      ->check(oneOf([&arguments] { return observerNames(arguments.ofPlugins.observers); }))
      ->group(kRecipeGroup);
  command
      .add_option("--activation-bits", options.activationBits,
                  "16 for all activations, or 8 to keep any from climbing to 16")
      ->check(oneOf(std::vector<std::string>{"8", "16"}))
      ->group(kRecipeGroup);
  command
      .add_option("--weight-bits", options.weightBits,
                  "Give the weights of matmuls 4 or 8 bits, with a scale for each block of 32")
      ->check(oneOf(std::vector<std::string>{"4", "8"}))
      ->group(kRecipeGroup);
  addFlag("--symmetric", options.symmetric, "Give activations a zero point of 0");
  addFlag("--per-tensor", options.perTensor,
          "One scale per weight instead of one per output channel");
  addFlag("--int8-inputs", options.int8Inputs, "Take float inputs as int8");
  addFlag("--int8-outputs", options.int8Outputs, "Give float outputs as int8");
}

}  // namespace

CLI::Option* addMethodData(CLI::App& command, const std::string& flag, std::vector<Data>& data,
                           const std::string& help) {
  const auto add = [&data](const std::vector<std::string>& words) {
    for (const std::string& word : words) {
      if (!word.empty()) data.push_back(parseData(word));
    }
  };
  return command
      .add_option_function<std::vector<std::string>>(
          flag, add, help + ". For several methods, repeat it as METHOD=PATH")
      ->allow_extra_args(false);
}

void addCalibration(CLI::App& command, CompileArguments& arguments) {
  CompileOptions& options = arguments.options;
  // Options take effect in this order, so the others can name what a plugin adds.
  const auto loadPlugins = [&arguments](const std::vector<std::string>& paths) {
    arguments.options.loadPlugin = paths;
    for (const std::string& path : paths) {
      const Status status = arguments.ofPlugins.loadPlugin(path);
      if (!status.ok()) throw BadInput(status.error().message);
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--load-plugin", loadPlugins,
          "A library of passes, quantizers, observers or back ends; may be repeated")
      ->allow_extra_args(false);
  addMethodData(command, "--calib", arguments.calibration,
                fmt::format("Typical inputs: {}", kDataHelp));
  addDataOptions(command, options.batch, options.maxSamples, true, options.images);
  command
      .add_option("--statistics", options.statistics,
                  "Saved statistics to use or add to; may be repeated to merge shards")
      ->allow_extra_args(false);
  command.add_option("--save-statistics", options.saveStatistics,
                     "Write what calibration saw to this .npz");
  addChoice(command, "--effort", options.effort, "Time to spend on accuracy");
  command
      .add_option(
          "--backend", options.backend,
          fmt::format("What runs the program: {} (default cpu)", joinWithCommas(backendNames({}))))
      ->check(oneOf([&arguments] { return backendNames(arguments.ofPlugins.backends); }));
  command.add_flag("--fp16", options.fp16, "For qnn: half precision in place of int8");
  addChoice(command, "--target", options.target, "CPUs to round the weights for");
  addThreads(command, options.threads);
  addRecipe(command, arguments);
}

void addAccuracyTarget(CLI::App& command, CompileOptions& options) {
  constexpr const char* kGroup = "Accuracy target, for which layers climb further";
  command.add_option("--min-sqnr", options.minSqnr, "The least SQNR of each output, in dB")
      ->check(CLI::Range(0.0, 200.0).description(""))
      ->group(kGroup);
  command.add_option("--max-drop", options.maxDrop, "The most points of top-1 accuracy to lose")
      ->check(CLI::Range(0.0, 100.0).description(""))
      ->group(kGroup);
  addMethodData(command, "--validate", options.validate,
                "Data to judge and measure on (default: that of --calib)")
      ->group(kGroup);
  command.add_option("--labels", options.labels, "Its labels: an .npy or a name,index CSV")
      ->group(kGroup);
}

}  // namespace q8c::cli
