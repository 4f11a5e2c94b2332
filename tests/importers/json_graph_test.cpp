#include "importers/data/formats/tensor_files.h"
#include "ir/json_writer.h"
#include "support/text.h"
#include "tests/importers/importing.h"

namespace q8c {
namespace {

using namespace testing;
using Numbers = std::vector<double>;

/// Imports a graph with these members, which returns "x".
Result<Graph> importMembers(std::string_view members) {
  return importText(fmt::format(R"({{{}, "outputs": ["x"]}})", members));
}

TEST_CASE("ATen ops and IR ops mix, and the IR's are kept as they are") {
  const Graph graph = must(importText(R"({
    "format": "q8c-graph", "version": 1,
    "symbols": {"n": {"max": 64, "example": 2}, "k": {"min": 3}},
    "inputs": [{"name": "a", "shape": ["2*n", "k"]}],
    "constants": [{"name": "unused", "data": 1}],
    "source_ops": [{"name": "old", "op": "aten.relu.default", "module": "stem"}],
    "nodes": [
      {"name": "y", "op": "aten.neg", "args": ["a"], "module": "head"},
      {"name": "gone", "op": "aten.abs", "args": ["a"]},
      {"name": "z", "op": "clamp", "args": ["y"], "attrs": {"min": 0, "max": "inf"},
       "origins": [0], "float_reason": "why"},
      {"name": "own", "op": "iota", "attrs": {"count": "k + 1"}},
      {"name": "none", "op": "unary", "args": ["z"], "attrs": {"fn": "exp"}, "origins": []}],
    "outputs": ["y", {"name": "logits", "value": "z"}, "a"]})"));

  std::vector<std::string> names;
  for (const Node& node : graph) names.push_back(node.name());
  CHECK(joinWithCommas(names) == "a, unused, y, z, own, none, output_0, logits, output_2");
  names.clear();
  for (const SourceOp& op : graph.sourceOps) names.push_back(op.op);
  CHECK(joinWithCommas(names) == "aten.relu.default, aten.neg.default, aten.abs.default, iota");

  const Symbol& k = graph.symbols.at(1);
  CHECK(Ints{k.min, k.max, k.example} == Ints{3, kUnbounded, 3});
  CHECK(nodeNamed(graph, "own").type().str() == "int64[k + 1]");
  CHECK(*nodeNamed(graph, "z").op() == Op(ClampOp{.min = 0}));
  CHECK(nodeNamed(graph, "z").floatReason == "why");
  CHECK(nodeNamed(graph, "y").origins() == Origins{1});
  CHECK(nodeNamed(graph, "z").origins() == Origins{0});
  CHECK(nodeNamed(graph, "own").origins() == Origins{3});
  CHECK(nodeNamed(graph, "none").origins().empty());
}

TEST_CASE("Inline data is flat or nested, and exact") {
  const Graph graph = must(importMembers(R"("constants": [
    {"name": "x", "data": [[1, 2.5], ["-inf", 4]]},
    {"name": "flat", "dtype": "bool", "shape": [1, 2], "data": [true, 0]},
    {"name": "empty", "shape": [0, 3], "data": []},
    {"name": "large", "dtype": "int64", "data": 9223372036854775807}])"));
  CHECK(nodeNamed(graph, "x").type().str() == "float32[2, 2]");
  CHECK(valuesOf(*nodeNamed(graph, "x").constant()) == Numbers{1, 2.5, -kInfinity, 4});
  CHECK(nodeNamed(graph, "flat").type().str() == "bool[1, 2]");
  CHECK(valuesOf(*nodeNamed(graph, "flat").constant()) == Numbers{1, 0});
  CHECK(nodeNamed(graph, "empty").type().str() == "float32[0, 3]");
  CHECK(nodeNamed(graph, "large").constant()->values<int64_t>()[0] == INT64_MAX);
}

TEST_CASE("Weights come from a file beside the graph") {
  TempFolder folder;
  const Tensor weight = randomTensor(DType::Float32, {2, 2}, 1);
  must(writeNpz(folder.path("w.npz"), {{"w", weight}, {"listed", weight}, {"spare", weight}}));
  const auto importWith = [&](std::string_view file, std::string_view constant) {
    return importModel(folder.write(
        "graph.json", fmt::format(R"({{"weights": "{}", "constants": [{}], "outputs": ["w"]}})",
                                  file, constant)));
  };
  const Graph graph = must(importWith("w.npz", R"({"name": "listed"})"));
  checkClose(*nodeNamed(graph, "w").constant(), weight, 0);
  checkClose(*nodeNamed(graph, "listed").constant(), weight, 0);
  CHECK(graph.find("spare") == nullptr);

  checkFails(importWith("w.npz", R"({"name": "w", "shape": [4]})"), "holds float32[2, 2]");
  checkFails(importWith("w.npz", R"({"name": "v"})"), "constant 'v': give it \"data\"");
  checkFails(importWith("absent.npz", ""), "absent.npz");
  checkFails(importWith("sub/../../w.npz", ""), "must lie in the graph's folder");
  checkFails(importWith(folder.path("w.npz"), ""), "must lie in the graph's folder");
}

TEST_CASE("What is written reads back as the same text") {
  for (const std::string name : {"aliasing", "convnet_torch2_6", "images", "promotion", "sizes"}) {
    const Graph graph = must(importModel(sourcePath("tests/data/archives/" + name + ".pt2")));
    const std::string text = toJson(graph).text;
    CHECK(toJson(must(importText(text))).text == text);
  }
}

TEST_CASE("A mistake in a graph is an error that says where it is") {
  const std::pair<const char*, const char*> cases[] = {
      {R"("version": 3, "novelty": 1)", "update q8c"},
      {R"("format": "onnx")", "format: expected \"q8c-graph\""},
      {R"("input": [])", "unknown key \"input\""},
      {R"("nodes": [], "nodes": [])", "nodes: the key is repeated"},
      {R"("nodes": [)", "invalid JSON"},
      {R"("nodes": 3)", "nodes: expected an array"},
      {R"("nodes": [])", "output 'output_0': nothing before this defines 'x'"},
      {R"("symbols": {"n": {"min": 4, "max": 2}})", "min <= example <= max"},
      {R"("symbols": {"n": {}}, "inputs": [{"name": "x", "shape": []}])", "cannot decide 'n'"},
      {R"("inputs": [{"name": "x"}])", "input 'x': inputs[0].shape: missing"},
      {R"("inputs": [{"name": "x", "shape": ["n"]}])", "'n' is not a declared size"},
      {R"("inputs": [{"name": "x", "shape": [-1]}])", "negative size"},
      {R"("inputs": [{"name": "x", "shape": [], "dtype": "half"}])", "expected one of bool"},
      {R"("constants": [{"name": "x", "data": 1}, {"name": "x", "data": 2}])", "two values"},
      {R"("constants": [{"name": "x", "data": [[1, 2], [3]]}])", "data[1]: the rows differ"},
      {R"("constants": [{"name": "x", "shape": [3], "data": [1]}])", "does not fill float32[3]"},
      {R"("constants": [{"name": "x", "dtype": "int8", "data": 128}])", "128 does not fit int8"},
      {R"("constants": [{"name": "x", "data": 1e39}])", "too large for float32"},
      {R"("nodes": [{"name": "x", "op": "relu"}])", "node 'x': there is no op 'relu'"},
      {R"("nodes": [{"name": "x", "op": "iota", "attrs": {"size": 1}}])", "'size' of iota"},
      {R"("nodes": [{"name": "x", "op": "iota", "attrs": {"count": 1.5}}])", "count: expected an"},
      {R"("nodes": [{"name": "x", "op": "iota", "origins": [0]}])", "has no entry 0"},
      {R"("nodes": [{"name": "x", "op": "iota", "kwargs": {}}])", "unknown key \"kwargs\""},
      {R"("nodes": [{"name": "x", "op": "clamp", "args": [1]}])", "the name of a tensor"},
      {R"("nodes": [{"name": "x", "op": "clamp", "args": ["x"]}])", "nothing before this"},
  };
  for (const auto& [members, message] : cases) {
    INFO(members);
    checkFails(importMembers(members), message);
  }
  checkFails(importText("{}"), "no outputs");
  checkFails(importMembers("\"nodes\": " + std::string(100000, '[')), "nested more than");
}

}  // namespace
}  // namespace q8c
