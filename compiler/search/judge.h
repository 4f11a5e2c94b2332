#pragma once

#include "compiler/pipeline.h"
#include "compiler/search/trials.h"

namespace q8c {

/// Whether a product gives the output, so that the largest of each row is likely to be the answer.
bool holdsScores(const Node& output);

struct Verdict {
  /// By trial, method and output.
  std::vector<std::vector<std::vector<Closeness>>> found;

  /// The judge is content from 0 on.
  [[nodiscard]] double marginDb(size_t trial, bool withComfort = false) const;
  [[nodiscard]] size_t worstTrial(bool withComfort = false) const;
  [[nodiscard]] double marginDb() const {
    return found.empty() ? INFINITY : marginDb(worstTrial());
  }
};

/// Holds programs against their float model.
class Judge {
 public:
  /// Runs the model, once for all programs. It drops the calls of a probe that the model rejects or
  /// has no finite answer to.
  static Result<Judge> create(const Module& model, std::vector<Trial> trials,
                              const PipelineOptions& options);

  [[nodiscard]] const std::vector<Trial>& trials() const { return trials_; }
  [[nodiscard]] bool hasSamples() const { return !trials_.empty() && trials_[0].isReal; }

  /// Runs the program on q8c's executor, whose int8 arithmetic is that of the back end.
  [[nodiscard]] Result<Verdict> assess(std::span<const CompiledMethod> program) const;

  /// A call of a trial, and how a program errs on it.
  struct Exhibit {
    /// Among the trial's calls.
    size_t index;
    /// What the verdict found, in the units that the seeds give.
    double loss;
    /// Gives those of each float output, for a BackwardPass.
    std::function<Call()> seeds;
  };
  /// The worst first. They last as long as the judge and the verdict.
  [[nodiscard]] std::vector<Exhibit> exhibits(const Verdict& verdict, size_t trial) const;

 private:
  /// By method and output.
  using Gauges = std::vector<std::vector<OutputGauge>>;

  Judge(int threads, Poll poll) : threads_(threads), poll_(std::move(poll)) {}

  int threads_;
  Poll poll_;
  int64_t allowedIterations_ = kIterationsOfTrial;
  std::vector<Signature> signatures_;
  std::vector<Trial> trials_;
  std::vector<Gauges> gauges_;
};

}  // namespace q8c
