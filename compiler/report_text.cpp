#include "compiler/report_text.h"

#include <map>

#include "compiler/formatting.h"

namespace q8c {
namespace {

std::string portsText(std::string_view title, const std::vector<Port>& ports) {
  std::vector<TableRow> rows;
  rows.reserve(ports.size());
  for (const Port& port : ports) rows.push_back({port.name, port.type.str()});
  return fmt::format("{}\n{}", title, formatTable(rows, 2));
}

std::string signatureText(const Signature& signature) {
  std::string text =
      portsText("Inputs", signature.inputs) + portsText("Outputs", signature.outputs);
  std::vector<TableRow> rows;
  for (const Symbol& symbol : signature.symbols) {
    rows.push_back({symbol.name, describeRange({symbol.min, symbol.max}),
                    fmt::format("(example {})", symbol.example)});
  }
  return rows.empty() ? text : text + "Sizes\n" + formatTable(rows, 3);
}

using Counts = std::map<Precision, int>;

TableRow countsRow(const std::string& label, Counts counts) {
  TableRow row{label};
  for (const Precision precision :
       {Precision::Int8, Precision::Integer, Precision::Float, Precision::None}) {
    row.push_back(std::to_string(counts[precision]));
  }
  return row;
}

std::string opsText(const Report& report) {
  std::map<std::string, Counts> byOp;
  Counts total;
  for (const Report::Entry& entry : report.nodes) {
    ++byOp[entry.source.op][entry.precision];
    ++total[entry.precision];
  }
  std::vector<TableRow> rows{{"Op", "int8", "integer", "float", "no work"}};
  for (const auto& [op, counts] : byOp) rows.push_back(countsRow(op, counts));
  rows.push_back(countsRow("Total", total));
  return formatTable(rows);
}

std::string reasonsText(const Report& report) {
  constexpr size_t kListedNodes = 12;
  struct Covered {
    std::vector<std::string> names;
    int64_t macs = 0;
  };
  std::map<std::string, Covered> byReason;
  for (const Report::Entry& entry : report.nodes) {
    if (entry.precision != Precision::Float) continue;
    byReason[entry.reason].names.push_back(entry.source.name);
    byReason[entry.reason].macs += entry.macs;
  }
  std::string text;
  for (auto& [reason, covered] : byReason) {
    const size_t count = covered.names.size();
    if (count > kListedNodes) {
      covered.names.resize(kListedNodes);
      covered.names.push_back(fmt::format("and {} more (--json lists all)", count - kListedNodes));
    }
    text += fmt::format("\nIn float because {}:\n  {} with {} of the MACs: {}\n", reason,
                        counted(count, "node"), formatShare(covered.macs, report.totalMacs),
                        joinWithCommas(covered.names));
  }
  return text;
}

}  // namespace

std::string describeMacs(const Report& report) {
  if (report.totalMacs == 0) return "no matmul or convolution";
  return fmt::format("{} of {} in int8", formatShare(report.int8Macs, report.totalMacs),
                     withPrefix(static_cast<double>(report.totalMacs), "MACs"));
}

std::string reportToText(const Report& report, const Signature& signature) {
  return fmt::format("{}\n{}\nWork: {}\n{}", signatureText(signature), opsText(report),
                     describeMacs(report), reasonsText(report));
}

}  // namespace q8c
