#include "tests/api/models.h"

namespace q8c::testing {

Graph smallNetwork() {
  Graph graph;
  graph.symbols = {{"rows", 1, 4096, 4}};
  Node* x = graph.addInput("x", {DType::Float32, {Size(graph.symbols[0]), 8}});
  Node* w1 = graph.addConstant("w1", randomTensor(DType::Float32, {16, 8}, 1));
  Node* b1 = graph.addConstant("b1", randomTensor(DType::Float32, {16}, 2));
  Node* w2 = graph.addConstant("w2", randomTensor(DType::Float32, {3, 16}, 3));
  x = must(graph.addOp("fc1", MatmulOp{.transposeB = true}, {x, w1, b1}));
  x = must(graph.addOp("relu", ClampOp{.min = 0}, x));
  x = must(graph.addOp("fc2", MatmulOp{.transposeB = true}, {x, w2}));
  graph.addOutput("y", must(graph.addOp("gate", UnaryOp{UnaryFn::Sigmoid}, x)));
  return graph;
}

Graph accumulator() {
  Graph graph;
  Node* x = graph.addInput("x", {DType::Int32, {2}});
  Node* total = graph.addState("total", Tensor::filled(DType::Int32, {2}, 10));
  Node* sum = must(graph.addOp("sum", BinaryOp{BinaryFn::Add}, {total, x}));
  graph.addOutput("sum", sum);
  graph.addOutput("column", must(graph.addOp("column", ReshapeOp{{2, 1}}, sum)));
  graph.addOutput("input", x);
  graph.addOutput("before", total);
  graph.addUpdate(total, sum);
  return graph;
}

Call rowsOf(int64_t rows, unsigned seed) { return {randomTensor(DType::Float32, {rows, 8}, seed)}; }

Compilation compileSmallNetwork(const CompileOptions& options) {
  return must(Compilation::create(smallNetwork(), {rowsOf(512, 7)}, options));
}

}  // namespace q8c::testing
