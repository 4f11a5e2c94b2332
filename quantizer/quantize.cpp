#include "quantizer/quantize.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "ir/caches.h"
#include "ir/op_traits.h"
#include "ir/shared_constants.h"
#include "ir/walks.h"
#include "quantizer/annotation/annotator.h"
#include "quantizer/annotation/claims.h"
#include "quantizer/annotation/decoders.h"
#include "quantizer/annotation/dynamic_choice.h"
#include "quantizer/convert/blocks.h"
#include "quantizer/convert/insert_qdq.h"
#include "quantizer/methods/equalization.h"
#include "quantizer/methods/even_results.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

/// An infinity may be a mask, but a NaN in the data is always a mistake.
Status checkNumbers(const Graph& graph, std::span<const Tensor> inputs) {
  for (size_t i = 0; i < inputs.size() && i < graph.inputs().size(); ++i) {
    if (!isFloat(inputs[i].dtype)) continue;
    const std::span<const float> values = inputs[i].values<float>();
    const auto nan = llvm::find_if(values, [](float x) { return std::isnan(x); });
    if (nan == values.end()) continue;
    const Dims& dims = inputs[i].dims;
    const bool hasRows = dims.rank() > 1 && dims[0] > 1;
    return makeError(
        "input '{}' holds a NaN{}; remove that sample", graph.inputs()[i]->name(),
        hasRows ? fmt::format(" in row {}", (nan - values.begin()) / dims.product(1, dims.rank()))
                : "");
  }
  return {};
}

Result<StatisticsRequest> requestFor(const Graph& graph, const QuantizeOptions& options) {
  const NodeSettings settings = Q8C_TRY(resolveSettings(graph, options));
  const Annotations claims =
      Q8C_TRY(collectClaims(graph, settings, options.quantizers, options.observers));
  std::set<std::string> observers = settings.observers();
  const auto note = [&](const Spec& spec) {
    if (const auto* observed = std::get_if<QuantSpec>(&spec)) observers.insert(observed->observer);
  };
  for (const Node& node : graph) {
    if (const Annotation* claim = claims.of(node)) {
      llvm::for_each(claim->operands, note);
      note(claim->result);
    }
  }
  // Narrow weights make up for each other across a whole row, which takes more rows to learn.
  const int64_t rows = sampledRowsFor(options.effort) * (settings.global().weightBits == 4 ? 4 : 1);
  return StatisticsRequest{rows, observers.contains(nameOf(ObserverKind::MovingAverage)),
                           observers.contains(nameOf(ObserverKind::Pt2eHistogram))};
}

Result<bool> asksForStaticScales(const Graph& graph, const QuantizeOptions& options) {
  const NodeSettings settings = Q8C_TRY(resolveSettings(graph, options));
  return !options.quantizers.empty() || settings.hasWideNodes() ||
         llvm::any_of(graph, [&](const Node& x) { return settings.of(x).mode == Mode::Static; });
}

}  // namespace

Result<NodeSettings> resolveSettings(const Graph& graph, const QuantizeOptions& options) {
  NodeSettings settings =
      Q8C_TRY(NodeSettings::resolve(recipeFor(graph, options.functions, options.recipe), graph));
  for (const std::string& name : settings.observers())
    Q8C_TRY(checkObserver(name, options.observers));
  return settings;
}

int64_t sampledRowsFor(Effort effort) {
  return effort == Effort::Fast ? 256 : effort == Effort::Default ? 1024 : 4096;
}

Result<Calibrator> Calibrator::create(const Graph& graph, const Evaluator& evaluator,
                                      const QuantizeOptions& options) {
  Calibrator calibrator;
  calibrator.request_ = Q8C_TRY(requestFor(graph, options));
  calibrator.graph_ = &graph;
  if (attendsToCache(graph) && !Q8C_TRY(asksForStaticScales(graph, options))) {
    calibrator.composed_ = std::make_unique<Graph>(graph.clone());
    Q8C_TRY(composeCacheAttentions(*calibrator.composed_));
    calibrator.graph_ = calibrator.composed_.get();
  }
  calibrator.evaluation_ = Q8C_TRY(evaluator.prepare(*calibrator.graph_));
  return calibrator;
}

