#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <set>

#include "compiler/driver/compilation_parts.h"
#include "compiler/files/paths.h"
#include "compiler/report/report_json.h"
#include "compiler/report/report_text.h"
#include "q8c/compiler/compile.h"
#include "quantizer/recipe/recipe_json.h"
#include "runtime/api/program_access.h"
#include "support/messages/formatting.h"

namespace q8c {
namespace {

void addClimbs(const Report& report, std::string_view explainer, std::vector<TableRow>& rows) {
  constexpr size_t kListed = 5;
  size_t count = 0;
  for (const Report::Entry& entry : report.nodes) {
    if (entry.climbed.empty() || ++count > kListed) continue;
    rows.push_back(
        {count == 1 ? "climbed" : "", fmt::format("{} to {}", entry.source.name, entry.climbed)});
  }
  if (count > kListed)
    rows.push_back({"", fmt::format("and {} more, which {} lists", count - kListed, explainer)});
}

std::string describeSize(const detail::CompilationParts& parts) {
  const auto inUnits = [](size_t bytes) { return withPrefix(static_cast<double>(bytes), "B"); };
  std::vector<const Graph*> graphs;
  graphs.reserve(parts.methods.size());
  for (const CompiledMethod& method : parts.methods) graphs.push_back(&method.graph);
  return fmt::format("{} of weights before, {}", inUnits(parts.modelBytes),
                     parts.fileBytes ? inUnits(*parts.fileBytes) + " as a program"
                                     : inUnits(detail::constantBytesOf(graphs)) + " after");
}

}  // namespace

size_t detail::constantBytesOf(llvm::ArrayRef<const Graph*> graphs) {
  std::set<const void*> counted;
  size_t bytes = 0;
  for (const Graph* graph : graphs) {
    for (const Node& node : *graph) {
      if (node.constant() && counted.insert(node.constant()->data).second)
        bytes += node.constant()->bytes();
    }
  }
  return bytes;
}

std::vector<Report> detail::CompilationParts::reports() const {
  std::vector<Report> all;
  all.reserve(methods.size());
  for (const CompiledMethod& method : methods) all.push_back(method.report);
  return all;
}

std::vector<std::string> Compilation::methods() const {
  std::vector<std::string> names;
  for (const CompiledMethod& method : parts_->methods) names.push_back(method.listing.name);
  return names;
}

const Graph& Compilation::graph(size_t method) const { return parts_->methods.at(method).graph; }

const std::string& Compilation::report() const { return parts_->report; }

std::string Compilation::explanation() const { return reportToText(parts_->reports()); }

std::string Compilation::summary(std::string_view explainer) const {
  const Report report = combined(parts_->reports());
  const size_t floatNodes =
      std::ranges::count(report.nodes, Precision::Float, &Report::Entry::precision);
  std::vector<TableRow> rows{
      {"work", describeMacs(report)},
      {"in float", floatNodes == 0 ? "nothing"
                                   : fmt::format("{} of {}; {} says why", floatNodes,
                                                 counted(report.nodes.size(), "node"), explainer)},
      {"size", describeSize(*parts_)}};
  if (parts_->methods.size() > 1)
    rows.insert(rows.begin(), {"methods", llvm::join(methods(), ", ")});
  if (llvm::any_of(report.nodes, [](const auto& entry) { return !entry.declined.empty(); }))
    rows.push_back({"delegated", describeDelegation(report)});
  addClimbs(report, explainer, rows);
  for (const std::string& line : parts_->closeness)
    rows.push_back({&line == parts_->closeness.data() ? "judged" : "", line});
  rows.push_back({"error", parts_->measurement.basis});
  for (const auto& [name, error] : parts_->measurement.errors)
    rows.push_back({"", name + ": " + error.describe()});
  if (!parts_->target.empty()) rows.push_back({"target", parts_->target});
  return formatTable(rows, 2);
}

std::vector<std::pair<std::string, double>> Compilation::sqnrDb() const {
  std::vector<std::pair<std::string, double>> all;
  for (const auto& [name, error] : parts_->measurement.errors)
    all.emplace_back(name, error.sqnrDb());
  return all;
}

std::string Compilation::recipe() const { return recipeToJson(parts_->recipe); }

const std::vector<std::string>& Compilation::warnings() const { return parts_->warnings; }

Status Compilation::save(const std::string& path) const {
  Q8C_TRY(checkOutputFile(path, parts_->methods[0].backend->suffix(), {}));
  Q8C_TRY(writeProgram(parts_->methods, path));
  return {};
}

Result<Program> Compilation::program() const {
  return detail::ProgramAccess::wrap(Q8C_TRY(toExecutables(parts_->methods)), parts_->clipping);
}

Result<std::string> explanationOf(const Program& program) {
  return reportToText(Q8C_TRY(reportsOf(detail::ProgramAccess::chosenOf(program))));
}

Result<std::string> reportOf(const Program& program) {
  return reportToJson(Q8C_TRY(reportsOf(detail::ProgramAccess::chosenOf(program))));
}

}  // namespace q8c
