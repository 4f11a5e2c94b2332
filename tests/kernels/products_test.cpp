#include <cmath>

#include "runtime/kernels/factories.h"
#include "runtime/kernels/products/weight_store.h"
#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

/// The sum of products for one result, with the zero points taken off the operands.
using SumAt = std::function<double(const Dims& position, const std::vector<double>& a,
                                   const std::vector<double>& b)>;

SumAt matmulSums(const MatmulOp& op, const Dims& aDims, const Dims& bDims) {
  return [=](const Dims& position, const std::vector<double>& a, const std::vector<double>& b) {
    const int last = position.rank() - 1;
    Dims inA = position;
    inA[last] = 0;
    Dims inB = position;
    inB[last - 1] = op.transposeB ? position[last] : 0;
    inB[last] = op.transposeB ? 0 : position[last];
    const int64_t row = indexOf(inA, aDims);
    const int64_t column = indexOf(inB, bDims);
    const int64_t step = op.transposeB ? 1 : bDims.back();
    double sum = 0;
    for (int64_t k = 0, depth = aDims.back(); k < depth; ++k) {
      sum += a[row + k] * b[column + k * step];
    }
    return sum;
  };
}

SumAt convSums(const ConvOp& op, const Dims& image, const Dims& weight) {
  return [=](const Dims& position, const std::vector<double>& a, const std::vector<double>& b) {
    const Sliding& s = op.sliding;
    const int64_t depth = weight[3];
    const int64_t group = position[3] / (weight[0] / op.groups);
    double sum = 0;
    for (int64_t i = 0; i < weight[1]; ++i) {
      for (int64_t j = 0; j < weight[2]; ++j) {
        const int64_t y = position[1] * s.stride[0] + i * s.dilation[0] - s.padding[0];
        const int64_t x = position[2] * s.stride[1] + j * s.dilation[1] - s.padding[1];
        if (y < 0 || y >= image[1] || x < 0 || x >= image[2]) continue;
        const double* pixel =
            a.data() + ((position[0] * image[1] + y) * image[2] + x) * image[3] + group * depth;
        const double* tap = b.data() + ((position[3] * weight[1] + i) * weight[2] + j) * depth;
        for (int64_t k = 0; k < depth; ++k) sum += pixel[k] * tap[k];
      }
    }
    return sum;
  };
}

std::vector<double> less(const Tensor& tensor, int64_t zeroPoint) {
  std::vector<double> values = valuesOf(tensor);
  for (double& value : values) value -= static_cast<double>(zeroPoint);
  return values;
}

/// Int8 products must give the very bytes of the reference.
void checkExact(const Op& op, const Q8Params& params, const Tensors& inputs, const SumAt& sumAt) {
  const std::vector<double> a = less(inputs[0], params.aZeroPoint);
  const std::vector<double> b = less(inputs[1], params.bZeroPoint);
  checkKernel(op, inputs, tabulate(op, inputs, [&](const Dims& position) {
                const int64_t channel = position.back();
                const double bScale = params.bScales[channel % std::ssize(params.bScales)];
                const float bias = inputs.size() > 2 ? inputs[2].values<float>()[channel] : 0;
                return requantize(static_cast<int64_t>(sumAt(position, a, b)),
                                  params.aScale * bScale, bias, params);
              }));
}

