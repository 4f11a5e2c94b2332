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
                                                 std::span<const Feed> calibration,
                                                 std::span<const Feed> validation, Job& job) {
  const CompileOptions& options = job.options;
  const bool isApart = !options.validate.empty();
  if (!options.labels.empty() && !needsLabels(options))
    return optionError("`labels` serves only `max_drop`");
  std::vector<MethodSource> sources;
  if (!hasAccuracyTarget(options)) return sources;
  if (isQuantized(model))
    return makeError("the model is quantized already; give the float model an accuracy target");
  Q8C_TRY(checkReplaceable(foundRecipePath(options)));

  const std::span<const Feed> feeds = isApart ? validation : calibration;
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

Result<std::string> saveFoundRecipe(const Job& job) {
  const std::string path = foundRecipePath(job.options);
  if (path.empty()) return std::string();
  // Again, since a search takes long enough for an edit.
  Q8C_TRY(checkReplaceable(path));
  Q8C_TRY(writeFile(path, foundRecipeToJson(job.pipeline.quantization.recipe)));
  return "; the recipe is " + path;
}

}  // namespace q8c
