#pragma once

#include "runtime/execution/executor.h"
#include "runtime/execution/flow/flow.h"

namespace q8c::flow {

/// Runs a method's loops and branches, and hands each block to an executor of its own.
class FlowRunner {
 public:
  FlowRunner(const std::shared_ptr<const Executable>& program,
             const std::shared_ptr<Executor::Shared>& shared, Clipping clipping);

  Result<std::span<const TensorView>> run(std::span<const TensorView> inputs,
                                          const Executor::Request& request);
  /// Fails if the size of an output depends on the data.
  Result<std::span<const TensorView>> outputsFor(std::span<const TensorView> inputs);

  [[nodiscard]] std::span<const std::unique_ptr<Executor>> blocks() const { return blocks_; }

 private:
  /// Memory for a value whose size may change from call to call.
  class Room {
   public:
    TensorView make(DType dtype, const Dims& dims);
    TensorView copy(const TensorView& value);
    [[nodiscard]] bool holds(const void* data) const;

   private:
    std::shared_ptr<std::byte> bytes_;
    size_t capacity_ = 0;
  };

  [[nodiscard]] ValueId resultOf(size_t step) const {
    return static_cast<ValueId>(listing_.firstResult() + step);
  }
  [[nodiscard]] const TensorView& operandOf(size_t step, size_t index) const {
    return values_[listing_.steps[step].operands[index]];
  }
  /// Sets the result of a control step.
  void define(size_t step, const TensorView& value);
  [[nodiscard]] Error errorIn(size_t step, const Error& error) const;

  Status bindSizes(std::span<const TensorView> inputs);
  Status runCall();
  Status runInstructions(const Routine& routine);
  Status runBlock(size_t index, bool isInMain);
  Status findSize(size_t step);
  Status runCond(const Instruction& cond);
  Status runLoop(const Instruction& loop);
  [[nodiscard]] bool mayGoOn(const Instruction& loop) const;
  Status stack(size_t step, int64_t iteration, int64_t count);
  /// Copies the variables' next values aside, as one may lie in another.
  Status holdNextValues(const Routine& routine);
  void takeNextValues(const Routine& routine);
  Status deliver();

  const Executable& program_;
  const Listing& listing_;
  const Flow& flow_;
  Executor::Shared& shared_;
  std::vector<std::unique_ptr<Executor>> blocks_;
  std::vector<Tensor*> states_;
  Journal journal_;
  const Executor::Request* request_ = nullptr;

  std::vector<TensorView> values_;
  /// Of the carries, the loops' numbers and the stacks.
  std::map<ValueId, Room> rooms_;
  /// By their variables.
  std::map<ValueId, Room> nextValues_;
  std::vector<TensorView> heldValues_;
  std::vector<Room> copiedInputs_;
  std::vector<Room> outputRooms_;
  std::vector<TensorView> outputs_;
  std::vector<TensorView> outputTypes_;
  std::vector<TensorView> blockInputs_;
  Ints blockSizes_;
  Bindings sizes_;
  /// Whether `sizes_` go with the inputs in `values_`.
  bool isBound_ = false;
};

}  // namespace q8c::flow
