#include "passes/attention.h"

#include "passes/passes.h"
#include "serializers/cpu/graph_listing.h"
#include "tests/compiler/networks.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

/// As models spell it by hand, with a bias and a mask.
Graph spelledAttention(const Dims& queries, const Dims& keys) {
  const int64_t count = keys[keys.rank() - 2];
  Graph graph =
      parseGraph(fmt::format(R"({{
      "inputs": [{{"name": "q", "shape": {0}}}, {{"name": "k", "shape": {1}}},
                 {{"name": "v", "shape": {1}}}, {{"name": "bias", "shape": [{2}, {3}]}},
                 {{"name": "hidden", "dtype": "bool", "shape": [{3}]}}],
      "nodes": [{{"name": "t", "op": "aten.transpose", "args": ["k", -1, -2]}},
                {{"name": "scores", "op": "aten.matmul", "args": ["q", "t"]}},
                {{"name": "scaled", "op": "aten.div", "args": ["scores", 3.0]}},
                {{"name": "masked", "op": "aten.masked_fill", "args": ["scaled", "hidden", -1e4]}},
                {{"name": "biased", "op": "aten.add", "args": ["bias", "masked"]}},
                {{"name": "weights", "op": "aten.softmax", "args": ["biased", -1]}},
                {{"name": "y", "op": "aten.matmul", "args": ["weights", "v"]}}],
      "outputs": ["y"]}})",
                             queries.str(), keys.str(), queries[queries.rank() - 2], count));
  runPassesOn(graph, floatPipeline());
  return graph;
}

size_t attentionsIn(const Graph& graph) {
  return std::count_if(graph.begin(), graph.end(),
                       [](const Node& x) { return x.is<AttentionOp>(); });
}

PipelineOptions inMode(std::string_view mode) {
  return optionsOf(fmt::format(R"({{"global": {{"mode": "{}"}}}})", mode));
}

TEST_CASE("attention gives the bytes of its ops in every mode, however it is cut into blocks") {
  const std::string mode = GENERATE("float", "static", "dynamic");
  const auto [queries, keys] = GENERATE(std::pair(Dims{2, 3, 5, 8}, Dims{2, 3, 7, 8}),
                                        std::pair(Dims{5, 4, 70, 4}, Dims{5, 1, 70, 4}),
                                        std::pair(Dims{410, 4}, Dims{2, 800, 4}));
  CAPTURE(mode, queries.str());
  const Graph graph = spelledAttention(queries, keys);
  const Call inputs = inputsFor(graph, 1);
  const CompiledMethod compiled = compileOn(graph.clone(), inputs, inMode(mode));
  REQUIRE(attentionsIn(compiled.graph) == 1);

  Graph apart = compiled.graph.clone();
  must(decomposeAttention(apart));
  CHECK(attentionsIn(apart) == 0);
  for (const Isa isa : {Isa::Scalar, bestIsa()}) {
    const Tensor expected = runListing(toListing(apart), inputs, isa)[0];
    for (const int threads : {1, 3})
      checkClose(runListing(compiled.listing, inputs, isa, threads)[0], expected, 0);
  }
}

TEST_CASE("attention's memory is linear in every mode") {
  const std::string mode = GENERATE("float", "static", "dynamic");
  CAPTURE(mode);
  constexpr int64_t kTokens = 2048;
  const Graph graph = parseGraph(R"({"inputs": [{"name": "x", "shape": [1, 2048, 4]}], "nodes": [
      {"name": "y", "op": "aten.scaled_dot_product_attention", "args": ["x", "x", "x"]}],
      "outputs": ["y"]})");
  const Call inputs = inputsFor(graph, 1);
  Executor session(
      must(Executable::create(compileOn(graph.clone(), inputs, inMode(mode)).listing)));
  must(runAndCopy(session, inputs));
  CHECK(session.arenaBytes() < kTokens * kTokens);
}

TEST_CASE("a watcher sees the same scores in pieces as whole") {
  const Graph graph = spelledAttention({2, 700, 4}, {2, 900, 4});
  const Call inputs = inputsFor(graph, 1);
  const std::unique_ptr<Evaluation> evaluation = must(CpuEvaluator(2).prepare(graph));
  using Seen = std::map<std::string, std::string>;
  int64_t largest = 0;
  const auto into = [&](Seen& seen) {
    return [&](const Node& node, const TensorView& value) {
      seen[node.name()].append(static_cast<const char*>(value.data), value.bytes());
      if (node.op()) largest = std::max(largest, value.elements());
    };
  };
  Seen inPieces;
  must(evaluation->runInPieces(inputs, into(inPieces)));
  CHECK(largest < int64_t{700} * 900);
  Seen whole;
  must(evaluation->run(inputs, into(whole)));
  CHECK(largest == int64_t{2} * 700 * 900);
  CHECK(whole.contains("weights"));
  const bool areSame = inPieces == whole;
  CHECK(areSame);
}

TEST_CASE("the report gives each op within attention its own precision") {
  const Graph graph = spelledAttention({2, 5, 8}, {2, 7, 8});
  const Report report = compileOn(graph.clone(), inputsFor(graph, 1),
                                  optionsOf(R"({"rules": [{"node": "scores", "mode": "float"}]})"))
                            .report;
  const auto entryOf = [&](const std::string& name) {
    return *std::ranges::find(report.nodes, name, [](const auto& x) { return x.source.name; });
  };
  CHECK(entryOf("scores").precision == Precision::Float);
  checkContains(entryOf("scores").reason, "recipe");
  CHECK(entryOf("weights").precision == Precision::Float);
  CHECK(entryOf("y").precision == Precision::Int8);
  CHECK(entryOf("y").macs == int64_t{2} * 5 * 7 * 8);
  CHECK(2 * report.int8Macs == report.totalMacs);
}

TEST_CASE("attention stays apart where its weights are needed, or the back end lacks it") {
  Graph graph = spelledAttention({5, 8}, {7, 8});
  const Call inputs = inputsFor(graph, 1);
  CHECK(attentionsIn(compileOn(graph.clone(), inputs, {.backend = {"onnx"}}).graph) == 0);
  graph.addOutput("weights", graph.find("weights"));
  CHECK(attentionsIn(compileOn(graph.clone(), inputs).graph) == 0);
}

}  // namespace
}  // namespace q8c::testing
