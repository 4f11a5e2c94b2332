#pragma once

#include <mutex>
#include <variant>

#include "compiler/files/program_files.h"
#include "q8c/compiler/compile.h"
#include "q8c/runtime/session.h"

namespace q8c::python {

/// A program that any of Python's threads may call. Each gets a session to itself, unless the model
/// has state; then they take turns at the one.
class SharedProgram {
 public:
  /// What save() writes from. A candidate for a metric has only itself.
  using Origin = std::variant<std::monostate, Compilation, ProgramFile>;

  SharedProgram(const Program& program, int threads, Origin origin = {});
  ~SharedProgram();

  Result<std::vector<Tensor>> run(size_t method, std::span<const TensorView> inputs);
  void reset();
  [[nodiscard]] Status save(const std::string& path) const;

  [[nodiscard]] const Program& program() const { return program_; }
  /// By its position.
  [[nodiscard]] Program method(size_t method) const {
    return *program_.method(program_.methods().at(method));
  }

  /// Needs the GIL, and comes before run() and reset().
  void recoverFromFork();

 private:
  struct Sessions {
    std::mutex mutex;
    /// Each is one session, with an entry for each method.
    std::vector<std::vector<Session>> idle;
    bool hasLostState = false;
  };

  [[nodiscard]] std::vector<Session> newSession() const;

  Program program_;
  int threads_;
  Origin origin_;
  std::unique_ptr<Sessions> sessions_ = std::make_unique<Sessions>();
  unsigned generation_;
};

}  // namespace q8c::python