/// Checks random operands in float32, in int8, and in int8 with a float result and no bias.
template <class FloatOp>
void checkProduct(const FloatOp& op, const Dims& aDims, const Dims& bDims, int64_t channels,
                  int64_t depth, const SumAt& sumAt) {
  Tensor bias = randomTensor(DType::Float32, {channels}, 3);
  const Tensors floats = {randomTensor(DType::Float32, aDims, 1),
                          randomTensor(DType::Float32, bDims, 2), bias};
  const std::vector<double> a = valuesOf(floats[0]);
  const std::vector<double> b = valuesOf(floats[1]);
  const double spread = std::sqrt(static_cast<double>(depth + 1));
  checkKernel(op, floats,
              tabulate(op, floats,
                       [&](const Dims& position) {
                         return sumAt(position, a, b) + bias.valueAt(position.back());
                       }),
              2e-6 * spread);

  Tensors levels = {randomTensor(DType::Int8, aDims, 4), randomTensor(DType::Int8, bDims, 5)};
  const Q8Params toFloat = sampleParams(DType::Float32, 1);
  checkExact(Q8<FloatOp>{op, toFloat}, toFloat, levels, sumAt);
  const Q8Params toInt8 = sampleParams(DType::Int8, 12000 * spread, channels);
  for (float& value : bias.mutableValues<float>()) value *= 20 * toInt8.scale;
  levels.push_back(bias);
  checkExact(Q8<FloatOp>{op, toInt8}, toInt8, levels, sumAt);
  // Only weights without a zero point are multiplied as bytes.
  for (Q8Params params : {toInt8, toFloat}) {
    params.bZeroPoint = 0;
    checkExact(Q8<FloatOp>{op, params}, params, levels, sumAt);
  }
}

void checkMatmul(const Dims& a, Dims b) {
  const int64_t columns = b.back();
  for (const bool transposeB : {false, true}) {
    CAPTURE(transposeB);
    if (transposeB) std::swap(b[b.rank() - 1], b[b.rank() - 2]);
    const MatmulOp op{transposeB};
    checkProduct(op, a, b, columns, a.back(), matmulSums(op, a, b));
  }
}

void checkConv(const Dims& image, const Dims& weight, const Sliding& sliding, int64_t groups = 1) {
  const ConvOp op{sliding, groups};
  checkProduct(op, image, weight, weight[0], weight.product(1, 4), convSums(op, image, weight));
}

/// Results are the sums themselves, as floats.
void checkConvSums(const Tensor& image, const Tensor& weight, const Q8Params& params,
                   int64_t groups = 1) {
  const ConvOp op{{.padding = {1, 1, 1, 1}}, groups};
  checkExact(Q8<ConvOp>{op, params}, params, {image, weight},
             convSums(op, image.dims, weight.dims));
}

Tensor levelsOf(const Dims& dims, int level) { return Tensor::filled(DType::Int8, dims, level); }

/// Weights in which each lane of eight neighbours holds `lane`, one way round or the other.
Tensor weightsOfLanes(const Dims& dims, const std::array<int, 4>& lane) {
  Tensor weights(DType::Int8, dims);
  for (int64_t i = 0; i < dims.elements(); ++i) {
    const int sign = i / dims.back() % 2 == 0 ? 1 : -1;
    weights.mutableValues<int8_t>()[i] =
        static_cast<int8_t>(std::min(sign * lane[i % 2 + i % 8 / 4 * 2], 127));
  }
  return weights;
}

TEST_CASE("bytes are exact at the bounds of their lanes, and just beyond") {
  const std::array<int, 4> lane = GENERATE(
      std::array{32, 32, 32, 32}, std::array{32, 32, 32, 33}, std::array{127, -128, 1, 0},
      std::array{64, 64, 64, 64}, std::array{64, 65, 0, 0}, std::array{127, 127, 127, 127});
  const int64_t depth = GENERATE(8, 12, 70, 256);
  const Q8Params params{.aZeroPoint = GENERATE(-128, 5, 127)};
  CAPTURE(lane, depth, params.aZeroPoint);
  const Dims a{13, depth};
  const Tensor weights = weightsOfLanes({83, depth}, lane);
  for (const Tensor& rows : {levelsOf(a, 127), randomTensor(DType::Int8, a, 1)}) {
    checkExact(Q8<MatmulOp>{{true}, params}, params, {rows, weights},
               matmulSums({true}, a, weights.dims));
  }
  if (depth < 20)
    checkConvSums(levelsOf({1, 3, 4, 2 * depth}, 127), weightsOfLanes({18, 2, 3, depth}, lane),
                  params, 2);
}

