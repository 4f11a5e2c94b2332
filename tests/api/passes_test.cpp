#include "tests/api/models.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

Pass passOf(const Pattern& pattern, bool once = false, Pass::Stage stage = Pass::Stage::Float) {
  const auto run = [=](Graph& graph, const PassContext& /*context*/) {
    return (once ? applyPatternsOnce : applyPatterns)(graph, pattern);
  };
  return {"mine", "", run, stage};
}

Status applyMine(Graph& graph, const Pass& pass) {
  return applyPasses(graph, {"mine"}, {.extensions = {.passes = {pass}}});
}

}  // namespace

TEST_CASE("a pattern's mistakes are errors that name the pass and the node") {
  Graph graph = smallNetwork();
  const auto atRelu = [](const Pattern& pattern) {
    return passOf([=](Node& root, Rewriter& rewriter) {
      return root.is<ClampOp>() ? pattern(root, rewriter) : nullptr;
    });
  };
  checkFails(
      applyMine(graph, atRelu([](Node& root, Rewriter& rewriter) {
                  return rewriter.create(MatmulOp{}, {root.operand(0), root.operand(0), &root});
                })),
      "pass 'mine': rewriting 'relu': matmul");
  checkFails(applyMine(graph, atRelu([](Node& root, Rewriter& rewriter) {
                         return rewriter.create(CastOp{DType::Int32}, root.operand(0));
                       })),
             "its replacement is int32[rows, 16]");
  must(applyMine(graph, atRelu([](Node& root, Rewriter& rewriter) -> Node* {
                   rewriter.create(UnaryOp{UnaryFn::Exp}, root.operand(0));
                   return nullptr;
                 })));
  CHECK(toText(graph) == toText([] {
          Graph same = smallNetwork();
          must(applyPasses(same, {"remove-dead-code"}));
          return same;
        }()));
  checkFails(applyMine(graph, atRelu([](Node& root, Rewriter& rewriter) {
                         return rewriter.create(*root.op(), root.operands());
                       })),
             "never stop matching");
}

TEST_CASE("a replacement may be built on its root") {
  Graph graph = smallNetwork();
  const Pattern negate = [](Node& root, Rewriter& rewriter) -> Node* {
    return root.is<UnaryOp>() ? rewriter.create(UnaryOp{UnaryFn::Neg}, &root) : nullptr;
  };
  must(applyMine(graph, passOf(negate, true)));
  const Call inputs = rowsOf(1, 1);
  CHECK(must(runGraph(graph, inputs))[0].valueAt(0) ==
        -must(runGraph(smallNetwork(), inputs))[0].valueAt(0));
}

TEST_CASE("a pass that breaks the structure or the ports is named") {
  Graph graph = smallNetwork();
  const auto addOutput = [](Graph& changed, const PassContext& /*context*/) {
    changed.addOutput("extra", changed.find("relu"));
    return Status();
  };
  checkFails(applyMine(graph, {"mine", "", addOutput}),
             "pass 'mine' broke the graph: it has 2 outputs");
  const auto readLater = [](Graph& changed, const PassContext& /*context*/) {
    changed.find("relu")->setOperand(0, changed.find("gate"));
    return Status();
  };
  checkFails(applyMine(graph, {"mine", "", readLater}), "pass 'mine' broke the graph: node 'relu'");
}

TEST_CASE("compiling runs each added pass at its stage") {
  std::vector<std::string> seen;
  CompileOptions options{.recipe = R"({"global": {"mode": "static"}})"};
  for (const auto stage :
       {Pass::Stage::Fused, Pass::Stage::OnRequest, Pass::Stage::Quantized, Pass::Stage::Float}) {
    const auto look = [&seen](Graph& graph, const PassContext& /*context*/) {
      const Node& product = *graph.find("fc1");
      seen.push_back(fmt::format("{} of {}", product.op()->name(), product.operand(0)->name()));
      return Status();
    };
    options.extensions.passes.push_back(
        {fmt::format("at-{}", static_cast<int>(stage)), "", look, stage});
  }
  compileSmallNetwork(options);
  CHECK(seen == std::vector<std::string>{"matmul of x", "matmul of x.dq", "q8.matmul of x.q"});
}

TEST_CASE("a name may not be taken twice") {
  Graph graph = smallNetwork();
  Pass pass = passOf({});
  pass.name = "layout";
  checkFails(applyMine(graph, pass), "there is a pass 'layout' already");
  checkFails(applyMine(graph, {"mine", "", {}}), "has no function");
  checkFails(applyPasses(graph, {"layout"}, {.backend = "tpu"}), "there are cpu, xnnpack");
}

TEST_CASE("a graph that is built by hand survives its file") {
  const TempFolder folder;
  must(saveGraph(smallNetwork(), folder.path("g.json")));
  const Call inputs = rowsOf(3, 1);
  checkClose(must(runGraph(must(importModel(folder.path("g.json"))), inputs))[0],
             must(runGraph(smallNetwork(), inputs))[0], 0);
}

TEST_CASE("a pass that misuses the graph is named") {
  using Mistake = std::function<void(Graph&)>;
  const std::vector<std::pair<Mistake, std::string>> mistakes{
      {[](Graph& graph) { graph.erase(graph.find("relu")); }, "'relu' cannot be erased"},
      {[](Graph& graph) { std::ignore = graph.sourceOps.at(100); }, ""},
      {[](Graph& graph) { Tensor(*graph.find("b1")->constant()).mutableValues<float>()[0] = 7; },
       "it wrote to the elements of 'b1'"}};
  for (const auto& each : mistakes) {
    const auto run = [&](Graph& graph, const PassContext& /*context*/) {
      each.first(graph);
      return Status();
    };
    Graph graph = smallNetwork();
    checkFails(applyMine(graph, {"mine", "", run}), "pass 'mine': " + each.second);
  }
  const Pattern round = [](Node& root, Rewriter& rewriter) -> Node* {
    return root.is<ClampOp>()
               ? rewriter.create(DequantizeOp{}, rewriter.create(QuantizeOp{}, &root))
               : nullptr;
  };
  checkFails(
      Compilation::create(smallNetwork(), {}, {.extensions = {.passes = {passOf(round, true)}}}),
      "give it the stage Quantized");
}
