#include <cmath>
#include <limits>
#include <numbers>

#include "runtime/kernels/multiply_add.h"
#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

// Wide enough that no reference overflows before it wraps.
__extension__ using Wide = __int128;

constexpr float kLargest = std::numeric_limits<float>::max();
constexpr DType kIntegers[] = {DType::Uint8, DType::Int8, DType::Int16, DType::Int32, DType::Int64};

Tensor floatsOf(const std::vector<float>& values) {
  return Tensor::fromValues({std::ssize(values)}, values);
}

Tensor integersOf(DType dtype, const Dims& dims, const std::vector<Wide>& values) {
  return withStorageType(dtype, [&]<class T>(T) {
    Tensor tensor(dtype, dims);
    for (size_t i = 0; i < values.size(); ++i) {
      tensor.mutableValues<T>()[i] = static_cast<T>(values[i]);
    }
    return tensor;
  });
}

std::vector<Wide> widened(const Tensor& tensor) {
  return withStorageType(tensor.dtype, [&]<class T>(T) {
    return std::vector<Wide>(tensor.values<T>().begin(), tensor.values<T>().end());
  });
}

/// Extremes, shift counts and ordinary values: more than a vector of bytes. Zero comes first.
Tensor edgeIntegers(DType dtype) {
  const Wide top = Wide{1} << (8 * byteWidth(dtype) - 1);
  std::vector<Wide> values = {0, 1, -1, 2, -2, 3, -3, 7, 8, 15, 16, 31, 32, 63, 64, top, top - 1};
  for (const Wide value : widened(randomTensor(dtype, {20}, 1))) values.push_back(value | 1);
  return integersOf(dtype, {std::ssize(values)}, values);
}

Tensor edgeFloats() {
  return floatsOf({0,           -0.0F,    1,         -1,        0.5F,       -2.5F,  1.5F,
                   0.49999997F, 2,        3,         -7.25F,    0.1F,       1e-20F, -1e-6F,
                   1e-40F,      88.7F,    88.8F,     -87.5F,    -103,       -105,   8388609,
                   -1e20F,      kLargest, -kLargest, kInfinity, -kInfinity, NAN});
}

/// Allows an error of `relative` times the expected size, plus `absolute`.
void checkRelative(const Op& op, const Tensors& inputs, const Tensor& expected, double relative,
                   double absolute) {
  for (const Tensor& result : runOnEachIsa(op, inputs)) {
    for (int64_t i = 0; i < expected.elements(); ++i) {
      const double got = result.valueAt(i);
      const double want = expected.valueAt(i);
      if (got == want || (std::isnan(got) && std::isnan(want))) continue;
      if (std::isinf(want) || !(std::abs(got - want) <= relative * std::abs(want) + absolute)) {
        FAIL("element " << i << fmt::format(" is {}, not {}", got, want));
      }
    }
  }
}

#define Q8C_UNARY(fn, formula)                              \
  {                                                         \
    UnaryFn::fn, [](double x) -> double { return formula; } \
  }

