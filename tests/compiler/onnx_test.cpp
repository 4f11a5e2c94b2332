#include <filesystem>

#include "q8c/ir/q8_ops.h"
#include "serializers/onnx/translation.h"
#include "tests/compiler/networks.h"
#include "tests/support/testing.h"

// What needs no runtime. tests/interop/ runs the files.
namespace q8c::testing {
namespace {

Graph linearOf(const Tensor& weight, const Tensor& bias) {
  return networkOf({512, weight.dims[1]}, {{"w", weight}, {"b", bias}},
                   R"({"name": "y", "op": "aten.linear", "args": ["x", "w", "b"]})");
}

CompiledMethod compileForOnnx(const Graph& graph) {
  return compileOn(graph.clone(), inputsFor(graph, 0), {.backend = {"onnx"}});
}

const Node& productOf(const CompiledMethod& compiled) {
  const Node& product = *compiled.graph.outputs()[0]->operand(0);
  REQUIRE(product.is<Q8<MatmulOp>>());
  return product;
}

TEST_CASE("weights for ONNX Runtime keep the pair bound at any depth") {
  for (const int64_t depth : {2, 7, 64, 131}) {
    const CompiledMethod compiled =
        compileForOnnx(linearOf(normalTensor({9, depth}, 1), normalTensor({9}, 2)));
    const std::span<const int8_t> levels =
        productOf(compiled).operand(1)->constant()->values<int8_t>();
    int largest = 0;
    for (int64_t i = 0; i < std::ssize(levels); ++i) {
      if (i % depth % 2 == 1) largest = std::max(largest, std::abs(levels[i] + levels[i - 1]));
    }
    CAPTURE(depth);
    CHECK(largest <= 128);
    CHECK(largest > 120);
  }
}

TEST_CASE("tiny weights make room for their bias in int32") {
  const CompiledMethod compiled = compileForOnnx(
      linearOf(normalTensor({4, 8}, 1, {1e-12F, 1}), Tensor::filled(DType::Float32, {4}, 3)));
  CHECK(integerBiasOf(productOf(compiled)).has_value());
}

TEST_CASE("the weights of a large model go to a file beside it") {
  const CompiledMethod compiled =
      compileForOnnx(linearOf(normalTensor({64, 64}, 1), normalTensor({64}, 2)));
  const onnx::Model model = must(onnx::translate(compiled.graph, compiled.report.signature, {}));
  const TempFolder folder;
  const size_t whole = must(onnx::writeModel(folder.path("whole.onnx"), model));
  CHECK_FALSE(std::filesystem::exists(folder.path("whole.onnx.data")));
  must(onnx::writeModel(folder.path("split.onnx"), model, whole - 1));
  checkContains(readFile(folder.path("split.onnx")), "split.onnx.data");
  const std::string weights = readFile(folder.path("split.onnx.data"));
  CHECK(weights.size() == 4096);
  CHECK(readFile(folder.path("whole.onnx")).find(weights) != std::string::npos);
  checkFails(onnx::writeModel(folder.path("no.onnx"), model, 100), "too large");
}

TEST_CASE("halves round to nearest even, and only masks may overflow") {
  onnx::Builder builder(/*usesHalf=*/true);
  const onnx::Value numbers =
      builder.constant(Tensor::fromValues({8}, Floats{1, -2.5F, 1 + 0x1p-11F, 1 + 0x3p-11F,
                                                      0x1p-24F, 0x1.fffp-15F, -1e30F, kInfinity}));
  CHECK_FALSE(builder.overflowed().has_value());
  builder.scalar(70000, builder.real());
  CHECK(builder.overflowed() == 70000.0F);
  builder.addOutput(builder.reserve("y"), numbers, {DType::Float32, {8}});
  const onnx::Model model = builder.finish();
  const std::span<const uint16_t> halves = model.initializers[0].tensor.values<uint16_t>();
  CHECK(std::vector(halves.begin(), halves.end()) ==
        std::vector<uint16_t>{0x3C00, 0xC100, 0x3C00, 0x3C02, 0x0001, 0x0400, 0xFBFF, 0x7C00});
}

}  // namespace
}  // namespace q8c::testing
