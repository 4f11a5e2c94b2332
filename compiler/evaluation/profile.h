#pragma once

#include "compiler/evaluation/latency.h"

namespace q8c {

/// Times the stages of a session's calls. Steps that share a stage divide its time as they worked.
class Profiler {
 public:
  static Result<Profiler> create(Executor& session, std::span<const TensorView> inputs);

  Status timeCall();
  void report(Latency& latency) const;

 private:
  struct Stage {
    StageTime description;
    /// It ends in the index after the last step, for work that is no step's own.
    std::vector<size_t> steps;
    std::vector<double> times{};
    /// For each of `steps`.
    std::vector<double> work{};
  };

  Profiler(Executor& session, std::span<const TensorView> inputs)
      : session_(session), inputs_(inputs), work_(session.program().listing().steps.size() + 1) {}

  Status describeSteps();
  /// The stage that has just run, which it describes when it first meets it.
  Stage& stageOf(std::span<const size_t> steps);
  void describeStage(std::span<const size_t> steps);

  Executor& session_;
  std::span<const TensorView> inputs_;
  std::vector<std::atomic<int64_t>> work_;
  /// In the same order, and without times.
  std::vector<KindTime> kindOfStep_;
  std::vector<Stage> stages_;
  /// By their first steps. One without steps goes by the last before it, and its distance.
  std::map<std::pair<size_t, size_t>, size_t> places_;
  std::pair<size_t, size_t> latest_;
};

}  // namespace q8c
