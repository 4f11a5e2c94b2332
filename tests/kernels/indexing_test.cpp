#include <cmath>

#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

Tensor indicesOf(const Ints& values) { return Tensor::fromValues({std::ssize(values)}, values); }

Tensor randomIndices(const Dims& dims, int64_t size) {
  Tensor indices = randomTensor(DType::Int64, dims, 7);
  for (int64_t& index : indices.mutableValues<int64_t>()) index = (index & INT64_MAX) % size;
  return indices;
}

TEST_CASE("index counts from the end only if it wraps") {
  checkKernel(IndexOp{5, true}, {indicesOf({0, 4, -1, -5})}, indicesOf({0, 4, 4, 0}));
  checkKernel(IndexOp{5}, {indicesOf({4}).reshaped({})}, indicesOf({4}).reshaped({}));
  checkKernelFails(IndexOp{5}, {indicesOf({0, -1})}, "index -1 is out of range for an axis of 5");
  for (const int64_t outside : Ints{5, -6, INT64_MAX, INT64_MIN}) {
    checkKernelFails(IndexOp{5, true}, {indicesOf({0, outside})},
                     fmt::format("index {} ", outside));
  }
  checkKernelFails(IndexOp{0, true}, {indicesOf({0})}, "an axis of 0");
}

void checkGather(DType dtype, const Dims& dims, int64_t axis, const Dims& indexDims) {
  const GatherOp op{axis};
  const Tensors in = {randomExactTensor(dtype, dims, 1), randomIndices(indexDims, dims[axis])};
  checkKernel(
      op, in, tabulate(op, in, [&](const Dims& i) {
        const int64_t* indexEnd = i.begin() + axis + indexDims.rank();
        Dims source(std::span(i.begin(), axis));
        source.append(static_cast<int64_t>(at(in[1], Dims(std::span(i.begin() + axis, indexEnd)))));
        for (const int64_t rest : std::span(indexEnd, i.end())) source.append(rest);
        return at(in[0], source);
      }));
}

TEST_CASE("gather along any axis, by indices of any rank") {
  for (const DType dtype : kAllDTypes) {
    for (int64_t axis = 0; axis < 3; ++axis) {
      for (const Dims& indices : {Dims{}, Dims{7}, Dims{2, 1, 3}}) {
        checkGather(dtype, {3, 5, 4}, axis, indices);
      }
    }
  }
}

TEST_CASE("gather entries of every size, in shares that straddle tables") {
  for (int64_t bytes = 1; bytes <= 65; ++bytes) checkGather(DType::Int8, {2, 5, bytes}, 1, {3});
  checkGather(DType::Float32, {37, 11}, 1, {1501});
  checkGather(DType::Int16, {3, 2, 5001}, 1, {3});
}

TEST_CASE("gather and embedding refuse an index out of range") {
  const Tensor table = randomTensor(DType::Int8, {3, 2}, 1);
  for (const Op& op : {Op(GatherOp{0}), Op(Q8EmbeddingOp{})}) {
    for (const int64_t outside : Ints{3, -1, INT64_MAX, INT64_MIN}) {
      checkKernelFails(op, {table, indicesOf({2, outside})},
                       fmt::format("index {} is out", outside));
    }
    checkKernelFails(op, {table.rows(0, 0), indicesOf({0})}, "an axis of 0");
  }
}

TEST_CASE("q8.embedding equals dequantize and gather bit for bit") {
  const Q8EmbeddingOp op{GENERATE(Floats{0.3F}, Floats{0.1F, 7, 1e-37F, 1e37F, 0.002F}),
                         GENERATE(0, -128, 127)};
  for (const int64_t width : {1, 8, 13, 701}) {
    for (const Dims& indices : {Dims{}, Dims{3, 17}}) {
      const Tensors in = {randomTensor(DType::Int8, {5, width}, 1), randomIndices(indices, 5)};
      checkKernel(
          op, in, tabulate(op, in, [&](const Dims& i) {
            const auto row =
                static_cast<int64_t>(at(in[1], Dims(std::span(i.begin(), i.end() - 1))));
            const double level = at(in[0], {row, i.back()}) - static_cast<double>(op.zeroPoint);
            return static_cast<float>(level) * op.scales[row % op.scales.size()];
          }));
    }
  }
}

TEST_CASE("scatter keeps the last write and refuses a bad position") {
  const Tensor base = Tensor::fromValues<float>({2, 2}, {1, 2, 3, 4});
  const Tensor values = Tensor::fromValues<float>({3}, {7, 8, 9});
  const auto inputs = [&](int64_t last) {
    return Tensors{base, Tensor::fromValues<int64_t>({3}, {3, 0, last}), values};
  };
  checkKernel(ScatterOp{}, inputs(3), Tensor::fromValues<float>({2, 2}, {8, 2, 3, 9}));
  checkKernelFails(ScatterOp{}, inputs(4), "position 4 is outside");
  checkKernelFails(ScatterOp{}, inputs(-1), "position -1 is outside");
}

template <class T>
T combined(ScatterFn fn, T before, T value) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (fn == ScatterFn::Add)
    return static_cast<T>(static_cast<Wrapping>(before) + static_cast<Wrapping>(value));
  if (fn == ScatterFn::Mul)
    return static_cast<T>(static_cast<Wrapping>(before) * static_cast<Wrapping>(value));
  if (fn == ScatterFn::Replace || std::isnan(value)) return value;
  return fn == ScatterFn::Min ? std::min(before, value) : std::max(before, value);
}

void checkScatter(ScatterFn fn, const Tensor& base, const Tensor& positions, const Tensor& values) {
  INFO(nameOf(fn));
  Tensor expected = Tensor::copyOf(base);
  withStorageType(base.dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < positions.elements(); ++i) {
      T& element = expected.mutableValues<T>()[positions.values<int64_t>()[i]];
      element = combined(fn, element, values.values<T>()[i]);
    }
  });
  checkKernel(ScatterOp{fn}, {base, positions, values}, expected);
}

TEST_CASE("scatter combines repeated positions in order") {
  const ScatterFn fn =
      GENERATE(ScatterFn::Replace, ScatterFn::Add, ScatterFn::Mul, ScatterFn::Min, ScatterFn::Max);
  for (const DType dtype : kAllDTypes) {
    if (dtype == DType::Bool && (fn == ScatterFn::Add || fn == ScatterFn::Mul)) continue;
    for (const Dims& dims : {Dims{}, Dims{0}, Dims{5, 9}}) {
      checkScatter(fn, randomTensor(dtype, {3, 7}, 1), randomIndices(dims, 21),
                   randomTensor(dtype, dims, 2));
    }
  }
  checkScatter(fn, Tensor::fromValues<float>({4}, {NAN, 1, kInfinity, 0}),
               indicesOf({0, 1, 1, 2, 3}),
               Tensor::fromValues<float>({5}, {1, NAN, 2, -kInfinity, kInfinity}));
}

}  // namespace
}  // namespace q8c::testing
