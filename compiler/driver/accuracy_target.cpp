#include "compiler/driver/accuracy_target.h"

#include <cmath>
#include <filesystem>

#include "compiler/driver/calibration.h"
#include "compiler/cli/console.h"
#include "compiler/cli/inputs.h"
#include "support/messages/formatting.h"
#include "quantizer/recipe/recipe_json.h"
#include "importers/data/calls/spread_calls.h"
#include "support/files.h"

namespace q8c::cli {
namespace {

Result<std::shared_ptr<const CallSource>> openValidation(const Graph& graph,
                                                         const CompileArguments& arguments) {
  const AccuracyArguments& accuracy = arguments.accuracy;
  DataArguments data = calibrationData(arguments.calibration, graph);
  const bool isApart = accuracy.batches || !accuracy.validation.empty();
  if (const auto batches = isApart ? accuracy.batches : arguments.calibration.batches) {
    if (isApart) batches->setSampling(data.limits.sampling, printWarning);
    return batches;
  }
  if (isApart) {
    data.path = accuracy.validation;
    data.limits.maxSamples = 0;
  }
  if (data.path.empty())
    return makeError("an accuracy target needs data to measure on; pass --calib or --validate");
  // Calibration has warned of its own data.
  DataSet samples = Q8C_TRY(isApart ? openData(data) : DataSet::open(data.path, data.limits));
  if (!accuracy.target.needsLabels())
    return std::make_shared<SpreadCalls>(LabelledData(std::move(samples)));
  if (accuracy.labels.empty())
    Q8C_TRY(
        checkSubfoldersAreClasses(samples, graph.signature()).within("--max-drop needs labels"));
  LabelledData labelled = Q8C_TRY(openLabels(std::move(samples), accuracy.labels));
  if (!labelled.hasLabels())
    return makeError("--max-drop needs labels; pass --labels, or images in class subfolders");
  return std::make_shared<SpreadCalls>(std::move(labelled));
}

Status checkReplaceable(const std::string& recipePath) {
  std::error_code ignored;
  if (!std::filesystem::exists(recipePath, ignored) ||
      isFoundRecipe(Q8C_TRY(copyOfFile(recipePath)).bytes))
    return {};
  return makeError(
      "{}: the search would write its recipe here, but this file was written or changed by someone "
      "else; rename it, and pass it with --recipe if it should apply",
      recipePath);
}

}  // namespace

std::string foundRecipePath(const CompileArguments& arguments) {
  if (!arguments.accuracy.target.isSet() || arguments.output.empty()) return "";
  return std::filesystem::path(arguments.output).replace_extension(".recipe.json").string();
}

Status checkAccuracyTarget(const Graph& graph, const CompileArguments& arguments) {
  const AccuracyArguments& accuracy = arguments.accuracy;
  if (!accuracy.labels.empty() && !accuracy.target.needsLabels())
    return makeError("--labels serves only --max-drop");
  if (!accuracy.target.isSet())
    return accuracy.validation.empty() && !accuracy.batches
               ? Status()
               : makeError("--validate serves only --min-sqnr and --max-drop");
  if (std::isnan(accuracy.target.minSqnrDb.value_or(0) + accuracy.target.maxDrop.value_or(0)))
    return makeError("an accuracy target must be a number");
  if (isQuantized(graph))
    return makeError("the model is quantized already; give the float model an accuracy target");
  Q8C_TRY(checkReplaceable(foundRecipePath(arguments)));
  // Its warnings come when the data is opened for use.
  const WarningCapture unheard;
  Q8C_TRY(openValidation(graph, arguments));
  return {};
}

Result<std::string> meetAccuracyTarget(const Graph& reference, const Graph& graph,
                                       const CompileArguments& arguments,
                                       const Statistics& statistics, PipelineOptions& options) {
  TargetJudge judge =
      Q8C_TRY(TargetJudge::create(reference, Q8C_TRY(openValidation(reference, arguments)),
                                  arguments.accuracy.target, options));
  ProgressBar bar("Choosing layers");
  const std::optional<Recipe> found = Q8C_TRY(
      findMixedPrecision(graph, options, statistics, judge, [&](double done) { bar.show(done); }));
  if (!found)
    return makeError(
        "the accuracy target is missed even with every layer in float; lower it, or drop any int8 "
        "inputs and outputs and plugins' passes");
  const size_t added = found->rules.size() - options.quantization.recipe.rules.size();
  options.quantization.recipe = *found;
  const std::string path = foundRecipePath(arguments);
  // Again, since a search takes long enough for an edit.
  Q8C_TRY(checkReplaceable(path));
  if (!path.empty()) Q8C_TRY(writeFile(path, foundRecipeToJson(*found)));
  const std::string figures =
      Q8C_TRY(judge.describe(Q8C_TRY(runPipeline(graph.clone(), options, statistics)).listing));
  return fmt::format("{}, with {} kept in float{}", figures, counted(added, "layer"),
                     path.empty() ? "" : "; the recipe is " + path);
}

}  // namespace q8c::cli
