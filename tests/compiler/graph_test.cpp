#include <llvm/ADT/STLExtras.h>
#include "q8c/ir/rewriter.h"
#include "q8c/ir/text_form.h"
#include "q8c/ir/verifier.h"

#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

/// neg(neg(... x)).
Graph negations(int count) {
  Graph graph;
  Node* value = graph.addInput("x", {DType::Float32, {4}});
  for (int i = 0; i < count; ++i) value = *graph.addOp("neg", UnaryOp{UnaryFn::Neg}, value);
  graph.addOutput("y", value);
  return graph;
}

}  // namespace

TEST_CASE("use lists follow edits, and a clone is independent") {
  Graph graph = negations(1);
  Node* x = graph.find("x");
  Node* neg = graph.find("neg");
  Node* sum = must(graph.addOp("sum", BinaryOp{}, {x, x}, neg));
  CHECK(x->uses().size() == 3);
  const Graph copy = graph.clone();

  neg->replaceAllUsesWith(sum);
  graph.erase(neg);
  CHECK(x->uses().size() == 2);
  CHECK(sum->soleUser() == graph.outputs()[0]);
  must(verify(graph));
  CHECK(toText(graph) ==
        "%x: float32[4] = input\n%sum: float32[4] = binary(%x, %x, fn=add)\noutput y = %sum\n");
  CHECK(copy.outputs()[0]->operand(0)->name() == "neg");
  must(verify(copy));
}

TEST_CASE("the verifier names the broken node") {
  Graph graph = negations(2);
  SECTION("use before definition") {
    graph.find("neg")->setOperand(0, graph.find("neg.1"));
    checkFails(verify(graph), "node 'neg': operand 0 is not a value defined before it");
  }
  SECTION("stale type") {
    Node* other = graph.addConstant("c", Tensor::filled(DType::Float32, {5}, 0), graph.find("neg"));
    graph.find("neg")->setOperand(0, other);
    checkFails(verify(graph), "node 'neg': has type float32[4], but its operands give float32[5]");
  }
}

TEST_CASE("patterns run to a fixed point on long chains, and leave nothing dead") {
  Graph graph = negations(20001);
  const Pattern cancel = [](Node& root, Rewriter& /*rewriter*/) {
    return root.operand(0)->is<UnaryOp>() ? root.operand(0)->operand(0) : nullptr;
  };
  must(applyPatterns(graph, cancel));
  must(verify(graph));
  CHECK(graph.snapshot().size() == 3);
}

TEST_CASE("a replacement keeps the name and origins of what it replaces") {
  Graph graph = negations(1);
  graph.sourceOps = {{"neg", "aten.neg.default", ""}};
  graph.find("neg")->addOrigins({0});
  const Pattern asProduct = [](Node& root, Rewriter& rewriter) -> Node* {
    if (!root.is<UnaryOp>()) return nullptr;
    Node* minusOne = rewriter.constant(Tensor::filled(DType::Float32, {}, -1));
    return rewriter.create(BinaryOp{BinaryFn::Mul}, {root.operand(0), minusOne});
  };
  must(applyPatterns(graph, asProduct));
  REQUIRE(graph.find("neg"));
  CHECK(graph.find("neg")->is<BinaryOp>());
  CHECK(graph.find("neg")->origins() == Origins{0});
}

TEST_CASE("a loop over a graph goes on when its node, or any other, is erased") {
  Graph graph;
  Node* x = graph.addInput("x", {DType::Float32, {2}});
  for (const char* name : {"a", "b", "c", "d", "e"}) must(graph.addOp(name, UnaryOp{}, x));
  const auto eraseWhile = [](auto&& nodes, Graph& owner, const char* neighbour) {
    std::string visited;
    for (Node& node : nodes) {
      if (node.op()) owner.erase(&node);
      if (node.name() == "c") owner.erase(owner.find(neighbour));
      visited += node.name();
    }
    return visited;
  };
  Graph copy = graph.clone();
  CHECK(eraseWhile(graph, graph, "d") == "xabce");
  CHECK(eraseWhile(llvm::reverse(copy), copy, "b") == "edcax");
  CHECK(std::distance(graph.begin(), graph.end()) == 1);
}
