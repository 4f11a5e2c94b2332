#include "compiler/cpu_evaluator.h"

#include "serializers/cpu/graph_listing.h"

namespace q8c {
namespace {

class CpuEvaluation final : public Evaluation {
 public:
  CpuEvaluation(const Graph& graph, std::shared_ptr<const Executable> program, int threads,
                Poll poll)
      : graph_(graph), session_(std::move(program), threads), poll_(std::move(poll)) {
    for (const Node& node : graph) {
      if (node.op()) nodeOfStep_.push_back(&node);
    }
  }

  Result<std::vector<Tensor>> run(std::span<const Tensor> inputs, Watcher watch) override {
    if (poll_) poll_();
    if (!watch) return runAndCopy(session_, inputs);
    Q8C_TRY(
        session_.program().signature().bind(std::vector<TensorView>(inputs.begin(), inputs.end())));
    for (size_t i = 0; i < inputs.size(); ++i) watch(*graph_.inputs()[i], inputs[i]);
    return runAndCopy(session_, inputs, [&](size_t step, const TensorView& result) {
      watch(*nodeOfStep_[step], result);
      if (poll_) poll_();
    });
  }

 private:
  const Graph& graph_;
  Executor session_;
  Poll poll_;
  std::vector<const Node*> nodeOfStep_;
};

}  // namespace

Result<std::unique_ptr<Evaluation>> CpuEvaluator::prepare(const Graph& graph) const {
  std::shared_ptr<const Executable> program = Q8C_TRY(Executable::create(toListing(graph), {isa_}));
  // Starting threads costs more than the single ops of constant folding take.
  const int threads = program->listing().steps.size() > 1 ? threads_ : 1;
  return std::make_unique<CpuEvaluation>(graph, std::move(program), threads, poll_);
}

void CpuEvaluator::forEach(int64_t count, FunctionRef<void(int64_t task)> run) const {
  if (poll_) poll_();
  ThreadPool(static_cast<int>(std::clamp<int64_t>(count, 1, threads_)))
      .forEach(count, [&](int64_t task, int /*thread*/) { run(task); });
}

Result<std::vector<Tensor>> runAndCopy(Executor& session, std::span<const Tensor> inputs,
                                       Executor::StepWatcher watch) {
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  const std::span<const TensorView> results = Q8C_TRY(session.run(views, watch));
  std::vector<Tensor> outputs;
  for (const TensorView& result : results) outputs.push_back(Tensor::copyOf(result));
  return outputs;
}

}  // namespace q8c
