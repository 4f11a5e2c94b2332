#pragma once

#include <mutex>

#include "compiler/pipeline.h"
#include "python/native/interpreter.h"

namespace q8c::python {

/// A program that any of Python's threads may call. Each gets a session to itself, unless the model
/// has state; then they take turns at the one.
class SharedProgram {
 public:
  /// `compiled` is null for a program that came from a file.
  SharedProgram(std::shared_ptr<const Executable> executable, int threads,
                std::shared_ptr<const Compiled> compiled = nullptr);
  ~SharedProgram();

  Result<std::vector<Tensor>> run(std::span<const TensorView> inputs);
  void reset();
  [[nodiscard]] Status save(const std::string& path) const;

  [[nodiscard]] const Executable& executable() const { return *executable_; }

  /// Needs the GIL.
  void leaveSessionsOfParent();

 private:
  struct Sessions {
    std::mutex mutex;
    std::vector<std::unique_ptr<Executor>> idle;
  };

  std::shared_ptr<const Executable> executable_;
  int threads_;
  std::shared_ptr<const Compiled> compiled_;
  std::unique_ptr<Sessions> sessions_ = std::make_unique<Sessions>();
  int process_;
};

void bindProgram(nb::module_& module);

}  // namespace q8c::python
