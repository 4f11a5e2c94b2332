#include "compiler/report/report.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <set>

#include "ir/op_traits.h"
#include "passes/attention.h"
#include "support/messages/formatting.h"
#include "support/messages/option_names.h"
#include "support/text.h"

namespace q8c {
namespace {

/// A source op that became several nodes is judged by the weightiest of them.
enum class Work : uint8_t { None, Integer, Movement, Arithmetic, Product };

Work workOf(const Node& node, Precision precision) {
  if (node.is<ReshapeOp>() || node.op()->isControl()) return Work::None;
  if (isProduct(node) || node.is<BlockMatmulOp, CachedAttentionOp>()) return Work::Product;
  if (precision == Precision::Integer) return Work::Integer;
  const bool copies = onlyMovesData(node) && !node.is<MaxPoolOp>();
  return copies || node.is<QuantizeOp, DequantizeOp>() ? Work::Movement : Work::Arithmetic;
}

/// Why each op is not delegated, by its name.
using Declined = llvm::StringMap<std::string>;

/// An op is on the back end of its weightiest node, which must not hide that others are not.
void noteDeclinedParts(Report& report, const Graph& graph, const Declined& reasons) {
  for (const Node& node : graph) {
    const std::string declined = reasons.lookup(node.name());
    if (declined.empty() || node.is<QuantizeOp, DequantizeOp>()) continue;
    for (const unsigned origin : node.origins()) {
      Report::Entry& entry = report.nodes[origin];
      if (!entry.declined.empty() || entry.precision == Precision::None) continue;
      entry.declined = "in part, as " + declined;
      if (entry.reason.empty()) entry.reason = entry.declined;
    }
  }
}

bool isNamedBy(llvm::StringRef op, llvm::StringRef name) {
  name.consume_front("torch.ops.");
  if (name == "all" || name == op) return true;
  name.consume_front("aten.");
  op.consume_front("aten.");
  const llvm::StringRef stem = op.split('.').first;
  return name == op || name == stem || name.str() + "_" == stem;
}

}  // namespace

llvm::DenseMap<const Node*, Precision> precisionsOfNodes(const Graph& graph) {
  llvm::DenseMap<const Node*, Precision> precisions;
  // The nodes that work on quantized values, as opposed to integers of the model's own.
  llvm::DenseSet<const Node*> quantized;
  const auto isQuantized = [&](const Node* operand) { return quantized.contains(operand); };
  for (const Node& node : graph) {
    if (isQuantizedOp(node) ||
        (onlyMovesData(node) && (node.dtype() == DType::Int8 || node.dtype() == DType::Int16) &&
         llvm::any_of(node.operands(), isQuantized))) {
      quantized.insert(&node);
    }
    if (!node.op()) continue;
    precisions[&node] = computesInFloat(node) ? Precision::Float
                        : !isQuantized(&node) ? Precision::Integer
                        : involvesInt16(node) ? Precision::Int16
                                              : Precision::Int8;
  }
  return precisions;
}

int64_t weightBitsOf(const Node& node) {
  if (const auto* product = node.as<BlockMatmulOp>()) return product->matrix.bits;
  if (const auto* table = node.as<BlockEmbeddingOp>()) return table->matrix.bits;
  const bool hasWeight = isProduct(node) && isQuantizedOp(node) && node.operand(1)->constant();
  return hasWeight || node.is<Q8EmbeddingOp>() ? 8 : 0;
}

std::string floatReasonOf(const Node& node, const Target& target) {
  if (node.staysFloat) return node.floatReason;
  return target.whyNotInt8(node).value_or(
      "the graph does not quantize its operands in a form that fuses; compile the float model, or "
      "give each int8 levels with one scale, or for a weight one for each output channel");
}

Result<Report> buildReport(const Graph& fused, const Target& target,
                           const Partitioning& partitioning) {
  // Each op within attention has a source, a precision and a reason of its own.
  Graph graph = fused.clone();
  Q8C_TRY(decomposeAttention(graph));
  Declined reasons;
  for (const auto& [node, reason] : partitioning.declined) {
    reasons[node->name()] = reason;
    if (!node->is<AttentionOp>()) continue;
    for (const NodeNotes::Part& part : node->parts) reasons[part.name] = reason;
  }
  Report report;
  report.signature = graph.signature();
  report.backend = target.name();
  for (const Partition& each : partitioning.partitions)
    report.partitions += each.isDelegated ? 1 : 0;
  report.nodes.reserve(graph.sourceOps.size());
  for (const SourceOp& source : graph.sourceOps) {
    report.nodes.push_back({.source = source, .backend = std::string(target.name())});
  }
  std::vector<Work> weightiest(report.nodes.size(), Work::None);
  const llvm::DenseMap<const Node*, Precision> precisions = precisionsOfNodes(graph);
  for (const Node& node : graph) {
    if (!node.op()) continue;
    const Precision precision = precisions.lookup(&node);
    const int64_t macs = macsOf(node);
    report.totalMacs += macs;
    if (precision != Precision::Float)
      (precision == Precision::Int16 ? report.int16Macs : report.int8Macs) += macs;
    // Whatever was folded into a product came after it, so the first origin is the product.
    if (!node.origins().empty()) report.nodes[node.origins().front()].macs += macs;

    const Work work = workOf(node, precision);
    const std::string declined = reasons.lookup(node.name());
    for (const unsigned origin : node.origins()) {
      Report::Entry& entry = report.nodes[origin];
      if (work == Work::None ||
          std::tuple(work, precision, !declined.empty()) <=
              std::tuple(weightiest[origin], entry.precision, !entry.declined.empty())) {
        continue;
      }
      weightiest[origin] = work;
      entry.precision = precision;
      entry.weightBits = weightBitsOf(node);
      entry.backend = declined.empty() ? target.name() : target.fallback();
      entry.declined = declined;
      entry.reason = precision == Precision::Float ? floatReasonOf(node, target) : declined;
    }
  }
  noteDeclinedParts(report, graph, reasons);
  return report;
}

Report combined(llvm::ArrayRef<Report> methods) {
  if (methods.size() == 1) return methods[0];
  Report all;
  for (const Report& method : methods) {
    all.backend = method.backend;
    all.int8Macs += method.int8Macs;
    all.int16Macs += method.int16Macs;
    all.totalMacs += method.totalMacs;
    all.partitions += method.partitions;
    for (const Report::Entry& entry : method.nodes)
      all.nodes.emplace_back(entry).source.name.insert(0, method.method + ".");
  }
  return all;
}

Status requireInt8(const Report& report, const std::vector<std::string>& names) {
  constexpr size_t kListedNodes = 10;
  std::set<std::string> ops;
  for (const Report::Entry& entry : report.nodes) ops.insert(entry.source.op);
  for (const std::string& name : names) {
    if (name != "all" &&
        llvm::none_of(ops, [&](const std::string& op) { return isNamedBy(op, name); })) {
      return optionError("`require_int8` names '{}', but the model has only {}", name,
                         joinWithCommas({ops.begin(), ops.end()}));
    }
  }
  size_t count = 0;
  std::string lines;
  for (const Report::Entry& entry : report.nodes) {
    const auto covers = [&](const std::string& name) { return isNamedBy(entry.source.op, name); };
    if (entry.precision != Precision::Float || llvm::none_of(names, covers)) continue;
    if (++count > kListedNodes) continue;
    lines += fmt::format("\n  {} ({}): {}", entry.source.name, entry.source.op,
                         withSpelledRemedy(entry.reason));
  }
  if (count == 0) return {};
  return optionError("`require_int8` is not met, as {} would stay in float:{}{}",
                     counted(count, "node"), lines, count > kListedNodes ? "\n  ..." : "");
}

}  // namespace q8c
