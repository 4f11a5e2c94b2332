// Random graphs must give the same bytes fused as step by step, through resizes and with state.

#include <cmath>
#include <numeric>
#include <thread>

#include "runtime/execution/executor.h"
#include "tests/support/dice.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

class RandomGraph : Dice {
 public:
  explicit RandomGraph(unsigned seed) : Dice(seed) {
    const bool isImage = below(2) == 0;
    const int64_t rows = isImage ? pick({1, 7, 40, 97}) : pick({1, 2, 13, 70, 200});
    listing.symbols = {{"n", 0, 4096, rows}};
    const Size n(listing.symbols[0]);
    const Size batch = pick({1, 1, 2, 5});
    Shape shape{batch, n, pick({1, 6, 24, 64, 100})};
    if (below(4) == 0) shape.erase(shape.begin());
    if (isImage) shape = {batch, n, pick({1, 3, 17, 33}), pick({1, 3, 8, 20, 65})};
    listing.inputs = {{"x", {isImage && below(4) > 0 ? DType::Int8 : kFloat, shape}}};
    nodes_.push_back({listing.inputs[0].type});
    live_.push_back(0);
    for (int64_t tries = 4 + below(16); tries > 0; --tries) {
      const Id x = below(4) > 0 ? live_.back() : any();
      const Id y = isImage && rank(x) == 4 && below(2) == 0 ? window(x)
                   : nodes_[x].type.dtype == kFloat         ? onFloats(x)
                                                            : onLevels(x);
      if (y != kNone) live_.push_back(y);
    }
    if (below(3) == 0) endWithSlice();
    finish();
  }

  Listing listing;
  std::string text;

 private:
  using Id = int;
  static constexpr Id kNone = -1;
  struct Node {
    TensorType type;
    std::optional<Tensor> constant{};
    std::optional<Op> op{};
    std::vector<Id> operands{};
  };

  Id any() { return live_[below(std::ssize(live_))]; }
  Shape shapeOf(Id x) { return x == kNone ? Shape{1, 1} : nodes_[x].type.shape; }
  int rank(Id x) { return static_cast<int>(shapeOf(x).size()); }
  int64_t width(Id x) { return shapeOf(x).back().example(); }

  Id constant(DType dtype, const Dims& dims) {
    const Tensor data = randomTensor(dtype, dims, seed());
    nodes_.push_back({data.type(), data});
    return static_cast<Id>(nodes_.size()) - 1;
  }
  /// An op that inference refuses, or whose result is too large, is left out.
  Id add(const Op& op, const std::vector<Id>& operands) {
    std::vector<TensorType> types;
    for (const Id operand : operands) {
      if (operand == kNone) return kNone;
      types.push_back(nodes_[operand].type);
    }
    const Result<TensorType> type = op.infer(types);
    if (!type.ok() || type->exampleDims().elements() > 400000) return kNone;
    for (const Size& size : type->shape) {
      if (size.example() < 0) return kNone;
    }
    nodes_.push_back({*type, {}, op, operands});
    const Id id = static_cast<Id>(nodes_.size()) - 1;
    if (rank(id) >= 2 && below(12) == 0) live_.insert(live_.end() - 1, id);
    return id;
  }

  /// Another value of the same sizes, or a constant that broadcasts to them.
  Id partner(Id x, DType dtype) {
    const Shape shape = shapeOf(x);
    for (int tries = 0; tries < 3; ++tries) {
      if (const Id y = any(); shapeOf(y) == shape && nodes_[y].type.dtype == dtype) return y;
    }
    std::vector<int64_t> dims;
    for (size_t axis = below(rank(x) + 1); axis < shape.size(); ++axis)
      dims.push_back(shape[axis].isConstant() && below(3) > 0 ? shape[axis].value() : 1);
    return constant(dtype, Dims(std::span<const int64_t>(dims)));
  }

