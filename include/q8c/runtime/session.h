#pragma once

#include <functional>
#include <memory>
#include <span>

#include "q8c/runtime/buffer.h"
#include "q8c/runtime/program.h"

#pragma GCC visibility push(default)

namespace q8c {

namespace detail {
struct SessionParts;
}

/// The memory, state and threads that run a program, for one caller at a time. New input sizes
/// need a plan, and recent plans are kept; at sizes that have one, a run allocates nothing. Inputs
/// are read where they lie. A run that fails leaves the model's state as it was.
class Session {
 public:
  using Views = std::span<const TensorView>;

  explicit Session(const Program& program, int threads = 1);
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  /// The same session, for calls of that method. The two have one state, and one caller at a time.
  Result<Session> method(std::string_view name);

  /// The program, which stands for the method that this calls.
  [[nodiscard]] const Program& program() const { return program_; }

  /// The outputs stay valid until the method's next run, and as long as the inputs do. They may be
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

  /// The dtypes and sizes of the outputs for inputs like these. Neither have data. It fails if a
  /// size depends on the data.
  Result<Views> outputsFor(Views inputs);

  /// Gives the model's state its exported values again.
  void reset();

  /// `poll` is called between the steps of each later run, and may end it by throwing.
  void setPoll(std::function<void()> poll);

 private:
  Session(const Program& program, std::shared_ptr<detail::SessionParts> parts)
      : program_(program), parts_(std::move(parts)) {}

  Program program_;
  std::shared_ptr<detail::SessionParts> parts_;
};

}  // namespace q8c

#pragma GCC visibility pop
