#pragma once

#include "compiler/search/mixed_precision.h"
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

struct MethodCall {
  size_t method;
  Call inputs;
};

/// Holds programs against the float model, for the options' accuracy target.
class TargetJudge final : public Judge {
 public:
  /// Runs the float model, once for all programs. The options must outlive the judge.
  static Result<TargetJudge> create(const Module& model, std::vector<MethodSource> data,
                                    const CompileOptions& options);

  Result<double> noiseOf(std::span<const CompiledMethod> program) override;
  Result<bool> accepts(std::span<const CompiledMethod> program) override;
  /// As in "SQNR 35.2 dB, top-1 79.9% against 80.1%".
  Result<std::string> describe(std::span<const CompiledMethod> program);

 private:
  struct Score {
    /// That of the worst float output.
    double sqnrDb;
    /// In percent, or the metric.
    double accuracy;
  };
  using Visitor = FunctionRef<Status(size_t method, const Call& inputs, Labels labels)>;

  TargetJudge(std::vector<MethodSource> data, const CompileOptions& options)
      : data_(std::move(data)), options_(options) {}

  [[nodiscard]] Status forEachCall(Visitor visit) const;
  [[nodiscard]] Result<Score> scoreOf(std::span<const CompiledMethod> program, bool isProbe) const;
  [[nodiscard]] Result<double> metricOf(Executable::Methods program) const;

  std::vector<MethodSource> data_;
  const CompileOptions& options_;
  std::vector<Signature> signatures_;
  /// The very first calls of each method, and what the float model gives when they alone are made.
  std::vector<MethodCall> probes_;
  std::vector<Call> ofProbes_;
  /// The float outputs of as many calls as fit in memory.
  std::vector<Call> expected_;
  double floatAccuracy_ = 0;
};

}  // namespace q8c
