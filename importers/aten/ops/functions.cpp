#include <cmath>
#include <numbers>

#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();

Value lowerSquare(const Args& args) { return power(args.self(), 2); }

Value lowerRoundToDecimals(const Args& args) {
  const double decimals = args.real("decimals");
  const double factor = std::pow(10.0, std::abs(decimals));
  const Value shifted = binary(decimals < 0 ? BinaryFn::Div : BinaryFn::Mul, args.self(), factor);
  return binary(decimals < 0 ? BinaryFn::Mul : BinaryFn::Div, unary(UnaryFn::Round, shifted),
                factor);
}

Value lowerLogit(const Args& args) {
  Value x = toFloat(args.self());
  if (args.has("eps") && args.real("eps") >= 0) {
    const Value capped = minimum(x, 1 - args.real("eps"));
    x = where(less(x, args["eps"]), args["eps"], capped);
  }
  return unary(UnaryFn::Log, div(x, sub(1, x)));
}

Value lowerNanToNum(const Args& args) {
  if (!isFloat(args.self().dtype())) return args.self();
  constexpr double kLargest = std::numeric_limits<float>::max();
  const auto given = [&](std::string_view name, double fallback) {
    return args.has(name) ? args.real(name) : fallback;
  };
  const Value& x = args.self();
  Value result = where(isNan(x), given("nan", 0), x);
  result = where(equal(x, kInfinite), given("posinf", kLargest), result);
  return where(equal(x, -kInfinite), given("neginf", -kLargest), result);
}

/// 1 - erf(x) cancels in the tail, where a continued fraction takes over.
Value lowerErfc(const Args& args) {
  constexpr double kTailStart = 2;
  constexpr int kTerms = 10;
  const Value x = toFloat(args.self());
  const Value far = maximum(x, kTailStart);
  Value fraction = far;
  for (int term = kTerms; term > 0; --term) fraction = add(far, div(term / 2.0, fraction));
  const Value density = unary(UnaryFn::Exp, unary(UnaryFn::Neg, square(far)));
  const Value tail = mul(div(density, fraction), std::numbers::inv_sqrtpi);
  const Value body = sub(1, unary(UnaryFn::Erf, x));
  return where(less(x, kTailStart), body, tail);
}

Value floatOperand(const Args& args, size_t position) {
  return args.builder().convert(args.at(position), DType::Float32);
}

Value lowerCopysign(const Args& args) {
  const Value magnitude = unary(UnaryFn::Abs, floatOperand(args, 0));
  const Value negated = unary(UnaryFn::Neg, magnitude);
  const Value sign = floatOperand(args, 1);
  // The reciprocal shows the sign of a zero.
  return where(less(add(sign, div(1, sign)), 0), negated, magnitude);
}

/// Scales by the longer side, so that no square overflows.
Value lowerHypot(const Args& args) {
  const Value a = unary(UnaryFn::Abs, floatOperand(args, 0));
  const Value b = unary(UnaryFn::Abs, floatOperand(args, 1));
  const Value longer = maximum(a, b);
  const Value slope = div(minimum(a, b), longer);
  Value length = mul(longer, unary(UnaryFn::Sqrt, add(square(slope), 1)));
  length = where(equal(longer, 0), 0, length);
  for (const Value& side : {a, b}) length = where(equal(side, kInfinite), kInfinite, length);
  return length;
}

Value lowerXlogy(const Args& args) {
  const Value x = floatOperand(args, 0);
  const Value y = floatOperand(args, 1);
  const Value product = mul(x, unary(UnaryFn::Log, y));
  const Value result = where(equal(x, 0), 0, product);
  return where(isNan(y), y, result);
}

