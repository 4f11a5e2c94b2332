#pragma once

#include <memory>
#include <span>

#include "q8c/runtime/buffer.h"
#include "q8c/runtime/program.h"

namespace q8c {

class Executor;

/// The memory, state and threads that run a program, for one caller at a time. New input sizes
/// replan the memory; at unchanged sizes a run allocates nothing. Inputs are read where they lie.
/// A run that fails leaves the model's state as it was.
class Session {
 public:
  using Views = std::span<const TensorView>;

  explicit Session(const Program& program, int threads = 1);
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  /// The outputs stay valid until the next run or reset, and as long as the inputs do. They may be
  /// that run's inputs, which it then copies first.
  Result<Views> run(Views inputs);
  Result<Views> run(std::initializer_list<TensorView> inputs) { return run(Views(inputs)); }

  /// Computes each output in a buffer of the caller's, which is large enough, aligned for its
  /// elements, and apart from the inputs and the other buffers. The result says what they hold.
  Result<Views> run(Views inputs, std::span<const Buffer> outputs);
  Result<Views> run(std::initializer_list<TensorView> inputs,
                    std::initializer_list<Buffer> outputs) {
    return run(Views(inputs), std::span(outputs));
  }

  /// The dtypes and sizes of the outputs for inputs like these. Neither have data.
  Result<Views> outputsFor(Views inputs);

  /// Gives the model's state its exported values again.
  void reset();

 private:
  std::unique_ptr<Executor> executor_;
};

}  // namespace q8c
