#include "compiler/search/closeness.h"

#include "tests/compiler/networks.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

Tensor plus(const Tensor& a, const Tensor& b) {
  Tensor sum = Tensor::copyOf(a);
  for (int64_t i = 0; i < sum.elements(); ++i)
    sum.mutableValues<float>()[i] += b.values<float>()[i];
  return sum;
}

Closeness closenessOf(const Tensor& expected, const Tensor& error,
                      OutputGauge::Kind kind = OutputGauge::Kind::Plain) {
  OutputGauge gauge({20, 12, 12}, true, kind);
  gauge.expect(expected);
  gauge.settle();
  return gauge.measure(std::array{gauge.essenceOf(plus(expected, error))});
}

TEST_CASE("the judge sees damage that a pooled SQNR hides") {
  const Dims dims{32, 8};
  const Tensor error = normalTensor(dims, 2, {0.01F});
  CHECK(closenessOf(normalTensor(dims, 1), error).marginDb > 15);

  const auto checkHidden = [&](const Tensor& expected) {
    CHECK(sqnrDb(expected, plus(expected, error)) > 30);
    const Closeness found = closenessOf(expected, error);
    CHECK(found.marginDb < 0);
    return found;
  };
  CHECK(checkHidden(normalTensor(dims, 1, {1, 1, 1, 0.002F}, 0)).worstSampleNoise > 0.1);
  CHECK(checkHidden(normalTensor(dims, 1, {1, 1, 1, 0.01F}, 1)).worstChannelNoise > 0.5);
  CHECK(checkHidden(plus(Tensor::filled(DType::Float32, dims, 1), normalTensor(dims, 1, {0.02F})))
            .typicalNoise > 0.1);
}

TEST_CASE("neither a freak, nor an offset, nor many good channels blind the judge") {
  Floats factors(32, 1);
  factors[5] = 1e5F;
  CHECK(closenessOf(normalTensor({32, 1}, 1, factors), normalTensor({32, 1}, 2)).marginDb < -10);
  const Tensor offset = plus(Tensor::filled(DType::Float32, {32}, 4000), normalTensor({32}, 1));
  CHECK(closenessOf(offset, normalTensor({32}, 2), OutputGauge::Kind::Column).marginDb < -10);
  factors[5] = 0.01F;
  CHECK(closenessOf(normalTensor({32, 32}, 1, factors, 1), normalTensor({32, 32}, 2, {0.01F}))
            .marginDb < 0);
}

TEST_CASE("a NaN is ruinous, and a shift of all of a token's scores is harmless") {
  const Tensor expected = normalTensor({8, 64}, 1);
  CHECK(closenessOf(expected, Tensor::filled(DType::Float32, expected.dims, NAN)).marginDb < -50);
  const Tensor shift = Tensor::filled(DType::Float32, expected.dims, 3);
  CHECK(closenessOf(expected, shift).marginDb < 0);
  CHECK(closenessOf(expected, shift, OutputGauge::Kind::Vocabulary).marginDb > 50);
}

}  // namespace
}  // namespace q8c::testing
