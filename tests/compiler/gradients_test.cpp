#include "compiler/evaluation/gradients.h"

#include "tests/compiler/networks.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

double dot(const Tensor& a, const Tensor& b) {
  double sum = 0;
  for (int64_t i = 0; i < a.elements(); ++i) sum += a.valueAt(i) * b.valueAt(i);
  return sum;
}

TEST_CASE("a gradient tells what a small change of the input does to the output") {
  const std::string call = GENERATE(
      R"("conv2d", "args": ["x", "w", null, 2, 1])",
      R"("conv2d", "args": ["x", "g", null, [1, 3], 2, 2, 2])", R"("linear", "args": ["x", "m"])",
      R"("matmul", "args": ["x", "x"])", R"("softmax.int", "args": ["x", 1])",
      R"("log_softmax.int", "args": ["x", 3])", R"("layer_norm", "args": ["x", [6], "v"])",
      R"("rms_norm", "args": ["x", [6]])", R"("silu", "args": ["x"])", R"("relu", "args": ["x"])",
      R"("cos", "args": ["x"])", R"("exp", "args": ["x"])", R"("div", "args": ["x", "v"])",
      R"("mul", "args": ["x", "x"])", R"("pow", "args": ["x", 3])",
      R"("avg_pool2d", "args": ["x", [3, 3], [2, 2]])",
      R"("adaptive_avg_pool2d", "args": ["x", [2, 3]])", R"("mean.dim", "args": ["x", [1, 3]])",
      R"("amax", "args": ["x", [2]])", R"("cumsum", "args": ["x", 2])",
      R"("flip", "args": ["x", [2]])", R"("roll", "args": ["x", [2], [3]])",
      R"("constant_pad_nd", "args": ["x", [1, 2]])",
      R"("reflection_pad2d", "args": ["x", [1, 2, 2, 1]])",
      R"("repeat", "args": ["x", [2, 1, 1, 2]])",
      R"("scaled_dot_product_attention", "args": ["x", "x", "x"])");
  CAPTURE(call);
  const Dims dims{2, 4, 6, 6};
  const Graph graph = networkOf(dims,
                                {{"w", normalTensor({5, 4, 3, 3}, 1)},
                                 {"g", normalTensor({6, 2, 2, 3}, 2)},
                                 {"m", normalTensor({3, 6}, 3)},
                                 {"v", normalTensor({6}, 4)}},
                                R"({"name": "y", "op": "aten.)" + call.substr(1) + "}");
  Graph extended = graph.clone();
  BackwardPass pass(extended);
  pass.propagate([&](Node& node, std::optional<unsigned> operand, const importer::Value& gradient) {
    if (operand && node.operand(*operand) == extended.inputs()[0])
      extended.addOutput("part", gradient.node());
  });
  must(pass.finish(CpuEvaluator()));

  const Tensor x = normalTensor(dims, 5);
  const Tensor step = normalTensor(dims, 6, {1e-3F});
  const Tensor seeds = randomSigns(graph.outputs()[0]->type().exampleDims(), 7);
  const auto moved = [&](float sign) {
    Tensor sum = Tensor::copyOf(x);
    for (int64_t i = 0; i < sum.elements(); ++i)
      sum.mutableValues<float>()[i] += sign * step.values<float>()[i];
    return dot(evaluate(graph, {sum})[0], seeds);
  };
  const Call outputs = evaluate(extended, {x, seeds});
  double predicted = 0;
  double typical = 0;
  for (const Tensor& part : std::span(outputs).subspan(1)) {
    predicted += dot(part, step);
    typical += 1e-3 * std::sqrt(dot(part, part));
  }
  CHECK(std::abs(predicted - (moved(1) - moved(-1)) / 2) < 0.02 * typical);
}

}  // namespace
}  // namespace q8c::testing