  Q8Params params(int64_t depth) {
    return {.aZeroPoint = pick({0, -128, 9}),
            .bScales = {0.01F / std::sqrt(static_cast<float>(depth + 1))},
            .bZeroPoint = pick({0, 0, 0, 3}),
            .dtype = below(4) > 0 ? DType::Int8 : kFloat,
            .zeroPoint = pick({0, -9})};
  }
  DynamicQ8<MatmulOp> dynamic(bool transposeB, float scale = 1) {
    return {.product = {{transposeB}, {.bScales = {scale}}},
            .aSpan = ScaleSpan::Row,
            .aSymmetric = below(8) == 0};
  }
  Id linear(Id x, int64_t columns) {
    std::vector<Id> operands{x, constant(DType::Int8, {columns, width(x)})};
    if (below(2) == 0) operands.push_back(constant(kFloat, {columns}));
    return add(dynamic(true, 0.003F), operands);
  }
  Id swapAxes(Id x, int a, int b) {
    if (b >= rank(x)) return kNone;
    Ints order(rank(x));
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[a], order[b]);
    return add(PermuteOp{order}, {x});
  }

  Id move(Id x) {
    if (x == kNone) return x;
    Shape shape = shapeOf(x);
    const auto axis = static_cast<int>(below(rank(x)));
    switch (below(6)) {
      case 0:
        return swapAxes(x, axis, static_cast<int>(below(rank(x))));
      case 1:
        return add(SliceOp{axis, shape[axis] - 1, shape[axis], -1}, {x});
      case 2:
        return add(SliceOp{axis, 0, floorDiv(shape[axis] + 1, 2), 1 + below(2)}, {x});
      case 3:
        if (rank(x) > 4) return x;
        shape.insert(shape.begin() + axis, 1);
        x = add(ReshapeOp{shape}, {x});
        shape[axis] = pick({1, 2});
        return add(ExpandOp{shape}, {x});
      case 4:
        if (axis == 0 || rank(x) == 2) return add(ReshapeOp{shape}, {x});
        shape[axis - 1] = shape[axis - 1] * shape[axis];
        shape.erase(shape.begin() + axis);
        return add(ReshapeOp{shape}, {x});
      default:
        return add(PermuteOp{{0, 2, 3, 1}}, {x});
    }
  }

  Id attend(Id x, int depth = 0) {
    const int64_t heads = pick({1, 2, 3});
    const int64_t size = pick({1, 5, 16, 33});
    const bool splits = rank(x) == 3 && below(4) > 0;
    const auto operand = [&] {
      Id y = x;
      if (splits) {
        const Shape s = shapeOf(x);
        y = swapAxes(add(ReshapeOp{{s[0], s[1], heads, size}}, {linear(x, heads * size)}), 1, 2);
      }
      return below(5) == 0 ? move(y) : y;
    };
    const auto score = [&] {
      const Id queries = operand();
      const Id keys = operand();
      if (below(2) == 0) return add(dynamic(true), {queries, keys});
      return add(dynamic(false), {queries, swapAxes(keys, rank(keys) - 2, rank(keys) - 1)});
    };
    Id scores = score();
    const auto mask = [&] { return below(2) == 0 ? partner(scores, kFloat) : score(); };
    if (below(2) == 0)
      scores = add(BinaryOp{pick({BinaryFn::Mul, BinaryFn::Div})}, {scores, constant(kFloat, {})});
    if (below(3) == 0) {
      const Id choices = add(CompareOp{CompareFn::Less}, {mask(), constant(kFloat, {})});
      scores = add(WhereOp{}, {choices, scores, constant(kFloat, {1})});
    }
    if (below(3) == 0) scores = add(BinaryOp{}, {scores, mask()});
    scores = add(SoftmaxOp{.axis = rank(scores) - 1, .safe = below(2) == 0}, {scores});
    const bool nests = depth == 0 && below(8) == 0;
    const Id values = nests ? swapAxes(attend(x, 1), 0, 0) : operand();
    const Id y = add(dynamic(false), {scores, values});
    if (!splits || depth > 0 || rank(y) != 4) return y;
    const Shape s = shapeOf(y);
    return add(ReshapeOp{{s[0], s[2], s[1] * s[3]}}, {swapAxes(y, 1, 2)});
  }

  Id window(Id x) {
    const DType dtype = nodes_[x].type.dtype;
    const int64_t taps = pick({1, 1, 2, 3, 3, 3, 4, 5, 7});
    const Ints stride{pick({1, 1, 1, 2, 3}), pick({1, 1, 1, 2})};
    Sliding sliding{stride, {pick({1, 1, 1, 2}), pick({1, 1, 1, 2})}, Ints(4, taps / 2)};
    if (below(3) == 0) sliding.padding = {below(5), below(3), below(5), below(3)};
    const PoolWindow pool{{taps, pick<int64_t>({taps, 2})}, sliding, below(2) == 0};
    const int64_t kind = below(7);
    if (kind == 0) return add(MaxPoolOp{pool}, {x});
    if (kind == 1) return add(Q8<AvgPoolOp>{{pool, below(2) == 0}, params(1)}, {x});
    const int64_t groups = kind < 4 ? std::max<int64_t>(width(x), 1) : 1;
    const Dims weight{groups > 1 ? groups : pick({1, 4, 17, 40, 66}), taps,
                      pick<int64_t>({taps, taps, 1}), width(x) / groups};
    const std::vector<Id> operands{x, constant(dtype, weight), constant(kFloat, {weight[0]})};
    const ConvOp conv{sliding, groups};
    return dtype == kFloat ? add(conv, operands)
                           : add(Q8<ConvOp>{conv, params(weight.product(1, 4))}, operands);
  }

  Id onLevels(Id x) {
    switch (below(6)) {
      case 0:
        return add(LookupOp{}, {x, constant(pick({DType::Int8, kFloat}), {256})});
      case 1:
        return add(DequantizeOp{{0.01F}, 3}, {x});
      case 2:
        return move(x);
      case 3:
        return add(Q8<MatmulOp>{{true}, params(width(x))},
                   {x, constant(DType::Int8, {pick({1, 19, 70}), width(x)})});
      default:
        return add(Q8<BinaryOp>{{}, params(0)}, {x, partner(x, DType::Int8)});
    }
  }

  Id onFloats(Id x) {
    using enum BinaryFn;
    switch (below(16)) {
      case 0:
        return add(UnaryOp{pick({UnaryFn::Gelu, UnaryFn::Tanh, UnaryFn::Sin})}, {x});
      case 1:
        return add(LayerNormOp{}, {x, constant(kFloat, {width(x)})});
      case 2:
        return add(SoftmaxOp{.axis = rank(x) - 1 - below(2), .log = below(2) == 0}, {x});
      case 3:
        return add(QuantizeOp{0.01F, 3}, {x});
      case 4:
        return add(DynamicRoundOp{.span = ScaleSpan::Row}, {x});
      case 5:
        return add(MatmulOp{}, {x, constant(kFloat, {width(x), pick({1, 19, 70})})});
      case 6:
        return add(WhereOp{}, {partner(x, DType::Bool), x, partner(x, kFloat)});
      case 7:
      case 8:
        return move(x);
      case 9:
      case 10:
        return linear(x, pick({0, 1, 19, 64, 130}));
      case 11:
      case 12:
        return attend(x);
      default:
        return add(BinaryOp{pick({Add, Add, Mul, Max, Div})}, {partner(x, kFloat), x});
    }
  }

  /// As a classifier takes one token.
  void endWithSlice() {
    const Id x = live_.back();
    const auto axis = static_cast<int>(below(2) == 0 ? below(rank(x)) : rank(x) - 2);
    const Size size = shapeOf(x)[axis];
    const Size count = below(2) == 0 ? Size(1) : floorDiv(size, 3);
    const Id y = add(SliceOp{axis, below(2) == 0 ? Size(0) : size - count, count}, {x});
    if (y != kNone) live_.back() = y;
  }

  void finish() {
    std::vector<ValueId> ids(nodes_.size());
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (!nodes_[i].constant) continue;
      ids[i] = listing.firstResult();
      listing.constants.push_back(*nodes_[i].constant);
    }
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const Node& node = nodes_[i];
      if (!node.op) continue;
      ids[i] = listing.firstResult() + listing.steps.size();
      listing.steps.push_back({std::to_string(i), *node.op, {}});
      text += fmt::format("{} {} = {}", ids[i], node.type.str(), node.op->name());
      for (const Id operand : node.operands) {
        listing.steps.back().operands.push_back(ids[operand]);
        text += fmt::format(" {}", ids[operand]);
      }
      text += "\n";
    }
    for (const Id id : live_) {
      if (id == live_.back() || below(5) == 0)
        listing.outputs.push_back({fmt::format("y{}", listing.outputs.size()), ids[id]});
    }
    // Some constants change sign with each call.
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (!nodes_[i].constant || nodes_[i].type.dtype == DType::Bool || below(12) > 0) continue;
      listing.states.push_back({ids[i], ValueId(listing.firstResult() + listing.steps.size())});
      listing.steps.push_back({fmt::format("next{}", i), UnaryOp{UnaryFn::Neg}, {ids[i]}});
    }
  }

  std::vector<Node> nodes_;
  std::vector<Id> live_;
};

