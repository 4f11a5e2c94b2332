#include <numbers>

#include "ir/op_traits.h"
#include "serializers/onnx/translation.h"

namespace q8c::onnx {
namespace {

/// The ONNX op that a float function is as it stands, or "".
std::string_view plainOpOf(UnaryFn fn) {
  using enum UnaryFn;
  constexpr std::pair<UnaryFn, std::string_view> kOps[] = {{Abs, "Abs"},
                                                           {Neg, "Neg"},
                                                           {Sign, "Sign"},
                                                           {Floor, "Floor"},
                                                           {Ceil, "Ceil"},
                                                           {Round, "Round"},
                                                           {Reciprocal, "Reciprocal"},
                                                           {Sqrt, "Sqrt"},
                                                           {Exp, "Exp"},
                                                           {Log, "Log"},
                                                           {Sin, "Sin"},
                                                           {Cos, "Cos"},
                                                           {Tan, "Tan"},
                                                           {Asin, "Asin"},
                                                           {Acos, "Acos"},
                                                           {Atan, "Atan"},
                                                           {Sinh, "Sinh"},
                                                           {Cosh, "Cosh"},
                                                           {Tanh, "Tanh"},
                                                           {Asinh, "Asinh"},
                                                           {Acosh, "Acosh"},
                                                           {Atanh, "Atanh"},
                                                           {Erf, "Erf"},
                                                           {Sigmoid, "Sigmoid"},
                                                           {Gelu, "Gelu"},
                                                           {Hardswish, "HardSwish"},
                                                           {Softplus, "Softplus"},
                                                           {Elu, "Elu"}};
  for (const auto& [candidate, name] : kOps) {
    if (candidate == fn) return name;
  }
  return "";
}

class Arithmetic {
 public:
  explicit Arithmetic(Translation& out) : out_(out) {}

  Value unary(UnaryFn fn, const Value& x) {
    using enum UnaryFn;
    if (fn == Not)
      return x.type == Type::Bool ? out_.op("Not", x)
                                  : out_.cast(out_.op("BitwiseNot", out_.widened(x)), x.type);
    if (fn == Sign && x.type == out_.real()) {
      // ONNX's Sign keeps a NaN.
      return sub(out_.cast(less(number(0, x), x), x.type),
                 out_.cast(less(x, number(0, x)), x.type));
    }
    if (!plainOpOf(fn).empty()) return out_.cast(out_.op(plainOpOf(fn), out_.widened(x)), x.type);
    switch (fn) {
      case Trunc:
        return where(less(x, number(0, x)), out_.op("Ceil", x), out_.op("Floor", x));
      case Rsqrt:
        return div(number(1, x), out_.op("Sqrt", x));
      case Expm1:
        return nearZero(x, -0.5, sub(out_.op("Exp", x), number(1, x)));
      case Log1p:
        return nearZero(x, 0.5, out_.op("Log", add(x, number(1, x))));
      case Log2:
        return mul(out_.op("Log", x), number(std::numbers::log2e, x));
      case Log10:
        return mul(out_.op("Log", x), number(std::numbers::log10e, x));
      case Silu:
        return mul(x, out_.op("Sigmoid", x));
      case GeluTanh:
        return out_.op("Gelu", x, {{"approximate", std::string("tanh")}});
      default:
        assert(fn == Hardsigmoid);
        return out_.op("HardSigmoid", x, {{"alpha", 1.0F / 6}, {"beta", 0.5F}});
    }
  }

  Value binary(BinaryFn fn, const Value& first, const Value& second) {
    using enum BinaryFn;
    if (first.type == Type::Bool)
      return out_.op(fn == Xor ? "Xor" : fn == And || fn == Min ? "And" : "Or", {first, second});
    const Value a = out_.widened(first);
    const Value b = out_.widened(second);
    return out_.cast(a.type == out_.real() ? ofReals(fn, a, b) : ofIntegers(fn, a, b, first.type),
                     first.type);
  }

  Value compare(CompareFn fn, const Value& first, const Value& second) {
    using enum CompareFn;
    const Value a = out_.widened(first);
    const Value b = out_.widened(second);
    if (fn == Equal) return equal(a, b);
    if (fn == NotEqual) return out_.op("Not", equal(a, b));
    return fn == Less ? less(a, b) : out_.opAs(Type::Bool, "LessOrEqual", {a, b});
  }

  Value where(const Value& condition, const Value& a, const Value& b) {
    const Value wide = out_.widened(a);
    return out_.cast(out_.opAs(wide.type, "Where", {condition, wide, out_.widened(b)}), a.type);
  }

