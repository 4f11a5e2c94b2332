#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

// Python's arithmetic. It stays symbolic where it can, so that its results can be sizes.

/// `real` is the same number as a function of sizes, if it is one.
Value asNumber(const Value& tensor, const std::optional<Real>& real = {}) {
  if (real && real->constant()) return *real->constant();
  const Value scalar = reshape(tensor, {});
  return scalar.node() ? Value(*scalar.builder(), Value::Number(Computed{scalar.node(), real}))
                       : scalar;
}

Value asFloat(Builder& builder, Ratio ratio, const Real& real) {
  if (real.constant()) return *real.constant();
  ratio.real = real;
  return {builder, Value::Number(std::move(ratio))};
}

std::optional<Real> realOf(const std::optional<PythonNumber>& number) {
  return number ? std::optional(asReal(*number)) : std::nullopt;
}

std::optional<PythonNumber> ofSizes(BinaryFn fn, const Value& a, const Value& b) {
  return a.ofSizes() && b.ofSizes() ? compute(fn, *a.ofSizes(), *b.ofSizes()) : std::nullopt;
}

const Size* integerIn(const std::optional<PythonNumber>& number) {
  return number ? std::get_if<Size>(&*number) : nullptr;
}

std::optional<Ratio> applyExactly(BinaryFn fn, const Ratio& a, const Ratio& b) {
  const Size left = a.numerator * b.denominator;
  const Size right = b.numerator * a.denominator;
  const Size common = a.denominator * b.denominator;
  switch (fn) {
    case BinaryFn::Add:
      return Ratio{left + right, common};
    case BinaryFn::Sub:
      return Ratio{left - right, common};
    case BinaryFn::Mul:
      return Ratio{a.numerator * b.numerator, common};
    case BinaryFn::FloorDiv:
      return Ratio{floorDiv(left, right)};
    case BinaryFn::Remainder:
      return Ratio{mod(left, right), common};
    case BinaryFn::Min:
      return Ratio{min(left, right), common};
    case BinaryFn::Max:
      return Ratio{max(left, right), common};
    case BinaryFn::Div:
      return right.range().min >= 0 ? std::optional(Ratio{left, right}) : std::nullopt;
    default:
      return std::nullopt;
  }
}

template <BinaryFn Fn>
Value lowerArithmetic(const Args& args) {
  const Value& a = args.at(0);
  const Value& b = args.at(1);
  const bool divides = Fn == BinaryFn::Div || Fn == BinaryFn::FloorDiv || Fn == BinaryFn::Remainder;
  if (divides && b.literal() == 0) return makeError("division by zero");
  const std::optional<PythonNumber> known = ofSizes(Fn, a, b);
  if (const Size* integer = integerIn(known)) return *integer;
  const std::optional<Ratio> quotient =
      known && a.ratio() && b.ratio() ? applyExactly(Fn, *a.ratio(), *b.ratio()) : std::nullopt;
  return quotient ? asFloat(args.builder(), *quotient, asReal(*known))
                  : asNumber(binary(Fn, a, b), realOf(known));
}

Value lowerSizePow(const Args& args) {
  const Value& base = args.at(0);
  const Value& exponent = args.at(1);
  const std::optional<PythonNumber> known = ofSizes(BinaryFn::Pow, base, exponent);
  if (const Size* integer = integerIn(known)) return *integer;
  return asNumber(power(exponent.literal().value_or(0) < 0 ? toFloat(base) : base, exponent),
                  realOf(known));
}

template <CompareFn Fn, int First = 0>
Value lowerComparison(const Args& args) {
  const Value& a = args.at(First);
  const Value& b = args.at(1 - First);
  if (!a.ofSizes() || !b.ofSizes()) return asNumber(compare(Fn, a, b));
  const Size margin = marginOf(Fn, *a.ofSizes(), *b.ofSizes());
  const Value holds = lessEqual(0, {args.builder(), margin});
  return holds.node() ? Value(args.builder(), Computed{holds.node(), {}, margin}) : holds;
}

Value lowerChoice(const Args& args) {
  const auto* condition = std::get_if<Computed>(args.self().number());
  if (condition && condition->margin && args["t"].integer() && args["f"].integer())
    return choose(*condition->margin, args.size("t"), args.size("f"));
  return asNumber(where(args.self(), args["t"], args["f"]));
}

template <UnaryFn Fn>
Value lowerRounding(const Args& args) {
  if (const std::optional<PythonNumber> known = args.self().ofSizes()) return toInteger(Fn, *known);
  return asNumber(cast(unary(Fn, args.self()), DType::Int64));
}

Value lowerFloat(const Args& args) {
  const Value& x = args.self();
  if (x.integer()) return asFloat(args.builder(), *x.ratio(), Real(*x.integer()));
  return isFloat(x.dtype()) ? x : asNumber(toFloat(x));
}

Value lowerNeg(const Args& args) {
  const std::optional<PythonNumber> known = ofSizes(BinaryFn::Sub, 0, args.self());
  if (const Size* integer = integerIn(known)) return *integer;
  return asNumber(unary(UnaryFn::Neg, args.self()), realOf(known));
}

Value lowerSqrt(const Args& args) {
  std::optional<Real> real = realOf(args.self().ofSizes());
  if (real) real = Real(RealFn::Sqrt, *real);
  return asNumber(unary(UnaryFn::Sqrt, args.self()), real);
}

