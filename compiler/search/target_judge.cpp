#include "compiler/search/target_judge.h"

#include <cmath>

#include "compiler/evaluation/top1_accuracy.h"
#include "compiler/cpu_evaluator.h"
#include "compiler/evaluation/float_ports.h"
#include "compiler/evaluation/output_error.h"
#include "support/text.h"

namespace q8c {
namespace {

constexpr size_t kProbes = 4;
constexpr size_t kMostExpectedBytes = size_t{1} << 30;

}  // namespace

Result<TargetJudge> TargetJudge::create(const Graph& model, std::shared_ptr<const CallSource> data,
                                        AccuracyTarget target, const PipelineOptions& options) {
  const auto isFloatOutput = [](const Node* output) { return isFloat(output->dtype()); };
  if (target.minSqnrDb &&
      std::none_of(model.outputs().begin(), model.outputs().end(), isFloatOutput)) {
    return makeError(
        "--min-sqnr needs a float output; use --max-drop, or --outputs to cut the model");
  }
  TargetJudge judge(model.signature(), std::move(data), std::move(target), options);
  const std::shared_ptr<const Executable> program = Q8C_TRY(toExecutable(model));
  Executor session(program, options.threads);
  Top1Accuracy accuracy;
  size_t bytes = 0;
  Q8C_TRY(judge.data_->forEachCall(judge.signature_, [&](const CallSource::Item& item) -> Status {
    if (options.poll) options.poll();
    const Call outputs = Q8C_TRY(runAndCopy(session, item.inputs));
    if (!item.labels.empty()) accuracy.add(outputs[0], item.labels);
    if (bytes >= kMostExpectedBytes) return {};
    for (const Tensor& output : outputs) bytes += output.bytes();
    judge.expected_.push_back(outputs);
    if (judge.probes_.size() < kProbes) judge.probes_.push_back(item.inputs);
    return {};
  }));
  if (judge.target_.needsLabels() && accuracy.total() == 0)
    return makeError("--max-drop needs labels that are not negative");
  judge.floatAccuracy_ =
      judge.target_.metric ? Q8C_TRY(judge.metricOf(program)) : 100 * accuracy.share();
  return judge;
}

Result<double> TargetJudge::metricOf(std::shared_ptr<const Executable> program) const {
  const double score = target_.metric(std::move(program));
  if (std::isfinite(score)) return score;
  return makeError("the metric gave {}, which cannot be compared", score);
}

Result<TargetJudge::Score> TargetJudge::scoreOf(const Listing& listing, bool isProbe) const {
  const std::shared_ptr<const Executable> program =
      Q8C_TRY(Executable::create(withFloatPorts(listing)));
  Executor session(program, threads_);
  std::vector<OutputError> errors(signature_.outputs.size());
  Top1Accuracy accuracy;
  size_t call = 0;
  const auto measure = [&](const Call& inputs, Labels labels) -> Status {
    if (call >= expected_.size() && labels.empty()) return {};
    if (poll_) poll_();
    const Call outputs = Q8C_TRY(runAndCopy(session, inputs));
    for (size_t i = 0; i < outputs.size() && call < expected_.size(); ++i)
      errors[i].add(expected_[call][i], outputs[i]);
    if (!labels.empty()) accuracy.add(outputs[0], labels);
    ++call;
    return {};
  };
  if (isProbe) {
    for (const Call& inputs : probes_) Q8C_TRY(measure(inputs, {}));
  } else if (target_.minSqnrDb || target_.needsLabels()) {
    Q8C_TRY(data_->forEachCall(signature_, [&](const CallSource::Item& item) {
      return measure(item.inputs, item.labels);
    }));
  }
  Score score{INFINITY, 100 * accuracy.share()};
  if (target_.metric && !isProbe) score.accuracy = Q8C_TRY(metricOf(program));
  for (size_t i = 0; i < errors.size(); ++i) {
    // Classes are all there is to rank layers by if no output is a float.
    const bool counts =
        isFloat(signature_.outputs[i].type.dtype) || (isProbe && errors.size() == 1);
    if (counts) score.sqnrDb = std::min(score.sqnrDb, errors[i].sqnrDb());
  }
  return score;
}

Result<double> TargetJudge::noiseOf(const Listing& program) {
  return std::pow(10, -Q8C_TRY(scoreOf(program, true)).sqnrDb / 10);
}

Result<bool> TargetJudge::accepts(const Listing& program) {
  constexpr double kRounding = 1e-9;
  const Score score = Q8C_TRY(scoreOf(program, false));
  return (!target_.minSqnrDb || score.sqnrDb >= *target_.minSqnrDb) &&
         (!target_.maxDrop || floatAccuracy_ - score.accuracy <= *target_.maxDrop + kRounding);
}

Result<std::string> TargetJudge::describe(const Listing& program) {
  const Score score = Q8C_TRY(scoreOf(program, false));
  std::vector<std::string> parts;
  if (target_.minSqnrDb) parts.push_back(fmt::format("SQNR {:.1f} dB", score.sqnrDb));
  if (target_.needsLabels())
    parts.push_back(
        fmt::format("top-1 {:.2f}% against {:.2f}% in float", score.accuracy, floatAccuracy_));
  if (target_.metric)
    parts.push_back(
        fmt::format("metric {:.6g} against {:.6g} in float", score.accuracy, floatAccuracy_));
  return joinWithCommas(parts);
}

}  // namespace q8c
