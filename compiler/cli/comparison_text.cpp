#include "compiler/cli/comparison_text.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <map>

#include "support/json/writer.h"
#include "support/messages/formatting.h"
#include "support/text.h"

namespace q8c {
namespace {

constexpr size_t kListedLayers = 15;
constexpr size_t kListedSkips = 5;
/// Stands for infinity in JSON. Float32 itself rounds at about 150 dB.
constexpr double kLargestDb = 200;

std::string decibels(const OutputError& error) {
  const double sqnr = error.sqnrDb();
  return sqnr == INFINITY ? "exact" : fmt::format("{:.1f} dB", sqnr);
}

std::string precisionOf(const LayerError& layer) {
  return isFloat(layer.precision) ? "float" : nameOf(layer.precision);
}

std::string percent(double share) { return fmt::format("{:.2f}%", 100 * share); }

std::string outputsText(const Comparison& comparison) {
  const auto cosine = [](std::optional<double> x) { return x ? fmt::format("{:.6f}", *x) : "-"; };
  std::vector<TableRow> rows{{"Output", "SQNR", "Cosine", "Row cosine", "Top-1 agreement"}};
  for (const auto& [name, error] : comparison.outputs) {
    const std::optional<double> agreement = error.top1Agreement();
    rows.push_back({name, decibels(error), cosine(error.cosine()), cosine(error.rowCosine()),
                    agreement ? percent(*agreement) : "-"});
  }
  return fmt::format("Against the reference, on {}\n{}", counted(comparison.calls, "call"),
                     formatTable(rows));
}

std::string accuracyText(const Top1Accuracy& reference, const Top1Accuracy& program) {
  if (reference.total() == 0) return "";
  return fmt::format(
      "\nTop-1 accuracy, on {}\n{}", counted(reference.total(), "label"),
      formatTable({{"reference", percent(reference.share())},
                   {"program", percent(program.share()),
                    fmt::format("{:+.2f} points", 100 * (program.share() - reference.share()))}}));
}

std::string skippedText(const std::vector<std::string>& steps) {
  if (steps.empty()) return "";
  return fmt::format(
      "Not compared, for want of a float value or of samples: {}{}\n",
      joinWithCommas(llvm::ArrayRef<std::string>(steps).take_front(kListedSkips).vec()),
      steps.size() > kListedSkips ? fmt::format(" and {} more", steps.size() - kListedSkips) : "");
}

std::string hint(const std::vector<LayerError>& layers) {
  const auto worst =
      llvm::find_if(layers, [](const LayerError& layer) { return !isFloat(layer.precision); });
  if (worst == layers.end()) return "";
  return fmt::format(
      "\nFor less error, keep the worst layers in float with a recipe or as in\n"
      "`q8c compile --keep-float {}`, or let `q8c compile --min-sqnr DB` choose them.\n",
      worst->source.module.empty() ? worst->source.name : worst->source.module);
}

/// A source node such as attention becomes several steps. It gets the effects of all.
std::vector<LayerError> worstOfEachNode(const std::vector<LayerError>& layers) {
  std::vector<LayerError> worst;
  std::map<std::string, size_t> places;
  for (const LayerError& layer : layers) {
    const auto [place, isNew] = places.try_emplace(layer.source.name, worst.size());
    if (isNew) {
      worst.push_back(layer);
    } else {
      worst[place->second].effect += layer.effect;
    }
  }
  std::ranges::stable_sort(worst, std::greater(), &LayerError::effect);
  return worst;
}

std::string layersText(const Comparison& comparison) {
  const std::vector<LayerError> layers = worstOfEachNode(comparison.layers);
  if (layers.empty()) return skippedText(comparison.skippedSteps);
  std::vector<TableRow> rows{
      {"Node", "Module", "Op", "Runs in", "Of the error", "Own SQNR", "Accumulated"}};
  double total = 0;
  for (const LayerError& layer : layers) total += layer.effect;
  for (const LayerError& layer : llvm::ArrayRef<LayerError>(layers).take_front(kListedLayers)) {
    rows.push_back({layer.source.name, layer.source.module, layer.source.op, precisionOf(layer),
                    total > 0 ? fmt::format("{:.0f}%", 100 * layer.effect / total) : "-",
                    decibels(layer.own), decibels(layer.accumulated)});
  }
  const std::string rest =
      layers.size() > kListedLayers
          ? fmt::format("  and {} more, which --json lists\n", layers.size() - kListedLayers)
          : "";
  return fmt::format("\nLayers, worst first, on {}\n{}{}{}{}",
                     counted(comparison.layerCalls, "call"), formatTable(rows, 4), rest,
                     skippedText(comparison.skippedSteps), hint(layers));
}

std::string figure(std::optional<double> value) {
  return value ? fmt::format("{:.8g}", *value) : "null";
}

std::string sqnrNumber(const OutputError& error) {
  return figure(std::clamp(error.sqnrDb(), -kLargestDb, kLargestDb));
}

}  // namespace

std::string comparisonToText(const Comparison& comparison) {
  return outputsText(comparison) +
         accuracyText(comparison.referenceAccuracy, comparison.programAccuracy) +
         layersText(comparison);
}

std::string comparisonToJson(const Comparison& comparison) {
  std::vector<std::string> outputs;
  outputs.reserve(comparison.outputs.size());
  for (const auto& [name, error] : comparison.outputs) {
    outputs.push_back(json::object({{"name", json::quoted(name)},
                                    {"sqnr_db", sqnrNumber(error)},
                                    {"cosine", figure(error.cosine())},
                                    {"row_cosine", figure(error.rowCosine())},
                                    {"top1_agreement", figure(error.top1Agreement())}}));
  }
  std::vector<std::string> layers;
  layers.reserve(comparison.layers.size());
  for (const LayerError& layer : comparison.layers) {
    layers.push_back(json::object({{"name", json::quoted(layer.source.name)},
                                   {"op", json::quoted(layer.source.op)},
                                   {"module", json::quoted(layer.source.module)},
                                   {"step", json::quoted(layer.step)},
                                   {"precision", json::quoted(precisionOf(layer))},
                                   {"effect", figure(layer.effect)},
                                   {"own_sqnr_db", sqnrNumber(layer.own)},
                                   {"accumulated_sqnr_db", sqnrNumber(layer.accumulated)}}));
  }
  std::vector<std::string> skipped;
  skipped.reserve(comparison.skippedSteps.size());
  for (const std::string& step : comparison.skippedSteps) skipped.push_back(json::quoted(step));
  const int64_t labels = comparison.referenceAccuracy.total();
  const std::string accuracy =
      json::object({{"labels", std::to_string(labels)},
                    {"reference", figure(comparison.referenceAccuracy.share())},
                    {"program", figure(comparison.programAccuracy.share())}});
  return json::document({{"calls", std::to_string(comparison.calls)},
                         {"outputs", json::arrayOfLines(outputs)},
                         {"accuracy", labels > 0 ? accuracy : "null"},
                         {"layer_calls", std::to_string(comparison.layerCalls)},
                         {"layers", json::arrayOfLines(layers)},
                         {"skipped", json::array(skipped)}});
}

}  // namespace q8c
