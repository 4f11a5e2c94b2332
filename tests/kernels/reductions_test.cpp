#include <cmath>

#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

double largest(const std::vector<double>& values) {
  double result = -HUGE_VAL;
  for (const double value : values) result = std::isnan(value) ? value : std::max(result, value);
  return result;
}

double total(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += value;
  return sum;
}

double reduced(ReduceFn fn, DType dtype, std::vector<double> values) {
  if (fn == ReduceFn::Max) return largest(values);
  if (fn == ReduceFn::Min) {
    for (double& value : values) value = -value;
    return -largest(values);
  }
  if (fn == ReduceFn::Mean) return total(values) / static_cast<double>(values.size());
  double result = fn == ReduceFn::Sum ? 0 : 1;
  for (const double value : values) {
    if (isFloat(dtype)) {
      result = fn == ReduceFn::Sum ? result + value : result * value;
      continue;
    }
    const auto a = static_cast<int64_t>(result);
    const auto b = static_cast<int64_t>(value);
    result = withStorageType(dtype, [&]<class T>(T) {
      return static_cast<double>(static_cast<T>(fn == ReduceFn::Sum ? a + b : a * b));
    });
  }
  return result;
}

void checkReduce(ReduceFn fn, const Tensor& x, const Ints& axes) {
  INFO(nameOf(fn));
  const ReduceOp op{fn, axes};
  const auto element = [&](const Dims& i) { return reduced(fn, x.dtype, along(x, axes, i)); };
  checkKernel(op, {x}, tabulate(op, {x}, element), isFloat(x.dtype) ? 4e-6 : 0);
}

TEST_CASE("reductions over any axes") {
  const Ints axes =
      GENERATE(Ints{}, Ints{0}, Ints{3}, Ints{1, 2}, Ints{0, 2}, Ints{1, 3}, Ints{0, 1, 2, 3});
  const Dims dims{2, 3, 2, 67};
  for (const DType dtype :
       {DType::Uint8, DType::Int8, DType::Int16, DType::Int32, DType::Float32}) {
    for (const ReduceFn fn : {ReduceFn::Sum, ReduceFn::Product, ReduceFn::Min, ReduceFn::Max}) {
      checkReduce(fn, randomTensor(dtype, dims, 1), axes);
    }
  }
  checkReduce(ReduceFn::Mean, randomTensor(DType::Float32, dims, 2), axes);
  checkReduce(ReduceFn::Min, randomTensor(DType::Bool, dims, 3), axes);
  checkReduce(ReduceFn::Max, randomTensor(DType::Bool, dims, 3), axes);
}

TEST_CASE("reductions of int64, of nothing, of NaN and of very many") {
  const Tensor big = Tensor::fromValues<int64_t>({2}, {INT64_MAX, 2});
  checkKernel(ReduceOp{ReduceFn::Sum, {0}}, {big}, Tensor::fromValues<int64_t>({1}, {-INT64_MAX}));
  checkKernel(ReduceOp{ReduceFn::Max, {0}}, {big}, big.rows(0, 1));

  for (const ReduceFn fn : {ReduceFn::Sum, ReduceFn::Mean, ReduceFn::Product}) {
    checkReduce(fn, Tensor(DType::Float32, {3, 0, 2}), {1});
    checkReduce(fn, Tensor(DType::Float32, {3, 2, 0}), {0, 2});
  }
  for (const ReduceFn fn : {ReduceFn::Min, ReduceFn::Max}) {
    checkKernel(ReduceOp{fn, {1}}, {Tensor(DType::Bool, {2, 0})},
                Tensor::filled(DType::Bool, {2, 1}, fn == ReduceFn::Min ? 1 : 0));
    Tensor x = randomTensor(DType::Float32, {3, 100}, 1);
    x.mutableValues<float>()[0] = x.mutableValues<float>()[199] = NAN;
    checkReduce(fn, x, {0});
    checkReduce(fn, x, {1});
  }

  checkReduce(ReduceFn::Sum, randomTensor(DType::Float32, {2, 70, 300}, 1), {1});
  checkKernel(ReduceOp{ReduceFn::Mean, {0}}, {Tensor::filled(DType::Float32, {1000003}, 0.1)},
              Tensor::filled(DType::Float32, {1}, 0.1));
}

