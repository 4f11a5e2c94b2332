#include <cmath>
#include <map>

#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

constexpr DynamicRoundOp kByRow{.span = ScaleSpan::Row};

/// The axes along which elements share a scale.
Ints sharedAxes(ScaleSpan span, int rank) {
  if (span == ScaleSpan::Row) return {rank - 1};
  if (span == ScaleSpan::Column) return {rank - 2};
  Ints axes;
  for (int axis = span == ScaleSpan::Image ? 1 : 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

/// The index of the first element that shares a scale with the one at `index`.
int64_t firstOfSpan(int64_t index, const Dims& dims, ScaleSpan span) {
  Dims position = positionOf(index, dims);
  for (const int64_t axis : sharedAxes(span, dims.rank())) position[axis] = 0;
  return indexOf(position, dims);
}

/// PT2E's choose_qparams, spelled out.
QuantizeOp chosenForSpan(const std::vector<double>& values, const DynamicRoundOp& op) {
  float low = 0;
  float high = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) return {.scale = NAN};
    low = std::min(low, static_cast<float>(value));
    high = std::max(high, static_cast<float>(value));
  }
  const auto steps = static_cast<float>(op.max - op.min);
  if (op.symmetric)
    return {std::max(std::max(-low, high) / (steps / 2), op.eps), 0, op.min, op.max};
  if (std::isinf(high - low)) return {.scale = NAN};
  const float scale = std::max((high - low) / steps, op.eps);
  return {scale, std::clamp(op.min - std::lrint(low / scale), op.min, op.max), op.min, op.max};
}

/// For each element, its level less its zero point and its scale.
struct Quantized {
  std::vector<int64_t> levels;
  Floats scales;
};

Quantized quantize(const Tensor& x, const DynamicRoundOp& op) {
  std::map<int64_t, QuantizeOp> spans;
  Quantized result;
  for (int64_t i = 0; i < x.elements(); ++i) {
    const int64_t first = firstOfSpan(i, x.dims, op.span);
    if (first == i) {
      spans[i] =
          chosenForSpan(along(x, sharedAxes(op.span, x.dims.rank()), positionOf(i, x.dims)), op);
    }
    const QuantizeOp& q = spans.at(first);
    result.levels.push_back(q.levelOf(x.values<float>()[i]) - q.zeroPoint);
    result.scales.push_back(q.scale);
  }
  return result;
}

/// Spans differ in size and in their middle. Some are all zero, and some have one sign.
Tensor varied(const Dims& dims, ScaleSpan span, unsigned seed = 1) {
  constexpr float kSizes[] = {1, 40, 0.003F, 0, 7, 1e-9F, 0.5F};
  constexpr float kMiddles[] = {0.2F, 3, -3, 0, -0.4F};
  Tensor x = randomTensor(DType::Float32, dims, seed);
  std::map<int64_t, size_t> numbers;
  int64_t index = 0;
  for (float& value : x.mutableValues<float>()) {
    const size_t number =
        numbers.try_emplace(firstOfSpan(index++, dims, span), numbers.size()).first->second;
    value = (value + kMiddles[number % std::size(kMiddles)]) * kSizes[number % std::size(kSizes)];
  }
  return x;
}

Tensor with(const Tensor& x, int64_t index, float value) {
  Tensor changed = Tensor::copyOf(x);
  changed.mutableValues<float>()[index] = value;
  return changed;
}

int64_t countNans(const Tensor& x) {
  const std::span<const float> values = x.values<float>();
  return std::count_if(values.begin(), values.end(), [](float v) { return std::isnan(v); });
}

Tensor checkSpanRound(const DynamicRoundOp& op, const Tensor& x) {
  const Quantized q = quantize(x, op);
  Tensor expected = tabulate(op, {x}, [&](const Dims& position) {
    const int64_t i = indexOf(position, x.dims);
    return static_cast<float>(q.levels[i]) * q.scales[i];
  });
  checkKernel(op, {x}, expected);
  return expected;
}

