#pragma once

#include "compiler/search/blame.h"
#include "compiler/search/rungs.h"

namespace q8c {

/// Raises the precision of layers until the judge is content. Each round compiles the model, judges
/// it, and takes the steps that remove the most error for the least time. A round costs a fixed
/// number of runs, and they climb ever faster, so the whole is about linear in the layers.
class Ladder {
 public:
  /// By how many dB a program exceeds the user's accuracy target.
  using TargetMargin = std::function<Result<double>(std::span<const CompiledMethod> program)>;

  struct Outcome {
    std::vector<CompiledMethod> program;
    Verdict verdict;
    bool meetsTarget = true;
  };

  /// The model must outlive it. A layer whose settings the recipe changed stays as it
  /// is, except that it may go to float for a target.
  static Result<Ladder> create(const Module& model, PipelineOptions options);

  [[nodiscard]] bool hasFreeLayers() const;

  enum class Attempt : uint8_t {
    /// With statistics that lack the judge's samples. A narrow miss is left to the next attempt,
    /// which learns from more data.
    Rehearsal,
    /// There was no rehearsal.
    First,
    /// It climbs only as far as it must.
    Later,
  };

  /// Goes on from where it stands. The first attempt that has to climb goes on to a comfortable
  /// margin, and then takes further steps that gain much for little time.
  Result<Outcome> climb(const Judge& judge, const std::vector<Statistics>& statistics, Attempt kind,
                        const TargetMargin& target = {});

  /// Lets weights be rounded for faster kernels, at the cost of about half of what a program with
  /// this verdict on samples can spare. A climb takes that back before it raises any layer. Says
  /// whether there was any.
  bool spendMargin(const Verdict& verdict);

  /// The user's, with a rule for each layer that climbed.
  [[nodiscard]] Recipe recipe() const;

 private:
  struct Step;
  struct Plan;
  /// By method and source op.
  using Layers = std::vector<std::vector<Layer>>;

  Ladder(const Module& model, PipelineOptions options)
      : model_(&model), options_(std::move(options)) {}

  Result<Outcome> attempt(const std::vector<Statistics>& statistics) const;
  Result<Blame> blame(Outcome& outcome, size_t trial, const std::vector<Statistics>& statistics);
  [[nodiscard]] std::vector<Step> stepsFor(const Blame& blame, const Plan& plan) const;
  /// Says whether it found any that are worth taking.
  bool takeSteps(const Blame& blame, const Plan& plan, size_t trial);
  void take(const Step& step, const Blame& blame, size_t trial);
  /// Gives 8 bits to the few weights that lose far more by having 4 than their size would suggest.
  bool widenSensitiveLayers(const Blame& blame);
  /// The last resort. Says whether any layer was not in float yet.
  bool floatAll();
  /// Once layers have climbed, that is the margin with comfort.
  [[nodiscard]] double marginToKeep(const Verdict& verdict) const;
  Result<Outcome> polish(Outcome outcome, const std::vector<Statistics>& statistics);

  const Module* model_;
  /// That of the current climb.
  const Judge* judge_ = nullptr;
  PipelineOptions options_;
  Layers layers_;
  /// In the same order.
  std::vector<std::vector<bool>> isFree_;
  /// Of the whole model before any climbing, and what that has added.
  double time_ = 0;
  double addedTime_ = 0;
  bool mayBoundLanes_ = false;
  double laneTolerance_ = 0;
};

}  // namespace q8c
