#pragma once

#include <memory>
#include <span>

#include "q8c/runtime/buffer.h"
#include "q8c/runtime/thread_pool.h"
#include "runtime/execution/executable.h"

namespace q8c {

namespace schedule {
class Stages;
struct Stage;
struct Schedule;
}  // namespace schedule

/// Whether a call may go on when a static scale cuts off a large part of an input. Measuring a
/// program's error allows that, and a user's calls do so only on request.
enum class Clipping : uint8_t { Allowed, Fails };

/// What is behind a Session, with the means to watch a run.
class Executor {
 public:
  /// Sees a step's result right after it is computed.
  using StepWatcher = FunctionRef<void(size_t step, const TensorView& result)>;

  /// Hears of the steps that just ran as one. The part that several steps share has none.
  using StageWatcher = FunctionRef<void(std::span<const size_t> steps)>;

  explicit Executor(std::shared_ptr<const Executable> program, int threads = 1,
                    Clipping clipping = Clipping::Allowed);
  ~Executor();

  /// With a watcher no steps are fused, and the outputs are the same.
  Result<std::span<const TensorView>> run(std::span<const TensorView> inputs,
                                          StepWatcher watch = {});
  /// Runs as without a watcher, for timing.
  Result<std::span<const TensorView>> profile(std::span<const TensorView> inputs,
                                              StageWatcher watch);

  Result<std::span<const TensorView>> runInto(std::span<const TensorView> inputs,
                                              std::span<const Buffer> outputs,
                                              StageWatcher watch = {});
  Result<std::span<const TensorView>> outputsFor(std::span<const TensorView> inputs);
  void reset();

  /// How much of the step's result the last run computed: less than 1 if a slice needs no more.
  [[nodiscard]] double shareOf(size_t step) const;

  [[nodiscard]] const Executable& program() const { return *program_; }
  [[nodiscard]] size_t arenaBytes() const { return arenaBytes_; }

 private:
  /// An output may alias `current`, so the next value is written beside it.
  struct StateBuffers {
    Tensor current;
    Tensor spare;
  };

  [[nodiscard]] bool isPlannedFor(std::span<const TensorView> inputs, bool fuses) const;
  [[nodiscard]] Result<schedule::Schedule> scheduleFor(std::span<const TensorView> inputs) const;
  Status plan(std::span<const TensorView> inputs, bool fuses);
  Result<std::span<const TensorView>> runStages(
      std::span<const TensorView> inputs, bool fuses, StageWatcher watch,
      std::optional<std::span<const Buffer>> outputs = {});
  /// Gives the inputs again, with copies of those that lie in memory which a run overwrites.
  std::span<const TensorView> secure(std::span<const TensorView> inputs);
  std::span<const TensorView> typesOfOutputs(std::span<const TensorView> values);
  Status runStage(schedule::Stage& stage, std::span<const TensorView> inputs);
  void updateStates();
  /// In a forked child, goes on with the same program on the CPU.
  Status leaveLostDevice();

  std::shared_ptr<const Executable> program_;
  ThreadPool pool_;
  Clipping clipping_;
  /// Null until a plan succeeds.
  std::unique_ptr<schedule::Stages> stages_;
  bool fuses_ = false;
  std::vector<TensorView> inputs_;
  std::vector<Tensor> copiedInputs_;
  std::vector<TensorView> outputs_;
  std::vector<TensorView> outputTypes_;
  std::vector<StateBuffers> states_;
  std::shared_ptr<std::byte> arena_;
  size_t arenaBytes_ = 0;
};

}  // namespace q8c
