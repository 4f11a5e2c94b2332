#include <cmath>

#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

/// PT2E's choose_qparams, spelled out.
QuantizeOp chosenFor(const Tensor& x, const DynamicRoundOp& op) {
  float low = 0;
  float high = 0;
  for (const float value : x.values<float>()) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  const float scale = std::max((high - low) / static_cast<float>(op.max - op.min), op.eps);
  const int64_t zeroPoint = op.min - std::lrint(low / scale);
  return {scale, std::clamp(zeroPoint, op.min, op.max), op.min, op.max};
}

Tensor uniform(const Dims& dims, float middle, float radius) {
  Tensor x = randomTensor(DType::Float32, dims, 1);
  for (float& value : x.mutableValues<float>()) value = middle + value * radius;
  return x;
}

void checkRound(const DynamicRoundOp& op, const Tensor& x) {
  const QuantizeOp q = chosenFor(x, op);
  checkKernel(op, {x}, tabulate(op, {x}, [&](const Dims& i) {
                return static_cast<float>(q.apply(static_cast<float>(at(x, i))) - q.zeroPoint) *
                       q.scale;
              }));
}

TEST_CASE("dynamic_round gives the bits that PyTorch gave") {
  const Tensor x = Tensor::fromValues<float>({7}, {-1.3F, 0, 0.01F, 0.4F, 0.77F, 2.9F, -0.008F});
  checkKernel(DynamicRoundOp{}, {x},
              Tensor::fromValues<float>(
                  {7}, {-1.3011763F, 0, 0.016470587F, 0.39529407F, 0.7741176F, 2.8988233F, 0}));
}

TEST_CASE("dynamic_round equals its definition on any range") {
  const DynamicRoundOp op =
      GENERATE(DynamicRoundOp{}, DynamicRoundOp{-127, 127, 0x1p-12F}, DynamicRoundOp{0, 15});
  const std::pair<float, float> ranges[] = {{0, 1},    {5, 1},     {-5, 1},     {0, 0},
                                            {0.3F, 0}, {0, 1e-6F}, {0, 1e-40F}, {0, 1e38F}};
  for (const auto& [middle, radius] : ranges) {
    CAPTURE(middle, radius);
    for (const Dims& dims : {Dims{}, Dims{3, 7}, Dims{4099}})
      checkRound(op, uniform(dims, middle, radius));
  }
  // With a scale of 1, every other element is a tie, and so is the zero point.
  Floats ties;
  for (int half = -201; half <= 309; ++half) ties.push_back(static_cast<float>(half) / 2);
  checkRound(op, Tensor::fromValues({std::ssize(ties)}, ties));
}

TEST_CASE("dynamic quantization sees every element, whichever thread has it") {
  constexpr int64_t kCount = 50003;
  const int64_t place = GENERATE(0, 4095, 4096, 25000, 50002);
  Tensor x = uniform({kCount}, 0, 1);
  x.mutableValues<float>()[place] = -40;
  x.mutableValues<float>()[kCount - 1 - place] = 90;
  checkRound({}, x);

  for (const float bad : {NAN, kInfinity, -kInfinity}) {
    x.mutableValues<float>()[place] = bad;
    checkKernelFails(DynamicRoundOp{}, {x}, "needs a finite range");
    checkKernelFails(DynamicQ8<MatmulOp>{},
                     {x.reshaped({kCount, 1}), randomTensor(DType::Int8, {1, 1}, 1)},
                     "needs a finite range");
  }
}

TEST_CASE("dynamic quantization refuses a range whose width overflows") {
  checkKernelFails(DynamicRoundOp{}, {Tensor::fromValues<float>({2}, {-3e38F, 3e38F})},
                   "needs a finite range");
}

/// The static product, which has its own reference, must give the same bytes.
template <class Product>
void checkAsStatic(const DynamicQ8<Product>& op, const Tensors& inputs) {
  const QuantizeOp quantize = chosenFor(inputs[0], op.rounding());
  Tensors levels = inputs;
  levels[0] = must(runKernel(quantize, {inputs[0]}));
  Q8<Product> product = op.product;
  product.params.aScale = quantize.scale;
  product.params.aZeroPoint = quantize.zeroPoint;
  checkKernel(op, inputs, must(runKernel(product, levels, Isa::Scalar)));
}

/// The ranges put the zero point within int8, and at either end.
template <class Product>
void checkDynamic(const Product& product, const Dims& a, const Dims& b, int64_t channels) {
  const Tensor weights = randomTensor(DType::Int8, b, 2);
  const Tensor bias = randomTensor(DType::Float32, {channels}, 3);
  const DynamicQ8<Product> toFloat{{product, sampleParams(DType::Float32, 1, channels)}};
  for (const float middle : {0.4F, 3.0F, -3.0F})
    checkAsStatic(toFloat, {uniform(a, middle, 1), weights, bias});
  checkAsStatic(toFloat, {uniform(a, 0, 0), weights, bias});
  const DynamicQ8<Product> toInt8{{product, sampleParams(DType::Int8, 2000)}, -64, 63, 0.125F};
  checkAsStatic(toInt8, {uniform(a, 0.4F, 1), weights});
}

TEST_CASE("a dynamic matmul equals the static one with the chosen parameters") {
  checkDynamic(MatmulOp{}, {1, 1}, {1, 1}, 1);
  checkDynamic(MatmulOp{}, {3, 0}, {0, 5}, 5);
  checkDynamic(MatmulOp{}, {2, 1, 5, 7}, {3, 7, 9}, 9);
  checkDynamic(MatmulOp{true}, {3, 101, 131}, {19, 131}, 19);
}

TEST_CASE("a dynamic convolution does too, by every algorithm") {
  const Sliding same{.padding = {1, 1, 1, 1}};
  checkDynamic(ConvOp{{{2, 1}, {2, 3}, {1, 0, 4, 2}}}, {2, 9, 8, 5}, {7, 3, 2, 5}, 7);
  checkDynamic(ConvOp{}, {2, 5, 7, 11}, {20, 1, 1, 11}, 20);
  checkDynamic(ConvOp{same, 35}, {2, 7, 7, 35}, {35, 3, 3, 1}, 35);
  checkDynamic(ConvOp{same}, {1, 13, 11, 17}, {21, 3, 3, 17}, 21);
  checkDynamic(ConvOp{same}, {1, 4, 6, 33}, {9, 3, 3, 33}, 9);
}

TEST_CASE("Winograd's bounds hold for whatever zero point a call chooses") {
  // Beyond 114 channels the sums fit F(4 x 4) only if the zero point is away from the ends.
  const int64_t channels = GENERATE(114, 115, 1827, 1828);
  const Tensor image = Tensor::filled(DType::Float32, {1, 12, 12, channels}, GENERATE(-1, 1));
  checkAsStatic(DynamicQ8<ConvOp>{{{{.padding = {1, 1, 1, 1}}}}},
                {image, Tensor::filled(DType::Int8, {1, 3, 3, channels}, -128)});
}

}  // namespace
}  // namespace q8c::testing
