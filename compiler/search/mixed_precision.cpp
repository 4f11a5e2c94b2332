#include "compiler/search/mixed_precision.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "quantizer/annotation/claims.h"

namespace q8c {
namespace {

/// Each compiles and runs the whole model. The first bisection always ends, however long it takes.
constexpr int kMostTrials = 24;

/// A source op that computes in int8. A rule goes by name, so in several methods those of one name
/// are one layer.
struct Layer {
  std::string name;
  /// Its MACs, or for other ops its elements.
  double cost = 0;
  double noise = 0;
};
using Layers = std::vector<Layer>;

void addLayers(const Graph& graph, const Report& report, const Annotations& claims, Layers& all) {
  std::map<unsigned, Layer> layers;
  for (const Node& node : graph) {
    const bool rounds =
        isEmbedding(node) || node.is<MaxPoolOp>() || !(onlyMovesData(node) || node.is<ClampOp>());
    if (node.origins().empty()) continue;
    const Report::Entry& entry = report.nodes[node.origins().front()];
    // A plugin's quantizer may round around any op, whatever that then runs in.
    const auto isClaimed = [&](const Node* each) {
      return claims.of(*each) && !claims.of(*each)->staysFloat;
    };
    if (!(rounds && entry.precision == Precision::Int8) && !isClaimed(&node) &&
        llvm::none_of(node.operands(), isClaimed))
      continue;
    Layer& layer = layers[node.origins().front()];
    layer.name = entry.source.name;
    layer.cost += static_cast<double>(
        std::max({macsOf(node), elementCount(node.shape()).example(), int64_t{1}}));
  }
  for (const auto& [origin, layer] : layers) {
    const auto same = std::ranges::find(all, layer.name, &Layer::name);
    if (same == all.end()) {
      all.push_back(layer);
    } else {
      same->cost += layer.cost;
    }
  }
}

class Search {
 public:
  Search(const Module& model, const PipelineOptions& options,
         const std::vector<Statistics>& statistics, Judge& judge,
         FunctionRef<void(double)> progress)
      : model_(model),
        options_(options),
        statistics_(statistics),
        judge_(judge),
        progress_(progress) {}

  Result<std::optional<Recipe>> run() {
    const std::vector<CompiledMethod> plain = Q8C_TRY(compileWith({}));
    if (Q8C_TRY(judge_.accepts(plain))) return options_.quantization.recipe;
    const QuantizeOptions& quantization = options_.quantization;
    Layers candidates;
    for (const auto& [function, method] : llvm::zip(model_.functions, plain)) {
      const Graph& graph = function.graph;
      addLayers(graph, method.report,
                Q8C_TRY(collectClaims(graph, Q8C_TRY(resolveSettings(graph, quantization)),
                                      quantization.quantizers, quantization.observers)),
                candidates);
    }
    Q8C_TRY(rank(candidates));
    if (!Q8C_TRY(suffices(candidates))) return std::optional<Recipe>();

    // The last layer of the shortest prefix that suffices is needed. Given that one, an even
    // shorter prefix may do.
    Layers needed;
    while (!candidates.empty() && trials_ < kMostTrials) {
      candidates.resize(Q8C_TRY(shortestPrefix(candidates, needed)));
      if (candidates.empty()) break;
      needed.push_back(candidates.back());
      candidates.pop_back();
    }
    llvm::append_range(needed, candidates);
    return keepingFloat(needed).quantization.recipe;
  }

 private:
  [[nodiscard]] PipelineOptions keepingFloat(const Layers& layers) const {
    PipelineOptions options = options_;
    for (const Layer& layer : layers)
      options.quantization.recipe.rules.push_back(Rule::keepFloat(Selector::Node, layer.name));
    return options;
  }

  [[nodiscard]] Result<std::vector<CompiledMethod>> compileWith(const Layers& inFloat) const {
    return runPipeline(model_.clone(), keepingFloat(inFloat), statistics_);
  }

  /// By the noise that each causes as the only one in int8, for its cost.
  Status rank(Layers& layers) {
    for (size_t i = 0; i < layers.size(); ++i) {
      Layers others = layers;
      others.erase(others.begin() + static_cast<ptrdiff_t>(i));
      layers[i].noise = Q8C_TRY(judge_.noiseOf(Q8C_TRY(compileWith(others))));
      progress_(0.5 * static_cast<double>(i + 1) / static_cast<double>(layers.size()));
    }
    llvm::stable_sort(
        layers, [](const Layer& a, const Layer& b) { return a.noise / a.cost > b.noise / b.cost; });
    return {};
  }

  Result<bool> suffices(const Layers& inFloat) {
    progress_(0.5 + 0.5 * std::min(++trials_, kMostTrials) / kMostTrials);
    return judge_.accepts(Q8C_TRY(compileWith(inFloat)));
  }

  /// All of the candidates suffice, together with those that are needed.
  Result<size_t> shortestPrefix(const Layers& candidates, const Layers& needed) {
    size_t low = needed.empty() ? 1 : 0;
    size_t high = candidates.size();
    while (low < high && (needed.empty() || trials_ < kMostTrials)) {
      const size_t middle = (low + high) / 2;
      Layers trial = needed;
      llvm::append_range(trial, llvm::ArrayRef(candidates).take_front(middle));
      if (Q8C_TRY(suffices(trial))) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return high;
  }

  const Module& model_;
  const PipelineOptions& options_;
  const std::vector<Statistics>& statistics_;
  Judge& judge_;
  FunctionRef<void(double)> progress_;
  int trials_ = 0;
};

}  // namespace

Result<std::optional<Recipe>> findMixedPrecision(const Module& model,
                                                 const PipelineOptions& options,
                                                 const std::vector<Statistics>& statistics,
                                                 Judge& judge,
                                                 FunctionRef<void(double done)> progress) {
  return Search(model, options, statistics, judge, progress).run();
}

}  // namespace q8c