TEST_CASE("float functions match their definitions, at the extremes too") {
  const std::pair<UnaryFn, double (*)(double)> definitions[] = {
      Q8C_UNARY(Abs, std::abs(x)), Q8C_UNARY(Neg, -x), Q8C_UNARY(Sign, (x > 0) - (x < 0)),
      Q8C_UNARY(Floor, std::floor(x)), Q8C_UNARY(Ceil, std::ceil(x)),
      Q8C_UNARY(Round, std::nearbyint(x)), Q8C_UNARY(Trunc, std::trunc(x)),
      Q8C_UNARY(Reciprocal, 1 / x), Q8C_UNARY(Sqrt, std::sqrt(x)),
      Q8C_UNARY(Rsqrt, 1 / std::sqrt(x)), Q8C_UNARY(Exp, std::exp(x)),
      Q8C_UNARY(Expm1, std::expm1(x)), Q8C_UNARY(Log, std::log(x)), Q8C_UNARY(Log1p, std::log1p(x)),
      Q8C_UNARY(Log2, std::log2(x)), Q8C_UNARY(Log10, std::log10(x)), Q8C_UNARY(Sin, std::sin(x)),
      Q8C_UNARY(Cos, std::cos(x)), Q8C_UNARY(Tan, std::tan(x)), Q8C_UNARY(Asin, std::asin(x)),
      Q8C_UNARY(Acos, std::acos(x)), Q8C_UNARY(Atan, std::atan(x)), Q8C_UNARY(Sinh, std::sinh(x)),
      Q8C_UNARY(Cosh, std::cosh(x)), Q8C_UNARY(Tanh, std::tanh(x)), Q8C_UNARY(Asinh, std::asinh(x)),
      Q8C_UNARY(Acosh, std::acosh(x)), Q8C_UNARY(Atanh, std::atanh(x)), Q8C_UNARY(Erf, std::erf(x)),
      Q8C_UNARY(Sigmoid, 1 / (1 + std::exp(-x))), Q8C_UNARY(Silu, x / (1 + std::exp(-x))),
      Q8C_UNARY(Gelu, x / 2 * (1 + std::erf(x / std::sqrt(2.0)))),
      Q8C_UNARY(
          GeluTanh,
          x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)))),
      Q8C_UNARY(Hardsigmoid, std::clamp(x + 3, 0.0, 6.0) / 6),
      Q8C_UNARY(Softplus, std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)))),
      Q8C_UNARY(Elu, x < 0 ? std::expm1(x) : x),
      // PyTorch's product overflows before it is divided.
      Q8C_UNARY(Hardswish, static_cast<float>(x * std::clamp(x + 3, 0.0, 6.0)) / 6)};
  REQUIRE(std::size(definitions) + 1 == enumNames(UnaryFn{}).size());

  std::vector<float> sweep;
  for (int i = -3000; i <= 3000; ++i) sweep.push_back(std::sinh(static_cast<float>(i) / 700));
  for (const auto& definition : definitions) {
    const UnaryOp op{definition.first};
    INFO(nameOf(op.fn));
    // The tail of GELU cancels, in PyTorch too.
    const double absolute = op.fn == UnaryFn::Gelu || op.fn == UnaryFn::GeluTanh ? 2e-7 : 1e-36;
    for (const Tensor& x : {edgeFloats(), floatsOf(sweep)}) {
      const auto element = [&](const Dims& i) { return definition.second(at(x, i)); };
      checkRelative(op, {x}, tabulate(op, {x}, element), 4e-7, absolute);
    }
  }
}

#define Q8C_BINARY(fn, formula)                                        \
  {                                                                    \
    BinaryFn::fn, [](double a, double b) -> double { return formula; } \
  }

TEST_CASE("float arithmetic on every pair of extremes") {
  const std::pair<BinaryFn, double (*)(double, double)> definitions[] = {
      Q8C_BINARY(Add, a + b),
      Q8C_BINARY(Sub, a - b),
      Q8C_BINARY(Mul, a * b),
      Q8C_BINARY(Div, a / b),
      Q8C_BINARY(TruncDiv, std::trunc(static_cast<float>(a / b))),
      Q8C_BINARY(Fmod, std::fmod(a, b)),
      Q8C_BINARY(Pow, std::pow(a, b)),
      Q8C_BINARY(Min, std::isnan(b) ? b : std::min(a, b)),
      Q8C_BINARY(Max, std::isnan(b) ? b : std::max(a, b)),
      Q8C_BINARY(Atan2, std::atan2(a, b))};
  const Tensor b = edgeFloats();
  const Tensor a = b.reshaped({b.elements(), 1});
  for (const auto& definition : definitions) {
    const BinaryOp op{definition.first};
    INFO(nameOf(op.fn));
    const auto element = [&](const Dims& i) { return definition.second(at(a, i), at(b, i)); };
    checkRelative(op, {a, b}, tabulate(op, {a, b}, element), 2e-7, 1e-44);
  }

  const Tensors pairs = {floatsOf({7, -7, 7, 1, 1, -1, 6}),
                         floatsOf({2, 2, -2, 0.1F, 0, kInfinity, -3})};
  checkKernel(BinaryOp{BinaryFn::FloorDiv}, pairs, floatsOf({3, -4, -4, 9, kInfinity, -1, -2}));
  checkKernel(BinaryOp{BinaryFn::Remainder}, pairs, floatsOf({1, 1, -1, 0.1F, NAN, kInfinity, 0}),
              1e-7);
}

