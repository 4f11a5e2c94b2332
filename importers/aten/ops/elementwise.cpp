#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

template <UnaryFn Fn>
Value lowerUnary(const Args& args) {
  return unary(Fn, args.self());
}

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

/// Unlike clamp(), it never promotes.
Value lowerHardtanh(const Args& args) {
  const DType dtype = args.self().dtype();
  if (isFloat(dtype)) return clamp(args.self(), args["min_val"], args["max_val"]);
  const Value low = cast(args["min_val"], dtype);
  return clamp(args.self(), low, cast(args["max_val"], dtype));
}

Value lowerGelu(const Args& args) {
  if (args.text("approximate") == "none") return unary(UnaryFn::Gelu, args.self());
  if (args.text("approximate") == "tanh") return unary(UnaryFn::GeluTanh, args.self());
  return makeError(R"(approximate must be "none" or "tanh")");
}

constexpr OpEntry kOps[] = {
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
    {"hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor", lowerHardtanh},
    {"relu(Tensor self) -> Tensor", +[](const Args& args) { return clamp(args.self(), 0, {}); }},
    {"relu6(Tensor self) -> Tensor", +[](const Args& args) { return clamp(args.self(), 0, 6); }},

    {"abs(Tensor self) -> Tensor", lowerUnary<UnaryFn::Abs>},
    {"neg(Tensor self) -> Tensor", lowerUnary<UnaryFn::Neg>},
    {"reciprocal(Tensor self) -> Tensor", lowerUnary<UnaryFn::Reciprocal>},
    {"sqrt(Tensor self) -> Tensor", lowerUnary<UnaryFn::Sqrt>},
    {"rsqrt(Tensor self) -> Tensor", lowerUnary<UnaryFn::Rsqrt>},
    {"exp(Tensor self) -> Tensor", lowerUnary<UnaryFn::Exp>},
    {"log(Tensor self) -> Tensor", lowerUnary<UnaryFn::Log>},
    {"tanh(Tensor self) -> Tensor", lowerUnary<UnaryFn::Tanh>},
    {"sigmoid(Tensor self) -> Tensor", lowerUnary<UnaryFn::Sigmoid>},
    {"silu(Tensor self) -> Tensor", lowerUnary<UnaryFn::Silu>},
    {"hardsigmoid(Tensor self) -> Tensor", lowerUnary<UnaryFn::Hardsigmoid>},
    {"hardswish(Tensor self) -> Tensor", lowerUnary<UnaryFn::Hardswish>},
    {"gelu(Tensor self, *, str approximate='none') -> Tensor", lowerGelu},
};

}  // namespace

OpTable elementwiseOps() { return kOps; }

}  // namespace q8c::importer
