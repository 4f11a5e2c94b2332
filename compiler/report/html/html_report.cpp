#include "compiler/report/html/html_report.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "compiler/report/html/page.h"
#include "compiler/report/report_text.h"
#include "ir/op_traits.h"

namespace q8c {
namespace {

using nlohmann::json;

constexpr int kBars = 64;

/// JSON has no infinity.
double decibels(const OutputError& error) { return std::clamp(error.sqnrDb(), -200.0, 200.0); }

json encodeActivation(const Activation& activation) {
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
  return {{"name", activation.name},
          {"axis", {shown.min, shown.max}},
          {"seen", {activation.seen.extremes.min, activation.seen.extremes.max}},
          {"range", activation.range ? json{activation.range->min, activation.range->max} : json()},
          {"clipped", clipped},
          {"bars", bars}};
}

/// A layer for each input, output and op. Reshapes cost nothing, so edges pass through them.
class LayerEncoder {
 public:
  LayerEncoder(const Compiled& compiled, const LayerMeasures& measures)
      : compiled_(compiled), measures_(measures), precisions_(precisionsOfNodes(compiled.graph)) {
    for (const LayerError& error : measures.errors) errors_[error.step] = &error;
    for (size_t i = 0; i < compiled.activations.size(); ++i) {
      for (const std::string& name : compiled.activations[i].readers) reads_[name].push_back(i);
      for (const std::string& name : compiled.activations[i].writers) writes_[name].push_back(i);
    }
  }

  json run() {
    json layers = json::array();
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
      json layer = node.op() ? encodeOp(node) : encodePort(node);
      layer.update({{"name", node.name()}, {"type", node.type().str()}, {"from", from}});
      layers.push_back(std::move(layer));
    }
    return layers;
  }

 private:
  static json encodePort(const Node& node) {
    const char* kind = node.kind() == Node::Kind::Input    ? "input"
                       : node.kind() == Node::Kind::Output ? "output"
                       : node.initialValue()               ? "state"
                                                           : "update";
    return {{"op", kind}, {"precision", nameOf(Precision::None)}};
  }

  [[nodiscard]] json encodeOp(const Node& node) const {
    const Target& target = *compiled_.backend;
    const Precision precision = precisions_.lookup(&node);
    const std::string declined = compiled_.partitioning.declined.lookup(&node);
    json layer{{"op", functionName(node)},
               {"precision", nameOf(precision)},
               {"backend", declined.empty() ? target.name() : target.fallback()},
               {"declined", declined},
               {"reason", precision == Precision::Float ? floatReasonOf(node, target) : ""},
               {"macs", macsOf(node)},
               {"sources", std::vector<unsigned>(node.origins().begin(), node.origins().end())},
               {"reads", reads_.lookup(node.name())},
               {"writes", writes_.lookup(node.name())}};
    if (const auto time = measures_.milliseconds.find(node.name());
        time != measures_.milliseconds.end())
      layer["ms"] = time->second;
    if (const LayerError* error = errors_.lookup(node.name()))
      layer.update({{"own", decibels(error->own)}, {"accumulated", decibels(error->accumulated)}});
    return layer;
  }

  const Compiled& compiled_;
  const LayerMeasures& measures_;
  llvm::DenseMap<const Node*, Precision> precisions_;
  llvm::DenseMap<const Node*, size_t> layerOf_;
  llvm::StringMap<const LayerError*> errors_;
  llvm::StringMap<std::vector<size_t>> reads_;
  llvm::StringMap<std::vector<size_t>> writes_;
};

/// Without a "<", nothing in it can end its script element or start a comment.
std::string inertText(const json& data) {
  std::string text;
  for (const char c : data.dump(-1, ' ', true, json::error_handler_t::replace))
    text += c == '<' ? "\\u003c" : std::string(1, c);
  return text;
}

}  // namespace

std::string reportToHtml(std::string_view title, const Compiled& compiled,
                         const LayerMeasures& measures) {
  json data{{"title", title},
            {"report", json::parse(compiled.listing.report)},
            {"work", describeMacs(compiled.report)},
            {"warnings", compiled.graph.warnings},
            {"method", measures.method},
            {"callMs", measures.callMs},
            {"errors", json::array()},
            {"activations", json::array()},
            {"layers", LayerEncoder(compiled, measures).run()}};
  for (const OutputError& error : measures.outputs) data["errors"].push_back(error.describe());
  for (const Activation& activation : compiled.activations)
    data["activations"].push_back(encodeActivation(activation));
  return fmt::format("{}{}{}", kPageStart, inertText(data), kPageEnd);
}

}  // namespace q8c