Wide integerPower(Wide base, Wide exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  if (exponent == 0) return 1;
  const auto root = static_cast<uint64_t>(integerPower(base, exponent / 2));
  return static_cast<int64_t>(root * root * static_cast<uint64_t>(exponent % 2 == 0 ? 1 : base));
}

Wide integerResult(BinaryFn fn, Wide a, Wide b, int bits) {
  const bool shiftsOut = b < 0 || b >= bits;
  // clang-format off
  switch (fn) {
    case BinaryFn::Add: return a + b;
    case BinaryFn::Sub: return a - b;
    case BinaryFn::Mul: return a * b;
    case BinaryFn::FloorDiv: return (a - (a % b + b) % b) / b;
    case BinaryFn::TruncDiv: return a / b;
    case BinaryFn::Remainder: return (a % b + b) % b;
    case BinaryFn::Fmod: return a % b;
    case BinaryFn::Pow: return integerPower(a, b);
    case BinaryFn::Min: return std::min(a, b);
    case BinaryFn::Max: return std::max(a, b);
    case BinaryFn::And: return a & b;
    case BinaryFn::Or: return a | b;
    case BinaryFn::Xor: return a ^ b;
    case BinaryFn::ShiftLeft: return shiftsOut ? 0 : a * (Wide{1} << b);
    default: return a >> (shiftsOut ? 64 : b);
  }
  // clang-format on
}

TEST_CASE("integer arithmetic wraps on every pair of extremes") {
  for (const DType dtype : kIntegers) {
    const Tensor edges = edgeIntegers(dtype);
    const Tensor a = edges.reshaped({edges.elements(), 1});
    for (size_t index = 0; index < enumNames(BinaryFn{}).size(); ++index) {
      const auto fn = static_cast<BinaryFn>(index);
      if (fn == BinaryFn::Div || fn == BinaryFn::Atan2) continue;
      INFO(nameOf(fn));
      const bool divides = fn >= BinaryFn::FloorDiv && fn <= BinaryFn::Fmod;
      if (divides) checkFails(runKernel(BinaryOp{fn}, {a, edges}), "division by zero");
      const Tensor b = divides ? edges.rows(1, edges.elements() - 1) : edges;
      std::vector<Wide> expected;
      for (const Wide x : widened(a)) {
        for (const Wide y : widened(b)) {
          expected.push_back(integerResult(fn, x, y, 8 * static_cast<int>(byteWidth(dtype))));
        }
      }
      checkKernel(BinaryOp{fn}, {a, b}, integersOf(dtype, {a.elements(), b.elements()}, expected));
    }
  }
}

TEST_CASE("integer functions and casts wrap") {
  for (const DType dtype : kIntegers) {
    const Tensor x = edgeIntegers(dtype);
    const auto check = [&](const Op& op, DType result, Wide (*function)(Wide)) {
      std::vector<Wide> values = widened(x);
      for (Wide& value : values) value = function(value);
      checkKernel(op, {x}, integersOf(result, x.dims, values));
    };
    check(UnaryOp{UnaryFn::Abs}, dtype, [](Wide v) { return v < 0 ? -v : v; });
    check(UnaryOp{UnaryFn::Neg}, dtype, [](Wide v) { return -v; });
    check(UnaryOp{UnaryFn::Sign}, dtype, [](Wide v) -> Wide { return (v > 0) - (v < 0); });
    check(UnaryOp{UnaryFn::Not}, dtype, [](Wide v) { return ~v; });
    check(CastOp{DType::Bool}, DType::Bool, [](Wide v) -> Wide { return v != 0; });
    check(CastOp{DType::Float32}, DType::Float32, [](Wide v) { return v; });
    for (const DType to : kIntegers) check(CastOp{to}, to, [](Wide v) { return v; });
  }
}