/// The elements under a window, and how many of its taps lie on the image or its padding.
std::pair<std::vector<double>, int64_t> under(const PoolWindow& window, const Tensor& image,
                                              const Dims& at4) {
  const Sliding& s = window.sliding;
  std::vector<double> values;
  int64_t padded = 0;
  for (int64_t i = 0; i < window.kernel[0]; ++i) {
    for (int64_t j = 0; j < window.kernel[1]; ++j) {
      const int64_t y = at4[1] * s.stride[0] + i * s.dilation[0] - s.padding[0];
      const int64_t x = at4[2] * s.stride[1] + j * s.dilation[1] - s.padding[1];
      if (y < image.dims[1] + s.padding[2] && x < image.dims[2] + s.padding[3]) ++padded;
      if (y < 0 || y >= image.dims[1] || x < 0 || x >= image.dims[2]) continue;
      values.push_back(at(image, {at4[0], y, x, at4[3]}));
    }
  }
  return {values, padded};
}

TEST_CASE("max pooling ignores padding and lets NaN win") {
  const PoolWindow window = GENERATE(PoolWindow{{3, 3}, {{2, 2}, {1, 1}, {1, 1, 1, 1}}},
                                     PoolWindow{{2, 3}, {{3, 2}, {2, 3}, {1, 2, 0, 1}}, true},
                                     PoolWindow{{2, 2}, {{1, 1}, {8, 1}, {1, 0, 1, 0}}});
  const MaxPoolOp op{window};
  Tensor floats = randomTensor(DType::Float32, {2, 7, 10, 11}, 1);
  floats.mutableValues<float>()[230] = NAN;
  for (const Tensor& image : {floats, randomTensor(DType::Int8, {2, 7, 10, 37}, 2)}) {
    const double lowest = isFloat(image.dtype) ? -HUGE_VAL : -128;
    checkKernel(op, {image}, tabulate(op, {image}, [&](const Dims& i) {
                  return std::max(largest(under(window, image, i).first), lowest);
                }));
  }
}

using WindowAt = std::function<std::pair<std::vector<double>, int64_t>(const Tensor&, const Dims&)>;

/// `windowAt` gives the elements and their divisor.
template <class FloatOp>
void checkAverage(const FloatOp& op, const Dims& dims, const WindowAt& windowAt) {
  const Tensor floats = randomTensor(DType::Float32, dims, 1);
  const Tensor means = tabulate(op, {floats}, [&](const Dims& i) {
    const auto [values, divisor] = windowAt(floats, i);
    return total(values) / static_cast<double>(divisor);
  });
  checkKernel(op, {floats}, means, 2e-7);

  const Tensor levels = randomTensor(DType::Int8, dims, 2);
  for (const DType result : {DType::Int8, DType::Float32}) {
    const Q8<FloatOp> q8{op, sampleParams(result, 500)};
    checkKernel(
        q8, {levels}, tabulate(q8, {levels}, [&](const Dims& i) {
          const auto [values, divisor] = windowAt(levels, i);
          const int64_t sum =
              static_cast<int64_t>(total(values)) - std::ssize(values) * q8.params.aZeroPoint;
          return requantize(sum, q8.params.aScale / static_cast<double>(divisor), 0, q8.params);
        }));
  }
}

TEST_CASE("average pooling counts padding as asked, and never the overhang") {
  const PoolWindow window{{3, 4}, {{2, 3}, {1, 1}, {1, 2, 1, 0}}, GENERATE(false, true)};
  for (const AvgPoolOp& op : {AvgPoolOp{window}, {window, false}, {window, true, -5}}) {
    checkAverage(op, {2, 6, 9, 11}, [&](const Tensor& image, const Dims& i) {
      auto [values, padded] = under(window, image, i);
      const int64_t count = op.countPadding ? padded : std::ssize(values);
      return std::pair(values, op.divisor != 0 ? op.divisor : count);
    });
  }
}

TEST_CASE("adaptive average pooling shrinks and grows") {
  const auto check = [](const Dims& dims, int64_t height, int64_t width) {
    checkAverage(AdaptiveAvgPoolOp{height, width}, dims, [&](const Tensor& image, const Dims& i) {
      std::vector<double> values;
      for (int64_t y = i[1] * dims[1] / height; y * height < (i[1] + 1) * dims[1]; ++y) {
        for (int64_t x = i[2] * dims[2] / width; x * width < (i[2] + 1) * dims[2]; ++x) {
          values.push_back(at(image, {i[0], y, x, i[3]}));
        }
      }
      return std::pair(values, std::ssize(values));
    });
  };
  check({3, 7, 7, 300}, 1, 1);
  check({1, 7, 3, 5}, 3, 5);
}

}  // namespace
}  // namespace q8c::testing
