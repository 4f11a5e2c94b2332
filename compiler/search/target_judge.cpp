#include "compiler/search/target_judge.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "compiler/evaluation/output_error.h"
#include "compiler/evaluation/top1_accuracy.h"
#include "runtime/api/program_access.h"
#include "support/messages/option_names.h"
#include "support/text.h"

namespace q8c {
namespace {

constexpr int64_t kProbes = 4;
constexpr size_t kMostExpectedBytes = size_t{1} << 30;

}  // namespace

Status TargetJudge::forEachCall(Visitor visit) const {
  for (const MethodSource& source : data_) {
    Q8C_TRY(
        source.calls->forEachCall(signatures_[source.method], [&](const CallSource::Item& item) {
          if (options_.listener.poll) options_.listener.poll();
          return visit(source.method, item.inputs, item.labels);
        }));
  }
  return {};
}

Result<TargetJudge> TargetJudge::create(const Module& model, std::vector<MethodSource> data,
                                        const CompileOptions& options) {
  const auto hasFloatOutput = [&](const MethodSource& source) {
    return llvm::any_of(model.functions[source.method].graph.outputs(),
                        [](const Node* output) { return isFloat(output->dtype()); });
  };
  if (options.minSqnr && llvm::none_of(data, hasFloatOutput)) {
    return optionError(
        "`min_sqnr` needs a float output; use `max_drop`, or `outputs` to cut the model");
  }
  TargetJudge judge(std::move(data), options);
  for (const Function& function : model.functions)
    judge.signatures_.push_back(function.graph.signature());
  const Executable::Methods program = Q8C_TRY(toExecutables(model));
  MethodRunner session(program, options.threads);
  Top1Accuracy accuracy;
  size_t bytes = 0;
  Q8C_TRY(judge.forEachCall([&](size_t method, const Call& inputs, Labels labels) -> Status {
    const Call outputs = Q8C_TRY(session.run(method, inputs));
    if (!labels.empty()) accuracy.add(outputs[0], labels);
    if (std::ranges::count(judge.probes_, method, &MethodCall::method) < kProbes)
      judge.probes_.push_back({method, inputs});
    if (bytes >= kMostExpectedBytes) return {};
    for (const Tensor& output : outputs) bytes += output.bytes();
    judge.expected_.push_back(outputs);
    return {};
  }));
  MethodRunner probing(program, options.threads);
  for (const auto& [method, inputs] : judge.probes_)
    judge.ofProbes_.push_back(Q8C_TRY(probing.run(method, inputs)));
  if (needsLabels(options) && accuracy.total() == 0)
    return optionError("`max_drop` needs labels that are not negative");
  judge.floatAccuracy_ = options.metric ? Q8C_TRY(judge.metricOf(program)) : 100 * accuracy.share();
  return judge;
}

Result<double> TargetJudge::metricOf(Executable::Methods program) const {
  // What clipping costs belongs in the score.
  const double score =
      options_.metric(detail::ProgramAccess::wrap(std::move(program), Clipping::Allowed));
  if (std::isfinite(score)) return score;
  return makeError("the metric gave {}, which cannot be compared", score);
}

Result<TargetJudge::Score> TargetJudge::scoreOf(std::span<const CompiledMethod> program,
                                                bool isProbe) const {
  const Executable::Methods methods = Q8C_TRY(toComparable(program));
  MethodRunner session(methods, options_.threads);
  const std::vector<Call>& expected = isProbe ? ofProbes_ : expected_;
  std::map<std::pair<size_t, size_t>, OutputError> errors;
  Top1Accuracy accuracy;
  size_t call = 0;
  const auto measure = [&](size_t method, const Call& inputs, Labels labels) -> Status {
    if (call >= expected.size() && labels.empty()) return {};
    const Call outputs = Q8C_TRY(session.run(method, inputs));
    for (size_t i = 0; i < outputs.size() && call < expected.size(); ++i) {
      // Classes are all there is to rank layers by if no output is a float.
      if (isFloat(outputs[i].dtype) || (isProbe && outputs.size() == 1))
        errors[{method, i}].add(expected[call][i], outputs[i]);
    }
    if (!labels.empty()) accuracy.add(outputs[0], labels);
    ++call;
    return {};
  };
  if (isProbe) {
    for (const auto& [method, inputs] : probes_) Q8C_TRY(measure(method, inputs, {}));
  } else if (options_.minSqnr || needsLabels(options_)) {
    Q8C_TRY(forEachCall(measure));
  }
  Score score{INFINITY, 100 * accuracy.share()};
  if (options_.metric && !isProbe) score.accuracy = Q8C_TRY(metricOf(methods));
  for (const auto& [output, error] : errors) score.sqnrDb = std::min(score.sqnrDb, error.sqnrDb());
  return score;
}

Result<double> TargetJudge::noiseOf(std::span<const CompiledMethod> program) {
  return std::pow(10, -Q8C_TRY(scoreOf(program, true)).sqnrDb / 10);
}

Result<bool> TargetJudge::accepts(std::span<const CompiledMethod> program) {
  constexpr double kRounding = 1e-9;
  const Score score = Q8C_TRY(scoreOf(program, false));
  return (!options_.minSqnr || score.sqnrDb >= *options_.minSqnr) &&
         (!options_.maxDrop || floatAccuracy_ - score.accuracy <= *options_.maxDrop + kRounding);
}

Result<std::string> TargetJudge::describe(std::span<const CompiledMethod> program) {
  const Score score = Q8C_TRY(scoreOf(program, false));
  std::vector<std::string> parts;
  if (options_.minSqnr) parts.push_back(fmt::format("SQNR {:.1f} dB", score.sqnrDb));
  if (needsLabels(options_))
    parts.push_back(
        fmt::format("top-1 {:.2f}% against {:.2f}% in float", score.accuracy, floatAccuracy_));
  if (options_.metric)
    parts.push_back(
        fmt::format("metric {:.6g} against {:.6g} in float", score.accuracy, floatAccuracy_));
  return joinWithCommas(parts);
}

}  // namespace q8c