 private:
  Value number(double value, const Value& like) { return out_.scalarLike(value, like); }
  Value add(const Value& a, const Value& b) { return out_.op("Add", {a, b}); }
  Value sub(const Value& a, const Value& b) { return out_.op("Sub", {a, b}); }
  Value mul(const Value& a, const Value& b) { return out_.op("Mul", {a, b}); }
  Value div(const Value& a, const Value& b) { return out_.op("Div", {a, b}); }
  Value less(const Value& a, const Value& b) { return out_.opAs(Type::Bool, "Less", {a, b}); }
  Value equal(const Value& a, const Value& b) { return out_.opAs(Type::Bool, "Equal", {a, b}); }

  /// x - curvature * x² for small x, where `otherwise` has lost its digits.
  Value nearZero(const Value& x, double curvature, const Value& otherwise) {
    constexpr double kSmall = 4e-3;
    const Value series = mul(x, sub(number(1, x), mul(x, number(curvature, x))));
    return where(less(out_.op("Abs", x), number(kSmall, x)), series, otherwise);
  }

  Value truncatedRest(const Value& a, const Value& b) {
    // ONNX Runtime's fmod of integers goes through double.
    return a.type == out_.real() ? out_.op("Mod", {a, b}, {{"fmod", true}})
                                 : sub(a, mul(div(a, b), b));
  }

  /// 1 where truncating a quotient rounded it up, and otherwise 0.
  Value excess(const Value& rest, const Value& divisor) {
    const Value signs = mul(out_.op("Sign", rest), out_.op("Sign", divisor));
    return out_.cast(less(signs, number(0, rest)), rest.type);
  }

  Value atan2(const Value& y, const Value& x) {
    const Value zero = number(0, x);
    // Dividing by a number shows the sign of a zero too.
    const auto isNegative = [&](const Value& v) {
      return out_.op("Or", {less(v, zero), less(div(number(1, v), v), zero)});
    };
    const Value height = out_.op("Abs", y);
    const Value width = out_.op("Abs", x);
    const Value slope = where(equal(height, width), out_.op("Sign", height), div(height, width));
    const Value acute = out_.op("Atan", slope);
    const Value angle = where(isNegative(x), sub(number(std::numbers::pi, x), acute), acute);
    return where(isNegative(y), out_.op("Neg", angle), angle);
  }

  Value ofReals(BinaryFn fn, const Value& a, const Value& b) {
    using enum BinaryFn;
    if (fn == TruncDiv) return unary(UnaryFn::Trunc, div(a, b));
    if (fn == Atan2) return atan2(a, b);
    if (fn == Pow) return out_.op("Pow", {a, b});
    if (fn != FloorDiv) return ofNumbers(fn, a, b);
    // floor(a / b) is wrong where the division rounds up to an integer.
    const Value rest = truncatedRest(a, b);
    const Value quotient = out_.op("Round", sub(div(sub(a, rest), b), excess(rest, b)));
    return where(equal(b, number(0, b)), div(a, b), quotient);
  }

  /// By squaring, as ONNX Runtime's Pow goes through double.
  Value power(Value base, const Value& exponent) {
    // A higher power of anything but -1, 0 and 1 overflows int64.
    constexpr int kBits = 6;
    const Value one = number(1, base);
    const Value isOdd = out_.op("BitwiseAnd", {exponent, one});
    const Value ofUnit = where(equal(isOdd, one), base, one);
    const Value isUnit = equal(out_.op("Abs", base), one);
    Value product = where(less(exponent, number(1 << kBits, base)), one, number(0, base));
    for (int bit = 0; bit < kBits; ++bit) {
      const Value mask = number(1 << bit, base);
      product =
          where(equal(out_.op("BitwiseAnd", {exponent, mask}), mask), mul(product, base), product);
      if (bit + 1 < kBits) base = mul(base, base);
    }
    return where(isUnit, ofUnit, where(less(exponent, number(0, base)), number(0, base), product));
  }

  /// ONNX shifts only unsigned integers. As in PyTorch, a count out of range shifts all bits out.
  Value shift(bool isLeft, const Value& x, const Value& count, Type type) {
    const int bits = type == Type::Int64   ? 64
                     : type == Type::Int32 ? 32
                     : type == Type::Int16 ? 16
                                           : 8;
    const Value a = out_.cast(x, Type::Int64);
    const Value n = out_.cast(count, Type::Int64);
    const Value places =
        where(less(n, number(0, n)), number(bits, n), out_.op("Min", {n, number(bits, n)}));
    Ints factors;
    for (int i = 0; i <= bits; ++i) {
      const uint64_t left = i < bits ? uint64_t{1} << i : 0;
      factors.push_back(static_cast<int64_t>(isLeft ? left : uint64_t{1} << std::min(i, 62)));
    }
    const Value factor =
        out_.op("Gather", {out_.constant(Tensor::fromValues({bits + 1}, factors)), places});
    if (isLeft) return mul(a, factor);
    const Value sign = out_.op("Neg", out_.cast(less(a, number(0, a)), a.type));
    return where(less(places, number(63, n)), ofIntegers(BinaryFn::FloorDiv, a, factor, type),
                 sign);
  }

