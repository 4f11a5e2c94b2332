#pragma once

#include "compiler/backends.h"
#include "compiler/cli/data_arguments.h"
#include "quantizer/recipe.h"
#include "runtime/thread_pool.h"

namespace q8c::cli {

struct CalibrationArguments {
  DataArguments data;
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

  /// The files that quantizing reads.
  [[nodiscard]] std::vector<std::string> inputFiles() const {
    std::vector<std::string> files = statistics;
    files.insert(files.end(), {data.path, recipe});
    return files;
  }
};

/// What `compile` keeps layers in float for.
struct AccuracyArguments {
  std::optional<double> minSqnrDb;
  std::optional<double> maxDropPoints;
  std::string validation;
  std::string labels;

  [[nodiscard]] bool hasTarget() const { return minSqnrDb || maxDropPoints; }
};

}  // namespace q8c::cli
