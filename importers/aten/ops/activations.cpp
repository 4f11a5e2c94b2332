#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

// Sums of clamped halves, not where(), so that an int8 input needs a single lookup table.
Value positivePart(const Value& x) { return clamp(x, 0, {}); }
Value negativePart(const Value& x) { return clamp(x, {}, 0); }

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

Value leaky(const Value& x, const Value& slope) {
  const Value below = mul(negativePart(x), slope);
  return add(positivePart(x), below);
}

Value lowerPrelu(const Args& args) {
  const Value& weight = args["weight"];
  const bool isShared = elementCount(weight.shape()) == 1;
  return leaky(args.self(),
               isShared ? reshape(weight, {})
                        : withAxesAfter(weight, std::max<int64_t>(args.self().rank() - 2, 0)));
}

Value lowerRrelu(const Args& args) {
  if (args.flag("training")) return trainingMode();
  return leaky(args.self(), (args.real("lower") + args.real("upper")) / 2);
}

Value elu(const Value& x, double alpha, double scale, double inputScale) {
  if (alpha == 1 && scale == 1 && inputScale == 1) return unary(UnaryFn::Elu, x);
  const Value curve =
      unary(inputScale > 0 ? UnaryFn::Elu : UnaryFn::Expm1, scaled(negativePart(x), inputScale));
  const Value below = scaled(curve, alpha * scale);
  return add(scaled(positivePart(x), scale), below);
}

Value lowerSoftplus(const Args& args) {
  // From here on, the curve rounds to the straight line.
  constexpr double kStraight = 17;
  const Value steep = scaled(args.self(), args["beta"]);
  Value curve = div(unary(UnaryFn::Softplus, steep), args["beta"]);
  if (args.real("threshold") >= kStraight) return curve;
  return where(less(args["threshold"], steep), args.self(), curve);
}

Value logSigmoid(const Value& x) {
  return unary(UnaryFn::Neg, unary(UnaryFn::Softplus, unary(UnaryFn::Neg, x)));
}

Value lowerHardshrink(const Args& args) {
  return where(lessEqual(unary(UnaryFn::Abs, args.self()), args["lambd"]), 0, args.self());
}

Value lowerThreshold(const Args& args) {
  const Value& x = args.self();
  const Value value = cast(args["value"], x.dtype());
  return where(lessEqual(x, cast(args["threshold"], x.dtype())), value, x);
}

Value lowerGlu(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const Size size = args.self().size(axis);
  if (provablyDiffer(mod(size, 2), 0)) return makeError("the size {} cannot be halved", size.str());
  const Size half = floorDiv(size, 2);
  const Value gate = unary(UnaryFn::Sigmoid, slice(args.self(), axis, half, half));
  return mul(slice(args.self(), axis, 0, half), gate);
}

constexpr OpEntry kActivationOps[] = {
    {"relu(Tensor self) -> Tensor", +[](const Args& args) { return positivePart(args.self()); }},
    {"relu6(Tensor self) -> Tensor", +[](const Args& args) { return clamp(args.self(), 0, 6); }},
    {"hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor", lowerHardtanh},
    {"sigmoid(Tensor self) -> Tensor", lowerUnary<UnaryFn::Sigmoid>},
    {"silu(Tensor self) -> Tensor", lowerUnary<UnaryFn::Silu>},
    {"hardsigmoid(Tensor self) -> Tensor", lowerUnary<UnaryFn::Hardsigmoid>},
    {"hardswish(Tensor self) -> Tensor", lowerUnary<UnaryFn::Hardswish>},
    {"gelu(Tensor self, *, str approximate='none') -> Tensor", lowerGelu},
    {"leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor",
     +[](const Args& args) { return leaky(args.self(), args["negative_slope"]); }},
    {"prelu(Tensor self, Tensor weight) -> Tensor", lowerPrelu},
    {"_prelu_kernel(Tensor self, Tensor weight) -> Tensor",
     +[](const Args& args) { return leaky(args.self(), args["weight"]); }},
    {"rrelu(Tensor self, float lower=0.125, float upper=0.3333333333333333, bool training=False, "
     "str? generator=None) -> Tensor",
     lowerRrelu},
    {"rrelu_with_noise_functional(Tensor self, Tensor noise, float lower=0.125, float "
     "upper=0.3333333333333333, bool training=False, str? generator=None) -> (Tensor, Tensor)",
     +[](const Args& args) {
       return Result<Values>(Values{lowerRrelu(args), args["noise"]});
     }},
    {"elu(Tensor self, float alpha=1, float scale=1, float input_scale=1) -> Tensor",
     +[](const Args& args) {
       return elu(args.self(), args.real("alpha"), args.real("scale"), args.real("input_scale"));
     }},
    {"celu(Tensor self, float alpha=1.) -> Tensor",
     +[](const Args& args) {
       return elu(args.self(), args.real("alpha"), 1, 1 / args.real("alpha"));
     }},
    {"selu(Tensor self) -> Tensor",
     +[](const Args& args) { return elu(args.self(), 1.6732632423543772, 1.0507009873554805, 1); }},
    {"softplus(Tensor self, float beta=1, float threshold=20) -> Tensor", lowerSoftplus},
    {"mish(Tensor self) -> Tensor",
     +[](const Args& args) {
       return mul(args.self(), unary(UnaryFn::Tanh, unary(UnaryFn::Softplus, args.self())));
     }},
    {"log_sigmoid(Tensor self) -> Tensor",
     +[](const Args& args) { return logSigmoid(args.self()); }},
    {"hardshrink(Tensor self, Scalar lambd=0.5) -> Tensor", lowerHardshrink},
    {"softshrink(Tensor self, float lambd=0.5) -> Tensor",
     +[](const Args& args) {
       return sub(args.self(), clamp(args.self(), -args.real("lambd"), args["lambd"]));
     }},
    {"threshold(Tensor self, Scalar threshold, Scalar value) -> Tensor", lowerThreshold},
    {"glu(Tensor self, int dim=-1) -> Tensor", lowerGlu},
};

}  // namespace

OpTable activationOps() { return kActivationOps; }

}  // namespace q8c::importer
