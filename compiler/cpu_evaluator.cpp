#include "compiler/cpu_evaluator.h"

#include "serializers/cpu/graph_listing.h"

namespace q8c {
namespace {

class CpuEvaluation final : public Evaluation {
 public:
  CpuEvaluation(const Graph& graph, std::shared_ptr<const Program> program, int threads)
      : graph_(graph), session_(std::move(program), threads) {
    for (const Node& node : graph) {
      if (node.op()) nodeOfStep_.push_back(&node);
    }
  }

  Result<std::vector<Tensor>> run(std::span<const Tensor> inputs, Watcher watch) override {
    if (!watch) return runAndCopy(session_, inputs);
    Q8C_TRY(
        session_.program().signature().bind(std::vector<TensorView>(inputs.begin(), inputs.end())));
    for (size_t i = 0; i < inputs.size(); ++i) watch(*graph_.inputs()[i], inputs[i]);
    return runAndCopy(session_, inputs, [&](size_t step, const TensorView& result) {
      watch(*nodeOfStep_[step], result);
    });
  }

 private:
  const Graph& graph_;
  Session session_;
  std::vector<const Node*> nodeOfStep_;
};

}  // namespace

Result<std::unique_ptr<Evaluation>> CpuEvaluator::prepare(const Graph& graph) const {
  std::shared_ptr<const Program> program = Q8C_TRY(Program::create(toListing(graph), {isa_}));
  // Starting threads costs more than the single ops of constant folding take.
  const int threads = program->listing().steps.size() > 1 ? threads_ : 1;
  return std::make_unique<CpuEvaluation>(graph, std::move(program), threads);
}

void CpuEvaluator::forEach(int64_t count, FunctionRef<void(int64_t task)> run) const {
  ThreadPool(static_cast<int>(std::clamp<int64_t>(count, 1, threads_)))
      .forEach(count, [&](int64_t task, int /*thread*/) { run(task); });
}

Result<std::vector<Tensor>> runAndCopy(Session& session, std::span<const Tensor> inputs,
                                       Session::StepWatcher watch) {
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  const std::span<const TensorView> results = Q8C_TRY(session.run(views, watch));
  std::vector<Tensor> outputs;
  for (const TensorView& result : results) outputs.push_back(Tensor::copyOf(result));
  return outputs;
}

}  // namespace q8c