constexpr OpEntry kFunctionOps[] = {
    {"abs(Tensor self) -> Tensor", lowerUnary<UnaryFn::Abs>},
    {"neg(Tensor self) -> Tensor", lowerUnary<UnaryFn::Neg>},
    {"sign(Tensor self) -> Tensor", lowerUnary<UnaryFn::Sign>},
    {"floor(Tensor self) -> Tensor", lowerUnary<UnaryFn::Floor>},
    {"ceil(Tensor self) -> Tensor", lowerUnary<UnaryFn::Ceil>},
    {"round(Tensor self) -> Tensor", lowerUnary<UnaryFn::Round>},
    {"trunc(Tensor self) -> Tensor", lowerUnary<UnaryFn::Trunc>},
    {"reciprocal(Tensor self) -> Tensor", lowerUnary<UnaryFn::Reciprocal>},
    {"sqrt(Tensor self) -> Tensor", lowerUnary<UnaryFn::Sqrt>},
    {"rsqrt(Tensor self) -> Tensor", lowerUnary<UnaryFn::Rsqrt>},
    {"exp(Tensor self) -> Tensor", lowerUnary<UnaryFn::Exp>},
    {"expm1(Tensor self) -> Tensor", lowerUnary<UnaryFn::Expm1>},
    {"log(Tensor self) -> Tensor", lowerUnary<UnaryFn::Log>},
    {"log1p(Tensor self) -> Tensor", lowerUnary<UnaryFn::Log1p>},
    {"log2(Tensor self) -> Tensor", lowerUnary<UnaryFn::Log2>},
    {"log10(Tensor self) -> Tensor", lowerUnary<UnaryFn::Log10>},
    {"sin(Tensor self) -> Tensor", lowerUnary<UnaryFn::Sin>},
    {"cos(Tensor self) -> Tensor", lowerUnary<UnaryFn::Cos>},
    {"tan(Tensor self) -> Tensor", lowerUnary<UnaryFn::Tan>},
    {"asin(Tensor self) -> Tensor", lowerUnary<UnaryFn::Asin>},
    {"acos(Tensor self) -> Tensor", lowerUnary<UnaryFn::Acos>},
    {"atan(Tensor self) -> Tensor", lowerUnary<UnaryFn::Atan>},
    {"sinh(Tensor self) -> Tensor", lowerUnary<UnaryFn::Sinh>},
    {"cosh(Tensor self) -> Tensor", lowerUnary<UnaryFn::Cosh>},
    {"tanh(Tensor self) -> Tensor", lowerUnary<UnaryFn::Tanh>},
    {"asinh(Tensor self) -> Tensor", lowerUnary<UnaryFn::Asinh>},
    {"acosh(Tensor self) -> Tensor", lowerUnary<UnaryFn::Acosh>},
    {"atanh(Tensor self) -> Tensor", lowerUnary<UnaryFn::Atanh>},
    {"erf(Tensor self) -> Tensor", lowerUnary<UnaryFn::Erf>},
    {"erfc(Tensor self) -> Tensor", lowerErfc},
    {"copysign.Tensor(Tensor self, Tensor other) -> Tensor", lowerCopysign},
    {"copysign.Scalar(Tensor self, Scalar other) -> Tensor", lowerCopysign},
    {"hypot(Tensor self, Tensor other) -> Tensor", lowerHypot},
    {"xlogy.Tensor(Tensor self, Tensor other) -> Tensor", lowerXlogy},
    {"xlogy.Scalar_Self(Scalar self, Tensor other) -> Tensor", lowerXlogy},
    {"xlogy.Scalar_Other(Tensor self, Scalar other) -> Tensor", lowerXlogy},
    {"square(Tensor self) -> Tensor", lowerSquare},
    {"round.decimals(Tensor self, *, int decimals) -> Tensor", lowerRoundToDecimals},
    {"logit(Tensor self, float? eps=None) -> Tensor", lowerLogit},
    {"nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor",
     lowerNanToNum},
    {"frac(Tensor self) -> Tensor",
     +[](const Args& args) { return sub(args.self(), unary(UnaryFn::Trunc, args.self())); }},
    {"exp2(Tensor self) -> Tensor",
     +[](const Args& args) { return binary(BinaryFn::Pow, 2.0, args.self()); }},
    {"deg2rad(Tensor self) -> Tensor",
     +[](const Args& args) { return mul(args.self(), std::numbers::pi / 180); }},
    {"rad2deg(Tensor self) -> Tensor",
     +[](const Args& args) { return mul(args.self(), 180 / std::numbers::pi); }},
};

}  // namespace

OpTable functionOps() { return kFunctionOps; }

}  // namespace q8c::importer