Value lowerItem(const Args& args) {
  const Value& x = args.self();
  return asNumber(isFloat(x.dtype()) || x.dtype() == DType::Bool ? cast(x, x.dtype())
                                                                 : cast(x, DType::Int64));
}

Value lowerSymSize(const Args& args) {
  if (args.self().rank() == 0) return makeError("the tensor has no axes");
  return args.self().size(Q8C_TRY(args.axis("dim")));
}

Result<Values> lowerAssertion(const Args& args) {
  const std::string said = args.takes("assert_msg") ? ": " + args.text("assert_msg") : "";
  Q8C_TRY(args.builder().check(args.self(), "the model's assertion fails" + said));
  return Values();
}

template <bool IsSize>
Result<Values> lowerRangeAssertion(const Args& args) {
  const Size::Range range{args.has("min") ? args.integer("min")
                          : IsSize        ? 0
                                          : -kUnbounded,
                          args.has("max") ? args.integer("max") : kUnbounded};
  const Value isAbove = lessEqual(range.min, args.self());
  Q8C_TRY(args.builder().check(
      both(isAbove, lessEqual(args.self(), range.max)),
      "the model's assertion fails: the number must be " + detail::describeRange(range)));
  return Values();
}

constexpr OpEntry kSizeOps[] = {
    {"sym_size.int(Tensor self, int dim) -> SymInt", lowerSymSize},
    {"sym_numel(Tensor self) -> SymInt",
     +[](const Args& args) { return Value(elementCount(args.self().shape())); }},
    {"item(Tensor self) -> Scalar", lowerItem},
    {"_local_scalar_dense(Tensor self) -> Scalar", lowerItem},

    {"_operator::add(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::Add>},
    {"_operator::sub(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::Sub>},
    {"_operator::mul(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::Mul>},
    {"_operator::truediv(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::Div>},
    {"_operator::floordiv(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::FloorDiv>},
    {"_operator::mod(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::Remainder>},
    {"_operator::and_(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::And>},
    {"_operator::or_(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::Or>},
    {"_operator::lshift(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::ShiftLeft>},
    {"_operator::rshift(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::ShiftRight>},
    {"torch::sym_ite(Scalar b, Scalar t, Scalar f) -> Scalar", lowerChoice},
    {"_operator::pos(Scalar a) -> Scalar", +[](const Args& args) { return args.self(); }},
    {"torch::sym_min(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::Min>},
    {"torch::sym_max(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::Max>},
    {"_operator::pow(Scalar a, Scalar b) -> Scalar", lowerSizePow},
    {"_operator::eq(Scalar a, Scalar b) -> Scalar", lowerComparison<CompareFn::Equal>},
    {"_operator::ne(Scalar a, Scalar b) -> Scalar", lowerComparison<CompareFn::NotEqual>},
    {"_operator::lt(Scalar a, Scalar b) -> Scalar", lowerComparison<CompareFn::Less>},
    {"_operator::le(Scalar a, Scalar b) -> Scalar", lowerComparison<CompareFn::LessEqual>},
    {"_operator::gt(Scalar a, Scalar b) -> Scalar", lowerComparison<CompareFn::Less, 1>},
    {"_operator::ge(Scalar a, Scalar b) -> Scalar", lowerComparison<CompareFn::LessEqual, 1>},
    {"_operator::neg(Scalar a) -> Scalar", lowerNeg},
    {"torch::sym_not(Scalar a) -> Scalar",
     +[](const Args& args) { return asNumber(equal(args.self(), false)); }},
    {"torch::sym_float(Scalar a) -> Scalar", lowerFloat},
    {"torch::sym_int(Scalar a) -> Scalar", lowerRounding<UnaryFn::Trunc>},
    {"torch::_sym_sqrt(Scalar a) -> Scalar", lowerSqrt},
    {"math::trunc(Scalar x) -> Scalar", lowerRounding<UnaryFn::Trunc>},
    {"math::floor(Scalar x) -> Scalar", lowerRounding<UnaryFn::Floor>},
    {"math::ceil(Scalar x) -> Scalar", lowerRounding<UnaryFn::Ceil>},

    OpEntry::assertion("_assert_scalar(Scalar self, str assert_msg) -> ()", lowerAssertion),
    OpEntry::assertion("_assert_async(Tensor self) -> ()", lowerAssertion),
    OpEntry::assertion("_assert_async.msg(Tensor self, str assert_msg) -> ()", lowerAssertion),
    OpEntry::assertion("sym_constrain_range(Scalar size, *, int? min=None, int? max=None) -> ()",
                       lowerRangeAssertion<false>),
    OpEntry::assertion(
        "sym_constrain_range_for_size(Scalar size, *, int? min=None, int? max=None) -> ()",
        lowerRangeAssertion<true>),
    // Types are checked as the graph is built.
    {"_assert_tensor_metadata(Tensor a, SymInt[]? size=None, SymInt[]? stride=None, ScalarType? "
     "dtype=None, *, Device? device=None, Layout? layout=None) -> ()",
     +[](const Args& /*args*/) -> Result<Values> { return Values(); }},
};

}  // namespace

OpTable sizeOps() { return kSizeOps; }

}  // namespace q8c::importer
