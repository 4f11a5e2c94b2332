#pragma once

#include "compiler/pipeline.h"
#include "importers/data/calls/calls.h"
#include "q8c/compiler/options.h"

namespace q8c {

/// The user's options, checked and resolved, and the way back to the user.
class Job {
 public:
  /// Loads the plugins and reads the recipe. The options must outlive the job.
  static Result<std::unique_ptr<Job>> start(const CompileOptions& options,
                                            std::vector<Data> calibration);

  void warn(const std::string& message);
  [[nodiscard]] Warn warner() {
    return [this](const std::string& message) { warn(message); };
  }

  /// Whether there is a recipe, or statistics to read or write.
  [[nodiscard]] bool asksForQuantizing() const;
  /// Fails if the options cannot apply to the model.
  [[nodiscard]] Status checkSuits(const Module& model);

  const CompileOptions& options;
  std::vector<Data> calibration;
  PipelineOptions pipeline{};
  std::shared_ptr<const Backend> backend{};
  /// The files that it reads, which no output may replace.
  std::vector<std::string> inputFiles{};
  std::vector<std::string> warnings{};
};

/// Tells the listener of one task, and of its end.
class Progress {
 public:
  Progress(const Job& job, std::string_view task) : listener_(job.options.listener), task_(task) {
    show(0);
  }
  ~Progress() {
    task_ = {};
    show(1);
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(double done) const {
    if (listener_.progress) listener_.progress(task_, done);
  }

 private:
  const Listener& listener_;
  std::string_view task_;
};

/// The files that these options and this data name for reading.
std::vector<std::string> inputFilesOf(const CompileOptions& options,
                                      const std::vector<Data>& calibration);

/// Whether every function is.
bool isQuantized(const Module& model);

}  // namespace q8c
