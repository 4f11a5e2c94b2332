#include "tests/compiler/graphs.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

constexpr size_t kCacheBytes = size_t{4} * 2 * 3 * 500 * 4;

/// The nodes write x[4] to `cache`, at a position p[1] or at a fixed one, and give `y`.
Graph cacheWriter(std::string_view nodes, std::string_view update = "") {
  TempFolder folder;
  std::string zeros(2 * kCacheBytes / 4 - 1, ',');
  for (size_t i = 0; i < zeros.size(); i += 2) zeros[i] = '0';
  return must(loadFloatGraph(
      folder.write("g.json", fmt::format(R"({{
      "inputs": [{{"name": "x", "shape": [4]}}, {{"name": "p", "dtype": "int64", "shape": [1]}},
                 {{"name": "r", "dtype": "int64", "shape": [1]}}],
      "constants": [{{"name": "cache", "shape": [2, 3, 500, 4], "data": [{}]{}}}],
      "nodes": [{}, {{"name": "y", "op": "aten.index_select", "args": [{}, 2, "r"]}}],
      "outputs": ["y"]}})",
                                         zeros, update.empty() ? "" : R"(, "update": "next")",
                                         nodes, update.empty() ? R"("cache")" : R"("next")"))));
}

Call writeAndRead(unsigned seed, int64_t written, int64_t read) {
  return {randomTensor(kFloat, {4}, seed), Tensor::fromValues<int64_t>({1}, {written}),
          Tensor::fromValues<int64_t>({1}, {read})};
}

constexpr std::string_view kIndexPut =
    R"({"name": "w", "op": "aten.index_put_", "args": ["cache", [null, null, "p"], "x"]})";

TEST_CASE("a write to a state takes no memory of the state's size") {
  using Writing = std::pair<std::string_view, std::string_view>;
  const auto [nodes, update] =
      GENERATE(Writing{kIndexPut, ""},
               // Indices on axes that are apart.
               Writing{R"({"name": "one", "op": "aten.remainder", "args": ["p", 2]},
          {"name": "w", "op": "aten.index_put_", "args": ["cache", ["one", null, "p"], "x", true]})",
                       ""},
               // Through views, and twice.
               Writing{R"({"name": "layer", "op": "aten.select", "args": ["cache", 1, 2]},
          {"name": "w", "op": "aten.index_put_", "args": ["layer", [null, "p"], "x"]},
          {"name": "row", "op": "aten.slice", "args": ["cache", 2, 7, 8]},
          {"name": "more", "op": "aten.add_", "args": ["row", "x"]})",
                       ""},
               // As a functional export spells such a write.
               Writing{R"({"name": "layer", "op": "aten.select", "args": ["cache", 0, 1]},
          {"name": "w", "op": "aten.index_put", "args": ["layer", [null, "p"], "x"]},
          {"name": "next", "op": "aten.select_scatter", "args": ["cache", "w", 0, 1]})",
                       "next"},
               Writing{R"({"name": "row", "op": "aten.expand", "args": ["x", [2, 3, 4]]},
          {"name": "next", "op": "aten.select_scatter", "args": ["cache", "row", 2, 7]})",
                       "next"});
  CAPTURE(nodes);
  const Graph graph = cacheWriter(nodes, update);
  const CompiledMethod compiled = must(runPipeline(graph.clone(), {}, {}));
  const std::unique_ptr<Evaluation> plain = must(CpuEvaluator().prepare(graph));
  Executor session(must(Executable::create(compiled.listing)));
  unsigned seed = 0;
  for (const auto& [written, read] :
       {std::pair(3, 3), {7, 3}, {499, 7}, {-1, 499}, {3, 3}, {0, 7}}) {
    const Call call = writeAndRead(++seed, written, read);
    checkClose(must(runAndCopy(session, call))[0], must(plain->run(call, {}))[0], 0);
  }
  CHECK(session.arenaBytes() < kCacheBytes / 10);

  const TempFolder folder;
  CHECK(must(writeProgram({&compiled, 1}, folder.path("p.q8p"))) < kCacheBytes / 4);
  Executor loaded(must(Executable::load(folder.path("p.q8p"))));
  session.reset();
  const Call call = writeAndRead(1, 7, 7);
  checkClose(must(runAndCopy(loaded, call))[0], must(runAndCopy(session, call))[0], 0);
}

TEST_CASE("a call that fails or is interrupted after its write leaves the state as it was") {
  Executor session(must(toExecutable(cacheWriter(kIndexPut))));
  const Tensor first = must(runAndCopy(session, writeAndRead(1, 5, 5)))[0];

  checkFails(runAndCopy(session, writeAndRead(2, 5, 500)), "out of range");
  checkFails(runAndCopy(session, writeAndRead(2, 500, 5)), "out of range");
  const Call call = writeAndRead(3, 5, 5);
  const std::vector<TensorView> views(call.begin(), call.end());
  const size_t last = session.program().listing().steps.size() - 1;
  CHECK_THROWS(session.profile(views, [&](std::span<const size_t> steps) {
    if (!steps.empty() && steps.back() == last) throw std::runtime_error("interrupted");
  }));
  checkClose(must(runAndCopy(session, writeAndRead(4, 6, 5)))[0], first, 0);
}

TEST_CASE("a state's old value stays whole for those that read it after the write") {
  Graph graph;
  Node* x = graph.addInput("x", {kFloat, {1}});
  Node* a = graph.addState("a", Tensor::fromValues<float>({2}, {1, 2}));
  Node* b = graph.addState("b", Tensor::fromValues<float>({2}, {3, 4}));
  Node* first = graph.addConstant("first", Tensor::fromValues<int64_t>({1}, {0}));
  Node* written = must(graph.addOp("written", ScatterOp{}, {a, first, x}));
  graph.addOutput("change", must(graph.addOp("change", BinaryOp{BinaryFn::Sub}, {written, a})));
  graph.addOutput("b", b);
  // The two trade places.
  graph.addUpdate(a, b);
  graph.addUpdate(b, written);

  Executor session(must(toExecutable(graph)));
  const auto outputsFor = [&](float value) {
    const Call outputs = must(runAndCopy(session, Call{Tensor::filled(kFloat, {1}, value)}));
    return std::vector{valuesOf(outputs[0]), valuesOf(outputs[1])};
  };
  using Rows = std::vector<std::vector<double>>;
  CHECK(outputsFor(10) == Rows{{9, 0}, {3, 4}});
  CHECK(outputsFor(20) == Rows{{17, 0}, {10, 2}});
  CHECK(outputsFor(30) == Rows{{20, 0}, {20, 4}});
}

}  // namespace
}  // namespace q8c::testing
