#pragma once

#include <memory>
#include <span>

#include "q8c/runtime/buffer.h"
#include "q8c/runtime/thread_pool.h"
#include "runtime/execution/executable.h"
#include "runtime/execution/schedule/work_times.h"
#include "runtime/execution/states.h"

namespace q8c {

struct InnerWatcher;

namespace schedule {
class Stages;
struct Stage;
struct Schedule;
}  // namespace schedule

/// Whether a call may go on when a static scale cuts off a large part of an input. Measuring a
/// program's error allows that, and a user's calls do so only on request.
enum class Clipping : uint8_t { Allowed, Fails };

/// Runs one method for a Session, with the means to watch a run.
class Q8C_PRIVATE_EXPORT Executor {
 public:
  /// Sees a step's result right after it is computed.
  using StepWatcher = FunctionRef<void(size_t step, const TensorView& result)>;

  /// Hears of the steps that just ran as one. The part that several steps share has none.
  using StageWatcher = FunctionRef<void(std::span<const size_t> steps)>;

  /// What the executors of one session have in common.
  struct Shared {
    explicit Shared(int threads) : pool(threads) {}

    ThreadPool pool;
    States states;
    size_t runningStep = 0;
    /// Of a loop with a condition. q8c's own made-up inputs and candidates may never meet that, and
    /// beyond `allowed` the call fails.
    struct {
      int64_t allowed = kUnbounded;
      int64_t most = 0;
    } iterations;
  };

  Executor(std::shared_ptr<const Executable> program, std::shared_ptr<Shared> shared,
           Clipping clipping);
  explicit Executor(std::shared_ptr<const Executable> program, int threads = 1,
                    Clipping clipping = Clipping::Allowed)
      : Executor(std::move(program), std::make_shared<Shared>(threads), clipping) {}
  ~Executor();

  /// With a watcher no steps are fused, and the outputs are the same. It sees a step in a body as
  /// often as that runs. `inner` sees inside runningStep().
  Result<std::span<const TensorView>> run(std::span<const TensorView> inputs,
                                          StepWatcher watch = {},
                                          const InnerWatcher* inner = nullptr);
  /// Runs as without a watcher, for timing.
  Result<std::span<const TensorView>> profile(std::span<const TensorView> inputs,
                                              StageWatcher watch, WorkTimes times = {});

  Result<std::span<const TensorView>> runInto(std::span<const TensorView> inputs,
                                              std::span<const Buffer> outputs,
                                              StageWatcher watch = {});
  Result<std::span<const TensorView>> outputsFor(std::span<const TensorView> inputs);
  void reset();

  /// How much of the step's result the last run computed: less than 1 if a slice needs no more.
  [[nodiscard]] double shareOf(size_t step) const;

  [[nodiscard]] size_t runningStep() const { return shared_->runningStep; }
  [[nodiscard]] const Executable& program() const { return *program_; }
  [[nodiscard]] size_t arenaBytes() const;

 private:
  friend class flow::FlowRunner;

  struct Request {
    /// With it, nothing is fused.
    StepWatcher see{};
    StageWatcher watch{};
    const InnerWatcher* inner = nullptr;
    std::optional<std::span<const Buffer>> outputs{};
    WorkTimes times{};
  };

  /// What a block needs to know of its method's call.
  struct Call {
    std::span<const TensorView> inputs;
    const Request& request;
    /// Null if what it overwrites need not survive a failure.
    Journal* journal;
  };

  /// `sizes` are the values of a block's symbols. A method's follow from its inputs.
  [[nodiscard]] Q8C_UNEXPORTED Result<Bindings> bind(std::span<const TensorView> inputs,
                                                     const Ints& sizes) const;
  [[nodiscard]] Q8C_UNEXPORTED Result<schedule::Schedule> scheduleFor(
      std::span<const TensorView> inputs, const Ints& sizes) const;
  /// Brings the plan for these sizes to the front, and makes it unless it is among the recent.
  Q8C_UNEXPORTED Status choosePlan(std::span<const TensorView> inputs, bool fuses,
                                   const Ints& sizes = {});
  /// Gives the plan at the front its memory.
  Q8C_UNEXPORTED Status placePlan();
  Q8C_UNEXPORTED Result<std::span<const TensorView>> runStages(std::span<const TensorView> inputs,
                                                               const Request& request);
  /// Gives the inputs again, with copies of those that lie in memory which a run overwrites.
  Q8C_UNEXPORTED std::span<const TensorView> secure(std::span<const TensorView> inputs);
  Q8C_UNEXPORTED std::span<const TensorView> typesOfOutputs();
  Q8C_UNEXPORTED Result<std::span<const TensorView>> runBlock(std::span<const TensorView> inputs,
                                                              const Ints& sizes, const Call& call);
  Q8C_UNEXPORTED Status runPlan(const Call& call);
  Q8C_UNEXPORTED Status runStage(schedule::Stage& stage, const Call& call);
  Q8C_UNEXPORTED void deliver(std::span<const Buffer> buffers);
  /// In a forked child, goes on with the same program on the CPU.
  Q8C_UNEXPORTED Status leaveLostDevice();

  std::shared_ptr<const Executable> program_;
  std::shared_ptr<Shared> shared_;
  Clipping clipping_;
  /// Set for a method with control, whose blocks have the plans.
  std::unique_ptr<flow::FlowRunner> flow_;
  /// The latest first.
  std::vector<std::unique_ptr<schedule::Stages>> plans_;
  bool isPlaced_ = false;
  std::vector<TensorView> inputs_;
  std::vector<Tensor> copiedInputs_;
  std::vector<TensorView> outputs_;
  std::vector<TensorView> outputTypes_;
  std::vector<Tensor*> states_;
  Journal journal_;
  std::shared_ptr<std::byte> arena_;
  size_t arenaCapacity_ = 0;
  /// The most that a plan has needed.
  size_t arenaBytes_ = 0;
};

}  // namespace q8c
