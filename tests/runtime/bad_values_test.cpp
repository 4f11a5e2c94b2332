#include <cmath>
#include <random>

#include "runtime/execution/executor.h"
#include "tests/support/listing_builder.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

using Value = ListingBuilder::Value;

/// Covers 0 to 1.
constexpr QuantizeOp kUnit{1.0F / 255, -128};

Status runOn(const Listing& listing, const Tensor& input, Clipping clipping = Clipping::Fails,
             Isa isa = bestIsa()) {
  Executor session(must(Executable::create(listing, {isa})), 2, clipping);
  Q8C_TRY(session.run(std::vector<TensorView>{input}));
  return {};
}

Tensor uniform(const Dims& dims, float low, float high) {
  Tensor tensor = randomTensor(DType::Float32, dims, 1);
  for (float& x : tensor.mutableValues<float>()) x = low + (high - low) * (x + 1) / 2;
  return tensor;
}

/// Each way in which the schedule may take an image of [2, 3, 20, 21] to int8.
Listing quantizing(std::string_view way) {
  ListingBuilder m;
  Value x = m.input({DType::Float32, {2, 3, 20, 21}});
  if (way == "permuted") return m.finish({m(PermuteOp{{0, 2, 3, 1}}, {m(kUnit, {x})})});
  if (way == "scaled") x = m(BinaryOp{BinaryFn::Mul}, {x, m.scalar(0.99F)});
  if (way == "product") {
    const Value levels = m(kUnit, {x});
    return m.finish(
        {m(Q8<MatmulOp>{{}, {.aScale = 1e-4F}}, {levels, m.constant(DType::Int8, {21, 8})})});
  }
  return m.finish({m(kUnit, {x})});
}

}  // namespace

TEST_CASE("NaN or infinity at a quantizer fails the call, wherever it lies") {
  const std::string way = GENERATE("alone", "permuted", "scaled", "product");
  const Listing listing = quantizing(way);
  for (const Isa isa : {Isa::Scalar, bestIsa()}) {
    for (const int64_t place : {0, 1001, 2519}) {
      for (const float bad : {NAN, INFINITY, -INFINITY}) {
        CAPTURE(way, place, bad);
        Tensor x = uniform({2, 3, 20, 21}, 0, 1);
        x.mutableValues<float>()[place] = bad;
        checkFails(runOn(listing, x, Clipping::Allowed, isa),
                   std::isnan(bad) ? "input 'input0' holds a NaN" : "holds an infinity");
      }
    }
  }
}

TEST_CASE("a NaN that arises in the model fails the call too") {
  ListingBuilder m;
  const Value log = m(UnaryOp{UnaryFn::Log}, {m.input({DType::Float32, {4, 50}})});
  const Listing listing = m.finish({m(QuantizeOp{0.05F}, {log})});
  must(runOn(listing, uniform({4, 50}, 0.1F, 1)));
  checkFails(runOn(listing, uniform({4, 50}, -0.1F, 1)), "it arose in the model");
}

TEST_CASE("a dynamic product gives no number for a row with NaN or infinity") {
  ListingBuilder m;
  const Value x = m.input({DType::Float32, {3, 40}});
  const DynamicQ8<MatmulOp> product{
      .product = {{}, {.dtype = GENERATE(DType::Float32, DType::Int8)}}, .aSpan = ScaleSpan::Row};
  const Listing listing = m.finish({m(product, {x, m.constant(DType::Int8, {40, 8})})});
  Tensor input = uniform({3, 40}, -1, 1);
  input.mutableValues<float>()[79] = GENERATE(NAN, INFINITY, -INFINITY);
  Executor session(must(Executable::create(listing, {GENERATE(Isa::Scalar, bestIsa())})));
  const auto outputs = session.run(std::vector<TensorView>{input});
  if (!isFloat(product.product.params.dtype)) return checkFails(outputs, "NaN or infinity");
  REQUIRE(outputs.ok());
  for (const float y : (*outputs)[0].values<float>().subspan(8, 8)) CHECK(std::isnan(y));
}

TEST_CASE("an input far outside its range fails the call, unless clipping is allowed") {
  const std::string way = GENERATE("alone", "permuted", "scaled", "product");
  CAPTURE(way);
  Listing listing = quantizing(way);
  listing.calibratedRanges["input0"] = {0, 1};
  must(runOn(listing, uniform({2, 3, 20, 21}, 0, 1)));
  for (const auto& [low, high] :
       {std::pair{0.0F, 255.0F}, {-1.0F, 1.0F}, {-2.1F, 2.6F}, {0.0F, 2.0F}, {1.2F, 1.3F}}) {
    const Tensor x = uniform({2, 3, 20, 21}, low, high);
    checkFails(runOn(listing, x), "input 'input0' has values from");
    checkFails(runOn(listing, x), "was calibrated on 0 to 1");
    must(runOn(listing, x, Clipping::Allowed));
  }
}

TEST_CASE("one bad sample in a large batch fails the call") {
  ListingBuilder m;
  const Listing listing = m.finish({m(kUnit, {m.input({DType::Float32, {500, 64}})})});
  Tensor x = uniform({500, 64}, 0, 1);
  for (float& value : x.mutableValues<float>().subspan(size_t{64} * 123, 64)) value = 2 * value - 1;
  checkFails(runOn(listing, x), "row 123");
}

TEST_CASE("ordinary tails never fail a call") {
  const int64_t width = GENERATE(1, 4, 64, 1024);
  ListingBuilder m;
  // A few hundred normal values reach about 3.
  const Listing listing =
      m.finish({m(QuantizeOp{3.0F / 127}, {m.input({DType::Float32, {200000 / width, width}})})});
  Tensor x(DType::Float32, {200000 / width, width});
  std::mt19937 bits(0);
  std::normal_distribution<float> normal;
  for (float& value : x.mutableValues<float>()) value = normal(bits);
  CHECK(runOn(listing, x).ok());
}

TEST_CASE("a false assertion fails the call with its message") {
  ListingBuilder m;
  const Value x = m.input({DType::Float32, {5}});
  m(AssertOp{"x must be positive"}, {m(CompareOp{CompareFn::Less}, {m.scalar(0), x})});
  const Listing listing = m.finish({x});
  must(runOn(listing, uniform({5}, 1, 2)));
  checkFails(runOn(listing, Tensor::fromValues<float>({5}, {1, 2, 3, 4, -5})),
             "x must be positive");
}
