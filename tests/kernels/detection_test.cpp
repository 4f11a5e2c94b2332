#include <cmath>

#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

Tensor bools(const std::vector<uint8_t>& values) {
  return Tensor::copyOf({DType::Bool, {std::ssize(values)}, values.data()});
}

TEST_CASE("nonzero gives as many positions as it is asked for") {
  const Tensor mask = bools({0, 1, 1, 0, 1, 0});
  checkKernel(NonzeroOp{2}, {mask}, Tensor::fromValues({2}, Ints{1, 2}));
  checkKernel(NonzeroOp{5}, {mask}, Tensor::fromValues({5}, Ints{1, 2, 4, -1, -1}));
}

TEST_CASE("in nms only a box that is kept suppresses, and only above the threshold") {
  // Each shares a third of the union with the next, and the last is a point.
  const Tensor boxes =
      Tensor::fromValues<float>({4, 4}, {0, 0, 2, 1, 1, 0, 3, 1, 2, 0, 4, 1, 1, 1, 1, 1});
  checkKernel(NmsOp{0.3F}, {boxes}, bools({1, 0, 1, 1}));
  checkKernel(NmsOp{1.0F / 3}, {boxes}, bools({1, 1, 1, 1}));
}

TEST_CASE("roi_align gives a ramp's value at the centre of each part") {
  Floats ramp;
  for (int pixel = 0; pixel < 64; ++pixel) ramp.push_back(static_cast<float>(pixel));
  const Tensor image = Tensor::fromValues({1, 8, 8, 1}, ramp);
  const Tensor first = Tensor::fromValues({1}, Ints{0});
  const Tensor box = Tensor::fromValues<float>({1, 4}, {2, 4, 10, 8});
  const RoiAlignOp op{1, 2, 0.5F, 0, true};
  checkKernel(op, {image, box, first}, Tensor::fromValues<float>({1, 1, 2, 1}, {21.5F, 23.5F}),
              1e-5);
  checkKernelFails(op, {image, box, Tensor::fromValues({1}, Ints{1})}, "is of image 1");
  checkKernelFails(op, {image, Tensor::filled(kFloat, {1, 4}, NAN), first}, "not finite");
}

}  // namespace
}  // namespace q8c::testing