TEST_CASE("bytes are exact at the bound of lanes of 8, whichever word exceeds it") {
  const int64_t depth = GENERATE(16, 27, 64, 72);
  const int64_t excess = GENERATE(-1, 0, 6, 9, 15);
  const int sign = GENERATE(1, -1);
  const Q8Params params{
      .aZeroPoint = -128, .dtype = GENERATE(DType::Float32, DType::Int8), .scale = 3000};
  CAPTURE(depth, excess, sign);
  Tensor weights = levelsOf({35, depth}, 16 * sign);
  if (excess >= 0)
    weights.mutableValues<int8_t>()[20 * depth + excess] = static_cast<int8_t>(17 * sign);
  const Dims a{15, depth};
  checkExact(Q8<MatmulOp>{{true}, params}, params, {levelsOf(a, 127), weights},
             matmulSums({true}, a, weights.dims));
}

TEST_CASE("convolutions take lanes on gathered windows and on small images") {
  const auto [image, weight] = GENERATE(std::pair{Dims{1, 9, 14, 3}, Dims{32, 3, 3, 3}},
                                        std::pair{Dims{1, 9, 9, 3}, Dims{17, 7, 7, 3}},
                                        std::pair{Dims{1, 7, 7, 32}, Dims{16, 3, 3, 32}});
  Tensor weights = randomTensor(DType::Int8, weight, 2);
  const int divisor = GENERATE(2, 4, 8);
  for (int8_t& level : weights.mutableValues<int8_t>())
    level = static_cast<int8_t>(level / divisor);
  checkConvSums(randomTensor(DType::Int8, image, 1), weights,
                {.aZeroPoint = 7, .dtype = DType::Int8, .scale = 500});
}

TEST_CASE(
    "one weight beyond its lane's bound is noticed in any panel, and so is a depth beyond int32") {
  const Q8Params params{.aZeroPoint = -128};
  for (const int64_t place : {0, 17 * 16 + 5, 40 * 16 - 1}) {
    Tensor weights = levelsOf({40, 16}, 32);
    weights.mutableValues<int8_t>()[place] = 127;
    checkExact(Q8<MatmulOp>{{true}, params}, params, {levelsOf({2, 16}, 127), weights},
               matmulSums({true}, {2, 16}, weights.dims));
  }
  for (const int64_t depth : {33024, 33028, 70000}) {
    checkExact(Q8<MatmulOp>{{true}, params}, params,
               {levelsOf({1, depth}, 127), levelsOf({2, depth}, -128)},
               matmulSums({true}, {1, depth}, {2, depth}));
  }
}

TEST_CASE("matmul covers every tail of rows, columns and depth") {
  for (int64_t rows = 1; rows <= 7; ++rows) checkMatmul({rows, rows + 2}, {rows + 2, 19 + rows});
  checkMatmul({1, 1}, {1, 1});
  checkMatmul({3, 0}, {0, 5});
  checkMatmul({101, 33}, {33, 49});
  checkMatmul({2, 700}, {700, 70});
}

TEST_CASE("a single panel takes any number of rows, and a single row any depth") {
  for (int64_t rows = 7; rows <= 20; ++rows) checkMatmul({rows, 2 * rows}, {2 * rows, 16});
  checkMatmul({27, 9}, {9, 80});
  for (const int64_t depth : {3, 16, 20, 27, 32}) checkMatmul({1, depth}, {depth, 37});
}

// A matrix unit takes 16 or 32 rows, 64 bytes of depth, and 1,024 of them between two stores.
TEST_CASE("matmul covers the edges of a matrix unit's tiles") {
  for (const int64_t rows : {4, 16, 17, 32, 49})
    checkMatmul({rows, 63 + rows}, {63 + rows, rows + 15});
  checkMatmul({16, 64}, {64, 64});
  checkMatmul({33, 1092}, {1092, 17});
}

TEST_CASE("convolution covers runs that end within a matrix unit's tile") {
  checkConv({1, 3, 35, 22}, {20, 3, 3, 22}, {.stride = {1, 2}, .padding = {1, 1, 1, 1}});
  checkConv({1, 6, 9, 132}, {33, 3, 3, 132}, {.dilation = {2, 2}, .padding = {1, 1, 1, 1}});
}

TEST_CASE("matmul broadcasts either operand's batch") {
  checkMatmul({2, 3, 5, 7}, {7, 9});
  checkMatmul({5, 7}, {1, 1, 7, 9});
  checkMatmul({5, 7}, {3, 7, 17});
  checkMatmul({2, 1, 5, 7}, {3, 7, 9});
  checkMatmul({4, 13, 40}, {4, 40, 33});
}

