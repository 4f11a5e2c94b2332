// Whatever a session fuses must give the bytes that the steps give one by one.

#include <cmath>
#include <cstring>
#include <random>

#include "runtime/execution/executor.h"
#include "runtime/kernels/work.h"
#include "tests/support/listing_builder.h"

namespace q8c::testing {
namespace {

/// Runs with and without fusion.
class Model : public ListingBuilder {
 public:
  Value input(const Tensor& data) {
    inputs_.push_back(data);
    return ListingBuilder::input(data.type());
  }
  Value input(DType dtype, const Dims& dims) { return input(seeded(dtype, dims)); }

  /// Gives the most steps that ran as one on a single thread.
  size_t check(const std::vector<Value>& outputs) {
    size_t longest = 0;
    for (const Isa isa : availableIsas()) {
      INFO(nameOf(isa));
      const auto program = must(Executable::create(finish(outputs), {isa}));
      checkSession(program, 3);
      longest = checkSession(program, 1);
    }
    return longest;
  }

  size_t arenaBytes = 0;
  /// Those that ran as a stage of their own.
  size_t permutesRun = 0;
  /// How much of its result the last attention computed.
  double shareOfAttention = 1;

 private:
  size_t checkSession(const std::shared_ptr<const Executable>& program, int threads) {
    CAPTURE(threads);
    const std::vector<TensorView> inputs(inputs_.begin(), inputs_.end());
    Executor plain(program, threads);
    size_t watched = 0;
    const auto expected = must(plain.run(inputs, [&](size_t, const TensorView&) { ++watched; }));
    CHECK(watched == program->listing().steps.size());

    Executor fusing(program, threads);
    size_t longest = 0;
    const std::vector<Listing::Step>& listed = program->listing().steps;
    permutesRun = 0;
    const auto actual = must(fusing.profile(inputs, [&](std::span<const size_t> steps) {
      longest = std::max(longest, steps.size());
      if (steps.empty()) return;
      permutesRun += listed[steps[0]].op.is<PermuteOp>() ? 1 : 0;
      if (listed[steps[0]].op.is<AttentionOp>()) shareOfAttention = fusing.shareOf(steps[0]);
    }));
    arenaBytes = fusing.arenaBytes();
    for (size_t i = 0; i < expected.size(); ++i) {
      CAPTURE(i);
      REQUIRE(actual[i].dims == expected[i].dims);
      // NaNs may differ in their bits, which the slower check allows.
      if (actual[i].bytes() > 0 &&
          std::memcmp(actual[i].data, expected[i].data, actual[i].bytes()) != 0) {
        checkClose(actual[i], expected[i], 0);
      }
    }
    return longest;
  }

