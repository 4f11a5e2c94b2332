#include "compiler/driver/measurement.h"

#include <cmath>

#include "compiler/evaluation/latency.h"
#include "compiler/report/html/html_report.h"
#include "support/messages/formatting.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

/// Int8 holds no NaN, so a call that meets one on its way has no error to measure.
Result<bool> hasAnswer(const Graph& graph, const Call& call, const Evaluator& evaluator) {
  bool metNan = false;
  const auto watch = [&](const Node& /*node*/, const TensorView& value) {
    metNan = metNan ||
             (isFloat(value.dtype) &&
              std::ranges::any_of(value.values<float>(), [](float x) { return std::isnan(x); }));
  };
  return Q8C_TRY(evaluator.prepare(graph))->runInPieces(call, watch).ok() && !metNan;
}

Status forEachResult(const Executable::Methods& program, std::span<const MethodCall> calls,
                     const PipelineOptions& options, FunctionRef<void(size_t, const Call&)> visit) {
  MethodRunner session(program, options.threads);
  for (size_t index = 0; index < calls.size(); ++index) {
    if (options.poll) options.poll();
    visit(index, Q8C_TRY(session.run(calls[index].method, calls[index].inputs)));
  }
  return {};
}

}  // namespace

Result<Measurement> Measurement::plan(const Module& model, std::span<const CompiledMethod> program,
                                      std::span<const Feed> feeds, const Job& job) {
  const Backend::Capabilities capabilities = job.backend->capabilities();
  if (capabilities.usesHalf)
    return Measurement{"not measured, as q8c cannot simulate half precision"};
  Measurement planned{"", Q8C_TRY(firstCallsOf(feeds))};
  planned.basis = fmt::format(
      "{}against the model as given, on {}",
      capabilities.isNative ? "" : "simulated by q8c's executor, ",
      feeds.empty() ? "seeded random input" : counted(planned.calls.size(), "calibration call"));
  if (!feeds.empty()) return planned;
  const CpuEvaluator evaluator = job.pipeline.evaluator().forMadeUpInputs();
  for (size_t method = 0; method < program.size(); ++method) {
    const Graph& graph = model.functions[method].graph;
    // Such a method only states a fact, as a language model's end tokens.
    if (llvm::none_of(graph, [](const Node& node) { return isFloat(node.dtype()); }) &&
        graph.inputs().empty())
      continue;
    Call seeded = exampleInputs(graph.signature(), program[method].listing.calibratedRanges);
    if (!Q8C_TRY(hasAnswer(graph, seeded, evaluator))) {
      return Measurement{
          withOptions("not measured, as the model rejects random input; pass `calibration`")};
    }
    planned.calls.push_back({method, std::move(seeded)});
  }
  return planned;
}

Status Measurement::run(Module model, std::span<const CompiledMethod> program, Job& job) {
  if (calls.empty()) return {};
  std::vector<Call> expected;
  Q8C_TRY(
      forEachResult(Q8C_TRY(toExecutables(model)), calls, job.pipeline,
                    [&](size_t /*call*/, const Call& outputs) { expected.push_back(outputs); }));
  model = {};
  std::map<std::pair<size_t, size_t>, OutputError> ofOutput;
  Q8C_TRY(forEachResult(Q8C_TRY(toComparable(program)), calls, job.pipeline,
                        [&](size_t call, const Call& actual) {
                          for (size_t i = 0; i < actual.size(); ++i)
                            ofOutput[{calls[call].method, i}].add(expected[call][i], actual[i]);
                        }));
  calls.clear();
  for (const auto& [place, error] : ofOutput) {
    const Listing& method = program[place.first].listing;
    const std::string name =
        (program.size() > 1 ? method.name + "." : "") + method.outputs[place.second].name;
    errors.emplace_back(name, error);
  }
  return {};
}

Result<std::string> htmlOf(const std::string& title, const Module& model,
                           std::span<const CompiledMethod> program, const Measurement& measurement,
                           const Job& job) {
  std::vector<std::pair<std::string, std::string>> pages;
  for (size_t method = 0; method < program.size(); ++method) {
    const auto& [name, graph] = model.functions[method];
    std::vector<Call> calls;
    for (const MethodCall& call : measurement.calls) {
      if (call.method == method) calls.push_back(call.inputs);
    }
    LayerMeasures measures{measurement.calls.empty() ? measurement.basis
                                                     : "not measured, as this method has no data"};
    if (!calls.empty()) {
      measures = Q8C_TRY(measureLayers(program[method], graph, calls, job.pipeline));
      measures.method = fmt::format(
          "Errors are {}. Times are those of q8c's executor on the first call, with {} and {}",
          measurement.basis, counted(job.pipeline.threads, "thread"), nameOf(bestIsa()));
    }
    pages.emplace_back(name, reportToHtml(title, program[method], measures));
  }
  return pages.size() == 1 ? std::move(pages[0].second) : pagesToHtml(title, pages);
}

}  // namespace q8c
