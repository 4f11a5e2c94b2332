// Each shader against the CPU's kernels, byte for byte.

#include <cmath>

#include "tests/vulkan/comparison.h"

namespace q8c::testing {
namespace {

constexpr DType kInt8 = DType::Int8;
const Q8Params kParams{.aScale = 0.02F,
                       .aZeroPoint = -9,
                       .bScales = {0.03F},
                       .bZeroPoint = 5,
                       .dtype = kInt8,
                       .scale = 0.04F,
                       .zeroPoint = 3};

/// Inputs arrive dense, so a layout applies only to what a shader wrote.
Value levels(ListingBuilder& m, const Shape& shape) {
  return m(QuantizeOp{1 / 128.0F}, {m.input({kFloat, shape})});
}

Q8Params productParams(int64_t channels, int64_t depth, DType result) {
  Q8Params params = kParams;
  params.bZeroPoint = 0;
  params.bScales.clear();
  for (int64_t i = 0; i < channels; ++i)
    params.bScales.push_back(0.01F + 0.001F * static_cast<float>(i));
  params.dtype = result;
  params.scale = 0.03F * std::sqrt(static_cast<float>(depth + 1));
  params.min = -100 * params.scale;
  return params;
}

TEST_CASE("binary ops broadcast in every layout, and again after a resize") {
  const BinaryFn fn = GENERATE(BinaryFn::Add, BinaryFn::Sub, BinaryFn::Mul);
  ListingBuilder m;
  const Size h = m.symbol({"h", 1, 9, 2});
  const Size w = m.symbol({"w", 1, 9, 2});
  const Size c = m.symbol({"c", 1, 9, 2});
  const Value whole = levels(m, {2, h, w, c});
  std::vector<Value> others{whole,
                            levels(m, {}),
                            levels(m, {c}),
                            levels(m, {w, 1}),
                            levels(m, {h, 1, 1}),
                            levels(m, {h, 1, c}),
                            levels(m, {1, h, w, 1}),
                            levels(m, {2, 1, 1, 1}),
                            m.input({kInt8, {w, c}}),
                            m.constant(kInt8, {1})};
  std::vector<Value> outputs;
  const auto combine = [&](const Value& a, const Value& b) {
    Q8Params params = kParams;
    params.dtype = outputs.size() % 3 == 2 ? kFloat : kInt8;
    outputs.push_back(m(Q8<BinaryOp>{{fn}, params}, {a, b}));
  };
  for (const Value& other : others) {
    combine(whole, other);
    combine(other, whole);
  }
  combine(others[3], others[5]);
  combine(others[6], others[2]);
  const Value fixed = levels(m, {h, 5, 7});
  combine(m.constant(kInt8, {5, 1}), fixed);
  combine(fixed, m.constant(kInt8, {3, 1, 1, 7}));
  checkInAllLayouts(m.finish(outputs), {{{"h", 5}, {"w", 6}, {"c", 7}},
                                        {{"h", 1}, {"w", 1}, {"c", 1}},
                                        {{"h", 4}, {"w", 8}, {"c", 4}},
                                        {{"h", 9}, {"w", 1}, {"c", 3}}});
}

TEST_CASE("conversions and tables take every level, ties and huge numbers") {
  ListingBuilder m;
  const Value x = m.input({kFloat, {3, 7, 30}});
  const Value q = m(QuantizeOp{0.5F, -3}, {x});
  const Listing listing =
      m.finish({q, m(QuantizeOp{0.37F, 7, -100, 90}, {x}), m(DequantizeOp{{0.37F}, 7}, {q}),
                m(LookupOp{}, {q, m.constant(kInt8, {256})}),
                m(LookupOp{}, {q, m.constant(kFloat, {256})})});
  Floats numbers{1e38F, -1e38F, 1e-42F};
  while (numbers.size() < 630) numbers.push_back(0.25F * static_cast<float>(numbers.size()) - 80);
  Comparison(listing).check(std::vector{Tensor::fromValues({3, 7, 30}, numbers)});
  checkInAllLayouts(listing);
}

TEST_CASE("convolutions: general, grouped, pointwise and depthwise") {
  struct Case {
    Dims weights;
    int64_t groups = 1;
    Sliding sliding{};
  };
  const Case cases[] = {{{7, 3, 3, 3}, 1, {{2, 2}, {1, 1}, {1, 1, 1, 1}}},
                        {{8, 2, 3, 9}, 1, {{1, 2}, {2, 1}, {0, 3, 2, 1}}},
                        {{9, 1, 1, 13}},
                        {{5, 1, 1, 8}, 1, {{2, 2}}},
                        {{10, 3, 3, 1}, 10, {{1, 1}, {1, 1}, {1, 1, 1, 1}}},
                        {{6, 3, 2, 1}, 6, {{2, 3}, {2, 2}, {2, 0, 2, 4}}},
                        {{15, 2, 2, 1}, 5},
                        {{9, 1, 2, 5}, 3, {{1, 1}, {1, 1}, {1, 1, 1, 1}}},
                        {{16, 1, 1, 8}, 2}};
  ListingBuilder m;
  const Size w = m.symbol({"w", 3, 20, 3});
  std::vector<Value> outputs;
  for (const Case& each : cases) {
    const Value x = levels(m, {2, 5, w, each.weights[3] * each.groups});
    const Value weights = m.constant(kInt8, each.weights);
    const ConvOp conv{each.sliding, each.groups};
    const int64_t depth = each.weights.product(1, 4);
    outputs.push_back(m(Q8<ConvOp>{conv, productParams(each.weights[0], depth, kInt8)},
                        {x, weights, m.constant(kFloat, {each.weights[0]})}));
    outputs.push_back(m(Q8<ConvOp>{conv, productParams(1, depth, kFloat)}, {x, weights}));
  }
  checkInAllLayouts(m.finish(outputs), {{{"w", 11}}, {{"w", 3}}},
                    sharedDevice(GENERATE(true, false)));
}

TEST_CASE("matmuls: constant or run-time, transposed, in batches that broadcast") {
  ListingBuilder m;
  const Size rows = m.symbol({"m", 1, 20, 2});
  const Size depth = m.symbol({"k", 0, 40, 2});
  std::vector<Value> outputs;
  for (const bool transposeB : {false, true}) {
    const MatmulOp op{transposeB};
    const auto second = [&](Shape shape) {
      if (transposeB) std::swap(shape[shape.size() - 1], shape[shape.size() - 2]);
      return shape;
    };
    const auto constant = [&](const Shape& shape) {
      return m.constant(kInt8, TensorType{kInt8, second(shape)}.exampleDims());
    };
    const Value x = levels(m, {3, rows, 13});
    Q8Params affine = productParams(1, 13, transposeB ? kInt8 : kFloat);
    affine.bZeroPoint = -7;
    outputs.push_back(m(Q8<MatmulOp>{op, productParams(7, 13, kInt8)},
                        {x, constant({13, 7}), m.constant(kFloat, {7})}));
    outputs.push_back(m(Q8<MatmulOp>{op, productParams(8, 13, kFloat)}, {x, constant({13, 8})}));
    outputs.push_back(m(Q8<MatmulOp>{op, affine}, {x, constant({13, 5})}));
    outputs.push_back(
        m(Q8<MatmulOp>{op, productParams(6, 13, kInt8)}, {x, constant({2, 1, 13, 6})}));
    outputs.push_back(m(Q8<MatmulOp>{op, affine},
                        {levels(m, {2, 1, rows, depth}), levels(m, second({3, depth, 9}))}));
    outputs.push_back(m(Q8<MatmulOp>{op, affine},
                        {m.constant(kInt8, {5, 13}), levels(m, second({2, 13, rows}))}));
  }
  checkInAllLayouts(m.finish(outputs),
                    {{{"m", 6}, {"k", 17}}, {{"m", 1}, {"k", 1}}, {{"m", 8}, {"k", 0}}},
                    sharedDevice(GENERATE(true, false)));
}

TEST_CASE("the deepest sums of the extreme levels are exact") {
  constexpr int64_t kDepth = 33025;
  ListingBuilder m;
  const Tensor lowest = Tensor::filled(kInt8, {2, kDepth}, -128);
  const Value x = m.input(lowest.type());
  const Listing listing =
      m.finish({m(Q8<MatmulOp>{{true}, {.aZeroPoint = 127, .bZeroPoint = 127}}, {x, x}),
                m(Q8<MatmulOp>{{true}, {.aZeroPoint = 127}}, {x, m.constant(lowest)})});
  Comparison(listing, sharedDevice(GENERATE(true, false))).check(std::vector{lowest});
}

TEST_CASE("pools, with windows small and large") {
  ListingBuilder m;
  const Value x = levels(m, {2, m.symbol({"h", 4, 400, 4}), m.symbol({"w", 4, 400, 4}), 6});
  const PoolWindow window{{3, 2}, {{2, 2}, {1, 1}, {1, 1, 1, 0}}, true};
  Q8Params toFloat = kParams;
  toFloat.dtype = kFloat;
  const Listing listing = m.finish(
      {m(MaxPoolOp{window}, {x}), m(MaxPoolOp{{{2, 2}, {{1, 3}, {2, 3}}}}, {x}),
       m(Q8<AvgPoolOp>{{window}, kParams}, {x}), m(Q8<AvgPoolOp>{{window, false}, toFloat}, {x}),
       m(Q8<AvgPoolOp>{{window, true, -5}, kParams}, {x}),
       m(Q8<AdaptiveAvgPoolOp>{{3, 5}, kParams}, {x}), m(Q8<AdaptiveAvgPoolOp>{{}, toFloat}, {x})});
  checkInAllLayouts(listing, {{{"h", 7}, {"w", 10}}, {{"h", 4}, {"w", 4}}});
  Comparison(listing).check(Bindings{{"h", 300}, {"w", 301}});
}

TEST_CASE("data moves along every axis") {
  ListingBuilder m;
  const Size n = m.symbol({"n", 0, 9, 2});
  const Value x = levels(m, {n, 5, 6, 7});
  std::vector<Value> outputs{m(ReshapeOp{{n, 210}}, {x}),
                             m(PermuteOp{{3, 1, 0, 2}}, {x}),
                             m(ReshapeOp{{35, 6 * n}}, {m(PermuteOp{{1, 3, 0, 2}}, {x})}),
                             m(PermuteOp{{0, 3, 1, 2}}, {m(DequantizeOp{}, {x})}),
                             m(ExpandOp{{2, n, 5, 3}}, {levels(m, {n, 1, 1})}),
                             m(PadOp{{1, 0, 2, 1}, {0, 1, 3, 2}}, {x, m.constant(kInt8, {})})};
  for (int64_t axis = 1; axis < 4; ++axis) {
    const Value one = m(SliceOp{axis, 2, 1}, {x});
    const Value odd = m(SliceOp{axis, 4, 3, -2}, {x});
    outputs.push_back(m(ConcatOp{axis}, {one, odd, m(SliceOp{axis, 0, 0}, {x}), x, one, one,
                                         m(SliceOp{axis, 1, 4}, {x})}));
  }
  outputs.push_back(m(ConcatOp{0}, {x, m.constant(kInt8, {1, 5, 6, 7}), x}));
  checkInAllLayouts(m.finish(outputs), {{{"n", 3}}, {{"n", 0}}, {{"n", 1}}});
}

}  // namespace
}  // namespace q8c::testing
