#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Endian.h>

#include <filesystem>

#include "pte_generated.h"
#include "tests/compiler/networks.h"
#include "tests/support/testing.h"
#include "xnn_generated.h"

// What needs no runtime. tests/interop/ runs the files.
namespace q8c::testing {
namespace {

const PipelineOptions kOptions{.backend = {"xnnpack"}};

CompiledMethod compileForXnnpack(const Graph& graph) {
  return compileOn(graph.clone(), inputsFor(graph, 0), kOptions);
}

/// A written program, read back with the schemas.
class PteFile {
 public:
  explicit PteFile(const CompiledMethod& compiled) {
    const TempFolder folder;
    const size_t size = must(writeProgram({&compiled, 1}, folder.path("m.pte")));
    bytes = readFile(folder.path("m.pte"));
    REQUIRE(bytes.size() == size);
    REQUIRE(bytes.substr(4, 8) == "ET12eh00");
    flatbuffers::Verifier verifier(at(0), llvm::support::endian::read64le(at(16)));
    REQUIRE(pte::VerifyProgramBuffer(verifier));
    base_ = llvm::support::endian::read64le(at(24));
    REQUIRE(base_ + llvm::support::endian::read64le(at(32)) == size);
  }

  [[nodiscard]] const pte::Program& program() const { return *pte::GetProgram(at(0)); }
  [[nodiscard]] const pte::Method& method() const { return *program().methods()->Get(0); }

  [[nodiscard]] std::vector<std::string> kernels() const {
    std::vector<std::string> names;
    for (const pte::Kernel* kernel : *method().kernels()) names.push_back(kernel->name()->str());
    return names;
  }

  /// The graph of the only delegate.
  [[nodiscard]] const xnn::Graph& graph() const {
    REQUIRE(method().delegates()->size() == 1);
    const pte::Segment& blob =
        *program().segments()->Get(method().delegates()->Get(0)->blob()->index());
    const uint8_t* start = at(base_ + blob.offset() + 32);
    flatbuffers::Verifier verifier(start, blob.size() - 32);
    REQUIRE(xnn::VerifyGraphBuffer(verifier));
    return *xnn::GetGraph(start);
  }

  [[nodiscard]] std::vector<xnn::Datatype> typesOfFirstOperands(xnn::Operation operation) const {
    std::vector<xnn::Datatype> types;
    for (const xnn::Node* node : *graph().nodes()) {
      if (node->operation_type() != operation) continue;
      const auto* layer = node->operation_as_FullyConnected();
      const xnn::Value& value = *graph().values()->Get(
          layer ? layer->input() : node->operation_as_BatchMatmul()->first());
      const auto* quantized = value.content_as_QuantizedTensor();
      types.push_back((quantized ? quantized->tensor() : value.content_as_Tensor())->type());
    }
    return types;
  }

  std::string bytes;

 private:
  [[nodiscard]] const uint8_t* at(size_t offset) const {
    return reinterpret_cast<const uint8_t*>(bytes.data()) + offset;
  }

