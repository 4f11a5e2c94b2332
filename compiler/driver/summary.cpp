#include "compiler/driver/summary.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/cli/console.h"
#include "support/messages/formatting.h"
#include "compiler/report/report_text.h"

namespace q8c::cli {
namespace {

/// Below this, the int8 outputs are a tenth noise.
constexpr double kWorryingSqnrDb = 10;

std::string weightSizeOf(const Graph& graph) {
  size_t bytes = 0;
  for (const Node& node : graph) bytes += node.constant() ? node.constant()->bytes() : 0;
  return withPrefix(static_cast<double>(bytes), "B");
}

}  // namespace

Result<std::vector<OutputError>> compareWithFloat(const Outcome& outcome,
                                                  std::shared_ptr<const Executable> program,
                                                  const CalibrationArguments& arguments) {
  if (outcome.calls.empty()) return std::vector<OutputError>();
  Executor reference(Q8C_TRY(toExecutable(outcome.reference)), arguments.threads);
  Executor compiled(Q8C_TRY(withFloatPorts(std::move(program))), arguments.threads);
  std::vector<OutputError> errors(outcome.reference.outputs().size());
  for (const Call& call : outcome.calls) {
    if (arguments.poll) arguments.poll();
    const Call expected = Q8C_TRY(runAndCopy(reference, call));
    const Call actual = Q8C_TRY(runAndCopy(compiled, call));
    for (size_t i = 0; i < expected.size(); ++i) errors[i].add(expected[i], actual[i]);
  }
  // Random input says little of a program that was calibrated for other data.
  for (size_t i = 0; i < errors.size() && arguments.hasData(); ++i) {
    if (!(errors[i].sqnrDb() < kWorryingSqnrDb)) continue;
    printWarning(
        fmt::format("output '{}' is far from the float model's; check the calibration data, then "
                    "see `q8c eval` for the cause, or give --min-sqnr",
                    outcome.reference.outputs()[i]->name()));
  }
  return errors;
}

std::string summaryOf(const Outcome& outcome, const std::vector<OutputError>& errors,
                      std::string_view explainer, std::optional<size_t> fileBytes) {
  const Report& report = outcome.compiled.report;
  const size_t floatNodes =
      std::count_if(report.nodes.begin(), report.nodes.end(),
                    [](const auto& entry) { return entry.precision == Precision::Float; });
  const std::string after = fileBytes
                                ? withPrefix(static_cast<double>(*fileBytes), "B") + " as a program"
                                : weightSizeOf(outcome.compiled.graph) + " after";
  std::vector<TableRow> rows{
      {"work", describeMacs(report)},
      {"in float", floatNodes == 0 ? "nothing"
                                   : fmt::format("{} of {}; {} says why", floatNodes,
                                                 counted(report.nodes.size(), "node"), explainer)},
      {"size", fmt::format("{} of weights before, {}", weightSizeOf(outcome.reference), after)}};
  if (llvm::any_of(report.nodes, [](const auto& entry) { return !entry.declined.empty(); }))
    rows.push_back({"delegated", describeDelegation(report)});
  rows.push_back({"error", outcome.method});
  for (size_t i = 0; i < errors.size(); ++i)
    rows.push_back({"", outcome.reference.outputs()[i]->name() + ": " + errors[i].describe()});
  if (!outcome.target.empty()) rows.push_back({"target", outcome.target});
  return formatTable(rows, 2);
}

}  // namespace q8c::cli
