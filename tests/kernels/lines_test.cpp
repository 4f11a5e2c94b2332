#include <cmath>
#include <numeric>

#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

/// Calls check(x, axis) on random elements, and on a few extreme ones that tie often.
void forEachSample(const std::function<void(const Tensor& x, int64_t axis)>& check) {
  for (const DType dtype : kAllDTypes) {
    for (const Dims& dims : {Dims{1}, Dims{3, 1, 5}, Dims{2, 67}, Dims{3, 259}}) {
      const Tensor x = randomExactTensor(dtype, dims, 1);
      for (int64_t axis = 0; axis < dims.rank(); ++axis) check(x, axis);
    }
  }
  const Floats extremes = {0,     -0.0F,      1e-40F,    -1e-40F, -3e38F,
                           3e38F, -kInfinity, kInfinity, NAN,     -NAN};
  for (const size_t kinds : {2, 4, 8, 10}) {
    const Tensor choices = randomTensor(DType::Uint8, {5, 131}, 2);
    Floats values;
    for (const uint8_t choice : choices.values<uint8_t>())
      values.push_back(extremes[choice % kinds]);
    for (const int64_t axis : {0, 1}) check(Tensor::fromValues(choices.dims, values), axis);
  }
  // These are large enough for threads to share.
  check(randomTensor(DType::Float32, {9, 4, 1031}, 3), 1);
  check(randomTensor(DType::Int8, {9001, 4}, 3), 1);
}

/// The indices of a line in stable order, given which of two elements comes first.
template <class Precedes>
Ints stableOrder(const std::vector<double>& line, Precedes precedes) {
  Ints order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return precedes(line[a], line[b]); });
  return order;
}

bool isNanAndOtherIsNot(double a, double b) { return std::isnan(a) && !std::isnan(b); }

TEST_CASE("arg_extreme finds the first extreme, or the first NaN") {
  const bool largest = GENERATE(false, true);
  forEachSample([&](const Tensor& x, int64_t axis) {
    const ArgExtremeOp op{axis, largest};
    const auto beats = [&](double a, double b) {
      return isNanAndOtherIsNot(a, b) || (largest ? a > b : a < b);
    };
    checkKernel(op, {x}, tabulate(op, {x}, [&](const Dims& i) {
                  return stableOrder(along(x, {axis}, i), beats)[0];
                }));
  });
}

TEST_CASE("arg_sort is stable, and takes NaN as the largest") {
  const bool descending = GENERATE(false, true);
  forEachSample([&](const Tensor& x, int64_t axis) {
    const ArgSortOp op{axis, descending};
    const auto precedes = [&](double a, double b) {
      if (descending) std::swap(a, b);
      return a < b || isNanAndOtherIsNot(b, a);
    };
    checkKernel(op, {x}, tabulate(op, {x}, [&](const Dims& i) {
                  return stableOrder(along(x, {axis}, i), precedes)[i[axis]];
                }));
  });
}

TEST_CASE("searches and sorts tell neighbours apart at the ends of int64") {
  const Tensor x =
      Tensor::fromValues<int64_t>({4}, {INT64_MAX - 1, INT64_MIN + 1, INT64_MAX, INT64_MIN});
  checkKernel(ArgExtremeOp{0, true}, {x}, Tensor::fromValues<int64_t>({1}, {2}));
  checkKernel(ArgExtremeOp{0, false}, {x}, Tensor::fromValues<int64_t>({1}, {3}));
  checkKernel(ArgSortOp{0, false}, {x}, Tensor::fromValues<int64_t>({4}, {3, 1, 0, 2}));
  checkKernel(ArgSortOp{0, true}, {x}, Tensor::fromValues<int64_t>({4}, {2, 0, 1, 3}));
}

template <class T>
Tensor scanned(const Tensor& x, const ScanOp& op) {
  // The low bits of a uint64 wrap as those of every narrower integer do.
  using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  Tensor result(x.dtype, x.dims);
  for (int64_t index = 0; index < x.elements(); ++index) {
    Total sum = 0;
    Total product = 1;
    T least = x.values<T>()[index];
    T most = least;
    Dims i = positionOf(index, x.dims);
    const int64_t last = i[op.axis];
    for (i[op.axis] = 0; i[op.axis] <= last; ++i[op.axis]) {
      const T element = x.values<T>()[indexOf(i, x.dims)];
      sum += static_cast<Total>(element);
      product *= static_cast<Total>(element);
      if (element < least || std::isnan(element)) least = element;
      if (element > most || std::isnan(element)) most = element;
    }
    const T total = static_cast<T>(op.fn == ReduceFn::Sum ? sum : product);
    result.mutableValues<T>()[index] = op.fn == ReduceFn::Min   ? least
                                       : op.fn == ReduceFn::Max ? most
                                                                : total;
  }
  return result;
}

TEST_CASE("scan wraps integers, keeps NaN and accumulates floats in double") {
  const ReduceFn fn = GENERATE(ReduceFn::Sum, ReduceFn::Product, ReduceFn::Min, ReduceFn::Max);
  INFO(nameOf(fn));
  forEachSample([&](const Tensor& x, int64_t axis) {
    if (x.dtype == DType::Bool && (fn == ReduceFn::Sum || fn == ReduceFn::Product)) return;
    const ScanOp op{fn, axis};
    checkKernel(op, {x}, withStorageType(x.dtype, [&]<class T>(T) { return scanned<T>(x, op); }));
  });
}

}  // namespace
}  // namespace q8c::testing
