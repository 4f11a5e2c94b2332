// A user's program against the first release's headers. It must build and pass as it is.

#include <q8c/c_api.h>
#include <q8c/compiler.h>
#include <q8c/runtime.h>

#include <cmath>
#include <cstdlib>

using namespace q8c;

static void expect(bool holds, std::string_view what) {
  if (holds) return;
  fmt::print(stderr, "failed: {}\n", what);
  std::exit(1);
}

template <class T>
static T must(Result<T> result) {
  if (!result.ok()) expect(false, result.error().message);
  return result.take();
}

static Node* reluForMax(Node& root, Rewriter& rewriter) {
  const auto* binary = root.as<BinaryOp>();
  if (!binary || binary->fn != BinaryFn::Max || !root.operand(1)->constant()) return nullptr;
  return rewriter.create(ClampOp{.min = root.operand(1)->constant()->values<float>()[0]},
                         root.operand(0));
}

static Status annotateProducts(const Graph& graph, Annotations& annotations) {
  for (const Node& node : graph) {
    if (!isProduct(node)) continue;
    const QuantSpec weight{.symmetric = true, .channelAxis = channelAxisOfWeight(node)};
    annotations.add(node, {.operands = {QuantSpec{.observer = "extremes"}, weight}});
  }
  return {};
}

static void compileOwnGraph() {
  Graph graph;
  graph.symbols = {{"n", 1, 8, 2}};
  Node* x = graph.addInput("x", {DType::Float32, {Size(graph.symbols[0]), 2}});
  Node* w = graph.addConstant("w", Tensor::fromValues<float>({2, 2}, {1, -2, 3, -4}));
  Node* zero = graph.addConstant("zero", Tensor::filled(DType::Float32, {}, 0));
  Node* product = must(graph.addOp("product", MatmulOp{}, {x, w}));
  graph.addOutput("y", must(graph.addOp("max", BinaryOp{BinaryFn::Max}, {product, zero})));
  must(verify(graph));

  CompileOptions options{.backend = "cpu", .recipe = R"({"global": {"equalize": false}})"};
  options.extensions.passes.push_back({"relu", "", [](Graph& each, const PassContext& /*context*/) {
                                         return applyPatterns(each, {reluForMax});
                                       }});
  options.extensions.quantizers.push_back({"products", annotateProducts});
  options.extensions.observers.push_back(
      {"extremes",
       [](const Distribution& seen, const QuantSpec& /*spec*/) { return seen.extremes; }});
  const Tensor input = Tensor::fromValues<float>({2, 2}, {1, 0, 1, 1});
  const Compilation compilation = must(Compilation::create(graph, {{input}}, options));
  expect(toText(compilation.graph()).find("q8.matmul") != std::string::npos, "an int8 product");

  Session session(must(compilation.program()), 2);
  std::vector<float> y(4);
  must(session.run({input}, {y}));
  expect(std::abs(y[0] - 1) < 0.05 && y[1] == 0 && std::abs(y[2] - 4) < 0.05, "its results");
}

static void runStoredFiles() {
  const Graph model = must(importModel("network.json"));
  const Call inputs = must(readCalls("network.inputs.npz", model.signature()))[0];
  const Call reference = must(runGraph(model, inputs));
  Session session(must(Program::load("network.q8p", {.winograd = false})));
  const TensorView output = must(session.run({inputs[0]}))[0];
  expect(std::abs(output.valueAt(0) - reference[0].valueAt(0)) < 0.05, "the program's result");

  q8c_program* program = q8c_program_load("network.q8p");
  expect(program && q8c_program_output_count(program) == 1, "loading from C");
  q8c_session* other = q8c_session_create(program, 1);
  q8c_tensor given{Q8C_FLOAT32, inputs[0].dims.rank(), {}, const_cast<void*>(inputs[0].data)};
  std::copy(inputs[0].dims.begin(), inputs[0].dims.end(), given.dims);
  q8c_tensor result;
  expect(q8c_session_run(other, &given, 1, &result, 1) == 0, q8c_last_error());
  expect(*static_cast<float*>(result.data) == output.values<float>()[0], "the same result from C");
  q8c_session_free(other);
  q8c_program_free(program);
}

static void multiply() {
  const int8_t a[] = {1, 2, 3, 4};
  int32_t sums[4];
  must(int_matmul({a, 2, 2}, must(PackedMatrices::pack({a, 2, 2})), {sums, 2, 2}));
  expect(sums[0] == 7 && sums[3] == 22, "int_matmul");
  const float half[] = {0.5F};
  float scaled[4];
  must(int_scaled_matmul({a, 2, 2}, Int8Matrices{a, 2, 2}, {.rows = half}, {scaled, 2, 2}));
  expect(scaled[3] == 11, "int_scaled_matmul");
}

int main() {
  compileOwnGraph();
  runStoredFiles();
  multiply();
}
