#include <set>

#include "tests/vulkan/comparison.h"

namespace q8c::testing {
namespace {

using namespace vulkan;

int64_t offsetOf(const View& view, int64_t a, int64_t b, int64_t c) {
  return view.axes[kLastAxis - 2].offsetOf(a) + view.axes[kLastAxis - 1].offsetOf(b) +
         view.axes[kLastAxis].offsetOf(c);
}

TEST_CASE("each packing puts an element where its name says") {
  // Row 5, column 6 and channel 7 of 9 rows, 10 columns and 11 channels: three quads of each.
  const std::pair<Packing, int64_t> cases[] = {
      {Packing::W4, (7 * 9 + 5) * 12 + 6},
      {Packing::C4, (5 * 10 + 6) * 12 + 7},
      {Packing::C4W1, ((5 * 3 + 1) * 10 + 6) * 4 + 3},
      {Packing::W4C4, ((5 * 3 + 1) * 3 + 1) * 16 + 2 * 4 + 3},
      {Packing::H4W4, ((7 * 3 + 1) * 3 + 1) * 16 + 1 * 4 + 2}};
  for (const auto& [packing, offset] : cases) {
    const View image = View::packed({packing, Roles::Image}, {9, 10, 11});
    CHECK(offsetOf(image, 5, 6, 7) == offset);
    CHECK(offsetOf(View::packed({packing, Roles::Matrix}, {11, 9, 10}), 7, 5, 6) == offset);
    std::set<int64_t> offsets;
    for (int i = 0; i < 990; ++i) offsets.insert(offsetOf(image, i / 110, i / 11 % 10, i % 11));
    CHECK(offsets.size() == 990);
    CHECK(*offsets.rbegin() < image.bytes);
  }
}

int conversionsOf(const Listing& listing) {
  std::vector<TensorView> values;
  std::vector<ValueId> inputs;
  for (const Port& port : listing.inputs) {
    inputs.push_back(values.size());
    values.push_back({port.type.dtype, port.type.exampleDims()});
  }
  values.insert(values.end(), listing.constants.begin(), listing.constants.end());
  std::vector<BoundStep> steps;
  for (const Listing::Step& step : listing.steps) {
    std::vector<TensorType> types;
    for (const ValueId operand : step.operands) types.push_back(values[operand].type());
    steps.push_back({step.name, step.op, step.operands, static_cast<ValueId>(values.size())});
    const TensorType type = must(step.op.infer(types));
    values.push_back({type.dtype, type.exampleDims()});
  }
  return must(makePlan({steps, values, inputs, {&listing.outputs[0].value, 1}})).conversions;
}

TEST_CASE("a network from NCHW to its logits needs no conversion") {
  const Q8Params kParams{.dtype = DType::Int8, .scale = 300};
  ListingBuilder m;
  const auto conv = [&](const Value& x, const Dims& weights, int64_t groups = 1) {
    const int64_t side = weights[1] / 2;
    return m(Q8<ConvOp>{{{.padding = {side, side, side, side}}, groups}, kParams},
             {x, m.constant(DType::Int8, weights)});
  };
  Value x =
      m(PermuteOp{{0, 2, 3, 1}}, {m(QuantizeOp{0.01F}, {m.input({DType::Float32, {1, 3, 9, 9}})})});
  x = m(MaxPoolOp{{{2, 2}}}, {conv(x, {8, 3, 3, 3})});
  const Value branch = conv(conv(conv(x, {14, 1, 1, 8}), {14, 3, 3, 1}, 14), {8, 1, 1, 14});
  x = m(Q8<AdaptiveAvgPoolOp>{{}, {.dtype = DType::Int8}},
        {m(Q8<BinaryOp>{{}, {.dtype = DType::Int8}}, {x, branch})});
  const Listing listing =
      m.finish({m(Q8<MatmulOp>{}, {m(ReshapeOp{{1, 8}}, {x}), m.constant(DType::Int8, {8, 5})})});
  CHECK(conversionsOf(listing) == 0);
  Comparison(listing).check();
}

TEST_CASE("readers that sum along another axis share one conversion") {
  ListingBuilder m;
  const Value x = m.input({DType::Int8, {8, 8}});
  const Value y = m(Q8<MatmulOp>{{true}, {.dtype = DType::Int8}}, {x, x});
  const Value z = m(Q8<MatmulOp>{{}, {.dtype = DType::Int8}}, {x, y});
  CHECK(conversionsOf(m.finish({m(Q8<MatmulOp>{}, {z, y})})) == 1);
}

}  // namespace
}  // namespace q8c::testing