TEST_CASE("dynamic_round equals its definition on every span") {
  DynamicRoundOp op =
      GENERATE(DynamicRoundOp{}, DynamicRoundOp{0, 15}, DynamicRoundOp{.symmetric = true},
               DynamicRoundOp{.min = -127, .eps = 0x1p-12F, .symmetric = true});
  op.span = GENERATE(ScaleSpan::Tensor, ScaleSpan::Image, ScaleSpan::Row, ScaleSpan::Column);
  CAPTURE(op.span, op.min, op.symmetric);
  for (const Dims& dims :
       {Dims{1, 1}, Dims{9, 1}, Dims{3, 5, 37}, Dims{2, 4099}, Dims{7, 2, 3, 16}})
    checkSpanRound(op, varied(dims, op.span));

  // With a scale of 1, every other element is a tie.
  Floats ties;
  for (int half = -254; half <= 254; ++half) ties.push_back(static_cast<float>(half) / 2);
  const int64_t count = std::ssize(ties);
  checkSpanRound(
      op, Tensor::fromValues(op.span == ScaleSpan::Column ? Dims{count, 1} : Dims{1, count}, ties));
}

TEST_CASE("dynamic_round turns only the span with a bad value into NaN") {
  const auto [span, length] =
      GENERATE(std::pair{ScaleSpan::Image, 5 * 19}, std::pair{ScaleSpan::Row, 19},
               std::pair{ScaleSpan::Column, 5});
  const DynamicRoundOp op{.span = span, .symmetric = GENERATE(false, true)};
  const Tensor x = varied({3, 5, 19}, span);
  for (const int64_t place : {0, 100, 284}) {
    for (const float bad : {NAN, -NAN, kInfinity, -kInfinity})
      CHECK(countNans(checkSpanRound(op, with(x, place, bad))) == length);
    for (const float extreme : {3e38F, -3e38F, 1e-42F})
      CHECK(countNans(checkSpanRound(op, with(x, place, extreme))) == 0);
  }
}

TEST_CASE("only an affine range can overflow, and a symmetric tensor must still be finite") {
  const Tensor x = Tensor::fromValues<float>({2, 2}, {-3e38F, 3e38F, 1, 2});
  CHECK(countNans(checkSpanRound(kByRow, x)) == 2);
  CHECK(countNans(checkSpanRound({.symmetric = true}, x)) == 0);
  checkKernelFails(DynamicRoundOp{.symmetric = true}, {with(x, 2, NAN)}, "needs a finite range");
}

/// Exact sums, then the documented steps. The result is float32.
Tensor checkSpanMatmul(const DynamicQ8<MatmulOp>& op, const Tensors& inputs) {
  const Q8Params& params = op.product.params;
  const Tensor& a = inputs[0];
  const Tensor& b = inputs[1];
  const Quantized rows = quantize(a, op.rounding());
  const Quantized columns = isFloat(b.dtype) ? quantize(b, op.secondRounding()) : Quantized{};
  const bool transposed = op.product.op.transposeB;
  Tensor expected = tabulate(op, inputs, [&](const Dims& position) {
    const int last = position.rank() - 1;
    const int64_t column = position[last];
    const float bias = inputs.size() > 2 ? inputs[2].values<float>()[column] : 0;
    if (a.dims.back() == 0) return requantize(0, 1, bias, params);
    Dims inA = position;
    inA[last] = 0;
    Dims inB = position;
    inB[last - 1] = transposed ? column : 0;
    inB[last] = transposed ? 0 : column;
    const int64_t firstA = indexOf(inA, a.dims);
    const int64_t firstB = indexOf(inB, b.dims);
    int64_t sum = 0;
    for (int64_t k = 0; k < a.dims.back(); ++k) {
      const int64_t i = firstB + k * (transposed ? 1 : b.dims.back());
      sum += rows.levels[firstA + k] *
             (isFloat(b.dtype) ? columns.levels[i] : b.values<int8_t>()[i] - params.bZeroPoint);
    }
    const double bScale = isFloat(b.dtype) ? columns.scales[firstB]
                                           : params.bScales[params.bScales.size() > 1 ? column : 0];
    return requantize(sum, rows.scales[firstA] * bScale, bias, params);
  });
  checkKernel(op, inputs, expected);
  return expected;
}

DynamicQ8<MatmulOp> perToken(bool transposeB, const Q8Params& params = {}) {
  return {.product = {{transposeB}, params}, .aSpan = ScaleSpan::Row};
}

/// The sizes of b, given as [..., k, n].
Dims stored(Dims dims, bool transposed) {
  if (transposed) std::swap(dims[dims.rank() - 2], dims[dims.rank() - 1]);
  return dims;
}

