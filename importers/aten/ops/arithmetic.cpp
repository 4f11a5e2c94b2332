#include <cmath>

#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

template <BinaryFn Fn>
Value lowerBinary(const Args& args) {
  return binary(Fn, args.self(), args["other"]);
}

/// a + alpha * b, or a - alpha * b.
Value addScaled(BinaryFn fn, const Value& a, const Value& b, const Value& alpha) {
  if (alpha.literal() == 1) return binary(fn, a, b);
  const DType dtype = resultType({a, b});
  if (isFloat(alpha.dtype()) && !isFloat(dtype)) return makeError("integers need an integer alpha");
  const Value term = scaled(cast(b, dtype), alpha);
  return binary(fn, cast(a, dtype), term);
}

template <BinaryFn Fn>
Value lowerAddScaled(const Args& args) {
  return addScaled(Fn, args.self(), args["other"], args["alpha"]);
}

Value lowerRsub(const Args& args) {
  return addScaled(BinaryFn::Sub, args["other"], args.self(), args["alpha"]);
}

Value lowerRoundedDiv(const Args& args) {
  if (!args.has("rounding_mode")) return lowerBinary<BinaryFn::Div>(args);
  if (args.text("rounding_mode") == "floor") return lowerBinary<BinaryFn::FloorDiv>(args);
  if (args.text("rounding_mode") == "trunc") return lowerBinary<BinaryFn::TruncDiv>(args);
  return makeError(R"(rounding_mode must be None, "floor" or "trunc")");
}

Value lowerClamp(const Args& args) { return clamp(args.self(), args["min"], args["max"]); }
Value lowerClampMin(const Args& args) { return clamp(args.self(), args["min"], {}); }
Value lowerClampMax(const Args& args) { return clamp(args.self(), {}, args["max"]); }

Value lowerPow(const Args& args) { return power(args.self(), args["exponent"]); }

/// self + value * fn(tensor1, tensor2)
template <BinaryFn Fn>
Value lowerAddTerm(const Args& args) {
  const DType dtype = resultType({args.self(), args["tensor1"], args["tensor2"]});
  const Value first = scaled(cast(args["tensor1"], dtype), args["value"]);
  return add(args.self(), binary(Fn, first, args["tensor2"]));
}

/// Starts from the nearer end, so that both are exact.
Value lowerLerp(const Args& args) {
  const Value& weight = args["weight"];
  const Value difference = sub(args["end"], args.self());
  const Value fromStart = add(args.self(), mul(difference, weight));
  const Value fromEnd = sub(args["end"], mul(difference, sub(1.0, weight)));
  if (weight.literal()) return std::abs(*weight.literal()) < 0.5 ? fromStart : fromEnd;
  return where(less(unary(UnaryFn::Abs, weight), 0.5), fromStart, fromEnd);
}

/// Ignores a NaN beside a number.
template <BinaryFn Fn>
Value lowerExtremeOfNumbers(const Args& args) {
  const Value& a = args.self();
  const Value& b = args["other"];
  Value extreme = binary(Fn, a, b);
  if (!isFloat(extreme.dtype())) return extreme;
  const Value unlessSecond = where(isNan(b), a, extreme);
  return cast(where(isNan(a), b, unlessSecond), extreme.dtype());
}

Value lowerLogAddExp(const Args& args) {
  const Value& a = args.self();
  const Value& b = args["other"];
  const Value gap = unary(UnaryFn::Abs, sub(a, b));
  // Equal infinities have no gap.
  const Value lesser = unary(UnaryFn::Exp, unary(UnaryFn::Neg, where(equal(a, b), 0, gap)));
  const Value excess = unary(UnaryFn::Log1p, lesser);
  return add(maximum(a, b), excess);
}

