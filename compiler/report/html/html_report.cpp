#include "compiler/report/html/html_report.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/raw_ostream.h>

#include <cmath>

#include "compiler/report/html/layer_methods.h"
#include "compiler/report/html/page.h"
#include "compiler/report/report_json.h"
#include "compiler/report/report_text.h"
#include "ir/op_traits.h"
#include "support/json/writer.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

using Members = std::vector<json::Member>;

constexpr int kBars = 64;

/// JSON has no infinity.
std::string encodeSqnr(const OutputError& error) {
  return json::number(std::clamp(error.sqnrDb(), -200.0, 200.0));
}

std::string encodeRange(ValueRange range) { return json::list(std::array{range.min, range.max}); }

std::string encodeActivation(const Activation& activation) {
  ValueRange shown = activation.seen.extremes;
  if (activation.range) shown.include(*activation.range);
  const double width = std::max(double{shown.max} - shown.min, 1e-30);
  std::vector<double> shares(kBars);
  double clipped = 0;
  for (const Distribution::Bin& bin : activation.seen.bins) {
    const double place = (double{bin.centre} - shown.min) / width * kBars;
    shares[static_cast<size_t>(std::clamp(place, 0.0, kBars - 1.0))] += bin.share;
    const float value =
        std::clamp(bin.centre, activation.seen.extremes.min, activation.seen.extremes.max);
    if (activation.range && (value < activation.range->min || value > activation.range->max))
      clipped += bin.share;
  }
  // Whole parts in a billion are short to write, and keep a lone outlier in sight.
  Ints bars;
  for (const double share : shares) bars.push_back(static_cast<int64_t>(std::ceil(share * 1e9)));
  return json::object({{"name", json::quoted(activation.name)},
                       {"axis", encodeRange(shown)},
                       {"seen", encodeRange(activation.seen.extremes)},
                       {"range", activation.range ? encodeRange(*activation.range) : "null"},
                       {"clipped", json::number(clipped)},
                       {"bars", json::list(bars)}});
}

/// A layer for each input, output and op. Reshapes cost nothing, so edges pass through them.
class LayerEncoder {
 public:
  LayerEncoder(const CompiledMethod& compiled, const LayerMeasures& measures)
      : compiled_(compiled), measures_(measures), precisions_(precisionsOfNodes(compiled.graph)) {
    for (const LayerError& error : measures.errors) errors_[error.step] = &error;
    for (size_t i = 0; i < compiled.activations.size(); ++i) {
      for (const std::string& name : compiled.activations[i].readers) reads_[name].push_back(i);
      for (const std::string& name : compiled.activations[i].writers) writes_[name].push_back(i);
    }
  }

  std::string run() {
    std::vector<std::string> layers;
    for (const Node& node : compiled_.graph) {
      std::vector<size_t> from;
      for (const Node* operand : node.operands()) {
        const auto layer = layerOf_.find(operand);
        if (layer != layerOf_.end() && !llvm::is_contained(from, layer->second))
          from.push_back(layer->second);
      }
      if (node.is<ReshapeOp>() && !from.empty()) layerOf_[&node] = from[0];
      if (node.constant() || node.is<ReshapeOp>()) continue;
      layerOf_[&node] = layers.size();
      Members layer = node.op() ? encodeOp(node) : encodePort(node);
      layer.insert(layer.end(), {{"name", json::quoted(node.name())},
                                 {"type", json::quoted(node.type().str())},
                                 {"from", json::list(from)}});
      layers.push_back(json::object(layer));
    }
    return json::array(layers);
  }

 private:
  using ActivationsByNode = llvm::StringMap<std::vector<size_t>>;

  static Members encodePort(const Node& node) {
    const char* kind = node.kind() == Node::Kind::Input    ? "input"
                       : node.kind() == Node::Kind::Output ? "output"
                       : node.initialValue()               ? "state"
                                                           : "update";
    return {{"op", json::quoted(kind)}, {"precision", json::quoted(nameOf(Precision::None))}};
  }

  /// Attention has those of all its parts.
  static std::string encodeActivations(const Node& node, const ActivationsByNode& byNode) {
    if (!node.is<AttentionOp>()) return json::list(byNode.lookup(node.name()));
    std::vector<size_t> all;
    for (const NodeNotes::Part& part : node.parts)
      llvm::append_range(all, byNode.lookup(part.name));
    return json::list(all);
  }

