#pragma once

#include <mutex>
#include <variant>

#include "compiler/pipeline.h"
#include "runtime/execution/executor.h"
#include "support/files.h"

namespace q8c::python {

/// A program that any of Python's threads may call. Each gets a session to itself, unless the model
/// has state; then they take turns at the one.
class SharedProgram {
 public:
  /// What save() writes from. A loaded listing lacks the weights that its kernels have packed, so
  /// it keeps its file. A candidate for a metric has only its listing.
  using Origin = std::variant<std::monostate, std::shared_ptr<const Compiled>, OpenFile>;

  SharedProgram(std::shared_ptr<const Executable> executable, int threads, Clipping clipping,
                Origin origin = {});
  ~SharedProgram();

  Result<std::vector<Tensor>> run(std::span<const TensorView> inputs);
  void reset();
  [[nodiscard]] Status save(const std::string& path) const;

  [[nodiscard]] const Executable& executable() const { return *executable_; }

  /// Needs the GIL, and comes before run() and reset().
  void recoverFromFork();

 private:
  struct Sessions {
    std::mutex mutex;
    std::vector<std::unique_ptr<Executor>> idle;
    bool hasLostState = false;
  };

  [[nodiscard]] bool hasState() const { return !executable_->listing().states.empty(); }

  std::shared_ptr<const Executable> executable_;
  int threads_;
  Clipping clipping_;
  Origin origin_;
  std::unique_ptr<Sessions> sessions_ = std::make_unique<Sessions>();
  unsigned generation_;
};

}  // namespace q8c::python
