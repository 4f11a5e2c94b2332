#include "compiler/evaluation/comparison.h"

#include <cmath>
#include <set>

#include "compiler/cpu_evaluator.h"
#include "passes/passes.h"
#include "serializers/cpu/graph_listing.h"
#include "tests/compiler/graphs.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

constexpr int64_t kWidth = 8;

Tensor scaledColumns(const Tensor& matrix, float (*factor)(int64_t row, int64_t column)) {
  Tensor result = Tensor::copyOf(matrix);
  for (int64_t i = 0; i < result.elements(); ++i) {
    result.mutableValues<float>()[i] *= factor(i / kWidth, i % kWidth);
  }
  return result;
}

Tensor weights(unsigned seed) { return randomTensor(DType::Float32, {kWidth, kWidth}, seed); }

/// Products with the given names and weights, one after another.
Graph chain(const std::vector<std::pair<std::string, Tensor>>& layers) {
  Graph graph;
  Node* value = graph.addInput("x", {DType::Float32, {4, kWidth}});
  for (const auto& [name, weight] : layers) {
    value = must(graph.addOp(name, MatmulOp{}, {value, graph.addConstant("w", weight)}));
  }
  graph.addOutput("y", value);
  return graph;
}

struct Measured {
  std::vector<LayerError> layers;
  std::vector<std::string> skipped;

  const LayerError& operator[](std::string_view step) const {
    const auto found = std::find_if(layers.begin(), layers.end(),
                                    [&](const LayerError& layer) { return layer.step == step; });
    REQUIRE(found != layers.end());
    return *found;
  }
};

Measured measure(const Listing& listing, const Graph& reference, unsigned calls) {
  const std::shared_ptr<const Executable> program = must(Executable::create(listing));
  const std::unique_ptr<Evaluation> evaluation = must(CpuEvaluator().prepare(reference));
  LayerProbe probe(*program, reference, bestIsa(), 1);
  for (unsigned seed = 0; seed < calls; ++seed)
    must(probe.run(*evaluation, inputsFor(reference, seed)));
  return {probe.layers(), probe.skipped()};
}

Listing quantizedOnSeeds(Graph graph) {
  quantizeOnSeeds(graph);
  runPassesOn(graph, {"fuse-q8"});
  return toListing(graph);
}

}  // namespace

TEST_CASE("the layer that errs is named first, and those after it only inherit its error") {
  const Graph reference = chain({{"a", weights(1)}, {"b", weights(2)}, {"c", weights(3)}});
  const Tensor wrong = scaledColumns(weights(2), [](int64_t, int64_t) { return 1.1F; });
  const Graph damaged = chain({{"a", weights(1)}, {"b", wrong}, {"c", weights(3)}});

  const Measured inFloat = measure(toListing(damaged), reference, 2);
  CHECK(inFloat.layers[0].step == "b");
  CHECK(std::abs(inFloat["b"].own.sqnrDb() - 20) < 0.01);
  CHECK(inFloat["a"].accumulated.sqnrDb() > 120);
  CHECK(inFloat["c"].own.sqnrDb() > 120);
  CHECK(std::abs(inFloat["c"].accumulated.sqnrDb() - 20) < 0.01);

  const Listing listing = quantizedOnSeeds(damaged.clone());
  const Measured inInt8 = measure(listing, reference, 1);
  CHECK(inInt8.layers[0].step == "b");
  CHECK(inInt8["c"].precision == DType::Int8);
  CHECK(inInt8["c"].own.sqnrDb() > 35);
  const Call inputs = inputsFor(reference, 0);
  CHECK(std::abs(inInt8["c"].accumulated.sqnrDb() -
                 sqnrDb(evaluate(reference, inputs)[0], runListing(listing, inputs)[0])) < 0.01);
}