/// The buffers are off a cache line, and nothing around them may change.
void checkRunsInto(Executor& executor, std::span<const TensorView> inputs,
                   std::span<const TensorView> expected) {
  constexpr size_t kGuard = 72;
  std::vector<std::string> memory;
  std::vector<Buffer> buffers;
  for (const TensorView& output : expected) memory.emplace_back(output.bytes() + 2 * kGuard, '#');
  buffers.reserve(memory.size());
  for (std::string& each : memory) buffers.emplace_back(&each[kGuard], each.size() - 2 * kGuard);
  const auto actual = must(executor.runInto(inputs, buffers));
  for (size_t i = 0; i < actual.size(); ++i) {
    checkClose(actual[i], expected[i], 0);
    CHECK(memory[i].erase(kGuard, expected[i].bytes()) == std::string(2 * kGuard, '#'));
  }
}

TEST_CASE("random graphs give the same bytes fused") {
  const unsigned seed = GENERATE(range(firstSeed(), endSeed(100)));
  const RandomGraph graph(seed);
  CAPTURE(seed, graph.text);
  const Isa isa = availableIsas()[seed % availableIsas().size()];
  const auto program = must(Executable::create(graph.listing, {isa}));
  Executor plain(program, 1);
  Executor fusing(program, 1 + static_cast<int>(seed / 3 % 5));
  Executor placing(program, 1 + static_cast<int>(seed % 2));
  const TensorType& type = graph.listing.inputs[0].type;
  const int64_t example = graph.listing.symbols[0].example;
  for (const int64_t n : {example, example, int64_t{seed % 4}, example + 3}) {
    CAPTURE(n);
    Dims dims = type.exampleDims();
    dims[dims.rank() == 2 ? 0 : 1] = n;
    const Tensor x = randomTensor(type.dtype, dims, seed);
    const TensorView inputs[] = {x};
    const auto expected = plain.run(inputs, [](size_t, const TensorView&) {});
    const auto actual = fusing.run(inputs);
    REQUIRE(actual.ok() == expected.ok());
    for (size_t i = 0; actual.ok() && i < actual->size(); ++i)
      checkClose((*actual)[i], (*expected)[i], 0);
    if (expected.ok()) checkRunsInto(placing, inputs, *expected);
  }
}