TEST_CASE("matmul is exact at and beyond the depth that int32 holds") {
  const int64_t depth = GENERATE(33024, 33025, 33026, 70001);
  const Q8Params params{.aZeroPoint = 127, .bZeroPoint = GENERATE(127, 0)};
  const Dims a{2, depth};
  const Dims b{depth, 2};
  checkExact(Q8<MatmulOp>{{}, params}, params, {levelsOf(a, -128), levelsOf(b, -128)},
             matmulSums({}, a, b));
}

TEST_CASE("deep products stay accurate") {
  checkMatmul({2, 34001}, {34001, 3});
  checkMatmul({2, 33030}, {33030, 35});
  checkConv({1, 3, 4, 4001}, {2, 3, 3, 4001}, {.dilation = {1, 2}, .padding = {0, 1, 0, 1}});
  const int64_t depth = 300000;
  checkKernel(MatmulOp{},
              {Tensor::filled(DType::Float32, {1, depth}, 0.1),
               Tensor::filled(DType::Float32, {depth, 1}, 1)},
              Tensor::filled(DType::Float32, {1, 1}, 30000), 0.5);
}

TEST_CASE("float products keep NaN and infinity to their own results") {
  const Tensor a = Tensor::fromValues<float>({3, 1}, {NAN, kInfinity, 2});
  const Tensor b = Tensor::fromValues<float>({1, 2}, {-1, 0});
  checkKernel(MatmulOp{}, {a, b},
              Tensor::fromValues<float>({3, 2}, {NAN, NAN, -kInfinity, NAN, -2, 0}));
}

TEST_CASE("requantization rounds ties to even and saturates") {
  const Q8Params params{.dtype = DType::Int8, .scale = 2, .zeroPoint = 1};
  const Tensor a = Tensor::fromValues<int8_t>({6, 1}, {1, 3, 5, -1, -3, -128});
  const Tensor b = Tensor::fromValues<int8_t>({1, 2}, {1, 101});
  checkKernel(
      Q8<MatmulOp>{{}, params}, {a, b},
      Tensor::fromValues<int8_t>({6, 2}, {1, 51, 3, 127, 3, 127, 1, -49, -1, -128, -63, -128}));
}

TEST_CASE("convolution strides, dilates, pads and groups") {
  checkConv({1, 19, 21, 3}, {18, 7, 7, 3}, {.stride = {2, 2}, .padding = {3, 3, 3, 3}});
  checkConv({2, 9, 8, 5}, {7, 3, 2, 5}, {{2, 1}, {2, 3}, {1, 0, 4, 2}});
  checkConv({2, 5, 6, 9}, {51, 2, 3, 3}, {.padding = {0, 2, 1, 0}}, 3);
  checkConv({1, 6, 5, 4}, {8, 3, 3, 1}, {}, 4);
  checkConv({2, 5, 7, 11}, {20, 1, 1, 11}, {});
  checkConv({1, 5, 7, 11}, {20, 1, 1, 11}, {.stride = {2, 3}});
  checkConv({1, 1, 1, 1}, {1, 3, 3, 1}, {.padding = {1, 1, 1, 1}});
  checkConv({1, 3, 3, 0}, {2, 2, 2, 0}, {.padding = {1, 0, 0, 1}});
}

TEST_CASE("depthwise convolution") {
  checkConv({2, 7, 7, 35}, {35, 3, 3, 1}, {.padding = {1, 1, 1, 1}}, 35);
  checkConv({1, 10, 14, 32}, {32, 3, 3, 1}, {.stride = {2, 2}, .padding = {0, 0, 1, 1}}, 32);
  checkConv({1, 9, 11, 9}, {9, 5, 2, 1}, {{1, 3}, {2, 2}, {4, 1, 0, 3}}, 9);
  checkConv({1, 11, 250, 2}, {2, 3, 3, 1}, {.padding = {1, 1, 1, 1}}, 2);
  checkConv({1, 5, 3, 144}, {144, 3, 3, 1}, {{2, 1}, {2, 1}, {3, 1, 2, 1}}, 144);
  checkConv({2, 8, 9, 65}, {65, 7, 7, 1}, {.padding = {3, 3, 3, 3}}, 65);
  checkConv({1, 6, 1, 64}, {64, 4, 1, 1}, {}, 64);
}

