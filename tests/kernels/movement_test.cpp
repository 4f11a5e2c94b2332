#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

/// Checks an op of each element width against the position that each result comes from.
void checkMoves(const Op& op, const Dims& dims, const std::function<Dims(Dims)>& sourceOf) {
  for (const DType dtype : {DType::Int8, DType::Int16, DType::Float32, DType::Int64}) {
    const Tensor x = randomExactTensor(dtype, dims, 1);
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

void checkPad(const Dims& dims, const Dims& before, const Dims& after) {
  INFO(before.str() << after.str());
  const PadOp op{toShape(before), toShape(after)};
  for (const DType dtype : {DType::Int8, DType::Int16, DType::Float32, DType::Int64}) {
    const Tensors in = {randomExactTensor(dtype, dims, 1), randomExactTensor(dtype, {}, 2)};
    checkKernel(op, in, tabulate(op, in, [&](Dims i) {
                  for (int axis = 0; axis < dims.rank(); ++axis) {
                    i[axis] -= before[axis];
                    if (i[axis] < 0 || i[axis] >= dims[axis]) return in[1].valueAt(0);
                  }
                  return at(in[0], i);
                }));
  }
}

TEST_CASE("pad on any set of sides") {
  for (int64_t sides = 0; sides < 64; ++sides) {
    const Dims on = positionOf(sides, {2, 2, 2, 2, 2, 2});
    const Dims before{on[0], on[1], 9 * on[2]};
    const Dims after{2 * on[3], 3 * on[4], on[5]};
    checkPad({2, 3, 5}, before, after);
    checkPad({1, 2, 1}, before, after);
  }
}

TEST_CASE("pad a scalar, nothing and very much") {
  checkPad({}, {}, {});
  checkPad({0}, {2}, {1});
  checkPad({2, 0, 3}, {1, 0, 1}, {0, 2, 1});
  checkPad({5, 9001}, {1, 4099}, {2, 1});
}

}  // namespace
}  // namespace q8c::testing
