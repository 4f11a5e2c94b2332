#include "compiler/driver/job.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "compiler/extension_checks.h"
#include "importers/data/formats/text_file.h"
#include "q8c/runtime/thread_pool.h"
#include "quantizer/recipe/recipe_json.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

Status checkWithin(std::string_view option, double value, double least, double most) {
  if (value >= least && value <= most) return {};
  return makeError("{} is {}, but must be from {} to {}", spellOption(option), value, least, most);
}

Status checkNumbers(const CompileOptions& options) {
  Q8C_TRY(checkWithin("threads", options.threads, 0, ThreadPool::kMaxThreads));
  Q8C_TRY(checkWithin("batch", static_cast<double>(options.batch), 0, kMaxElements));
  Q8C_TRY(checkWithin("max_samples", static_cast<double>(options.maxSamples), 0, kMaxElements));
  if (std::isnan(options.minSqnr.value_or(0) + options.maxDrop.value_or(0)))
    return makeError("an accuracy target must be a number");
  Q8C_TRY(checkWithin("min_sqnr", options.minSqnr.value_or(0), 0, 200));
  if (options.metric && !options.maxDrop)
    return optionError("`metric` needs `max_drop`: how far below the float model it may score");
  if (!options.metric) {
    Q8C_TRY(checkWithin("max_drop", options.maxDrop.value_or(0), 0, 100));
  } else if (*options.maxDrop < 0 || std::isinf(*options.maxDrop)) {
    return optionError("`max_drop` is {}, but must be finite and not negative", *options.maxDrop);
  }
  return options.images.check();
}

Result<Recipe> readRecipe(const CompileOptions& options) {
  if (options.recipeFile.empty())
    return options.recipe.empty() ? Recipe() : parseRecipe(options.recipe).within("the recipe");
  if (!options.recipe.empty()) return makeError("give a recipe as text or as a file, not both");
  return parseRecipe(Q8C_TRY(readText(options.recipeFile)).bytes).within(options.recipeFile);
}

Result<Recipe> recipeOf(const CompileOptions& options) {
  Recipe recipe = Q8C_TRY(readRecipe(options));
  recipe.preset = options.preset.value_or(recipe.preset);
  if (options.mode) recipe.global.set(&Settings::mode, *options.mode);
  if (!options.observer.empty()) recipe.global.set(&Settings::observer, options.observer);
  if (options.weightBits != 0) recipe.global.set(&Settings::weightBits, options.weightBits);
  if (options.activationBits != 0)
    recipe.global.set(&Settings::activationBits, options.activationBits);
  if (options.symmetric) recipe.global.set(&Settings::activations, Scheme::Symmetric);
  if (options.perTensor) recipe.global.set(&Settings::granularity, Granularity::PerTensor);
  for (const std::string& pattern : options.keepFloat)
    recipe.rules.push_back(Rule::keepFloat(Selector::Any, pattern));
  if (options.int8Inputs) recipe.int8Inputs = {"*"};
  if (options.int8Outputs) recipe.int8Outputs = {"*"};
  return recipe;
}

}  // namespace

Result<std::unique_ptr<Job>> Job::start(const CompileOptions& options,
                                        std::vector<Data> calibration) {
  Q8C_TRY(checkNumbers(options));
  Extensions extensions = options.extensions;
  Q8C_TRY(checkExtensions(extensions));
  for (const std::string& path : options.loadPlugin) Q8C_TRY(extensions.loadPlugin(path));

  auto job = std::make_unique<Job>(Job{options, std::move(calibration)});
  const std::string backend = options.backend.empty()
                                  ? backendForFile(options.output, extensions.backends)
                                  : options.backend;
  job->pipeline = {.quantization = {Q8C_TRY(recipeOf(options)), options.effort},
                   .backend = {backend, options.target, options.fp16},
                   .threads = std::max(options.threads, 1),
                   .poll = options.listener.poll};
  job->pipeline.maxShapes = options.maxShape;
  job->pipeline.extend(extensions);
  job->backend = Q8C_TRY(makeBackend(job->pipeline.backend));
  job->inputFiles = inputFilesOf(options, job->calibration);
  return job;
}

void Job::warn(const std::string& message) {
  warnings.push_back(message);
  if (options.listener.warn) options.listener.warn(message);
}

bool Job::asksForQuantizing() const {
  return recipeToJson(pipeline.quantization.recipe) != recipeToJson({}) ||
         !options.statistics.empty() || !options.saveStatistics.empty();
}

Status Job::checkSuits(const Module& model) {
  if (isQuantized(model) && asksForQuantizing()) {
    return makeError(
        "the model is quantized already, so recipes and statistics cannot apply; compile the float "
        "model");
  }
  if (isQuantized(model) && !pipeline.quantization.quantizers.empty())
    warn("the model is quantized already, so the plugins' quantizers do not run");
  for (const Function& function : model.functions) {
    if (options.recipeFile.empty()) break;
    Q8C_TRY(resolveSettings(function.graph, pipeline.quantization)
                .within(options.recipeFile + ", with the other options"));
  }
  return checkCompilable(model, pipeline);
}

std::vector<std::string> inputFilesOf(const CompileOptions& options,
                                      const std::vector<Data>& calibration) {
  std::vector<std::string> files{options.recipeFile, options.labels};
  llvm::append_range(files, options.statistics);
  llvm::append_range(files, options.loadPlugin);
  for (const Data& data : calibration) files.push_back(data.path);
  for (const Data& data : options.validate) files.push_back(data.path);
  return files;
}

bool isQuantized(const Module& model) {
  return llvm::all_of(model.functions, [](const Function& f) { return isQuantized(f.graph); });
}

}  // namespace q8c
