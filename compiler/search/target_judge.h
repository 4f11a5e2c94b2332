#pragma once

#include "compiler/search/mixed_precision.h"
#include "importers/data/calls/call_source.h"

namespace q8c {

struct AccuracyTarget {
  std::optional<double> minSqnrDb{};
  /// Points of top-1 accuracy, or units of the metric if there is one.
  std::optional<double> maxDrop{};
  /// The user's own score for a program; higher is better.
  std::function<double(std::shared_ptr<const Executable> program)> metric{};

  [[nodiscard]] bool isSet() const { return minSqnrDb || maxDrop; }
  [[nodiscard]] bool needsLabels() const { return maxDrop && !metric; }
};

/// Holds programs against the float model on a set of data.
class TargetJudge final : public Judge {
 public:
  /// Runs the float model, once for all programs.
  static Result<TargetJudge> create(const Graph& model, std::shared_ptr<const CallSource> data,
                                    AccuracyTarget target, const PipelineOptions& options);

  Result<double> noiseOf(const Listing& program) override;
  Result<bool> accepts(const Listing& program) override;
  /// As in "SQNR 35.2 dB, top-1 79.9% against 80.1%".
  Result<std::string> describe(const Listing& program);

 private:
  struct Score {
    /// That of the worst float output.
    double sqnrDb;
    /// In percent, or the metric.
    double accuracy;
  };

  TargetJudge(Signature signature, std::shared_ptr<const CallSource> data, AccuracyTarget target,
              const PipelineOptions& options)
      : signature_(std::move(signature)),
        data_(std::move(data)),
        target_(std::move(target)),
        threads_(options.threads),
        poll_(options.poll) {}

  [[nodiscard]] Result<Score> scoreOf(const Listing& listing, bool isProbe) const;
  [[nodiscard]] Result<double> metricOf(std::shared_ptr<const Executable> program) const;

  Signature signature_;
  std::shared_ptr<const CallSource> data_;
  AccuracyTarget target_;
  int threads_;
  Poll poll_;
  /// The inputs of the very first calls, and the float outputs of as many as fit in memory.
  std::vector<Call> probes_;
  std::vector<Call> expected_;
  double floatAccuracy_ = 0;
};

}  // namespace q8c