  uint64_t base_ = 0;
};

TEST_CASE("a perceptron is one delegate call with named weights, and the same bytes each time") {
  const PteFile file(compileForXnnpack(perceptron()));
  // These assert that the input is finite.
  CHECK(file.kernels() ==
        std::vector<std::string>{"aten::lt", "aten::eq", "aten::_to_copy", "aten::index_select"});
  const auto types = file.typesOfFirstOperands(xnn::Operation::FullyConnected);
  REQUIRE(types.size() == 2);
  // Only the dynamic kernel spares the output a rounding.
  CHECK(types[1] == xnn::Datatype::DynamicInt8);
  CHECK(file.program().named_data()->size() == 4);
  CHECK(file.bytes == PteFile(compileForXnnpack(perceptron())).bytes);
}

TEST_CASE("attention runs in int8, and its mask is prepared before the one delegate call") {
  const Graph graph = parseGraph(R"({
    "inputs": [{"name": "x", "shape": [1, 2, 6, 8]},
               {"name": "m", "dtype": "bool", "shape": [6, 6]}],
    "nodes": [
      {"name": "e", "op": "aten.sin", "args": ["x"]},
      {"name": "a", "op": "aten.scaled_dot_product_attention", "args": ["e", "e", "e", "m"]},
      {"name": "n", "op": "aten.layer_norm", "args": ["a", [8]]},
      {"name": "y", "op": "aten.scaled_dot_product_attention", "args": ["n", "n", "n", "m"]}],
    "outputs": ["y"]})");
  const CompiledMethod compiled = compileForXnnpack(graph);
  CHECK(compiled.report.int8Macs == compiled.report.totalMacs);
  const PteFile file(compiled);
  CHECK(file.typesOfFirstOperands(xnn::Operation::BatchMatmul) ==
        std::vector(4, xnn::Datatype::Int8));
  const Call inputs = inputsFor(graph, 0);
  CHECK(sqnrDb(evaluate(graph, inputs)[0], runListing(compiled.listing, inputs)[0]) > 25);
}

TEST_CASE("integer ops go to portable kernels, and the report says why") {
  const CompiledMethod compiled = compileForXnnpack(parseGraph(R"({
    "inputs": [{"name": "x", "dtype": "int8", "shape": [1, 128]}],
    "nodes": [{"name": "y", "op": "aten.mul.Tensor", "args": ["x", 2]}], "outputs": ["y"]})"));
  const Report::Entry& entry = compiled.report.nodes.at(0);
  CHECK(entry.precision == Precision::Integer);
  CHECK(entry.backend == "portable");
  CHECK(entry.reason == "XNNPACK has no integer ops");
  const PteFile file(compiled);
  CHECK(file.method().delegates()->size() == 0);
  CHECK(file.kernels() == std::vector<std::string>{"aten::mul"});
}

TEST_CASE("a sum whose scales XNNPACK rejects is reported as float") {
  const CompiledMethod compiled = must(runPipeline(parseGraph(R"({
    "inputs": [{"name": "a", "shape": [4]}, {"name": "b", "shape": [4]}],
    "nodes": [
      {"name": "qa", "op": "quantize", "args": ["a"], "attrs": {"scale": 1e-6}},
      {"name": "da", "op": "dequantize", "args": ["qa"], "attrs": {"scales": [1e-6]}},
      {"name": "qb", "op": "quantize", "args": ["b"]},
      {"name": "db", "op": "dequantize", "args": ["qb"]},
      {"name": "sum", "op": "aten.add.Tensor", "args": ["da", "db"]},
      {"name": "y", "op": "quantize", "args": ["sum"]}],
    "outputs": ["y"]})"),
                                                   kOptions, {}));
  const auto sum = llvm::find_if(compiled.report.nodes,
                                 [](const auto& entry) { return entry.source.name == "sum"; });
  REQUIRE(sum != compiled.report.nodes.end());
  CHECK(sum->precision == Precision::Float);
  checkContains(sum->reason, "from 2^-10 to 2^8");
}

TEST_CASE("a size without a maximum gets a bound and a warning") {
  const CompiledMethod compiled = compileForXnnpack(parseGraph(R"({
    "symbols": {"n": {"example": 12}}, "inputs": [{"name": "x", "shape": ["n", 3]}],
    "nodes": [{"name": "y", "op": "aten.tanh", "args": ["x"]}], "outputs": ["y"]})"));
  checkContains(compiled.graph.warnings.at(0), "axis 0 of input 'x' has no maximum");
  const PteFile file(compiled);
  const pte::Tensor& input =
      *file.method().values()->Get(file.method().inputs()->Get(0))->content_as_Tensor();
  CHECK(input.dynamism() == pte::Dynamism::Bounded);
  CHECK(input.sizes()->Get(0) == 24);
}

TEST_CASE("what ExecuTorch cannot express is refused, and no file is left") {
  Graph scatter = parseGraph(R"({"inputs": [{"name": "x", "shape": [4]}],
      "constants": [{"name": "i", "dtype": "int64", "data": [1, 1, 0, 2]}],
      "nodes": [{"name": "y", "op": "aten.scatter_reduce.two",
                 "args": ["x", 0, "i", "x", "prod"]}], "outputs": ["y"]})");
  checkFails(checkCompilable(Module::of(std::move(scatter)), {.backend = {"xnnpack"}}),
             "node 'y' (aten.scatter_reduce.two): ExecuTorch has no scatter");

  const std::string json = R"({
      "symbols": {"n": {"max": 100000}}, "inputs": [{"name": "x", "shape": ["n", 1]}],
      "nodes": [{"name": "t", "op": "aten.t", "args": ["x"]},
                {"name": "y", "op": "aten.atan2", "args": ["x", "t"]}], "outputs": ["y"]})";
  const std::string message =
      "node 'y' (aten.atan2.default): float32[n, n] may have more than 2^31 elements";
  const TempFolder folder;
  const CompiledMethod compiled = compileForXnnpack(parseGraph(json));
  checkFails(writeProgram({&compiled, 1}, folder.path("m.pte")), message);
  CHECK_FALSE(std::filesystem::exists(folder.path("m.pte")));
}

}  // namespace
}  // namespace q8c::testing