Status Calibrator::observe(std::span<const Tensor> inputs, Statistics& statistics) const {
  const auto watch = [&](const Node& node, const TensorView& value) {
    statistics.observe(node, value, request_);
  };
  Q8C_TRY(checkNumbers(*graph_, inputs));
  // PT2E defines its two observers on whole tensors.
  Q8C_TRY(canMerge() ? evaluation_->runInPieces(inputs, watch) : evaluation_->run(inputs, watch));
  statistics.includeSizes(
      Q8C_TRY(graph_->signature().bind(std::vector<TensorView>(inputs.begin(), inputs.end()))));
  ++statistics.calls;
  return {};
}

Result<Statistics> calibrate(const Graph& graph, const Evaluator& evaluator,
                             const QuantizeOptions& options, Samples samples) {
  const Calibrator calibrator = Q8C_TRY(Calibrator::create(graph, evaluator, options));
  Statistics statistics = Statistics::startFor(graph);
  Q8C_TRY(samples(
      [&](std::span<const Tensor> inputs) { return calibrator.observe(inputs, statistics); }));
  return statistics;
}

Status quantize(llvm::ArrayRef<CalibratedGraph> functions, const Target& target,
                const Evaluator& evaluator, const QuantizeOptions& options) {
  // The first function to meet a shared weight decides for all, so it should have seen the most.
  std::vector<CalibratedGraph> ordered = functions.vec();
  std::ranges::stable_sort(ordered, std::greater(), [](const CalibratedGraph& function) {
    int64_t rows = 0;
    for (const auto& [key, sample] : function.statistics->samples) rows += sample.count();
    return rows;
  });
  std::vector<QuantizerContext> contexts;
  std::vector<Graph*> graphs;
  contexts.reserve(ordered.size());
  for (const auto& [graph, statistics, unrounded, applied] : ordered) {
    graphs.push_back(graph);
    contexts.push_back({*graph, target, evaluator, Q8C_TRY(resolveSettings(*graph, options)),
                        options.effort, std::move(*statistics), options.observers});
    QuantizerContext& context = contexts.back();
    context.claims =
        Q8C_TRY(collectClaims(*graph, context.settings, options.quantizers, options.observers));
    if (context.settings.hasInt8Ports() && !context.isCalibrated()) {
      return optionError(
          "int8 inputs and outputs need scales from typical inputs; pass `calibration`");
    }
  }
  shareConstants(graphs);
  chooseCaches(contexts);
  Q8C_TRY(chooseBlocks(contexts));
  for (QuantizerContext& context : contexts) {
    findUnseenValues(context.graph, context);
    Q8C_TRY(chooseDynamicProducts(context.graph, context));
  }
  equalize(contexts, SharedWeights(graphs));
  for (QuantizerContext& context : contexts) evenOutResults(context);
  SharedWeights shared(graphs);
  for (size_t i = 0; i < contexts.size(); ++i) {
    const Annotations annotations = Q8C_TRY(annotate(*graphs[i], contexts[i]));
    if (ordered[i].unrounded) *ordered[i].unrounded = graphs[i]->clone();
    Q8C_TRY(insertQdq(*graphs[i], annotations, contexts[i], shared));
  }
  Q8C_TRY(roundInBlocks(contexts));
  for (size_t i = 0; i < contexts.size(); ++i) {
    *ordered[i].statistics = std::move(contexts[i].statistics);
    if (ordered[i].applied) *ordered[i].applied = std::move(contexts[i].applied);
  }
  return {};
}

Status quantize(Graph& graph, const Target& target, const Evaluator& evaluator,
                const QuantizeOptions& options, Statistics statistics) {
  return quantize(CalibratedGraph{&graph, &statistics}, target, evaluator, options);
}

bool isQuantized(const Graph& graph) {
  // The model may round floats itself for an integer product, as torchao's do.
  const auto multipliesLevels = [](const Node& node) {
    if (!node.is<IntMatmulOp>() || !node.operand(1)->constant()) return false;
    const Node& source = lookBack(*node.operand(0), [](const Node& step) {
      const bool shifts = step.is<BinaryOp>() && step.operand(1)->constant();
      return !isFloat(step.dtype()) && (shifts || step.is<ReshapeOp, PermuteOp, CastOp>());
    });
    return isFloat(source.dtype());
  };
  return std::any_of(graph.begin(), graph.end(), [&](const Node& node) {
    return isQuantizedOp(node) || multipliesLevels(node);
  });
}

}  // namespace q8c
