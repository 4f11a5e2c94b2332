// Graphs in which one careless scale ruins the result.

#include "tests/compiler/graphs.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

/// Nodes over the inputs x[64, 16] and w[16, 16], and h = x @ w. The output is y.
Graph graphOf(std::string_view nodes, std::string_view constants = "") {
  return parseGraph(fmt::format(
      R"({{"inputs": [{{"name": "x", "shape": [64, 16]}}, {{"name": "w", "shape": [16, 16]}},
                      {{"name": "z", "shape": [64, 16]}}],
           "constants": [{}],
           "nodes": [{{"name": "h", "op": "aten.mm", "args": ["x", "w"]}}, {}], "outputs": ["y"]}})",
      constants, nodes));
}

Tensor lastColumns(const Tensor& matrix, int64_t count) {
  std::vector<float> values;
  for (int64_t row = 0; row < matrix.dims[0]; ++row) {
    const auto part = matrix.rows(row, 1).values<float>().last(count);
    values.insert(values.end(), part.begin(), part.end());
  }
  return Tensor::fromValues({matrix.dims[0], count}, values);
}

/// Expects every product in int8, and the last 8 columns of the result to be accurate.
Report checkSurvives(const Graph& graph, const Call& calibration, const Call& inputs) {
  const CompiledMethod compiled = compileOn(graph.clone(), calibration);
  CHECK(compiled.report.int8Macs == compiled.report.totalMacs);
  CHECK(sqnrDb(lastColumns(evaluate(graph, inputs)[0], 8),
               lastColumns(runListing(compiled.listing, inputs)[0], 8)) > 25);
  return compiled.report;
}

Report checkSurvives(const Graph& graph) {
  return checkSurvives(graph, inputsFor(graph, 1), inputsFor(graph, 1));
}

Tensor maskOf(float value) {
  Tensor mask = Tensor::filled(DType::Float32, {64, 16}, 0);
  for (size_t i = 0; i < mask.mutableValues<float>().size(); i += 3) {
    mask.mutableValues<float>()[i] = value;
  }
  return mask;
}

}  // namespace

TEST_CASE("an additive mask never reaches a scale, even if calibration leaves it unused") {
  const float value = GENERATE(-1e4F, -1e9F, std::numeric_limits<float>::lowest(), -kInfinity);
  const bool isSeen = GENERATE(true, false);
  const Graph graph = graphOf(R"({"name": "s", "op": "aten.add", "args": ["h", "z"]},
                                 {"name": "y", "op": "aten.softmax", "args": ["s", 1]})");
  Call calibration = inputsFor(graph, 1);
  Call inputs = calibration;
  calibration[2] = maskOf(isSeen ? value : 0);
  inputs[2] = maskOf(value);
  const Report report = checkSurvives(graph, calibration, inputs);
  CHECK(report.nodes[1].precision == Precision::Float);
}

TEST_CASE("a filled mask passes through arithmetic and movement in float") {
  const Report report = checkSurvives(graphOf(R"({"name": "m", "op": "aten.gt", "args": ["z", 0.5]},
                               {"name": "f", "op": "aten.masked_fill", "args": ["h", "m", -1e4]},
                               {"name": "a", "op": "aten.add", "args": ["f", "x"]},
                               {"name": "y", "op": "aten.sigmoid", "args": ["a"]})"));
  checkContains(report.nodes[3].reason, "mask");
}

TEST_CASE("small values do not share a scale with large ones") {
  checkSurvives(graphOf(R"({"name": "b", "op": "aten.mul", "args": ["h", 640]},
                           {"name": "s", "op": "aten.sigmoid", "args": ["h"]},
                           {"name": "y", "op": "aten.cat", "args": [["b", "s"], 1]})"));
  checkSurvives(
      graphOf(R"({"name": "u", "op": "aten.mul", "args": ["h", "c"]},
                           {"name": "y", "op": "aten.add", "args": ["u", "z"]})",
              R"({"name": "c", "data": [900.0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]})"));
}

TEST_CASE("nothing is rounded on its way into an op that magnifies the rounding") {
  checkSurvives(graphOf(R"({"name": "p", "op": "aten.softmax", "args": ["h", 1]},
                           {"name": "e", "op": "aten.add", "args": ["p", 1e-9]},
                           {"name": "y", "op": "aten.log", "args": ["e"]})"));
  checkSurvives(graphOf(R"({"name": "q", "op": "aten.mul", "args": ["h", "h"]},
                           {"name": "v", "op": "aten.mean", "args": ["q", [1], true]},
                           {"name": "e", "op": "aten.add", "args": ["v", 1e-6]},
                           {"name": "r", "op": "aten.rsqrt", "args": ["e"]},
                           {"name": "y", "op": "aten.mul", "args": ["h", "r"]})"));
}

TEST_CASE("positions stay exact") {
  const Graph graph = parseGraph(R"({
    "inputs": [{"name": "i", "dtype": "int16", "shape": [64, 1]}, {"name": "f", "shape": [1, 8]}],
    "constants": [{"name": "c", "data": [[1, 0.5, 0.25, 0.1, 0.05, 0.02, 0.01, 0.001]]}],
    "nodes": [{"name": "p", "op": "aten.mul", "args": ["i", 0.5]},
              {"name": "a", "op": "aten.mm", "args": ["p", "c"]},
              {"name": "y", "op": "aten.cos", "args": ["a"]}], "outputs": ["y"]})");
  const Call inputs = inputsFor(graph, 1);
  const CompiledMethod compiled = compileOn(graph.clone(), inputs);
  checkClose(runListing(compiled.listing, inputs)[0], evaluate(graph, inputs)[0], 1e-2);
  checkContains(compiled.report.nodes[1].reason, "positions");
}

TEST_CASE("constant, tiny and huge ranges all get a scale that works") {
  const Graph graph = graphOf(R"({"name": "y", "op": "aten.relu", "args": ["h"]})");
  for (const double value : {3.0, -1e-9, 1e12}) {
    Call inputs = inputsFor(graph, 1);
    inputs[0] = Tensor::filled(DType::Float32, {64, 16}, value);
    checkSurvives(graph, inputs, inputs);
  }
}