TEST_CASE("a dynamic matmul equals exact sums with a scale for each row and column") {
  const auto [a, b] = GENERATE(table<Dims, Dims>({{{1, 1}, {1, 1}},
                                                  {{3, 0}, {0, 5}},
                                                  {{2, 3, 0}, {2, 0, 21}},
                                                  {{1, 67}, {67, 131}},
                                                  {{2, 1, 5, 7}, {3, 7, 9}},
                                                  {{5, 16}, {2, 16, 40}},
                                                  {{2, 50, 33}, {1, 1, 33, 49}},
                                                  {{13, 7, 24}, {13, 24, 17}},
                                                  {{3, 401, 19}, {19, 18}}}));
  const bool transposed = GENERATE(false, true);
  DynamicQ8<MatmulOp> op = perToken(transposed, sampleParams(DType::Float32, 1, b.back()));
  op.aSymmetric = GENERATE(false, true);
  CAPTURE(transposed, op.aSymmetric);
  const Tensor x = varied(a, ScaleSpan::Row);
  const Tensor y = varied(stored(b, transposed), op.secondRounding().span, 2);
  const Tensor bias = randomTensor(DType::Float32, {b.back()}, 3);
  checkSpanMatmul(op, {x, randomTensor(DType::Int8, y.dims, 2), bias});
  checkSpanMatmul(op, {x, y});
  op.product.params.min = 0;
  op.aSpan = op.aSymmetric ? ScaleSpan::Tensor : ScaleSpan::Row;
  checkSpanMatmul(op, {x, y, bias});
}

TEST_CASE("a per-token matmul stays exact beyond the depth that int32 holds") {
  constexpr int64_t kDepth = 70001;
  const Tensor x = Tensor::filled(DType::Float32, {2, kDepth}, 3);
  const bool transposed = GENERATE(false, true);
  const Dims b = stored({kDepth, 2}, transposed);
  checkSpanMatmul(perToken(transposed), {x, Tensor::filled(DType::Int8, b, -128)});
  checkSpanMatmul(perToken(transposed), {x, Tensor::filled(DType::Float32, b, -5)});
}

TEST_CASE("fine levels round by their definition, and their sums stay exact beyond int32") {
  const DynamicQ8<MatmulOp> op{.product = {{GENERATE(false, true)}},
                               .aMin = DynamicRoundOp::kFineMin,
                               .aMax = DynamicRoundOp::kFineMax,
                               .aSpan = ScaleSpan::Row};
  const auto second = [&](int64_t depth) {
    return op.product.op.transposeB ? Dims{19, depth} : Dims{depth, 19};
  };
  const Tensor a = varied({7, 37}, ScaleSpan::Row);
  const Tensor b = varied(second(37), op.secondRounding().span, 2);
  checkSpanRound(op.rounding(), a);
  checkSpanRound(op.secondRounding(), b);
  checkSpanMatmul(op, {a, b});
  for (const int64_t depth : {1026, 1027, 2100})
    checkSpanMatmul(op, {Tensor::filled(DType::Float32, {6, depth}, 3),
                         Tensor::filled(DType::Float32, second(depth), 5)});
}

TEST_CASE("a bad value spoils only its row or column of a matmul") {
  const bool transposed = GENERATE(false, true);
  const DynamicQ8<MatmulOp> op = perToken(transposed);
  const Tensor x = varied({2, 9, 21}, ScaleSpan::Row);
  const Tensor y = varied(stored({2, 21, 19}, transposed), op.secondRounding().span, 2);
  const Tensor zeros = Tensor::filled(DType::Int8, y.dims, 0);
  for (const float bad : {NAN, kInfinity, -kInfinity}) {
    CHECK(countNans(checkSpanMatmul(op, {with(x, 230, bad), zeros})) == 19);
    CHECK(countNans(checkSpanMatmul(op, {with(x, 20, bad), y})) == 19);
    CHECK(countNans(checkSpanMatmul(op, {x, with(y, y.elements() - 1, bad)})) == 9);
  }
}

TEST_CASE("a sum of zero gives zero even if the scales overflow together") {
  checkKernel(perToken(true),
              {Tensor::fromValues<float>({1, 2}, {1e30F, 0}),
               Tensor::fromValues<float>({1, 2}, {0, 1e30F})},
              Tensor::filled(DType::Float32, {1, 1}, 0));
}