constexpr OpEntry kArithmeticOps[] = {
    {"add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor",
     lowerAddScaled<BinaryFn::Add>},
    {"add.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor",
     lowerAddScaled<BinaryFn::Add>},
    {"sub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor",
     lowerAddScaled<BinaryFn::Sub>},
    {"sub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor",
     lowerAddScaled<BinaryFn::Sub>},
    {"rsub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor", lowerRsub},
    {"rsub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor", lowerRsub},
    {"mul.Tensor(Tensor self, Tensor other) -> Tensor", lowerBinary<BinaryFn::Mul>},
    {"mul.Scalar(Tensor self, Scalar other) -> Tensor", lowerBinary<BinaryFn::Mul>},
    {"div.Tensor(Tensor self, Tensor other) -> Tensor", lowerBinary<BinaryFn::Div>},
    {"div.Scalar(Tensor self, Scalar other) -> Tensor", lowerBinary<BinaryFn::Div>},
    {"div.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor",
     lowerRoundedDiv},
    {"div.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode) -> Tensor",
     lowerRoundedDiv},
    {"minimum(Tensor self, Tensor other) -> Tensor", lowerBinary<BinaryFn::Min>},
    {"maximum(Tensor self, Tensor other) -> Tensor", lowerBinary<BinaryFn::Max>},

    {"clamp(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor", lowerClamp},
    {"clamp.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor", lowerClamp},
    {"clamp_min(Tensor self, Scalar min) -> Tensor", lowerClampMin},
    {"clamp_min.Tensor(Tensor self, Tensor min) -> Tensor", lowerClampMin},
    {"clamp_max(Tensor self, Scalar max) -> Tensor", lowerClampMax},
    {"clamp_max.Tensor(Tensor self, Tensor max) -> Tensor", lowerClampMax},

    {"min.other(Tensor self, Tensor other) -> Tensor", lowerBinary<BinaryFn::Min>},
    {"max.other(Tensor self, Tensor other) -> Tensor", lowerBinary<BinaryFn::Max>},
    {"fmin(Tensor self, Tensor other) -> Tensor", lowerExtremeOfNumbers<BinaryFn::Min>},
    {"fmax(Tensor self, Tensor other) -> Tensor", lowerExtremeOfNumbers<BinaryFn::Max>},

    {"true_divide.Tensor(Tensor self, Tensor other) -> Tensor", lowerBinary<BinaryFn::Div>},
    {"true_divide.Scalar(Tensor self, Scalar other) -> Tensor", lowerBinary<BinaryFn::Div>},
    {"floor_divide(Tensor self, Tensor other) -> Tensor", lowerBinary<BinaryFn::FloorDiv>},
    {"floor_divide.Scalar(Tensor self, Scalar other) -> Tensor", lowerBinary<BinaryFn::FloorDiv>},
    {"remainder.Tensor(Tensor self, Tensor other) -> Tensor", lowerBinary<BinaryFn::Remainder>},
    {"remainder.Scalar(Tensor self, Scalar other) -> Tensor", lowerBinary<BinaryFn::Remainder>},
    {"remainder.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
     lowerBinary<BinaryFn::Remainder>},
    {"fmod.Tensor(Tensor self, Tensor other) -> Tensor", lowerBinary<BinaryFn::Fmod>},
    {"fmod.Scalar(Tensor self, Scalar other) -> Tensor", lowerBinary<BinaryFn::Fmod>},
    {"atan2(Tensor self, Tensor other) -> Tensor", lowerBinary<BinaryFn::Atan2>},
    {"pow.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor", lowerPow},
    {"pow.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor", lowerPow},
    {"pow.Scalar(Scalar self, Tensor exponent) -> Tensor", lowerPow},
    {"pow_.Tensor(Tensor(a!) self, Tensor exponent) -> Tensor(a!)", lowerPow},
    {"pow_.Scalar(Tensor(a!) self, Scalar exponent) -> Tensor(a!)", lowerPow},
    {"floor_divide_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)",
     lowerBinary<BinaryFn::FloorDiv>},
    {"addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor",
     lowerAddTerm<BinaryFn::Mul>},
    {"addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor",
     lowerAddTerm<BinaryFn::Div>},
    {"lerp.Tensor(Tensor self, Tensor end, Tensor weight) -> Tensor", lowerLerp},
    {"lerp.Scalar(Tensor self, Tensor end, Scalar weight) -> Tensor", lowerLerp},
    {"logaddexp(Tensor self, Tensor other) -> Tensor", lowerLogAddExp},
};

}  // namespace

OpTable arithmeticOps() { return kArithmeticOps; }

}  // namespace q8c::importer