TEST_CASE("sessions on several threads share a random program") {
  const unsigned seed = GENERATE(range(firstSeed(), endSeed(25)));
  const RandomGraph graph(seed);
  CAPTURE(seed, graph.text);
  const auto program = must(Executable::create(graph.listing));
  const TensorType& type = graph.listing.inputs[0].type;
  const Tensor x = randomTensor(type.dtype, type.exampleDims(), seed);
  const auto runOn = [&](int threads) {
    Executor session(program, threads);
    const auto outputs = session.run(std::vector<TensorView>{x});
    std::vector<Tensor> copies;
    for (size_t i = 0; outputs.ok() && i < outputs->size(); ++i)
      copies.push_back(Tensor::copyOf((*outputs)[i]));
    return copies;
  };

  std::vector<std::vector<Tensor>> results(3);
  std::vector<std::thread> users;
  users.reserve(results.size());
  for (int i = 0; i < std::ssize(results); ++i)
    users.emplace_back([&, i] { results[i] = runOn(i + 1); });
  for (std::thread& user : users) user.join();
  const std::vector<Tensor> expected = runOn(1);
  for (const std::vector<Tensor>& actual : results) {
    REQUIRE(actual.size() == expected.size());
    for (size_t i = 0; i < actual.size(); ++i) checkClose(actual[i], expected[i], 0);
  }
}

}  // namespace
}  // namespace q8c::testing
