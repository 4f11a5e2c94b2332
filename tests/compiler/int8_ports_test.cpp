#include "passes/int8_ports.h"

#include "compiler/evaluation/float_ports.h"
#include "compiler/report/report_text.h"
#include "q8c/ir/verifier.h"
#include "tests/compiler/graphs.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

/// x goes through int8 to `y`, and on in float to `z`. Nothing reads `unused`.
Graph roundTrip() {
  Graph graph;
  const TensorType floats{DType::Float32, {4}};
  Node* x = graph.addInput("x", floats);
  graph.addInput("unused", floats);
  Node* w = graph.addInput("w", floats);
  graph.addInput("ids", {DType::Int64, {}});
  Node* levels = must(graph.addOp("q", QuantizeOp{0.5, -3}, x));
  Node* turned = must(graph.addOp("turned", SliceOp{0, 3, 4, -1}, levels));
  graph.addOutput("y", must(graph.addOp("y", DequantizeOp{{0.25}, 2}, turned)));
  Node* kept = must(graph.addOp("kept", DequantizeOp{{0.5}, -3}, levels));
  graph.addOutput("kept", kept);
  graph.addOutput("z", must(graph.addOp("z", BinaryOp{BinaryFn::Add}, {kept, w})));
  return graph;
}

/// As the pipeline makes it.
Listing portedListing(const std::vector<std::string>& inputs,
                      const std::vector<std::string>& outputs) {
  PipelineOptions options;
  options.quantization.recipe.int8Inputs = inputs;
  options.quantization.recipe.int8Outputs = outputs;
  Graph graph = roundTrip();
  // Fusing would fold the two scales of `y` away.
  for (Node& node : graph) node.keepInFloat("it is under test");
  return must(runPipeline(std::move(graph), options, {})).listing;
}

}  // namespace

TEST_CASE("int8 ports lose their conversions and keep the program's results") {
  Graph graph = roundTrip();
  Report report;
  report.signature = must(useInt8Ports(graph, {"x", "unused"}, {"y", "kept"}));
  must(verify(graph));
  std::vector<std::string> ops;
  for (const Node& node : graph) {
    if (node.op()) ops.push_back(node.name());
  }
  CHECK(ops == std::vector<std::string>{"turned", "kept", "z"});
  checkContains(reportToText(report), "scale 0.25, zero point 2");

  const Listing listing = portedListing({"x", "unused"}, {"y", "kept"});
  const auto program = must(Executable::create(listing));
  const Signature& signature = program->signature();
  CHECK(signature.inputs[0].type.dtype == DType::Int8);
  CHECK(signature.inputs[0].type.quantization == PortQuantization{0.5, -3});
  CHECK(signature.inputs[1].type.quantization == PortQuantization{1, 0});
  CHECK_FALSE(signature.inputs[2].type.quantization);
  CHECK(signature.outputs[0].type.quantization == PortQuantization{0.25, 2});

  const Tensor x = Tensor::fromValues<float>({4}, {-100, -1.3, 0.25, 100});
  const Call inputs{x, x, x, Tensor::fromValues<int64_t>({}, {7})};
  const Call expected = evaluate(roundTrip(), inputs);
  const Call actual = runListing(withFloatPorts(listing), inputs);
  for (size_t i = 0; i < expected.size(); ++i) checkClose(actual[i], expected[i], 0);
}

TEST_CASE("a port that cannot be int8 is refused") {
  Graph graph = roundTrip();
  const auto refusal = [&](const std::vector<std::string>& inputs,
                           const std::vector<std::string>& outputs) {
    Graph copy = graph.clone();
    const Result<Signature> ported = useInt8Ports(copy, inputs, outputs);
    REQUIRE_FALSE(ported.ok());
    return ported.error().message;
  };
  checkContains(refusal({"x", "w"}, {}), "input 'w' cannot be int8: node 'z' reads it");
  checkContains(refusal({"ids"}, {}), "not a float");
  checkContains(refusal({"x"}, {"z"}), "output 'z' cannot be int8");
  checkContains(refusal({}, {"kep"}), "did you mean 'kept'");
  Node* same = graph.addOutput("same", graph.inputs()[0]);
  checkContains(refusal({"x"}, {}), "takes it as a float");
  graph.erase(same);
  must(graph.addOp("again", QuantizeOp{2}, graph.inputs()[0]));
  checkContains(refusal({"x"}, {}), "more than one way");
}

TEST_CASE("a program rejects a scale that means nothing") {
  Listing listing = portedListing({}, {});
  listing.outputs[0].quantization.emplace();
  CHECK_FALSE(Executable::create(listing).ok());
  listing = portedListing({"x"}, {});
  listing.inputs[0].type.quantization = {0, 0};
  CHECK_FALSE(Executable::create(listing).ok());
}