  [[nodiscard]] Members encodeOp(const Node& node) const {
    const Target& target = *compiled_.backend;
    const Precision precision = precisions_.lookup(&node);
    const std::string declined = compiled_.partitioning.declined.lookup(&node);
    const bool hasFloat = precision == Precision::Float || node.staysFloat;
    Members layer{
        {"op", json::quoted(functionName(node))},
        {"precision", json::quoted(nameOf(precision))},
        {"backend", json::quoted(declined.empty() ? target.name() : target.fallback())},
        {"declined", json::quoted(withSpelledRemedy(declined))},
        {"reason", json::quoted(hasFloat ? withSpelledRemedy(floatReasonOf(node, target)) : "")},
        {"macs", std::to_string(macsOf(node))},
        {"sources", json::list(node.origins())},
        {"reads", encodeActivations(node, reads_)},
        {"writes", encodeActivations(node, writes_)}};
    llvm::append_range(layer, encodeMethods(node, precision, compiled_.applied));
    if (const auto time = measures_.milliseconds.find(node.name());
        time != measures_.milliseconds.end())
      layer.push_back({"ms", json::number(time->second)});
    if (const LayerError* error = errors_.lookup(node.name())) {
      layer.insert(layer.end(), {{"own", encodeSqnr(error->own)},
                                 {"accumulated", encodeSqnr(error->accumulated)}});
    }
    return layer;
  }

  const CompiledMethod& compiled_;
  const LayerMeasures& measures_;
  llvm::DenseMap<const Node*, Precision> precisions_;
  llvm::DenseMap<const Node*, size_t> layerOf_;
  llvm::StringMap<const LayerError*> errors_;
  ActivationsByNode reads_;
  ActivationsByNode writes_;
};

Report withSpelledRemedies(Report report) {
  for (Report::Entry& entry : report.nodes) {
    entry.reason = withSpelledRemedy(entry.reason);
    entry.declined = withSpelledRemedy(entry.declined);
  }
  return report;
}

/// Without a "<", nothing in it can end its script element or start a comment.
std::string inertText(std::string_view data) {
  std::string text;
  for (const char c : data) text += c == '<' ? "\\u003c" : std::string(1, c);
  return text;
}

std::string escapedHtml(llvm::StringRef text) {
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(text, stream);
  return stream.str();
}

}  // namespace

std::string reportToHtml(std::string_view title, const CompiledMethod& compiled,
                         const LayerMeasures& measures) {
  std::vector<std::string> errors;
  errors.reserve(measures.outputs.size());
  for (const OutputError& error : measures.outputs) errors.push_back(error.describe());
  std::vector<std::string> activations;
  activations.reserve(compiled.activations.size());
  for (const Activation& activation : compiled.activations)
    activations.push_back(encodeActivation(activation));
  const std::string data =
      json::object({{"title", json::quoted(title)},
                    {"report", reportToJson(withSpelledRemedies(compiled.report))},
                    {"work", json::quoted(describeMacs(compiled.report))},
                    {"warnings", json::list(compiled.graph.warnings)},
                    {"method", json::quoted(measures.method)},
                    {"callMs", json::number(measures.callMs)},
                    {"errors", json::list(errors)},
                    {"activations", json::array(activations)},
                    {"layers", LayerEncoder(compiled, measures).run()}});
  return fmt::format("{}{}{}", kPageStart, inertText(data), kPageEnd);
}

std::string pagesToHtml(std::string_view title,
                        llvm::ArrayRef<std::pair<std::string, std::string>> pageOfMethod) {
  std::string html = fmt::format(
      "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{}</title>\n"
      "<style>body {{ font-family: sans-serif }} iframe {{ width: 100%; height: 90vh; border: 0 }}"
      "</style>\n",
      escapedHtml(title));
  for (const auto& [method, page] : pageOfMethod) {
    html += fmt::format("<h1>Method {0}</h1>\n<iframe title=\"{0}\" srcdoc=\"{1}\"></iframe>\n",
                        escapedHtml(method), escapedHtml(page));
  }
  return html + "</html>\n";
}

}  // namespace q8c