  std::vector<Tensor> inputs_;
};

using Value = ListingBuilder::Value;

DynamicQ8<MatmulOp> dynamicMatmul(bool transposeB, const Q8Params& params = {}) {
  return {.product = {{transposeB}, params}, .aSpan = ScaleSpan::Row};
}

Value linear(Model& m, const Value& x, int64_t columns) {
  return m(dynamicMatmul(true, {.bScales = {0.003F}}),
           {x, m.constant(DType::Int8, {columns, x.dims().back()}), m.constant(kFloat, {columns})});
}

/// From [batch, tokens, heads * width] to [batch, heads, tokens, width].
Value splitHeads(Model& m, const Value& x, int64_t heads) {
  const Dims dims = x.dims();
  return m(PermuteOp{{0, 2, 1, 3}},
           {m(ReshapeOp{{dims[0], dims[1], heads, dims[2] / heads}}, {x})});
}

/// With dynamic products.
AttentionOp attention(ScoreScaling scaling = ScoreScaling::None,
                      ScoreMasking masking = ScoreMasking::None) {
  return {{ProductMode::Dynamic, dynamicMatmul(true)},
          {ProductMode::Dynamic, dynamicMatmul(false)},
          scaling,
          masking,
          true};
}

TEST_CASE("attention reads and writes the heads in place") {
  const int64_t tokens = GENERATE(1, 25, 70);
  const int64_t width = GENERATE(1, 22, 64);
  CAPTURE(tokens, width);
  Model m;
  const Value x = m.input(kFloat, {2, tokens, 40});
  const auto project = [&] { return splitHeads(m, linear(m, x, 3 * width), 3); };
  const Value mixed = m(attention(ScoreScaling::Mul, ScoreMasking::Keeps),
                        {project(), project(), project(), m.scalar(0.4F),
                         m.input(DType::Bool, {2, 1, tokens, tokens}), m.scalar(-kInfinity),
                         m.input(kFloat, {3, 1, tokens})});
  m.check({m(PermuteOp{{0, 2, 1, 3}}, {mixed})});
  // A row of one element is no view.
  CHECK(m.permutesRun == (width == 1 ? 3 : 0));
}

TEST_CASE("attention in floats or fine levels takes the heads in place too, with two addends") {
  const auto productOf = [](bool isFloat, bool transposeB) {
    DynamicQ8<MatmulOp> fine = dynamicMatmul(transposeB);
    fine.aMin = DynamicRoundOp::kFineMin;
    fine.aMax = DynamicRoundOp::kFineMax;
    return AttentionProduct{isFloat ? ProductMode::Float : ProductMode::Dynamic, fine};
  };
  const AttentionOp op{productOf(GENERATE(false, true), true),
                       productOf(GENERATE(false, true), false)};
  const int64_t keys = GENERATE(49, 1100);
  Model m;
  const auto heads = [&](int64_t tokens) {
    return splitHeads(m, m.input(kFloat, {1, tokens, 42}), 2);
  };
  m.check({m(op, {heads(27), heads(keys), heads(keys), m.input(kFloat, {27, keys}),
                  m.input(kFloat, {2, 1, keys})})});
  CHECK(m.permutesRun == 0);
}

TEST_CASE("arithmetic, a clamp and a quantizer make one pass") {
  using enum BinaryFn;
  const auto [first, second] =
      GENERATE(table<BinaryFn, BinaryFn>({{Mul, Add}, {Sub, Mul}, {Add, Sub}}));
  const DType result = GENERATE(kFloat, DType::Int8, DType::Int16);
  const bool isSwapped = GENERATE(false, true);
  Model m;
  const Value scaled = m(BinaryOp{first}, {m.input(kFloat, {2, 57, 37}), m.constant(kFloat, {37})});
  const Value term = m.input(kFloat, {2, 1, 37});
  Value y = m(BinaryOp{second}, {isSwapped ? term : scaled, isSwapped ? scaled : term});
  y = m(ClampOp{-0.3F, 1}, {y});
  if (!isFloat(result)) y = m(QuantizeOp::to(result, 0.003F, -20), {y});
  CHECK(m.check({y}) == (isFloat(result) ? 3U : 4U) - (isSwapped && second == Sub ? 1U : 0U));
}

TEST_CASE("element-wise steps read the dense parts of a value where they lie") {
  const int64_t rows = GENERATE(1, 2);
  Model m;
  const Value all = m.input(kFloat, {5, rows, 48});
  const Value index = m.input(Tensor::filled(DType::Int64, {}, 3));
  const Value gates =
      m(BinaryOp{BinaryFn::Add}, {m(GatherOp{0}, {all, index}), m.input(kFloat, {rows, 48})});
  const Value kept = m(SliceOp{1, 32, 16}, {gates});
  const Value opened = m(UnaryOp{UnaryFn::Tanh}, {m(SliceOp{1, 7, 16}, {gates})});
  const Value later = m(UnaryOp{UnaryFn::Exp}, {m.input(kFloat, {rows, 48})});
  m.check({m(BinaryOp{BinaryFn::Mul}, {opened, m(SliceOp{1, 1, 16, 2}, {later})}), kept});
}

TEST_CASE("a part that is read in place still has its index checked") {
  ListingBuilder b;
  const Tensor table = Tensor::filled(kFloat, {5, 8}, 1);
  const Tensor index = Tensor::filled(DType::Int64, {}, GENERATE(-1, 5));
  const Value part = b(GatherOp{0}, {b.input(table.type()), b.input(index.type())});
  Executor executor(must(Executable::create(b.finish({b(UnaryOp{UnaryFn::Exp}, {part})}), {})), 1);
  const TensorView inputs[] = {table, index};
  const auto result = executor.profile(inputs, [](std::span<const size_t>) {});
  REQUIRE_FALSE(result.ok());
  CHECK(result.error().message.find("is out of range for an axis of 5") != std::string::npos);
}

TEST_CASE("a chain fails the call for what its quantizer would") {
  Tensor x = Tensor::filled(kFloat, {5000}, 1);
  x.mutableValues<float>()[GENERATE(7, 4999)] = GENERATE(NAN, 3e38F);
  ListingBuilder m;
  const Value y = m(QuantizeOp{}, {m(BinaryOp{BinaryFn::Mul}, {m.input(x.type()), m.scalar(2)})});
  Executor session(must(Executable::create(m.finish({y}))));
  checkFails(session.run(std::array<TensorView, 1>{x}), "NaN");
}

Value encoderLayer(Model& m, const Value& x) {
  const Dims dims = x.dims();
  const auto project = [&] { return splitHeads(m, linear(m, x, dims[2]), 2); };
  Value y = m(attention(), {project(), project(), project(), m.input(kFloat, {dims[1], dims[1]})});
  y = m(ReshapeOp{toShape(dims)}, {m(PermuteOp{{0, 2, 1, 3}}, {y})});
  y = m(LayerNormOp{}, {m(BinaryOp{BinaryFn::Add}, {x, y})});
  const Value hidden = m(UnaryOp{UnaryFn::Gelu}, {linear(m, y, 4096)});
  return m(BinaryOp{BinaryFn::Add}, {y, linear(m, hidden, dims[2])});
}

TEST_CASE("only the tokens that a slice takes go through the layer before it") {
  const SliceOp slice = GENERATE(SliceOp{1, 0, 1}, SliceOp{1, 37, 3}, SliceOp{1, 39, 1, -5});
  constexpr size_t kHiddenBytes = size_t{2} * 40 * 4096;
  Model m;
  const Value y = encoderLayer(m, m.input(kFloat, {2, 40, 8}));
  CHECK(m.check({m(slice, {y}), m(slice, {y})}) >= 2);
  CHECK(m.shareOfAttention < 0.1);
  CHECK(m.arenaBytes < kHiddenBytes + size_t{4096} * 64);
}

TEST_CASE("a batch goes item by item through products whose weights exceed the cache") {
  Model m;
  const Value x = m.input(kFloat, {3, 48, 64});
  const Value hidden = m(UnaryOp{UnaryFn::Gelu}, {linear(m, x, kernels::secondCacheBytes() / 256)});
  CHECK(m.check({linear(m, hidden, 64)}) == 3);
}

TEST_CASE("a value stays whole if its readers need different parts, or all of it") {
  const SliceOp other =
      GENERATE(SliceOp{1, 1, 1}, SliceOp{0, 0, 1}, SliceOp{2, 0, 1}, SliceOp{1, 0, 2, 2});
  Model m;
  const Value x = m.input(kFloat, {2, 6, 8});
  const Value y = encoderLayer(m, x);
  const Value kept = encoderLayer(m, x);
  m.check({m(SliceOp{1, 0, 1}, {y}), m(other, {y}), m(other, {kept}), kept,
           m(other, {encoderLayer(m, x)})});
}

TEST_CASE("attention takes its operands from slices, expands and transposes") {
  Model m;
  const Value all = m.input(kFloat, {1, 37, 144});
  const auto part = [&](int64_t start, int64_t step) {
    return m(SliceOp{2, start, 48, step}, {all});
  };
  const Value queries = splitHeads(m, part(0, GENERATE(1, 3)), 2);
  const Value keys = m(PermuteOp{{0, 1, 3, 2}}, {splitHeads(m, part(48, GENERATE(1, -1)), 2)});
  const Value values =
      m(ExpandOp{{1, 2, 37, 19}}, {m(PermuteOp{{1, 0}}, {m.input(kFloat, {19, 37})})});
  AttentionOp op = attention(ScoreScaling::Div, ScoreMasking::Fills);
  op.scoring.matmul = dynamicMatmul(false);
  op.mixing.matmul =
      dynamicMatmul(false, {.min = -0.1F, .dtype = DType::Int8, .scale = 0.01F, .zeroPoint = 5});
  op.safe = false;
  m.check(
      {m(op, {queries, keys, values, m.scalar(0.3F), m.constant(DType::Bool, {37}), m.scalar(-9)}),
       keys});
}

TEST_CASE("one attention may read another's permuted result") {
  Model m;
  Value x = m.input(kFloat, {1, 9, 9, 8});
  for (int layer = 0; layer < 2; ++layer)
    x = m(PermuteOp{{0, 2, 1, 3}}, {m(attention(), {x, x, x})});
  CHECK(m.check({x}) == 2);
  CHECK(m.permutesRun == 0);
}

TEST_CASE("heads may share their keys and values") {
  const int64_t queries = GENERATE(1, 5);
  const Dims mask = GENERATE_COPY(Dims{40}, Dims{2, 1, queries, 40}, Dims{2, 30, queries, 40});
  Model m;
  const Value keys = m.input(kFloat, {GENERATE(1, 2), 1, 40, 8});
  const Value mixed =
      m(attention(), {m.input(kFloat, {2, 30, queries, 8}), keys, keys, m.input(kFloat, mask)});
  CHECK(m.check({m(PermuteOp{{0, 2, 1, 3}}, {mixed})}) == 2);
}

TEST_CASE("attention keeps masked rows, NaNs and infinities as they were") {
  Tensor mask = Tensor::filled(kFloat, {6, 20}, 0);
  const std::span<float> terms = mask.mutableValues<float>();
  std::fill_n(terms.begin(), 39, -kInfinity);
  terms[45] = NAN;
  terms[65] = kInfinity;
  terms[85] = -3e38F;
  AttentionOp op = attention();
  op.safe = GENERATE(false, true);
  Model m;
  m.check({m(op, {m.input(kFloat, {6, 8}), m.input(kFloat, {20, 8}), m.input(kFloat, {20, 5}),
                  m.input(mask)})});
}

TEST_CASE("attention's memory is linear in its length") {
  constexpr int64_t kTokens = 1100;
  Model m;
  const Value x = m.input(kFloat, {1, kTokens, 8});
  m.check({m(attention(), {x, x, x})});
  CHECK(m.arenaBytes < kTokens * 400);
}

TEST_CASE("attention may have no keys, or masks that broadcast its scores") {
  Model m;
  const int64_t keys = GENERATE(0, 7);
  const Dims mask = GENERATE_COPY(Dims{1}, Dims{3, 5, keys}, Dims{5, 1});
  m.check({m(attention(), {m.input(kFloat, {GENERATE(1, 5), 8}), m.input(kFloat, {keys, 8}),
                           m.input(kFloat, {keys, 3}), m.input(kFloat, mask)})});
}

TEST_CASE("tokens go through sums, norms and their quantizer in stripes") {
  Model m;
  const Value x = m.input(kFloat, {GENERATE(1, 2), 131, 100});
  const Value sum = m(BinaryOp{BinaryFn::Add}, {x, m.constant(kFloat, {131, 1})});
  const Value normed = m(LayerNormOp{}, {sum, m.constant(kFloat, {100})});
  const Value active = m(UnaryOp{UnaryFn::Gelu}, {normed});
  const Value flat = m(ReshapeOp{{x.dims()[0] * 131, 100}}, {active});
  CHECK(m.check({sum, linear(m, flat, 20), linear(m, active, 70)}) >= 3);
}

TEST_CASE("products of the same rows run as one") {
  Model m;
  const Value x = m.input(kFloat, {GENERATE(1, 300), 200});
  CHECK(m.check({linear(m, x, 5), linear(m, x, 130), linear(m, x, 64), linear(m, x, 17)}) == 4);
}

TEST_CASE("images are quantized as they become NHWC") {
  const int64_t planes = GENERATE(1, 3, 4, 5);
  Model m;
  const Value levels = m(QuantizeOp{0.01F, 3}, {m.input(kFloat, {2, planes, 35, 37})});
  CHECK(m.check({m(PermuteOp{{0, 2, 3, 1}}, {levels})}) == (planes <= 4 ? 2 : 1));
}

Value convolve(Model& m, const Value& x, int64_t channels, int64_t taps, const Sliding& sliding,
               int64_t groups = 1) {
  const Dims weight{channels, taps, taps, x.dims().back() / groups};
  const float scale = 100 * std::sqrt(static_cast<float>(weight.product(1, 4)));
  const Q8Params params{.aZeroPoint = -9, .dtype = DType::Int8, .scale = scale, .zeroPoint = -9};
  return m(Q8<ConvOp>{{sliding, groups}, params},
           {x, m.constant(DType::Int8, weight), m.constant(kFloat, {channels})});
}

/// So that an image of 64 pixels by 40 channels is larger than what stays in this CPU's cache.
int64_t tallHeight() { return kernels::secondCacheBytes() / 2 / (int64_t{64} * 40) + 3; }

TEST_CASE("an inverted residual block runs in stripes that overlap") {
  Model m;
  const Value x = m.input(DType::Int8, {GENERATE(1, 2), tallHeight(), 64, 4});
  const Value filtered =
      convolve(m, convolve(m, x, 40, 1, {}), 40, 3, {.padding = {1, 1, 1, 1}}, 40);
  const Value sum = m(Q8<BinaryOp>{{}, {.dtype = DType::Int8, .scale = 1.3F}},
                      {convolve(m, filtered, 4, 1, {}), x});
  CHECK(m.check({m(LookupOp{}, {sum, m.constant(DType::Int8, {256})})}) == 5);
}

TEST_CASE("a window that reaches far starts stripes of its own") {
  Model m;
  const Value x = convolve(m, m.input(DType::Int8, {1, tallHeight(), 64, 4}), 40, 1, {});
  const int64_t apart = tallHeight() / 8;
  CHECK(m.check({convolve(m, x, 40, 3, {.dilation = {apart, 1}, .padding = {apart, 1, apart, 1}},
                          40)}) == 1);
}

TEST_CASE("random chains of windows give the same bytes in stripes") {
  const unsigned seed = GENERATE(range(0U, 24U));
  CAPTURE(seed);
  std::mt19937 bits(seed);
  const auto below = [&](int64_t end) { return static_cast<int64_t>(bits() % end); };
  Model m;
  std::vector<Value> outputs;
  Value x = convolve(m, m.input(DType::Int8, {1, tallHeight() + below(9), 64, 1}), 40, 1, {});
  for (int layer = 0; layer < 3; ++layer) {
    if (below(5) == 0) outputs.push_back(x);
    const int64_t taps = 2 + below(2);
    const Ints stride{1 + below(5) / 3, 1 + below(5) / 4};
    const Sliding sliding{stride, {1 + below(4) / 3, 1}, {below(4), below(2), below(4), below(2)}};
    const PoolWindow window{{taps, 2}, {stride, {1, 1}, {below(2), 1, below(2), 0}}, below(2) == 0};
    const int64_t kind = below(4);
    if (kind == 0) x = convolve(m, x, x.dims().back(), taps, sliding, x.dims().back());
    if (kind == 1) x = convolve(m, x, 2, taps, sliding);
    if (kind == 2) x = m(MaxPoolOp{window}, {x});
    if (kind == 3) x = m(Q8<AvgPoolOp>{{window, below(2) == 0}, {.dtype = DType::Int8}}, {x});
  }
  outputs.push_back(x);
  m.check(outputs);
}

TEST_CASE("float convolutions run in stripes, even where a stripe would be all padding") {
  Model m;
  const int64_t padding = GENERATE(1, 400);
  const Value x = m.input(kFloat, {2, tallHeight(), 64, 2});
  const Value y =
      m(ConvOp{{.padding = {padding, 0, 0, 1}}}, {x, m.constant(kFloat, {10, 2, 2, 2})});
  const Value z = m(MaxPoolOp{{{3, 3}, {{2, 2}}, true}}, {m(ClampOp{.min = 0}, {y})});
  CHECK(m.check({z}) >= 2);
}

}  // namespace
}  // namespace q8c::testing
