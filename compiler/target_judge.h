#pragma once

#include "compiler/mixed_precision.h"
#include "importers/data/labelled_data.h"

namespace q8c {

struct AccuracyTarget {
  std::optional<double> minSqnrDb;
  std::optional<double> maxDropPoints;
};

/// Holds programs against the float model on a set of data.
class TargetJudge final : public Judge {
 public:
  /// Runs the float model, once for all programs.
  static Result<TargetJudge> create(const Graph& model, LabelledData data, AccuracyTarget target,
                                    int threads);

  Result<double> noiseOf(const Listing& program) override;
  Result<bool> accepts(const Listing& program) override;
  /// As in "SQNR 35.2 dB, top-1 79.9% against 80.1%".
  Result<std::string> describe(const Listing& program);

 private:
  struct Score {
    /// That of the worst float output.
    double sqnrDb;
    double accuracy;
  };

  TargetJudge(Signature signature, LabelledData data, AccuracyTarget target, int threads)
      : signature_(std::move(signature)),
        data_(std::move(data)),
        target_(target),
        threads_(threads) {}

  [[nodiscard]] Result<Score> scoreOf(const Listing& program, bool isProbe) const;

  Signature signature_;
  LabelledData data_;
  AccuracyTarget target_;
  int threads_;
  /// The inputs of the very first calls, and the float outputs of as many as fit in memory.
  std::vector<Call> probes_;
  std::vector<Call> expected_;
  double floatAccuracy_ = 0;
};

}  // namespace q8c
