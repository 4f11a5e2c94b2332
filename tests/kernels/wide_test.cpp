#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

Tensor realsOf(const Tensor& levels, float scale, int64_t zeroPoint) {
  return tabulate(DequantizeOp{{scale}, zeroPoint}, {levels}, [&](const Dims& position) {
    return static_cast<float>(at(levels, position) - static_cast<double>(zeroPoint)) * scale;
  });
}

/// Against the float op, and with the same bytes on each instruction set.
template <class FloatOp>
void checkWide(const FloatOp& op, const Dims& aDims, const Dims& bDims, DType second,
               int64_t biases = 0) {
  Q8Params params{.aScale = 1e-4F,
                  .aZeroPoint = -12345,
                  .bScales = {second == DType::Int8 ? 0.01F : 1e-4F},
                  .bZeroPoint = second == DType::Int8 ? 0 : 300,
                  .min = -9};
  Tensors levels{randomTensor(DType::Int16, aDims, 1), randomTensor(second, bDims, 2)};
  Tensors reals{realsOf(levels[0], params.aScale, params.aZeroPoint),
                realsOf(levels[1], params.bScales[0], params.bZeroPoint)};
  if (biases > 0) reals.push_back(levels.emplace_back(randomTensor(DType::Float32, {biases}, 3)));
  const Tensor expected = must(runKernel(ClampOp{params.min}, {must(runKernel(op, reals))}));
  const Tensors results = runOnEachIsa(Q8<FloatOp>{op, params}, levels);
  checkClose(results[0], expected, 1e-4);
  for (const Tensor& result : results) checkClose(result, results[0], 0);

  params.dtype = DType::Int16;
  params.scale = 0.001F;
  params.zeroPoint = 1000;
  checkKernel(
      Q8<FloatOp>{op, params}, levels,
      must(runKernel(QuantizeOp::to(DType::Int16, params.scale, params.zeroPoint), {results[0]})));
}

TEST_CASE("int16 levels round as the definition says") {
  const QuantizeOp op = QuantizeOp::to(DType::Int16, 0x1p-15F, -5);
  Tensor x = randomTensor(DType::Float32, {3, 333}, 1);
  std::ranges::copy(std::array{0x1p-16F, 0x3p-16F, -0x1p-16F, 7.0F, -7.0F, 3e38F},
                    x.mutableValues<float>().begin());
  const Tensor levels = tabulate(op, {x}, [&](const Dims& position) {
    return op.levelOf(static_cast<float>(at(x, position)));
  });
  CHECK(levels.valueAt(1) == -3);
  checkKernel(op, {x}, levels);
  checkKernel(DequantizeOp{{op.scale}, op.zeroPoint}, {levels},
              realsOf(levels, op.scale, op.zeroPoint));
}

TEST_CASE("products and sums take int16 operands") {
  checkWide(MatmulOp{true}, {2, 13, 37}, {19, 37}, DType::Int8, 19);
  checkWide(MatmulOp{}, {2, 5, 9}, {2, 9, 7}, DType::Int16);
  checkWide(ConvOp{{.padding = {1, 1, 1, 1}}}, {1, 9, 8, 16}, {16, 3, 3, 16}, DType::Int8, 16);
  checkWide(ConvOp{{.stride = {2, 2}, .padding = {1, 0, 2, 1}}, 6}, {2, 7, 6, 6}, {6, 3, 3, 1},
            DType::Int8, 6);
  checkWide(BinaryOp{BinaryFn::Sub}, {3, 50}, {50}, DType::Int16);
}

TEST_CASE("a max pool keeps int16 levels") {
  const Tensor x =
      Tensor::fromValues<int16_t>({1, 2, 2, 2}, {-32768, 5, -300, 32767, -301, 0, -999, 7});
  checkKernel(MaxPoolOp{{.kernel = {2, 2}}}, {x},
              Tensor::fromValues<int16_t>({1, 1, 1, 2}, {-300, 32767}));
}

}  // namespace
}  // namespace q8c::testing
