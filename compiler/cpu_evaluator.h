#pragma once

#include <functional>

#include "q8c/ir/evaluator.h"
#include "runtime/execution/executor.h"

namespace q8c {

/// Is called often during long work, on the thread that started it, and may end it by throwing.
using Poll = std::function<void()>;

/// How long a loop with a condition may go on for an input that q8c made up.
constexpr int64_t kIterationsOfTrial = 1000;

/// Runs graphs on the executor's own kernels.
class CpuEvaluator final : public Evaluator {
 public:
  explicit CpuEvaluator(int threads = 1, Isa isa = bestIsa(), Poll poll = {})
      : threads_(threads), isa_(isa), poll_(std::move(poll)) {}
  [[nodiscard]] Result<std::unique_ptr<Evaluation>> prepare(const Graph& graph) const override;
  void forEach(int64_t count, FunctionRef<void(int64_t task)> run) const override;

  /// The same, but all that it prepares has one state, as the methods of a session do.
  [[nodiscard]] CpuEvaluator withOneState() const;
  /// The same, but a call fails after kIterationsOfTrial.
  [[nodiscard]] CpuEvaluator forMadeUpInputs() const;

 private:
  std::shared_ptr<Executor::Shared> shared_;
  int threads_;
  Isa isa_;
  Poll poll_;
};

/// Runs a session and copies the outputs out of its arena.
Result<std::vector<Tensor>> runAndCopy(Executor& session, std::span<const Tensor> inputs,
                                       Executor::StepWatcher watch = {},
                                       const InnerWatcher* inner = nullptr);

/// Calls the methods of a program by their positions, on one state.
class MethodRunner {
 public:
  MethodRunner(const Executable::Methods& methods, int threads);

  Result<std::vector<Tensor>> run(size_t method, std::span<const Tensor> inputs) {
    return runAndCopy(*executors_[method], inputs);
  }

  /// Of a loop with a condition: how many a call may take, and the most that one has tried.
  void allowIterations(int64_t count) { shared_->iterations.allowed = count; }
  [[nodiscard]] int64_t mostIterations() const { return shared_->iterations.most; }

 private:
  std::shared_ptr<Executor::Shared> shared_;
  std::vector<std::unique_ptr<Executor>> executors_;
};

}  // namespace q8c
