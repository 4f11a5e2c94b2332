#pragma once

#include "compiler/pipeline.h"
#include "importers/data/calls/call_source.h"
#include "q8c/compiler/options.h"

namespace q8c {

inline bool hasAccuracyTarget(const CompileOptions& options) {
  return options.minSqnr || options.maxDrop;
}

inline bool needsLabels(const CompileOptions& options) {
  return options.maxDrop && !options.metric;
}

/// The calls of the method at a position.
struct MethodSource {
  size_t method;
  std::shared_ptr<const CallSource> calls;
};

/// Holds programs against the float model, for the options' accuracy target.
class TargetJudge {
 public:
  /// Runs the float model, once for all programs. The options must outlive the judge.
  static Result<TargetJudge> create(const Module& model, std::vector<MethodSource> data,
                                    const CompileOptions& options);

  /// About by how many dB the program's error could grow. It is negative if the target is missed.
  Result<double> marginDb(std::span<const CompiledMethod> program);
  /// Of the last program, as in "SQNR 35.2 dB, top-1 79.9% against 80.1% in float".
  [[nodiscard]] std::string describe() const;

 private:
  struct Score {
    /// That of the worst float output.
    double sqnrDb = INFINITY;
    /// In percent, or the metric.
    double accuracy = 0;
    /// Of the labelled predictions: how many are not the float model's.
    int64_t changed = 0;
    int64_t predictions = 0;
  };
  using Visitor = FunctionRef<Status(size_t method, const Call& inputs, Labels labels)>;

  TargetJudge(std::vector<MethodSource> data, const CompileOptions& options)
      : data_(std::move(data)), options_(options) {}

  [[nodiscard]] Status forEachCall(Visitor visit) const;
  [[nodiscard]] Result<Score> scoreOf(std::span<const CompiledMethod> program) const;
  [[nodiscard]] Result<double> metricOf(Executable::Methods program) const;

  std::vector<MethodSource> data_;
  const CompileOptions& options_;
  std::vector<Signature> signatures_;
  /// The float outputs of as many calls as fit in memory.
  std::vector<Call> expected_;
  /// For each call, the float model's class wherever there is a label.
  std::vector<Ints> answers_;
  double floatAccuracy_ = 0;
  Score last_;
};

}  // namespace q8c
