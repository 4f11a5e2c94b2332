#pragma once

#include "compiler/cli/data_arguments.h"
#include "compiler/search/target_judge.h"
#include "importers/data/calls/batches.h"
#include "q8c/runtime/thread_pool.h"
#include "quantizer/recipe/recipe.h"

namespace q8c::cli {

struct CalibrationArguments {
  DataArguments data;
  /// From Python, in place of the data's path.
  std::shared_ptr<const Batches> batches;
  std::vector<std::string> statistics;
  std::string savedStatistics;

  std::string recipe;
  // These add to the recipe.
  std::optional<Preset> preset;
  Overrides global;
  std::vector<std::string> keepFloat;
  bool int8Inputs = false;
  bool int8Outputs = false;

  Effort effort = Effort::Default;
  BackendOptions backend;
  int threads = ThreadPool::availableCpus();
  std::vector<std::string> plugins;
  /// What they hold.
  Extensions extensions;
  Poll poll;

  [[nodiscard]] bool hasData() const { return batches || !data.path.empty(); }

  /// The files that quantizing reads.
  [[nodiscard]] std::vector<std::string> inputFiles() const {
    std::vector<std::string> files = statistics;
    files.insert(files.end(), plugins.begin(), plugins.end());
    files.insert(files.end(), {data.path, recipe});
    return files;
  }
};

/// What `compile` keeps layers in float for.
struct AccuracyArguments {
  AccuracyTarget target;
  std::string validation;
  /// From Python, in place of that path.
  std::shared_ptr<const Batches> batches;
  std::string labels;
};

}  // namespace q8c::cli
