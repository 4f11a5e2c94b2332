#include "compiler/search/judge.h"

#include <llvm/ADT/STLExtras.h>

#include <deque>

#include "compiler/evaluation/gradients.h"
#include "ir/walks.h"
#include "q8c/ir/op_kinds.h"

namespace q8c {
namespace {

size_t firstJudged(const Trial& trial) {
  return trial.judged == 0 ? 0 : trial.calls.size() - std::min(trial.judged, trial.calls.size());
}

bool holdsNan(const Tensor& tensor) {
  return isFloat(tensor.dtype) &&
         std::ranges::any_of(tensor.values<float>(), [](float x) { return std::isnan(x); });
}

OutputGauge gaugeOf(const Node& output, const Graph& graph, const Trial& trial) {
  constexpr int64_t kFewestTokens = 4096;
  const bool isVocabulary = isFloat(output.dtype()) && holdsScores(output) && output.rank() > 1 &&
                            output.shape().back().example() >= kFewestTokens;
  Bars bars = trial.bars;
  if (isVocabulary && trial.isReal) {
    // Tokens are near ties more often than classes are, and one that differs changes all after it.
    bars.typical += 1;
    bars.comfort *= 3;
  }
  // A token whose score stays near its row's mean has no signal to speak of, unless it is centred.
  constexpr double kNoBar = -60;
  if (isVocabulary && !trial.isReal) bars.worstChannel = kNoBar;
  // A detection near its threshold may come or go, so only the typical one counts.
  if (output.type().dependsOnData())
    return {{bars.typical, kNoBar, kNoBar}, false, OutputGauge::Kind::Varying};
  const bool isColumn = output.rank() == 1 && llvm::any_of(graph.inputs(), [&](const Node* input) {
                          return input->rank() > 1 && input->shape()[0] == output.shape()[0];
                        });
  using enum OutputGauge::Kind;
  return {bars, trial.isReal, isVocabulary ? Vocabulary : isColumn ? Column : Plain};
}

}  // namespace

bool holdsScores(const Node& output) {
  return isProduct(lookBackPast<ReshapeOp, SliceOp, SoftmaxOp, BinaryOp>(*output.operand(0)));
}

double Verdict::marginDb(size_t trial, bool withComfort) const {
  double margin = INFINITY;
  for (const std::vector<Closeness>& method : found[trial]) {
    for (const Closeness& output : method)
      margin = std::min(margin, output.marginDb - (withComfort ? output.comfortDb : 0));
  }
  return margin;
}

size_t Verdict::worstTrial(bool withComfort) const {
  size_t worst = 0;
  for (size_t trial = 1; trial < found.size(); ++trial)
    worst = marginDb(trial, withComfort) < marginDb(worst, withComfort) ? trial : worst;
  return worst;
}

Result<Judge> Judge::create(const Module& model, std::vector<Trial> trials,
                            const PipelineOptions& options) {
  Judge judge(options.threads, options.poll);
  for (const Function& function : model.functions)
    judge.signatures_.push_back(function.graph.signature());
  const Executable::Methods floats =
      trials.empty() ? Executable::Methods() : Q8C_TRY(toExecutables(model));
  for (Trial& trial : trials) {
    MethodRunner session(floats, options.threads);
    if (!trial.isReal) session.allowIterations(judge.allowedIterations_);
    Gauges gauges;
    for (const Function& function : model.functions) {
      gauges.emplace_back();
      for (const Node* output : function.graph.outputs())
        gauges.back().push_back(gaugeOf(*output, function.graph, trial));
    }
    const auto expect = [&](size_t call, const Call& outputs) {
      for (auto [gauge, output] : llvm::zip(gauges[trial.calls[call].method], outputs))
        gauge.expect(output);
    };
    // Which calls are the last is known only once the model has taken them.
    std::deque<Call> latest;
    for (MethodCall& call : std::exchange(trial.calls, {})) {
      if (options.poll) options.poll();
      Result<Call> outputs = session.run(call.method, call.inputs);
      if (!outputs.ok() && trial.isReal) return outputs.error();
      if (!outputs.ok() || (!trial.isReal && llvm::any_of(*outputs, holdsNan))) break;
      trial.calls.push_back(std::move(call));
      if (trial.judged == 0) {
        expect(trial.calls.size() - 1, *outputs);
        continue;
      }
      latest.push_back(outputs.take());
      if (latest.size() > trial.judged) latest.pop_front();
    }
    for (size_t i = 0; i < latest.size(); ++i) expect(firstJudged(trial) + i, latest[i]);
    if (trial.calls.empty()) continue;
    constexpr int64_t kSpareIterations = 4;
    judge.allowedIterations_ =
        std::max(judge.allowedIterations_, kSpareIterations * session.mostIterations());
    for (size_t method = 0; method < gauges.size(); ++method) {
      // A probe may well have an answer near zero, whose error matters no more for that.
      for (size_t i = 0; i < gauges[method].size(); ++i)
        gauges[method][i].settle(judge.hasSamples() ? judge.gauges_[0][method][i].typicalSignal()
                                                    : 0);
    }
    judge.trials_.push_back(std::move(trial));
    judge.gauges_.push_back(std::move(gauges));
  }
  return judge;
}

Result<Verdict> Judge::assess(std::span<const CompiledMethod> program) const {
  Verdict verdict;
  const Executable::Methods methods =
      trials_.empty() ? Executable::Methods() : Q8C_TRY(toComparable(program));
  for (const auto& [trial, gauges] : llvm::zip(trials_, gauges_)) {
    MethodRunner session(methods, threads_);
    session.allowIterations(allowedIterations_);
    std::vector<std::vector<std::vector<Tensor>>> actual;
    actual.reserve(gauges.size());
    for (const auto& method : gauges) actual.emplace_back(method.size());
    auto& found = verdict.found.emplace_back(gauges.size());
    bool isRefused = false;
    for (size_t index = 0; index < trial.calls.size() && !isRefused; ++index) {
      if (poll_) poll_();
      const auto& [method, inputs] = trial.calls[index];
      const Result<Call> outputs = session.run(method, inputs);
      // Rounding can keep a loop from ever meeting its condition.
      const bool neverEnds = !outputs.ok() && session.mostIterations() > allowedIterations_;
      if (!outputs.ok() && !neverEnds && trial.isReal) return outputs.error();
      // An error is no wrong answer, and a probe may be no input that anyone would give.
      isRefused = !outputs.ok() && !neverEnds;
      for (size_t i = 0; !isRefused && index >= firstJudged(trial) && i < gauges[method].size();
           ++i) {
        const OutputGauge& gauge = gauges[method][i];
        actual[method][i].push_back(neverEnds ? gauge.ruinOf(actual[method][i].size())
                                              : gauge.essenceOf((*outputs)[i]));
      }
    }
    for (size_t method = 0; method < gauges.size() && !isRefused; ++method) {
      for (const auto& [gauge, outputs] : llvm::zip(gauges[method], actual[method]))
        found[method].push_back(gauge.measure(outputs));
    }
  }
  return verdict;
}

std::vector<Judge::Exhibit> Judge::exhibits(const Verdict& verdict, size_t trial) const {
  std::vector<Exhibit> all;
  std::vector<size_t> callsOf(signatures_.size());
  for (size_t index = firstJudged(trials_[trial]); index < trials_[trial].calls.size(); ++index) {
    const size_t method = trials_[trial].calls[index].method;
    const size_t call = callsOf[method]++;
    const std::vector<Closeness>& found = verdict.found[trial][method];
    double loss = 0;
    for (const Closeness& output : found) loss += output.lossOfCall[call];
    const auto seeds = [this, &found, trial, method, call] {
      Call tensors;
      for (size_t i = 0; i < found.size(); ++i) {
        if (takesSeeds(signatures_[method].outputs[i].type))
          tensors.push_back(gauges_[trial][method][i].seedsFor(call, found[i]));
      }
      return tensors;
    };
    all.push_back({index, loss, seeds});
  }
  std::ranges::stable_sort(all, std::greater(), &Exhibit::loss);
  return all;
}

}  // namespace q8c
