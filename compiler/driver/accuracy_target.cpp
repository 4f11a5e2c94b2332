#include "compiler/driver/accuracy_target.h"

#include <filesystem>

#include "quantizer/recipe/recipe_json.h"
#include "support/files.h"
#include "support/messages/formatting.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

Status checkReplaceable(const std::string& recipePath) {
  std::error_code ignored;
  if (!std::filesystem::exists(recipePath, ignored) ||
      isFoundRecipe(Q8C_TRY(copyOfFile(recipePath)).bytes))
    return {};
  return optionError(
      "{}: the search would write its recipe here, but this file was written or changed by someone "
      "else; rename it, and pass it with `recipe` if it should apply",
      recipePath);
}

}  // namespace

std::string foundRecipePath(const CompileOptions& options) {
  if (!hasAccuracyTarget(options) || options.output.empty()) return "";
  return std::filesystem::path(options.output).replace_extension(".recipe.json").string();
}

Result<std::vector<MethodSource>> openValidation(const Module& model,
                                                 std::span<const Feed> calibration, Job& job) {
  const CompileOptions& options = job.options;
  const bool isApart = !options.validate.empty();
  if (!options.labels.empty() && !needsLabels(options))
    return optionError("`labels` serves only `max_drop`");
  std::vector<MethodSource> sources;
  if (!hasAccuracyTarget(options)) {
    if (isApart) return optionError("`validate` serves only `min_sqnr` and `max_drop`");
    return sources;
  }
  if (isQuantized(model))
    return makeError("the model is quantized already; give the float model an accuracy target");
  Q8C_TRY(checkReplaceable(foundRecipePath(options)));

  const std::vector<Feed> own =
      Q8C_TRY(Feed::of(options.validate, Feed::Purpose::Validation, model, job));
  const std::span<const Feed> feeds = isApart ? own : calibration;
  if (feeds.empty())
    return optionError(
        "an accuracy target needs data to measure on; pass `calibration` or `validate`");
  if (feeds.size() > 1 && !options.labels.empty())
    return optionError("`labels` go with one set of data; give that alone in `validate`");
  // Calibration warns of its own data.
  const Warn warnOfData = isApart ? job.warner() : Warn();
  for (const Feed& feed : feeds) {
    sources.push_back(
        {feed.method,
         Q8C_TRY(needsLabels(options) ? feed.openLabelled(options.labels, warnOfData, job.warner())
                                      : feed.open(warnOfData))});
  }
  return sources;
}

Result<std::string> meetAccuracyTarget(const Module& reference, const Module& model,
                                       std::vector<MethodSource> validation,
                                       const std::vector<Statistics>& statistics, Job& job) {
  TargetJudge judge = Q8C_TRY(TargetJudge::create(reference, std::move(validation), job.options));
  const Progress progress(job, "Choosing layers");
  const std::optional<Recipe> found = Q8C_TRY(findMixedPrecision(
      model, job.pipeline, statistics, judge, [&](double done) { progress.show(done); }));
  if (!found)
    return makeError(
        "the accuracy target is missed even with every layer in float; lower it, or drop any int8 "
        "inputs and outputs and plugins' passes");
  Recipe& recipe = job.pipeline.quantization.recipe;
  const size_t added = found->rules.size() - recipe.rules.size();
  recipe = *found;
  const std::string path = foundRecipePath(job.options);
  // Again, since a search takes long enough for an edit.
  Q8C_TRY(checkReplaceable(path));
  if (!path.empty()) Q8C_TRY(writeFile(path, foundRecipeToJson(recipe)));
  const std::string figures =
      Q8C_TRY(judge.describe(Q8C_TRY(runPipeline(model.clone(), job.pipeline, statistics))));
  return fmt::format("{}, with {} kept in float{}", figures, counted(added, "layer"),
                     path.empty() ? "" : "; the recipe is " + path);
}

}  // namespace q8c
