#include "compiler/report/report_text.h"

#include <map>

#include "q8c/runtime/function_ref.h"
#include "support/messages/formatting.h"
#include "support/messages/option_names.h"
#include "support/text.h"

namespace q8c {
namespace {

std::string portsText(std::string_view title, const std::vector<Port>& ports) {
  std::vector<TableRow> rows;
  rows.reserve(ports.size());
  for (const Port& port : ports) {
    std::string type = port.type.str();
    if (port.type.quantization) {
      type += fmt::format(", scale {}, zero point {}", port.type.quantization->scale,
                          port.type.quantization->zeroPoint);
    }
    rows.push_back({port.name, std::move(type)});
  }
  return fmt::format("{}\n{}", title, formatTable(rows, 2));
}

std::string signatureText(const Signature& signature) {
  std::string text =
      portsText("Inputs", signature.inputs) + portsText("Outputs", signature.outputs);
  std::vector<TableRow> rows;
  rows.reserve(signature.symbols.size());
  for (const Symbol& symbol : signature.symbols) {
    rows.push_back({symbol.name, detail::describeRange({symbol.min, symbol.max}),
                    fmt::format("(example {})", symbol.example)});
  }
  if (!rows.empty()) text += "Sizes\n" + formatTable(rows, 3);
  if (!signature.conditions.empty()) text += "Conditions\n";
  for (const SizeCondition& condition : signature.conditions) {
    text += fmt::format("  {}\n", condition.text);
  }
  return text;
}

struct Counts {
  std::map<Precision, int> byPrecision;
  int delegated = 0;
  int notDelegated = 0;

  void add(const Report::Entry& entry, std::string_view backend) {
    ++byPrecision[entry.precision];
    if (entry.precision != Precision::None) ++(entry.backend == backend ? delegated : notDelegated);
  }

  TableRow row(const std::string& label, bool showsInt16) {
    TableRow cells{label};
    for (const int count :
         {byPrecision[Precision::Int8], byPrecision[Precision::Integer],
          byPrecision[Precision::Float], byPrecision[Precision::None], delegated, notDelegated}) {
      cells.push_back(std::to_string(count));
    }
    if (showsInt16) cells.insert(cells.begin() + 2, std::to_string(byPrecision[Precision::Int16]));
    return cells;
  }
};

std::string opsText(const Report& report) {
  std::map<std::string, Counts> byOp;
  Counts total;
  for (const Report::Entry& entry : report.nodes) {
    byOp[entry.source.op].add(entry, report.backend);
    total.add(entry, report.backend);
  }
  std::vector<TableRow> rows{
      {"Op", "int8", "integer", "float", "no work", "delegated", "not delegated"}};
  const bool showsInt16 = total.byPrecision[Precision::Int16] > 0;
  if (showsInt16) rows[0].insert(rows[0].begin() + 2, "int16");
  for (auto& [op, counts] : byOp) rows.push_back(counts.row(op, showsInt16));
  rows.push_back(total.row("Total", showsInt16));
  return fmt::format("Ops, for the {} back end\n{}", report.backend, formatTable(rows));
}

/// Lists the nodes for which `reasonOf` gives a reason, under that reason.
std::string reasonsText(const Report& report, std::string_view heading,
                        FunctionRef<std::string(const Report::Entry&)> reasonOf) {
  constexpr size_t kListedNodes = 12;
  struct Covered {
    std::vector<std::string> names;
    int64_t macs = 0;
  };
  std::map<std::string, Covered> byReason;
  for (const Report::Entry& entry : report.nodes) {
    const std::string reason = withSpelledRemedy(reasonOf(entry));
    if (reason.empty()) continue;
    byReason[reason].names.push_back(entry.source.name);
    byReason[reason].macs += entry.macs;
  }
  std::string text;
  for (auto& [reason, covered] : byReason) {
    const size_t count = covered.names.size();
    if (count > kListedNodes) {
      covered.names.resize(kListedNodes);
      covered.names.push_back(
          fmt::format("and {} more (the JSON report lists all)", count - kListedNodes));
    }
    const auto [why, remedy] = llvm::StringRef(reason).split("; ");
    text += fmt::format("\n{} because {}\n  {} with {} of the MACs: {}\n", heading, why.str(),
                        counted(count, "node"), formatShare(covered.macs, report.totalMacs),
                        joinWithCommas(covered.names));
    if (!remedy.empty()) text += fmt::format("  Remedy: {}\n", remedy.str());
  }
  return text;
}

std::string climbsText(const Report& report) {
  std::vector<TableRow> rows;
  for (const Report::Entry& entry : report.nodes) {
    if (!entry.climbed.empty())
      rows.push_back({entry.source.name, entry.source.module, entry.climbed});
  }
  return rows.empty() ? "" : "\nLayers that climbed\n" + formatTable(rows, 3);
}

std::string methodText(const Report& report) {
  const auto floatReason = [](const Report::Entry& entry) {
    return entry.precision == Precision::Float ? entry.reason : "";
  };
  const std::string declined = reasonsText(
      report, "Not delegated", [](const Report::Entry& entry) { return entry.declined; });
  return fmt::format(
      "{}\n{}\nWork: {}\n{}{}{}{}", signatureText(report.signature), opsText(report),
      describeMacs(report),
      declined.empty() ? "" : fmt::format("Delegated: {}\n", describeDelegation(report)),
      climbsText(report), reasonsText(report, "In float", floatReason), declined);
}

}  // namespace

std::string describeMacs(const Report& report) {
  if (report.totalMacs == 0) return "no matmul or convolution to quantize";
  const std::string wide = report.int16Macs == 0
                               ? ""
                               : fmt::format(", and {} with 16-bit activations",
                                             formatShare(report.int16Macs, report.totalMacs));
  return fmt::format("{} of {} in int8{}", formatShare(report.int8Macs, report.totalMacs),
                     withPrefix(static_cast<double>(report.totalMacs), "MACs"), wide);
}

std::string describeDelegation(const Report& report) {
  Counts counts;
  for (const Report::Entry& entry : report.nodes) counts.add(entry, report.backend);
  return fmt::format("{} of {} that do work, in {}", counts.delegated,
                     counted(counts.delegated + counts.notDelegated, "node"),
                     counted(report.partitions, "partition"));
}

std::string reportToText(llvm::ArrayRef<Report> methods) {
  if (methods.size() == 1) return methodText(methods[0]);
  std::string text;
  for (const Report& method : methods)
    text += fmt::format("Method {}\n\n{}\n", method.method, methodText(method));
  return text + fmt::format("All methods: {}\n", describeMacs(combined(methods)));
}

}  // namespace q8c
