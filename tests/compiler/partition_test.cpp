#include "q8c/ir/partition.h"

#include <llvm/ADT/STLExtras.h>

#include <random>
#include <set>

#include "compiler/cpu_evaluator.h"
#include "compiler/report/report_text.h"
#include "ir/partitioner.h"
#include "passes/passes.h"
#include "tests/compiler/networks.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

/// Declines subtractions, and has no int8 product whose result is float.
class PickyTarget final : public Target {
 public:
  [[nodiscard]] std::string_view name() const override { return "picky"; }
  [[nodiscard]] std::optional<std::string> whyNotInt8(const Node& /*node*/) const override {
    return {};
  }
  [[nodiscard]] bool fusesClamp(const Node& /*node*/) const override { return true; }
  [[nodiscard]] bool writesFloat(const Node& /*node*/) const override { return true; }
  [[nodiscard]] std::optional<std::string> whyNotFused(const Node& q8) const override {
    return isFloat(q8.dtype()) ? std::optional("it writes float; do not") : std::nullopt;
  }
  [[nodiscard]] std::optional<std::string> whyDeclined(const Node& node) const override {
    const auto* binary = node.as<BinaryOp>();
    return binary && binary->fn == BinaryFn::Sub ? std::optional("it subtracts") : std::nullopt;
  }
};

Graph randomSums(unsigned seed) {
  std::mt19937 random(seed);
  Graph graph;
  std::vector<Node*> values{graph.addInput("x", {DType::Float32, {2}})};
  const auto recent = [&] {
    return values[values.size() - 1 - random() % std::min<size_t>(values.size(), 6)];
  };
  for (int i = 0; i < 30; ++i) {
    const BinaryOp op{random() % 3 == 0 ? BinaryFn::Sub : BinaryFn::Add};
    values.push_back(must(graph.addOp("y", op, {recent(), recent()})));
  }
  for (Node* value : values) {
    if (value->uses().empty()) graph.addOutput("out", value);
  }
  return graph;
}

/// The most times that any path enters the delegate, which no partitioning can beat.
int mostEntries(const Graph& graph) {
  llvm::DenseMap<const Node*, int> entries;
  const auto isDelegated = [](const Node& node) {
    return node.op() && !PickyTarget().whyDeclined(node);
  };
  int most = 0;
  for (const Node& node : graph) {
    int own = 0;
    for (const Node* operand : node.operands())
      own = std::max(
          own, entries.lookup(operand) + (isDelegated(node) && !isDelegated(*operand) ? 1 : 0));
    most = std::max(most, entries[&node] = own);
  }
  return most;
}

TEST_CASE("partitions run in order, and are as few as can be") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    const Graph graph = randomSums(seed);
    const Partitioning result = partition(graph, PickyTarget());
    std::set<const Node*> shared{graph.inputs()[0]};
    size_t count = 0;
    for (const Partition& each : result.partitions) {
      std::set<const Node*> known(each.inputs.begin(), each.inputs.end());
      bool isSound = std::ranges::includes(shared, known);
      for (const Node* node : each.nodes) {
        isSound = isSound && each.isDelegated == !PickyTarget().whyDeclined(*node) &&
                  llvm::all_of(node->operands(), [&](const Node* x) { return known.contains(x); });
        known.insert(node);
      }
      REQUIRE(isSound);
      shared.insert(each.outputs.begin(), each.outputs.end());
      count += each.nodes.size();
    }
    REQUIRE(count == 30);
    for (const Node* output : graph.outputs()) REQUIRE(shared.contains(output->operand(0)));
    REQUIRE(std::ranges::count_if(result.partitions, &Partition::isDelegated) ==
            mostEntries(graph));
  }
}

TEST_CASE("the report names what was declined, and a lone reshape goes with it") {
  const Graph graph = parseGraph(R"({"inputs": [{"name": "x", "shape": [4]}], "nodes": [
    {"name": "a", "op": "aten.exp", "args": ["x"]},
    {"name": "b", "op": "aten.sub.Tensor", "args": ["a", "x"]},
    {"name": "c", "op": "aten.view", "args": ["b", [2, 2]]},
    {"name": "d", "op": "aten.sub.Tensor", "args": ["c", "c"]}], "outputs": ["d"]})");
  const Report report = must(buildReport(graph, PickyTarget(), partition(graph, PickyTarget())));
  CHECK(report.partitions == 1);
  CHECK(report.nodes[0].backend == "picky");
  CHECK(report.nodes[1].backend == "cpu");
  const std::string text = reportToText(report);
  checkContains(text, "Delegated: 1 of 3 nodes that do work, in 1 partition");
  checkContains(text, "Not delegated because it subtracts\n  2 nodes");
}

TEST_CASE("an int8 op beyond the back end's limits goes back to float, and keeps its meaning") {
  Graph graph = perceptron();
  quantizeOnSeeds(graph);
  const Call inputs = inputsFor(graph, 1);
  const Call expected = evaluate(graph, inputs);
  must(runPasses(graph, {"fuse-q8", "split-refused"}, {PickyTarget(), CpuEvaluator()}));
  const Report report = must(buildReport(graph, PickyTarget(), partition(graph, PickyTarget())));
  CHECK(report.nodes.front().precision == Precision::Int8);
  CHECK(report.nodes.back().precision == Precision::Float);
  CHECK(report.nodes.back().reason == "it writes float; do not");
  CHECK(sqnrDb(expected[0], evaluate(graph, inputs)[0]) > 50);
}

}  // namespace
}  // namespace q8c::testing