  Value ofIntegers(BinaryFn fn, const Value& a, const Value& b, Type type) {
    using enum BinaryFn;
    if (fn == TruncDiv) return div(a, b);
    if (fn == FloorDiv) return sub(div(a, b), excess(truncatedRest(a, b), b));
    if (fn == Pow) return power(a, b);
    if (fn == ShiftLeft || fn == ShiftRight) return shift(fn == ShiftLeft, a, b, type);
    if (fn != And && fn != Or && fn != Xor) return ofNumbers(fn, a, b);
    return out_.op(fn == And ? "BitwiseAnd" : fn == Or ? "BitwiseOr" : "BitwiseXor", {a, b});
  }

  Value ofNumbers(BinaryFn fn, const Value& a, const Value& b) {
    if (fn == BinaryFn::Fmod) return truncatedRest(a, b);
    if (fn == BinaryFn::Remainder) {
      const Value rest = truncatedRest(a, b);
      return where(equal(excess(rest, b), number(0, b)), rest, add(rest, b));
    }
    // Add, Sub, Mul, Div, Min and Max have the same names.
    std::string name = nameOf(fn);
    name[0] = static_cast<char>(std::toupper(name[0]));
    return out_.op(name, {a, b});
  }

  Translation& out_;
};

Held translateQ8(Translation& out, const Q8<BinaryOp>& q8, const Node& node, const Frame& frame) {
  const Q8Params& params = q8.params;
  const Value a =
      out.dequantize(out.getShifted(*node.operand(0), frame), {params.aScale, params.aZeroPoint});
  const Value b = out.dequantize(out.getShifted(*node.operand(1), frame),
                                 {params.bScales[0], params.bZeroPoint});
  return out.finishQ8(Arithmetic(out).binary(q8.op.fn, a, b), frame, params);
}

Value translateIndex(Translation& out, const Node& node, Value x) {
  const IndexOp& index = *node.as<IndexOp>();
  const Value size = out.size(index.size);
  const auto isNegative = [&] { return out.opAs(Type::Bool, "Less", {x, out.size(0)}); };
  if (readersCheckIndices(node)) {
    // Gather rejects an index beyond either end, but counts a negative one from the back.
    return index.wraps ? x : Arithmetic(out).where(isNegative(), size, x);
  }
  if (index.wraps) {
    const Value fromEnd = out.op("Add", {x, size});
    x = Arithmetic(out).where(isNegative(), fromEnd, x);
  }
  const Value isBeyond = out.opAs(Type::Bool, "LessOrEqual", {size, x});
  const Value isOutside = out.op("Or", {isNegative(), isBeyond});
  return out.op("Add", {x, out.failWhere(isOutside, node.name() + ": an index is out of range")});
}

}  // namespace

std::optional<Held> translateElementwise(Translation& out, const Node& node) {
  if (!node.is<UnaryOp, BinaryOp, CompareOp, ClampOp, WhereOp, CastOp, IndexOp, Q8<BinaryOp>>())
    return std::nullopt;
  const Frame frame = out.commonFrame(node.operands(), node.rank());
  if (const auto* q8 = node.as<Q8<BinaryOp>>()) return translateQ8(out, *q8, node, frame);
  std::vector<Value> x;
  for (const Node* operand : node.operands()) x.push_back(out.get(*operand, frame));
  Arithmetic math(out);
  if (const auto* op = node.as<UnaryOp>()) return Held{math.unary(op->fn, x[0]), frame};
  if (const auto* op = node.as<BinaryOp>()) return Held{math.binary(op->fn, x[0], x[1]), frame};
  if (const auto* op = node.as<CompareOp>()) return Held{math.compare(op->fn, x[0], x[1]), frame};
  if (const auto* op = node.as<ClampOp>()) return Held{out.clamp(x[0], op->min, op->max), frame};
  if (node.is<IndexOp>()) return Held{translateIndex(out, node, x[0]), frame};
  if (node.is<WhereOp>()) return Held{math.where(x[0], x[1], x[2]), frame};
  return Held{out.cast(x[0], out.typeOf(node.dtype())), frame};
}

}  // namespace q8c::onnx