TEST_CASE("fused activations, tables and changed layouts are compared with the right value") {
  Graph graph = parseGraph(R"({"inputs": [{"name": "x", "shape": [1, 2, 6, 6]}],
      "constants": [{"name": "w", "data": [[[[0.5]], [[-1.0]]], [[[0.75]], [[0.25]]]]}],
      "nodes": [{"name": "first", "op": "aten.conv2d", "args": ["x", "w"]},
                {"name": "relu", "op": "aten.relu", "args": ["first"]},
                {"name": "pool", "op": "aten.max_pool2d", "args": ["relu", [2, 2]]},
                {"name": "second", "op": "aten.conv2d", "args": ["pool", "w"]},
                {"name": "tanh", "op": "aten.tanh", "args": ["second"]},
                {"name": "third", "op": "aten.conv2d", "args": ["tanh", "w"]}],
      "outputs": ["third"]})");
  runPassesOn(graph, floatPipeline());
  const Measured measured = measure(quantizedOnSeeds(graph.clone()), graph, 4);
  std::set<std::string> sources;
  for (const LayerError& layer : measured.layers) {
    INFO(layer.step);
    sources.insert(layer.source.name);
    CHECK(layer.precision == DType::Int8);
    CHECK(layer.own.sqnrDb() > 35);
    CHECK(layer.own.sqnrDb() < 70);
    CHECK(layer.accumulated.sqnrDb() > 30);
  }
  CHECK(sources == std::set<std::string>{"first", "second", "tanh", "third"});
  CHECK(measured.skipped.empty());
}

TEST_CASE("a value with rescaled channels is fitted, or skipped while there are too few rows") {
  const Graph reference = chain({{"a", weights(1)}, {"b", weights(2)}});
  Listing listing = quantizedOnSeeds(chain(
      {{"a", scaledColumns(weights(1), [](int64_t, int64_t c) { return c % 2 ? 2.F : 1.F; })},
       {"b", scaledColumns(weights(2), [](int64_t r, int64_t) { return r % 2 ? 0.5F : 1.F; })}}));
  for (Listing::Step& step : listing.steps) step.isRescaled = step.name == "a";
  const Measured measured = measure(listing, reference, 4);
  for (const char* step : {"a", "b"}) {
    CHECK(measured[step].own.sqnrDb() > 33);
    CHECK(measured[step].accumulated.sqnrDb() > 33);
  }
  CHECK(measure(listing, reference, 1).skipped == std::vector<std::string>{"a", "b"});
}

TEST_CASE("a step that the float graph lacks is skipped, and its error goes to the next layer") {
  const Graph reference = chain({{"a", weights(1)}, {"b", weights(2)}});
  const Measured measured =
      measure(quantizedOnSeeds(chain({{"other", weights(1)}, {"b", weights(2)}})), reference, 2);
  CHECK(measured.skipped == std::vector<std::string>{"other"});
  CHECK(measured["b"].own.sqnrDb() == measured["b"].accumulated.sqnrDb());
}

TEST_CASE("layers are measured with the state that earlier calls left") {
  Graph graph;
  Node* x = graph.addInput("x", {DType::Float32, {4}});
  Node* total = graph.addState("total", Tensor::filled(DType::Float32, {4}, 0));
  Node* sum = must(graph.addOp("sum", BinaryOp{BinaryFn::Add}, {x, total}));
  graph.addUpdate(total, sum);
  graph.addOutput("y", sum);
  const Measured measured = measure(toListing(graph), graph, 3);
  CHECK(measured["sum"].own.sqnrDb() == INFINITY);
  CHECK(measured["sum"].accumulated.sqnrDb() == INFINITY);
}

TEST_CASE("similarity gives cosines and top-1 agreement") {
  OutputError floats;
  floats.add(Tensor::fromValues<float>({2, 2}, {3, 4, 1, 0}),
             Tensor::fromValues<float>({2, 2}, {4, 3, 1, 0}));
  CHECK(std::abs(*floats.cosine() - 25.0 / 26) < 1e-9);
  CHECK(std::abs(*floats.rowCosine() - 0.98) < 1e-9);
  CHECK(floats.top1Agreement() == 0.5);

  OutputError integers;
  integers.add(Tensor::fromValues<int64_t>({4}, {1, 2, 3, 4}),
               Tensor::fromValues<int64_t>({4}, {1, 2, 3, 5}));
  CHECK_FALSE(integers.cosine());
  CHECK(integers.top1Agreement() == 0.75);
}
