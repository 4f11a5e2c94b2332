#include "compiler/search/target_judge.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "compiler/evaluation/output_error.h"
#include "compiler/evaluation/top1_accuracy.h"
#include "runtime/api/program_access.h"
#include "support/messages/formatting.h"
#include "support/messages/option_names.h"
#include "support/text.h"

namespace q8c {
namespace {

constexpr size_t kMostExpectedBytes = size_t{1} << 30;

Ints answersOf(const Tensor& output, Labels labels) {
  Ints answers = labels.empty() ? Ints() : predictedClasses(output);
  for (auto [answer, label] : llvm::zip(answers, labels)) answer = label < 0 ? label : answer;
  return answers;
}

/// Wilson's upper bound on a share, at 95%.
double boundOn(int64_t count, int64_t total) {
  constexpr double kZ = 1.645;
  const auto n = static_cast<double>(total);
  const double share = static_cast<double>(count) / n;
  return (share + kZ * kZ / (2 * n) +
          kZ * std::sqrt(share * (1 - share) / n + kZ * kZ / (4 * n * n))) /
         (1 + kZ * kZ / n);
}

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
    judge.answers_.push_back(answersOf(outputs[0], labels));
    if (bytes >= kMostExpectedBytes) return {};
    for (const Tensor& output : outputs) bytes += output.bytes();
    judge.expected_.push_back(outputs);
    return {};
  }));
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

Result<TargetJudge::Score> TargetJudge::scoreOf(std::span<const CompiledMethod> program) const {
  const Executable::Methods methods = Q8C_TRY(toComparable(program));
  MethodRunner session(methods, options_.threads);
  std::map<std::pair<size_t, size_t>, OutputError> errors;
  Top1Accuracy accuracy;
  Score score;
  size_t next = 0;
  const auto measure = [&](size_t method, const Call& inputs, Labels labels) -> Status {
    const size_t call = next++;
    if (call >= expected_.size() && labels.empty()) return {};
    const Call outputs = Q8C_TRY(session.run(method, inputs));
    for (size_t i = 0; i < outputs.size() && call < expected_.size(); ++i) {
      if (isFloat(outputs[i].dtype)) errors[{method, i}].add(expected_[call][i], outputs[i]);
    }
    if (!labels.empty()) accuracy.add(outputs[0], labels);
    for (const auto& [got, want] : llvm::zip(answersOf(outputs[0], labels), answers_[call]))
      score.changed += got != want ? 1 : 0;
    return {};
  };
  if (options_.minSqnr || needsLabels(options_)) Q8C_TRY(forEachCall(measure));
  score.predictions = accuracy.total();
  score.accuracy = options_.metric ? Q8C_TRY(metricOf(methods)) : 100 * accuracy.share();
  for (const auto& [output, error] : errors) score.sqnrDb = std::min(score.sqnrDb, error.sqnrDb());
  return score;
}

Result<double> TargetJudge::marginDb(std::span<const CompiledMethod> program) {
  constexpr double kRounding = 1e-9;
  // Too few answers change to say by how much it is missed.
  constexpr double kMissDb = -4;
  last_ = Q8C_TRY(scoreOf(program));
  const double margin = options_.minSqnr ? last_.sqnrDb - *options_.minSqnr : INFINITY;
  if (!options_.maxDrop) return margin;
  // On a few labels, lucky changes hide unlucky ones. No more accuracy is lost than answers change.
  const double drop = options_.metric ? floatAccuracy_ - last_.accuracy
                                      : 100.0 * static_cast<double>(last_.changed) /
                                            static_cast<double>(last_.predictions);
  return drop <= *options_.maxDrop + kRounding ? margin : std::min(margin, kMissDb);
}

std::string TargetJudge::describe() const {
  std::vector<std::string> parts;
  if (options_.minSqnr) parts.push_back(fmt::format("SQNR {:.1f} dB", last_.sqnrDb));
  if (needsLabels(options_)) {
    const double bound = 100 * boundOn(last_.changed, last_.predictions);
    parts.push_back(fmt::format(
        "top-1 {:.2f}% against {:.2f}% in float, with {} of {} changed; so {} {} a drop under "
        "{:.1f} points",
        last_.accuracy, floatAccuracy_, last_.changed, counted(last_.predictions, "answer"),
        bound <= *options_.maxDrop ? "many" : "few",
        bound <= *options_.maxDrop ? "show" : "show only", bound));
  }
  if (options_.metric)
    parts.push_back(
        fmt::format("metric {:.6g} against {:.6g} in float", last_.accuracy, floatAccuracy_));
  return joinWithCommas(parts);
}

}  // namespace q8c
