#include "compiler/cpu_evaluator.h"

#include "passes/attention.h"
#include "runtime/kernels/kernel.h"
#include "serializers/cpu/graph_listing.h"

namespace q8c {
namespace {

/// The nodes whose values a step computes. The last is its result.
using StepNodes = llvm::SmallVector<const Node*, 1>;

class CpuEvaluation final : public Evaluation {
 public:
  CpuEvaluation(const Graph& graph, std::vector<StepNodes> nodes,
                std::shared_ptr<const Executable> program, std::shared_ptr<Executor::Shared> shared,
                Poll poll)
      : graph_(graph),
        session_(std::move(program), std::move(shared), Clipping::Allowed),
        poll_(std::move(poll)),
        nodesOfStep_(std::move(nodes)) {}

  Result<std::vector<Tensor>> run(std::span<const Tensor> inputs, Watcher watch) override {
    return runWatched(inputs, watch, false);
  }

  Result<std::vector<Tensor>> runInPieces(std::span<const Tensor> inputs, Watcher watch) override {
    return runWatched(inputs, watch, true);
  }

 private:
  Result<std::vector<Tensor>> runWatched(std::span<const Tensor> inputs, Watcher watch,
                                         bool inPieces) {
    if (poll_) poll_();
    if (!watch) return runAndCopy(session_, inputs);
    Q8C_TRY(
        session_.program().signature().bind(std::vector<TensorView>(inputs.begin(), inputs.end())));
    for (size_t i = 0; i < inputs.size(); ++i) watch(*graph_.inputs()[i], inputs[i]);

    const auto seeInner = [&](size_t part, const TensorView& value) {
      const StepNodes& nodes = nodesOfStep_[session_.runningStep()];
      if (part + 1 < nodes.size()) watch(*nodes[part], value);
      if (poll_) poll_();
    };
    const auto seeResult = [&](size_t step, const TensorView& result) {
      watch(*nodesOfStep_[step].back(), result);

      if (poll_) poll_();
    };
    const InnerWatcher inner{seeInner, inPieces};
    return runAndCopy(session_, inputs, seeResult, &inner);
  }

  const Graph& graph_;
  Executor session_;
  Poll poll_;
  std::vector<StepNodes> nodesOfStep_;
};

/// `fused` is the graph, or a copy of it in which more is attention.
std::vector<StepNodes> nodesOfSteps(const Graph& fused, const Graph& graph) {
  std::vector<StepNodes> all;
  for (const Node& step : fused) {
    if (!step.op()) continue;
    const Node* node = graph.find(step.name());
    StepNodes& nodes = all.emplace_back();
    if (step.is<AttentionOp>() && !node->is<AttentionOp>()) {
      for (const NodeNotes::Part& part : step.parts) nodes.push_back(graph.find(part.name));
    } else {
      nodes.push_back(node);
    }
  }
  return all;
}

}  // namespace

Result<std::unique_ptr<Evaluation>> CpuEvaluator::prepare(const Graph& graph) const {
  std::optional<Graph> copy;
  if (std::any_of(graph.begin(), graph.end(), [](const Node& x) { return x.is<SoftmaxOp>(); })) {
    copy = graph.clone();
    Q8C_TRY(composeAttention(*copy, [](const AttentionOp& /*any*/) { return true; }));
  }
  const Graph& fused = copy ? *copy : graph;
  std::shared_ptr<const Executable> program = Q8C_TRY(Executable::create(toListing(fused), {isa_}));
  // Starting threads costs more than the single ops of constant folding take.
  const int threads = program->listing().steps.size() > 1 || copy ? threads_ : 1;
  return std::make_unique<CpuEvaluation>(
      graph, nodesOfSteps(fused, graph), std::move(program),
      shared_ ? shared_ : std::make_shared<Executor::Shared>(threads), poll_);
}

CpuEvaluator CpuEvaluator::withOneState() const {
  CpuEvaluator copy = *this;
  copy.shared_ = std::make_shared<Executor::Shared>(threads_);
  return copy;
}

CpuEvaluator CpuEvaluator::forMadeUpInputs() const {
  CpuEvaluator copy = withOneState();
  copy.shared_->iterations.allowed = kIterationsOfTrial;
  return copy;
}

MethodRunner::MethodRunner(const Executable::Methods& methods, int threads)
    : shared_(std::make_shared<Executor::Shared>(threads)) {
  for (const std::shared_ptr<const Executable>& method : methods)
    executors_.push_back(std::make_unique<Executor>(method, shared_, Clipping::Allowed));
}

void CpuEvaluator::forEach(int64_t count, FunctionRef<void(int64_t task)> run) const {
  if (poll_) poll_();
  ThreadPool(static_cast<int>(std::clamp<int64_t>(count, 1, threads_)))
      .forEach(count, [&](int64_t task, int /*thread*/) { run(task); });
}

Result<std::vector<Tensor>> runAndCopy(Executor& session, std::span<const Tensor> inputs,
                                       Executor::StepWatcher watch, const InnerWatcher* inner) {
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  const std::span<const TensorView> results = Q8C_TRY(session.run(views, watch, inner));
  std::vector<Tensor> outputs;
  for (const TensorView& result : results) outputs.push_back(Tensor::copyOf(result));
  return outputs;
}

}  // namespace q8c