TEST_CASE("floats truncate to integers") {
  const Tensor x = floatsOf({1.9F, -1.9F, 300.5F, -0.0F, 3e9F, NAN, kInfinity});
  const auto check = [&](DType to, const std::vector<Wide>& values) {
    checkKernel(CastOp{to}, {x}, integersOf(to, x.dims, values));
  };
  check(DType::Bool, {1, 1, 1, 0, 1, 1, 1});
  check(DType::Uint8, {1, 255, 44, 0, 0, 0, 0});
  check(DType::Int32, {1, -1, 300, 0, INT32_MIN, INT32_MIN, INT32_MIN});
  check(DType::Int64, {1, -1, 300, 0, 3000000000, INT64_MIN, INT64_MIN});
}

TEST_CASE("bools stay 0 or 1") {
  const Tensor a = integersOf(DType::Bool, {4}, {0, 0, 1, 1});
  const Tensor b = integersOf(DType::Bool, {4}, {0, 1, 0, 1});
  checkKernel(UnaryOp{UnaryFn::Not}, {a}, integersOf(DType::Bool, {4}, {1, 1, 0, 0}));
  checkKernel(BinaryOp{BinaryFn::Xor}, {a, b}, integersOf(DType::Bool, {4}, {0, 1, 1, 0}));
  checkKernel(BinaryOp{BinaryFn::Max}, {a, b}, integersOf(DType::Bool, {4}, {0, 1, 1, 1}));
  checkKernel(CastOp{DType::Float32}, {a}, floatsOf({0, 0, 1, 1}));
}

TEST_CASE("comparisons of every pair of extremes") {
  Tensors samples = {edgeFloats()};
  for (const DType dtype : kIntegers) samples.push_back(edgeIntegers(dtype));
  for (const Tensor& b : samples) {
    const Tensors inputs = {b.reshaped({b.elements(), 1}), b};
    const auto check = [&](CompareFn fn, bool (*holds)(double, double)) {
      const auto element = [&](const Dims& i) { return holds(at(inputs[0], i), at(b, i)); };
      checkKernel(CompareOp{fn}, inputs, tabulate(CompareOp{fn}, inputs, element));
    };
    check(CompareFn::Equal, [](double x, double y) { return x == y; });
    check(CompareFn::NotEqual, [](double x, double y) { return x != y; });
    check(CompareFn::Less, [](double x, double y) { return x < y; });
    check(CompareFn::LessEqual, [](double x, double y) { return x <= y; });
  }
}

TEST_CASE("clamp keeps NaN") {
  const Tensor x = edgeFloats();
  const ClampOp op{0, 6};
  checkKernel(op, {x},
              tabulate(op, {x}, [&](const Dims& i) { return std::clamp(at(x, i), 0.0, 6.0); }));
}

TEST_CASE("where broadcasts all three operands") {
  for (const DType dtype : {DType::Bool, DType::Int16, DType::Int32, DType::Float32}) {
    const Tensors in = {randomTensor(DType::Bool, {3, 1, 37}, 1), randomTensor(dtype, {5, 1}, 2),
                        randomTensor(dtype, {}, 3)};
    const auto element = [&](const Dims& i) { return at(in[at(in[0], i) != 0 ? 1 : 2], i); };
    checkKernel(WhereOp{}, in, tabulate(WhereOp{}, in, element));
  }
  const Tensor big = integersOf(DType::Int64, {2}, {INT64_MAX, INT64_MAX - 1});
  checkKernel(WhereOp{}, {integersOf(DType::Bool, {2}, {0, 1}), big, big.rows(1, 1)},
              integersOf(DType::Int64, {2}, {INT64_MAX - 1, INT64_MAX - 1}));
}

