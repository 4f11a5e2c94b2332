#include "compiler/driver/calibration.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "compiler/cli/console.h"
#include "compiler/cli/inputs.h"
#include "compiler/files/paths.h"
#include "compiler/cpu_evaluator.h"
#include "quantizer/recipe/recipe_json.h"
#include "compiler/files/statistics_file.h"
#include "importers/data/calls/sampling.h"
#include "importers/data/calls/spread_calls.h"
#include "importers/data/formats/text_file.h"
#include "ir/op_traits.h"

namespace q8c::cli {
namespace {

Result<Recipe> recipeOf(const CalibrationArguments& arguments) {
  Recipe recipe;
  if (!arguments.recipe.empty()) {
    const SharedBytes file = Q8C_TRY(readText(arguments.recipe));
    recipe = Q8C_TRY(parseRecipe(file.bytes).within(arguments.recipe));
  }
  recipe.preset = arguments.preset.value_or(recipe.preset);
  Settings::forEach([&](const char* name, auto setting) {
    if (arguments.global.has(name)) recipe.global.set(setting, arguments.global.values.*setting);
  });
  for (const std::string& pattern : arguments.keepFloat)
    recipe.rules.push_back(Rule::keepFloat(Selector::Any, pattern));
  if (arguments.int8Inputs) recipe.int8Inputs = {"*"};
  if (arguments.int8Outputs) recipe.int8Outputs = {"*"};
  return recipe;
}

Result<Statistics> calibrateOn(const CallSource& source, const Graph& graph,
                               const PipelineOptions& options) {
  ProgressBar bar("Calibrating");
  return calibrate(graph, options.evaluator(), options.quantization, [&](auto visit) {
    return source.forEachCall(graph.signature(), [&](const CallSource::Item& item) {
      Status status = visit(item.inputs);
      bar.show(item.done);
      return status;
    });
  });
}

Result<Statistics> calibrateOn(const CalibrationArguments& arguments, const Graph& graph,
                               const PipelineOptions& options) {
  const DataArguments data = calibrationData(arguments, graph);
  if (!data.limits.sampling.spreads && data.limits.maxSamples > 0) {
    printWarning(
        fmt::format("the model has state, which needs consecutive calls, so it is calibrated on "
                    "the first {} samples",
                    data.limits.maxSamples));
  }
  if (!arguments.batches)
    return calibrateOn(SpreadCalls(LabelledData(Q8C_TRY(openData(data))), printWarning), graph,
                       options);
  arguments.batches->setSampling(data.limits.sampling, printWarning);
  return calibrateOn(*arguments.batches, graph, options);
}

/// Some models do take these, so it is no error.
bool looksLikeRawPixels(const Node& input, const Statistics& statistics) {
  const ValueStatistics* seen = statistics.of(input);
  if (!seen || input.rank() != 4) return false;
  const auto isChannels = [](const Size& size) { return size == 1 || size == 3; };
  const ValueRange range = seen->extremes();
  return (isChannels(input.shape()[1]) || isChannels(input.shape()[3])) && range.min >= 0 &&
         range.max >= 128 && range.max <= 255;
}

void warnOfOddInputs(const Graph& graph, const Statistics& statistics) {
  for (const Node* input : graph.inputs()) {
    if (statistics.peak(*input) == 0.0F && !input->uses().empty()) {
      printWarning(fmt::format(
          "input '{}' was zero throughout calibration; unless it always is, use real samples",
          input->name()));
    }
    if (statistics.peak(*input) == INFINITY) {
      printWarning(
          fmt::format("input '{}' held an infinity in calibration, so what it reaches may stay in "
                      "float; unless "
                      "it is a mask, remove that sample",
                      input->name()));
    }
    if (looksLikeRawPixels(*input, statistics)) {
      printWarning(fmt::format(
          "input '{}' seems to hold raw pixels from 0 to 255; unless the model takes those, scale "
          "and normalize them as in training",
          input->name()));
    }
  }
}

}  // namespace

Result<PipelineOptions> optionsOf(const CalibrationArguments& arguments) {
  PipelineOptions options{.quantization = {Q8C_TRY(recipeOf(arguments)), arguments.effort},
                          .backend = arguments.backend,
                          .threads = arguments.threads,
                          .poll = arguments.poll};
  options.extend(arguments.extensions);
  return options;
}

bool asksForQuantizing(const CalibrationArguments& arguments, const PipelineOptions& options) {
  return recipeToJson(options.quantization.recipe) != recipeToJson({}) ||
         !arguments.statistics.empty() || !arguments.savedStatistics.empty();
}

Status checkOptions(const Graph& graph, const CalibrationArguments& arguments,
                    const PipelineOptions& options) {
  if (isQuantized(graph) && asksForQuantizing(arguments, options)) {
    return makeError(
        "the model is quantized already, so recipes and statistics cannot apply; compile the float "
        "model");
  }
  if (isQuantized(graph) && !options.quantization.quantizers.empty())
    printWarning("the model is quantized already, so the plugins' quantizers do not run");
  if (!arguments.recipe.empty() && !isQuantized(graph))
    Q8C_TRY(
        resolveSettings(graph, options.quantization).within(arguments.recipe + ", with the flags"));
  return checkCompilable(graph, options);
}

DataArguments calibrationData(const CalibrationArguments& arguments, const Graph& graph) {
  DataArguments data = arguments.data;
  data.limits.sampling = samplingFor(graph);
  return data;
}

Result<std::vector<Call>> firstCalibrationCalls(const CalibrationArguments& arguments,
                                                const Graph& graph) {
  if (!arguments.hasData()) return std::vector<Call>();
  DataArguments data = calibrationData(arguments, graph);
  if (arguments.batches) {
    arguments.batches->setSampling(data.limits.sampling, printWarning);
    return arguments.batches->firstCalls(graph.signature(), kComparedCalls);
  }
  data.limits.maxFiles = kComparedCalls;
  const SpreadCalls source(LabelledData(Q8C_TRY(DataSet::open(data.path, data.limits))));
  std::vector<Call> calls;
  Q8C_TRY(source.forEachCall(graph.signature(), [&](const CallSource::Item& item) {
    if (calls.size() < kComparedCalls) calls.push_back(item.inputs);
    return Status();
  }));
  return calls;
}

Result<std::vector<Call>> firstCalibrationCalls(const CalibrationArguments& arguments,
                                                const Signature& signature) {
  if (arguments.batches) return arguments.batches->firstCalls(signature, kComparedCalls);
  if (!arguments.hasData()) return std::vector<Call>();
  DataLimits limits = arguments.data.limits;
  limits.maxFiles = kComparedCalls;
  return Q8C_TRY(DataSet::open(arguments.data.path, limits)).firstCalls(signature, kComparedCalls);
}

Result<Statistics> statisticsFor(const Graph& graph, const ModelArguments& model,
                                 const CalibrationArguments& arguments,
                                 const PipelineOptions& options) {
  const bool hasData = arguments.hasData();
  if (isQuantized(graph)) {
    if (hasData)
      printWarning("the model is quantized already, so --calib serves only to measure the error");
    return Statistics();
  }
  std::vector<std::string> taken = arguments.inputFiles();
  taken.insert(taken.end(), {model.path, graph.weightsFile});
  Q8C_TRY(checkOutputFile(arguments.savedStatistics, ".npz", taken));
  if (!hasData && arguments.statistics.empty()) {
    if (!arguments.savedStatistics.empty())
      return makeError("there are no statistics to save; pass --calib");
    if (!options.backend.fp16 && llvm::any_of(graph, computesInFloat)) {
      printWarning(
          "without --calib, products are quantized dynamically where the back end can, and all "
          "else stays in float; about 100 typical samples give a faster and more accurate program");
    }
    return Statistics();
  }

  Statistics statistics = Statistics::startFor(graph);
  for (const std::string& path : arguments.statistics) {
    if (llvm::count(arguments.statistics, path) > 1) return makeError("{}: is given twice", path);
    const Statistics shard = Q8C_TRY(readStatistics(path));
    Q8C_TRY(shard.checkDescribes(graph).within(path));
    Q8C_TRY(statistics.include(shard).within(path));
  }
  if (hasData) {
    Statistics fresh = Q8C_TRY(calibrateOn(arguments, graph, options));
    Q8C_TRY(fresh.include(statistics).within("--calib"));
    statistics = std::move(fresh);
  }
  warnOfOddInputs(graph, statistics);
  if (!arguments.savedStatistics.empty())
    Q8C_TRY(writeStatistics(arguments.savedStatistics, statistics));
  return statistics;
}

}  // namespace q8c::cli