TEST_CASE("a per-token matmul is the float one of rounded operands, and can give int8") {
  const bool transposed = GENERATE(false, true);
  DynamicQ8<MatmulOp> op = perToken(transposed);
  const Tensors inputs{randomTensor(DType::Float32, {3, 11, 45}, 1),
                       randomTensor(DType::Float32, stored({3, 45, 23}, transposed), 2),
                       randomTensor(DType::Float32, {23}, 3)};
  const Tensor real = must(
      runKernel(op.product.op, {must(runKernel(op.rounding(), {inputs[0]})),
                                must(runKernel(op.secondRounding(), {inputs[1]})), inputs[2]}));
  checkKernel(op, inputs, real, 1e-5);

  op.product.params = {.dtype = DType::Int8, .scale = 0.04F, .zeroPoint = -7};
  const Tensor levels = must(runKernel(op, inputs, Isa::Scalar));
  checkKernel(op, inputs, levels);
  checkClose(levels, must(runKernel(QuantizeOp{0.04F, -7}, {real})), 1);
}

/// Each image must give what it gives alone, with one scale for the tensor.
void checkPerImage(const ConvOp& conv, const Dims& images, const Dims& weight) {
  const Tensor weights = randomTensor(DType::Int8, weight, 2);
  const Tensor bias = randomTensor(DType::Float32, {weight[0]}, 3);
  const Tensor clean = varied(images, ScaleSpan::Image);
  const int64_t length = images.product(1, 4);
  constexpr int64_t kBadImage = 2;
  const Tensor x = with(clean, kBadImage * length + 1, kInfinity);
  for (const DType dtype : {DType::Float32, DType::Int8}) {
    DynamicQ8<ConvOp> op{{conv, sampleParams(dtype, 2000, weight[0])}};
    op.product.params.min = -kInfinity;
    op.aSymmetric = dtype == DType::Int8;
    Tensors alone;
    for (int64_t image = 0; image < images[0]; ++image) {
      const TensorView one{DType::Float32,
                           {1, images[1], images[2], images[3]},
                           clean.values<float>().data() + image * length};
      alone.push_back(must(runKernel(op, {Tensor::copyOf(one), weights, bias})));
    }
    op.aSpan = ScaleSpan::Image;
    checkKernel(op, {x, weights, bias}, tabulate(op, {x, weights, bias}, [&](const Dims& i) {
                  if (i[0] != kBadImage) return at(alone[i[0]], i);
                  return isFloat(dtype) ? double{NAN} : double{INT8_MIN};
                }));
  }
}

TEST_CASE("a convolution with a scale per image does not depend on the batch") {
  const Sliding same{.padding = {1, 1, 1, 1}};
  checkPerImage(ConvOp{{{2, 1}, {2, 3}, {1, 0, 4, 2}}}, {5, 9, 8, 5}, {7, 3, 2, 5});
  checkPerImage(ConvOp{}, {5, 5, 7, 11}, {20, 1, 1, 11});
  checkPerImage(ConvOp{same, 35}, {5, 7, 7, 35}, {35, 3, 3, 1});
  checkPerImage(ConvOp{same}, {5, 13, 11, 17}, {21, 3, 3, 17});
}

TEST_CASE("a span or range that does not suit the op is refused") {
  const TensorType vector{DType::Float32, {4}};
  const TensorType matrix{DType::Float32, {4, 4}};
  const TensorType image{DType::Float32, {1, 1, 1, 4}};
  checkFails(kByRow.infer(std::array{TensorType{DType::Float32, {}}}), "needs an axis");
  checkFails(DynamicRoundOp{.span = ScaleSpan::Column}.infer(std::array{vector}), "2 axes");
  checkFails(DynamicRoundOp{.min = 0, .symmetric = true}.infer(std::array{vector}), "both sides");
  checkFails(DynamicQ8<MatmulOp>{.aSpan = ScaleSpan::Image}.infer(std::array{matrix, matrix}),
             "per tensor or per row");
  checkFails(DynamicQ8<ConvOp>{.aSpan = ScaleSpan::Row}.infer(std::array{image, image}),
             "per tensor or per image");
  checkFails(DynamicQ8<ConvOp>{}.infer(std::array{image, image}), "int8");
}

}  // namespace
}  // namespace q8c::testing