TEST_CASE("quantize equals its definition bit for bit") {
  std::vector<float> ties;
  for (int i = -700; i <= 700; ++i) ties.push_back(static_cast<float>(i) / 4);
  for (const QuantizeOp& op : {QuantizeOp{}, QuantizeOp{0.5F, -127}, QuantizeOp{0.3F, 5, -127, 90},
                               QuantizeOp{1e-30F, 127}}) {
    for (const Tensor& x : {edgeFloats(), floatsOf(ties)}) {
      const auto element = [&](const Dims& i) { return op.apply(static_cast<float>(at(x, i))); };
      checkKernel(op, {x}, tabulate(op, {x}, element));
    }
  }
}

TEST_CASE("dequantize takes one scale, or one for each entry of any axis") {
  const Tensor q = randomTensor(DType::Int8, {3, 3, 3}, 1);
  const DequantizeOp op{GENERATE(Floats{0.3F}, Floats{0.1F, 7, 0.002F}), 127, GENERATE(0, 1, 2)};
  checkKernel(op, {q}, tabulate(op, {q}, [&](const Dims& i) {
                return (at(q, i) - 127) * op.scales[op.isPerTensor() ? 0 : i[op.axis]];
              }));
}

TEST_CASE("lookup reads the table from -128") {
  const Tensors in = {randomTensor(DType::Int8, {3, 1001}, 1),
                      randomTensor(GENERATE(DType::Int8, DType::Float32), {256}, 2)};
  checkKernel(LookupOp{}, in, tabulate(LookupOp{}, in, [&](const Dims& i) {
                return in[1].valueAt(static_cast<int64_t>(at(in[0], i)) + 128);
              }));
}

TEST_CASE("q8.binary is within a step of real arithmetic, and the same on every instruction set") {
  const BinaryFn fn = GENERATE(BinaryFn::Add, BinaryFn::Sub, BinaryFn::Mul);
  const Q8Params q =
      sampleParams(GENERATE(DType::Int8, DType::Float32), fn == BinaryFn::Mul ? 5000 : 500);
  const Tensors in = {randomTensor(DType::Int8, {61, 1}, 1), randomTensor(DType::Int8, {99}, 2)};
  const Q8<BinaryOp> op{{fn}, q};
  const Tensor expected = tabulate(op, in, [&](const Dims& i) {
    const double a = (at(in[0], i) - static_cast<double>(q.aZeroPoint)) * q.aScale;
    const double b = (at(in[1], i) - static_cast<double>(q.bZeroPoint)) * q.bScales[0];
    return requantize(1, fn == BinaryFn::Mul ? a * b : fn == BinaryFn::Add ? a + b : a - b, 0, q);
  });
  const Tensors results = runOnEachIsa(op, in);
  checkClose(results[0], expected, isFloat(q.dtype) ? 5e-4 : 1);
  for (const Tensor& result : results) checkClose(result, results[0], 0);
}

TEST_CASE("a multiply-add in double rounds once, also just beside a tie") {
  // 1 + 2^-11 + 2^-24 is halfway between two floats, and a double cannot hold the addend beside it.
  const float x = 1 + 0x1p-12F;
  const float below = 1 + 0x1p-11F;
  for (const float sign : {1.0F, -1.0F}) {
    CHECK(kernels::multiplyAddInDouble(sign * x, x, sign * 0x1p-80F) == sign * (below + 0x1p-23F));
    CHECK(kernels::multiplyAddInDouble(sign * x, x, -sign * 0x1p-80F) == sign * below);
    CHECK(kernels::multiplyAddInDouble(sign * x, x, 0) == sign * below);
    CHECK(kernels::multiplyAddInDouble(sign * 0x1p100F, 0x1p100F, 1) == sign * INFINITY);
  }
}

}  // namespace
}  // namespace q8c::testing
