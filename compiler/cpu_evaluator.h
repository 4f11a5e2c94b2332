#pragma once

#include "ir/evaluator.h"
#include "runtime/session.h"

namespace q8c {

/// Runs graphs on the executor's own kernels.
class CpuEvaluator final : public Evaluator {
 public:
  explicit CpuEvaluator(int threads = 1, Isa isa = bestIsa()) : threads_(threads), isa_(isa) {}
  [[nodiscard]] Result<std::unique_ptr<Evaluation>> prepare(const Graph& graph) const override;
  void forEach(int64_t count, FunctionRef<void(int64_t task)> run) const override;

 private:
  int threads_;
  Isa isa_;
};

/// Runs a session and copies the outputs out of its arena.
Result<std::vector<Tensor>> runAndCopy(Session& session, std::span<const Tensor> inputs,
                                       Session::StepWatcher watch = {});

}  // namespace q8c
