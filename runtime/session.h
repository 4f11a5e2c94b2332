#pragma once

#include <memory>
#include <span>

#include "runtime/program.h"
#include "runtime/thread_pool.h"

namespace q8c {

/// The memory, state and threads that run a program, for one caller at a time. New input sizes
/// replan the arena; at unchanged sizes a run allocates nothing.
class Session {
 public:
  /// Sees a step's result right after it is computed.
  using StepWatcher = FunctionRef<void(size_t step, const TensorView& result)>;

  explicit Session(std::shared_ptr<const Program> program, int threads = 1);

  /// The outputs stay valid until the next run, and as long as the inputs do. A run that fails
  /// leaves the state as it was.
  Result<std::span<const TensorView>> run(std::span<const TensorView> inputs,
                                          StepWatcher watch = {});

  [[nodiscard]] const Program& program() const { return *program_; }
  [[nodiscard]] size_t arenaBytes() const { return arenaBytes_; }

 private:
  /// A step at the current sizes.
  struct PlannedStep {
    Op op;
    std::vector<TensorView> inputs;
    size_t scratchBytes = 0;
    std::byte* scratch = nullptr;
    std::byte* result = nullptr;
  };

  /// An output may alias `current`, so the next value is written beside it.
  struct StateBuffers {
    Tensor current;
    Tensor spare;
  };

  [[nodiscard]] bool isPlannedFor(std::span<const TensorView> inputs) const;
  Status plan(std::span<const TensorView> inputs);
  Status planStep(size_t index, const Bindings& bindings);
  Status placeBuffers();
  Status runStep(size_t index);
  void updateStates();

  std::shared_ptr<const Program> program_;
  ThreadPool pool_;
  bool planned_ = false;
  std::vector<TensorView> values_;
  std::vector<PlannedStep> steps_;
  std::vector<TensorView> outputs_;
  std::vector<StateBuffers> states_;
  std::shared_ptr<std::byte> arena_;
  size_t arenaBytes_ = 0;
};

}  // namespace q8c
