#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

/// Checks an op of each element width against the position that each result comes from.
void checkMoves(const Op& op, const Dims& dims, const std::function<Dims(Dims)>& sourceOf) {
  for (const DType dtype : {DType::Int8, DType::Int16, DType::Float32, DType::Int64}) {
    Tensor x = randomTensor(dtype, dims, 1);
    if (dtype == DType::Int64) {
      // The reference passes through doubles.
      for (int64_t& value : x.mutableValues<int64_t>()) value >>= 12;
    }
    checkKernel(op, {x}, tabulate(op, {x}, [&](const Dims& i) { return at(x, sourceOf(i)); }));
  }
}

void checkPermute(const Dims& dims, const Ints& order) {
  checkMoves(PermuteOp{order}, dims, [&](const Dims& position) {
    Dims source = position;
    for (int axis = 0; axis < dims.rank(); ++axis) source[order[axis]] = position[axis];
    return source;
  });
}

TEST_CASE("permute in every order") {
  Ints order = {0, 1, 2, 3};
  do {
    checkPermute({2, 3, 5, 9}, order);
  } while (std::next_permutation(order.begin(), order.end()));
  checkPermute({}, {});
  checkPermute({1, 3, 41, 43}, {0, 2, 3, 1});
  checkPermute({1, 41, 43, 3}, {0, 3, 1, 2});
  checkPermute({261, 135}, {1, 0});
}

TEST_CASE("reshape copies") {
  checkMoves(ReshapeOp{{6, 1}}, {2, 3}, [](const Dims& i) { return Dims{i[0] / 3, i[0] % 3}; });
}

TEST_CASE("expand repeats") {
  for (const Dims& dims : {Dims{}, Dims{11}, Dims{5, 1}, Dims{3, 1, 11}}) {
    checkMoves(ExpandOp{{3, 5, 11}}, dims, [](const Dims& i) { return i; });
  }
}

TEST_CASE("slice steps either way along any axis") {
  for (int64_t axis = 0; axis < 3; ++axis) {
    for (const SliceOp& op : {SliceOp{axis, 1, 8, 1}, SliceOp{axis, 2, 3, 3},
                              SliceOp{axis, 8, 9, -1}, SliceOp{axis, 4, 1, kMaxElements}}) {
      checkMoves(op, {9, 10, 9}, [&](Dims i) {
        i[axis] = op.start.value() + i[axis] * op.step;
        return i;
      });
    }
  }
}

TEST_CASE("concat joins parts of any length, zero and one too") {
  const ConcatOp op{GENERATE(0, 1, 2)};
  Tensors parts;
  for (const int64_t length : {3, 0, 1, 10}) {
    Dims dims{2, 3, 5};
    dims[op.axis] = length;
    parts.push_back(randomTensor(DType::Int16, dims, length));
  }
  checkKernel(op, parts, tabulate(op, parts, [&](Dims i) {
                size_t part = 0;
                while (i[op.axis] >= parts[part].dims[op.axis]) {
                  i[op.axis] -= parts[part++].dims[op.axis];
                }
                return at(parts[part], i);
              }));
}

TEST_CASE("iota counts") {
  checkKernel(IotaOp{-2, 4}, {}, Tensor::fromValues<int64_t>({4}, {-2, -1, 0, 1}));
}

TEST_CASE("scatter keeps the last write and refuses a bad position") {
  const Tensor base = Tensor::fromValues<float>({2, 2}, {1, 2, 3, 4});
  const Tensor values = Tensor::fromValues<float>({3}, {7, 8, 9});
  const auto inputs = [&](int64_t last) {
    return Tensors{base, Tensor::fromValues<int64_t>({3}, {3, 0, last}), values};
  };
  checkKernel(ScatterOp{}, inputs(3), Tensor::fromValues<float>({2, 2}, {8, 2, 3, 9}));
  checkFails(runKernel(ScatterOp{}, inputs(4)), "position 4 is outside");
  checkFails(runKernel(ScatterOp{}, inputs(-1)), "position -1 is outside");
}

}  // namespace
}  // namespace q8c::testing