TEST_CASE("square depthwise windows slide over images of any width and padding") {
  const int64_t side = GENERATE(3, 5, 7);
  const int64_t stride = GENERATE(1, 2);
  const auto [width, left, right] =
      GENERATE_COPY(table<int64_t, int64_t, int64_t>({{side, 0, 0},
                                                      {1, side / 2, side / 2},
                                                      {2, side + 1, 0},
                                                      {3, 0, side + 2},
                                                      {14, side / 2, side / 2},
                                                      {11, side / 2 - 1, side / 2},
                                                      {12, 1, 0}}));
  CAPTURE(side, stride, width, left, right);
  const int64_t channels = width == 14 ? 181 : 16 + width;
  const ConvOp op{{.stride = {stride, stride}, .padding = {side / 2, left, side / 2, right}},
                  channels};
  const Tensors levels{randomTensor(DType::Int8, {1, 3, width, channels}, 1),
                       randomTensor(DType::Int8, {channels, side, side, 1}, 2)};
  const Q8Params params =
      sampleParams(width % 2 == 0 ? DType::Float32 : DType::Int8, 30000, channels);
  checkExact(Q8<ConvOp>{op, params}, params, levels, convSums(op, levels[0].dims, levels[1].dims));
}

TEST_CASE("int16 levels give exact sums, with or without a zero point, at and beyond int32") {
  const int64_t depth = GENERATE(1, 37, 258, 259, 510, 511, 512, 1100);
  const int weight = GENERATE(-128, 127, 3);
  const Q8Params params{.aZeroPoint = GENERATE(0, 32767)};
  CAPTURE(depth, weight, params.aZeroPoint);
  const Dims a{7, depth};
  const Dims b{17, depth};
  for (const Tensor& rows :
       {Tensor::filled(DType::Int16, a, INT16_MIN), randomTensor(DType::Int16, a, 1)})
    checkExact(Q8<MatmulOp>{{true}, params}, params, {rows, levelsOf(b, weight)},
               matmulSums({true}, a, b));
}

TEST_CASE("convolutions of int16 give exact sums by every algorithm") {
  const auto [weight, groups] = GENERATE(table<Dims, int64_t>({{{20, 3, 3, 1}, 20},
                                                               {{20, 7, 7, 1}, 20},
                                                               {{5, 2, 3, 1}, 5},
                                                               {{17, 3, 3, 3}, 1},
                                                               {{17, 3, 3, 16}, 1},
                                                               {{17, 1, 1, 9}, 1},
                                                               {{18, 2, 2, 150}, 2}}));
  CAPTURE(weight.str());
  Q8Params params = sampleParams(GENERATE(DType::Float32, DType::Int8), 1e7, weight[0]);
  params.aZeroPoint = params.bZeroPoint = 0;
  checkConvSums(randomTensor(DType::Int16, {1, 9, 8, weight[3] * groups}, 1),
                randomTensor(DType::Int8, weight, 2), params, groups);
}

TEST_CASE("depthwise bytes are exact at the ends of int8") {
  const Q8Params params{.aZeroPoint = GENERATE(-128, 127), .dtype = DType::Int8, .scale = 2400};
  checkConvSums(levelsOf({1, 4, 5, 70}, GENERATE(-128, 127)),
                levelsOf({70, 3, 3, 1}, GENERATE(-128, 127)), params, 70);
}

TEST_CASE("depthwise convolution is exact on both sides of what a float can sum") {
  const int64_t taps = GENERATE(258, 259, 400);
  checkConvSums(levelsOf({1, 1, taps + 2, 2}, 127), levelsOf({2, 1, taps, 1}, 127),
                {.aZeroPoint = -128, .bZeroPoint = -128}, 2);
}

