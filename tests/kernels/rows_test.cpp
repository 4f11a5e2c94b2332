#include <cmath>
#include <limits>
#include <numeric>

#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

double sumOf(const std::vector<double>& row) {
  return std::accumulate(row.begin(), row.end(), 0.0);
}

void checkSoftmax(const Tensor& x, int64_t axis) {
  for (const bool log : {false, true}) {
    const SoftmaxOp op{axis, log};
    const Tensor expected = tabulate(op, {x}, [&](const Dims& i) {
      std::vector<double> row = along(x, {axis}, i);
      const double top = *std::max_element(row.begin(), row.end());
      for (double& value : row) value = std::exp(value - top);
      const double logarithm = at(x, i) - top - std::log(sumOf(row));
      return log ? logarithm : std::exp(logarithm);
    });
    checkKernel(op, {x}, expected, log ? 1e-6 : 2e-7);
  }
}

TEST_CASE("what lies between a transformer's products is the same on every instruction set") {
  const std::vector<Op> ops{SoftmaxOp{1},           LayerNormOp{},
                            UnaryOp{UnaryFn::Gelu}, UnaryOp{UnaryFn::GeluTanh},
                            UnaryOp{UnaryFn::Tanh}, UnaryOp{UnaryFn::Sigmoid},
                            UnaryOp{UnaryFn::Silu}};
  for (const Op& op : ops) {
    for (const int64_t length : {1, 13, 16, 41, 1100}) {
      const Tensors results = runOnEachIsa(op, {randomTensor(DType::Float32, {7, length}, 1)});
      for (const Tensor& result : results) checkClose(result, results[0], 0);
    }
  }
}

TEST_CASE("softmax along any axis") {
  for (int64_t axis = 0; axis < 3; ++axis) {
    checkSoftmax(randomTensor(DType::Float32, {3, 9, 19}, 1), axis);
  }
  checkSoftmax(randomTensor(DType::Float32, {1, 300}, 1), 1);
  checkSoftmax(randomTensor(DType::Float32, {2, 20000}, 1), 0);
  checkKernel(SoftmaxOp{}, {Tensor::filled(DType::Float32, {1}, 5)},
              Tensor::filled(DType::Float32, {1}, 1));
}

TEST_CASE("softmax of masks, infinities and NaN") {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  const std::vector<float> row = GENERATE_COPY(
      Floats{1, -kInfinity, 2}, Floats{kLowest, 0, 1}, Floats(3, kLowest), Floats(3, -kInfinity),
      Floats{0, kInfinity, 1}, Floats{NAN, 0, 1}, Floats{1000, 1001, 0});
  checkSoftmax(Tensor::fromValues({3}, row), 0);
}

TEST_CASE("safe softmax zeroes the rows that are wholly masked, and no others") {
  const int64_t length = GENERATE(2, 8, 21);
  Floats values(5 * length, -kInfinity);
  values[2 * length - 1] = std::numeric_limits<float>::lowest();
  values[2 * length] = values[4 * length - 1] = NAN;
  Floats expected(values.size(), 0);
  expected[2 * length - 1] = 1;
  std::fill_n(expected.begin() + 2 * length, 2 * length, NAN);

  const Tensor x = Tensor::fromValues({5, length}, values);
  const Tensor y = Tensor::fromValues({5, length}, expected);
  const auto transposed = [](const Tensor& t) { return must(runKernel(PermuteOp{{1, 0}}, {t})); };
  checkKernel(SoftmaxOp{.axis = 1, .safe = true}, {x}, y);
  checkKernel(SoftmaxOp{.axis = 0, .safe = true}, {transposed(x)}, transposed(y));
}

void checkLayerNorm(const LayerNormOp& op, const Tensors& in, double tolerance = 1e-6) {
  CAPTURE(op.centers);
  const int64_t length = in[0].dims.back();
  const auto count = static_cast<double>(length);
  const std::vector<double> x = valuesOf(in[0]);
  Floats expected;
  for (auto first = x.begin(); first != x.end(); first += length) {
    std::vector<double> row(first, first + length);
    const double mean = op.centers ? sumOf(row) / count : 0;
    for (double& value : row) value -= mean;
    const double variance = std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / count;
    for (int64_t i = 0; i < length; ++i) {
      const double weight = in.size() > 1 ? in[1].valueAt(i) : 1;
      const double bias = in.size() > 2 ? in[2].valueAt(i) : 0;
      expected.push_back(static_cast<float>(row[i] / std::sqrt(variance + op.eps) * weight + bias));
    }
  }
  checkKernel(op, in, Tensor::fromValues(in[0].dims, expected), tolerance);
}

TEST_CASE("layer norm and RMS norm of any length, with and without parameters") {
  const LayerNormOp op{1e-3F, GENERATE(false, true)};
  for (const Dims& dims : {Dims{1}, Dims{2, 3, 7}, Dims{3, 8}, Dims{131, 259}, Dims{70001}}) {
    Tensors in = {randomTensor(DType::Float32, dims, 1)};
    checkLayerNorm(op, in);
    for (const unsigned seed : {2, 3}) {
      in.push_back(randomTensor(DType::Float32, {dims.back()}, seed));
      checkLayerNorm(op, in);
    }
  }
}

TEST_CASE("layer norm stays accurate whatever the row's mean and spread") {
  const LayerNormOp op{1e-12F, GENERATE(false, true)};
  const std::pair<float, float> rows[] = {{1e6F, 1}, {-3e7F, 8}, {0.1F, 0},
                                          {0, 0},    {0, 1e17F}, {0, 1e-30F}};
  for (const auto& [mean, spread] : rows) {
    CAPTURE(mean, spread);
    Tensor x = randomTensor(DType::Float32, {771}, 1);
    for (float& value : x.mutableValues<float>()) value = mean + value * spread;
    checkLayerNorm(op, {x});
  }
  // Transformers have such outliers, and the kernel sums relative to the first element.
  Tensor x = randomTensor(DType::Float32, {2, 771}, 1);
  x.mutableValues<float>()[0] = x.mutableValues<float>()[800] = 3000;
  checkLayerNorm(op, {x}, 2e-5);
}

TEST_CASE("layer norm keeps NaN and infinity to their own rows") {
  const Tensor x =
      Tensor::fromValues<float>({4, 3}, {1, NAN, 2, kInfinity, 0, 1, 1, 2, 4, 0, 1, -kInfinity});
  checkLayerNorm({.centers = GENERATE(false, true)}, {x});
}

}  // namespace
}  // namespace q8c::testing
