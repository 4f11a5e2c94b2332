#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

// Python's arithmetic. It stays symbolic where it can, so that its results can be sizes.

Value asNumber(const Value& tensor) {
  const Value scalar = reshape(tensor, {});
  return scalar.node() ? Value(*scalar.builder(), Value::Number(Computed{scalar.node()})) : scalar;
}

Value asFloat(Builder& builder, Ratio ratio) {
  if (ratio.numerator.isConstant() && ratio.denominator.isConstant()) {
    return static_cast<double>(ratio.numerator.value()) /
           static_cast<double>(ratio.denominator.value());
  }
  return {builder, Value::Number(std::move(ratio))};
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
  const std::optional<Ratio> exact =
      a.ratio() && b.ratio() ? applyExactly(Fn, *a.ratio(), *b.ratio()) : std::nullopt;
  if (!exact) return asNumber(binary(Fn, a, b));
  return Fn != BinaryFn::Div && !isFloat(resultType({a, b})) ? exact->numerator
                                                             : asFloat(args.builder(), *exact);
}

Value lowerPow(const Args& args) {
  constexpr int64_t kLargestExponent = 8;
  const Value& base = args.at(0);
  const Value& exponent = args.at(1);
  const double count = exponent.integer() ? exponent.literal().value_or(-1) : -1;
  if (!base.integer() || count < 0 || count > kLargestExponent) {
    return asNumber(power(count < 0 && exponent.literal() ? toFloat(base) : base, exponent));
  }
  return elementCount(Shape(static_cast<size_t>(count), *base.integer()));
}

template <CompareFn Fn, int First = 0>
Value lowerComparison(const Args& args) {
  return asNumber(compare(Fn, args.at(First), args.at(1 - First)));
}

template <UnaryFn Fn>
Value lowerRounding(const Args& args) {
  const std::optional<Ratio> ratio = args.self().ratio();
  if (!ratio) return asNumber(cast(unary(Fn, args.self()), DType::Int64));
  const Size down = floorDiv(ratio->numerator, ratio->denominator);
  const Size up = ceilDiv(ratio->numerator, ratio->denominator);
  if (Fn == UnaryFn::Trunc) return max(down, 0) + min(up, 0);
  return Fn == UnaryFn::Floor ? down : up;
}

Value lowerFloat(const Args& args) {
  const std::optional<Ratio> ratio = args.self().ratio();
  return ratio ? asFloat(args.builder(), *ratio) : asNumber(toFloat(args.self()));
}

Value lowerNeg(const Args& args) {
  const Value& x = args.self();
  return x.integer() ? *x.integer() * -1 : asNumber(unary(UnaryFn::Neg, x));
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

/// A program checks the ranges of its inputs and of its indices itself.
Result<Values> lowerAssertion(const Args& /*args*/) { return Values(); }

constexpr OpEntry kOps[] = {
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
    {"torch::sym_min(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::Min>},
    {"torch::sym_max(Scalar a, Scalar b) -> Scalar", lowerArithmetic<BinaryFn::Max>},
    {"_operator::pow(Scalar a, Scalar b) -> Scalar", lowerPow},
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
    {"torch::_sym_sqrt(Scalar a) -> Scalar",
     +[](const Args& args) { return asNumber(unary(UnaryFn::Sqrt, args.self())); }},
    {"math::trunc(Scalar x) -> Scalar", lowerRounding<UnaryFn::Trunc>},
    {"math::floor(Scalar x) -> Scalar", lowerRounding<UnaryFn::Floor>},
    {"math::ceil(Scalar x) -> Scalar", lowerRounding<UnaryFn::Ceil>},

    {"_assert_scalar(Scalar self, str assert_msg) -> ()", lowerAssertion},
    {"_assert_tensor_metadata(Tensor a, SymInt[]? size=None, SymInt[]? stride=None, ScalarType? "
     "dtype=None, *, Device? device=None, Layout? layout=None) -> ()",
     lowerAssertion},
    {"sym_constrain_range_for_size(Scalar size, *, int? min=None, int? max=None) -> ()",
     lowerAssertion},
    {"sym_constrain_range(Scalar size, *, int? min=None, int? max=None) -> ()", lowerAssertion},
    {"_assert_async.msg(Tensor self, str assert_msg) -> ()", lowerAssertion},
};

}  // namespace

OpTable sizeOps() { return kOps; }

}  // namespace q8c::importer
