#include <cmath>

#include "tests/random/random_graph.h"
#include "tests/support/dice.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

class DecoderMaker : Dice {
 public:
  using Dice::Dice;

  Graph make() {
    graph_.symbols = {{"n", 1, 8, 2}};
    count_ = Size(graph_.symbols[0]);
    Node* ids = graph_.addInput("ids", {DType::Int64, {count_}});
    Node* table = weight({20, width_});
    Node* x = add(GatherOp{}, {table, add(IndexOp{20, true}, {ids})});
    Node* squares = add(ReduceOp{ReduceFn::Mean, {1}}, {times(x, x)});
    x = times(x,
              add(UnaryOp{UnaryFn::Rsqrt}, {add(BinaryOp{BinaryFn::Add}, {squares, number(0.5)})}));
    Node* queries = rotated(project(x, shared_ * group_));
    Node* scores = add(MatmulOp{true}, {queries, cached("keys", project(x, shared_))});
    Node* column = add(ReshapeOp{{count_, 1}}, {add(IotaOp{0, count_}, {})});
    Node* sees = add(CompareOp{CompareFn::LessEqual}, {add(IotaOp{0, kLength}, {}), column});
    scores = add(WhereOp{}, {sees, times(scores, number(0.05)), number(-HUGE_VAL)});
    x = add(MatmulOp{},
            {add(SoftmaxOp{3, false, true}, {scores}), cached("values", project(x, shared_))});
    graph_.addOutput("y", add(MatmulOp{true}, {x, table}));
    return std::move(graph_);
  }

 private:
  static constexpr int64_t kLength = 9;

  Node* add(const Op& op, llvm::ArrayRef<Node*> operands) {
    return must(graph_.addOp("v", op, operands));
  }
  Node* times(Node* a, Node* b) { return add(BinaryOp{BinaryFn::Mul}, {a, b}); }
  Node* number(double value) {
    return graph_.addConstant("c", Tensor::filled(DType::Float32, {}, value));
  }
  Node* weight(const Dims& dims) {
    return graph_.addConstant(
        "w", randomTensor(DType::Float32, dims, static_cast<unsigned>(below(1000))));
  }

  Node* project(Node* x, int64_t heads) {
    const MatmulOp op{flip()};
    x = add(op, {x, weight(op.transposeB ? Dims{heads * width_, width_}
                                         : Dims{width_, heads * width_})});
    return add(PermuteOp{{0, 2, 1, 3}}, {add(ReshapeOp{{1, count_, heads, width_}}, {x})});
  }

  Node* rotated(Node* x) {
    const int64_t half = width_ / 2;
    Node* second = add(UnaryOp{UnaryFn::Neg}, {add(SliceOp{3, half, half}, {x})});
    Node* turned = add(ConcatOp{3}, {second, add(SliceOp{3, 0, half}, {x})});
    turned = times(turned, weight({width_}));
    return add(BinaryOp{BinaryFn::Add}, {times(x, weight({width_})), turned});
  }

  Node* cached(const char* name, Node* rows) {
    const Dims dims{1, shared_, kLength, width_};
    Node* state = graph_.addState(name, Tensor::filled(DType::Float32, dims, 0));
    Node* places = add(ReshapeOp{toShape(dims)}, {add(IotaOp{0, dims.elements()}, {})});
    places = add(GatherOp{2}, {places, add(IotaOp{0, count_}, {})});
    Node* all = add(ScatterOp{}, {state, places, rows});
    graph_.addUpdate(state, all);
    if (group_ == 1) return all;
    all = add(ReshapeOp{{1, shared_, 1, kLength, width_}}, {all});
    all = add(ExpandOp{{1, shared_, group_, kLength, width_}}, {all});
    return add(ReshapeOp{{1, shared_ * group_, kLength, width_}}, {all});
  }

  Graph graph_;
  Size count_ = 0;
  int64_t width_ = pick({16, 32, 40});
  int64_t shared_ = pick({1, 2});
  int64_t group_ = pick({1, 2});
};

}  // namespace

Graph randomDecoder(unsigned seed) { return DecoderMaker(seed).make(); }

}  // namespace q8c::testing