// With constant weights these take Winograd's path, and without them the direct one.
TEST_CASE("3 x 3 convolution gives the same bytes by every algorithm") {
  checkConv({1, 13, 11, 17}, {21, 3, 3, 17}, {.padding = {1, 1, 1, 1}});
  checkConv({2, 6, 6, 8}, {35, 3, 3, 8}, {.padding = {0, 2, 0, 0}});
  checkConv({1, 4, 6, 33}, {9, 3, 3, 33}, {.padding = {1, 1, 1, 1}});
  checkConv({3, 12, 70, 8}, {2, 3, 3, 8}, {.padding = {1, 1, 1, 1}});
  checkConv({1, 20, 24, 65}, {67, 3, 3, 65}, {.padding = {1, 1, 1, 1}});
}

TEST_CASE("3 x 3 convolution is exact on both sides of the bounds on Winograd's sums") {
  // 9 * 128 * 255 * channels passes 2^25 after 114 channels, and 2^29 after 1827.
  const int64_t channels = GENERATE(114, 115, 1827, 1828);
  const int level = GENERATE(127, -128);
  checkConvSums(levelsOf({1, channels < 200 ? 40 : 12, 12, channels}, level),
                levelsOf({1, 3, 3, channels}, -128), {.aZeroPoint = -1 - level});
}

TEST_CASE("3 x 3 convolution is exact where Winograd's transforms are largest") {
  Tensor image = randomTensor(DType::Int8, {4, 8, 8, 8}, 1);
  for (int8_t& level : image.mutableValues<int8_t>()) level = level < 0 ? -128 : 127;
  // A weight of 227 is the largest whose transform fits int16.
  const Q8Params params{.aZeroPoint = GENERATE(-128, 127), .bZeroPoint = GENERATE(99, 100, 127)};
  checkConvSums(image, levelsOf({2, 3, 3, 8}, -128), params);
}

TEST_CASE("without Winograd, weights take no more memory than in the file") {
  const Tensor weights = randomTensor(DType::Int8, {64, 3, 3, 64}, 1);
  const KernelOperand operands[] = {{{DType::Int8, {1, 56, 56, 64}}}, {weights.type(), &weights}};
  for (const Isa isa : availableIsas()) {
    const auto growth = [&](bool winograd) {
      WeightStore store;
      const auto kernel = makeKernel(Q8<ConvOp>{}, operands, {isa, winograd}, store);
      return kernel->traits().weightBytes / weights.elements();
    };
    // Winograd cannot make up for bytes that are more than twice as fast as int16.
    CHECK(growth(true) == (kernels::loopsFor(isa).products.byteSpeedup > 2 ? 1 : 8));
    CHECK(growth(false) == 1);
  }
}

TEST_CASE("int_matmul is exact") {
  const std::pair<Dims, Dims> shapes[] = {{{1, 1}, {1, 1}},      {{3, 0}, {0, 5}},
                                          {{7, 33}, {33, 19}},   {{2, 1, 5, 7}, {3, 7, 9}},
                                          {{101, 67}, {67, 49}}, {{2, 34001}, {34001, 3}}};
  const IntMatmulOp op{{GENERATE(false, true)}};
  for (auto [aDims, bDims] : shapes) {
    if (op.op.transposeB) std::swap(bDims[bDims.rank() - 1], bDims[bDims.rank() - 2]);
    const Tensors in = {randomTensor(DType::Int8, aDims, 1), randomTensor(DType::Int8, bDims, 2)};
    const SumAt sumAt = matmulSums(op.op, aDims, bDims);
    const std::vector<double> a = valuesOf(in[0]);
    const std::vector<double> b = valuesOf(in[1]);
    checkKernel(op, in, tabulate(op, in, [&](const Dims& i) { return sumAt(i, a, b); }));
  }
}

TEST_CASE("int_matmul keeps the bits that a float would lose, and wraps beyond int32 if it may") {
  const int64_t depth = GENERATE(2001, 131071, 131072, 300001);
  const int level = GENERATE(-128, 127);
  checkKernel(IntMatmulOp{.wraps = depth > 131071},
              {levelsOf({2, depth}, level), levelsOf({depth, 1}, level)},
              Tensor::filled(DType::Int32, {2, 1}, static_cast<int32_t>(depth * level * level)));
}

}  // namespace
}  // namespace q8c::testing
