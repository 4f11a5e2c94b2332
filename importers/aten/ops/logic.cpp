#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

template <CompareFn Fn>
Value lowerCompare(const Args& args) {
  return compare(Fn, args.self(), args["other"]);
}

template <CompareFn Fn>
Value lowerSwapped(const Args& args) {
  return compare(Fn, args["other"], args.self());
}

template <BinaryFn Fn>
Value lowerBitwise(const Args& args) {
  return binary(Fn, args.self(), args["other"]);
}

template <BinaryFn Fn>
Value lowerLogical(const Args& args) {
  const Value first = cast(args.self(), DType::Bool);
  return binary(Fn, first, cast(args["other"], DType::Bool));
}

Value lowerWhere(const Args& args) { return where(args.at(0), args.at(1), args.at(2)); }

Value lowerMaskedFill(const Args& args) {
  return where(args["mask"], cast(args["value"], args.self().dtype()), args.self());
}

Value magnitudeOf(const Value& x) { return unary(UnaryFn::Abs, x); }

/// A test that every integer passes, or none.
template <bool OfIntegers, CompareFn Fn>
Value lowerAgainstInfinity(const Args& args) {
  if (!isFloat(args.self().dtype()))
    return full(args.builder(), args.self().shape(), OfIntegers, DType::Bool);
  return compare(Fn, magnitudeOf(args.self()), kInfinity);
}

Value lowerIsIn(const Args& args) {
  const Value candidates = flatten(args["test_elements"]);
  const Value matches = equal(withAxesAfter(args.self(), 1), candidates);
  const int64_t last = args.self().rank();
  const Value found = squeeze(reduce(ReduceFn::Max, matches, {last}), {last});
  return args.flag("invert") ? unary(UnaryFn::Not, found) : found;
}

constexpr OpEntry kLogicOps[] = {
    {"eq.Tensor(Tensor self, Tensor other) -> Tensor", lowerCompare<CompareFn::Equal>},
    {"eq.Scalar(Tensor self, Scalar other) -> Tensor", lowerCompare<CompareFn::Equal>},
    {"ne.Tensor(Tensor self, Tensor other) -> Tensor", lowerCompare<CompareFn::NotEqual>},
    {"ne.Scalar(Tensor self, Scalar other) -> Tensor", lowerCompare<CompareFn::NotEqual>},
    {"lt.Tensor(Tensor self, Tensor other) -> Tensor", lowerCompare<CompareFn::Less>},
    {"lt.Scalar(Tensor self, Scalar other) -> Tensor", lowerCompare<CompareFn::Less>},
    {"le.Tensor(Tensor self, Tensor other) -> Tensor", lowerCompare<CompareFn::LessEqual>},
    {"le.Scalar(Tensor self, Scalar other) -> Tensor", lowerCompare<CompareFn::LessEqual>},
    {"gt.Tensor(Tensor self, Tensor other) -> Tensor", lowerSwapped<CompareFn::Less>},
    {"gt.Scalar(Tensor self, Scalar other) -> Tensor", lowerSwapped<CompareFn::Less>},
    {"ge.Tensor(Tensor self, Tensor other) -> Tensor", lowerSwapped<CompareFn::LessEqual>},
    {"ge.Scalar(Tensor self, Scalar other) -> Tensor", lowerSwapped<CompareFn::LessEqual>},

    {"bitwise_and.Tensor(Tensor self, Tensor other) -> Tensor", lowerBitwise<BinaryFn::And>},
    {"bitwise_and.Scalar(Tensor self, Scalar other) -> Tensor", lowerBitwise<BinaryFn::And>},
    {"__and__.Tensor(Tensor self, Tensor other) -> Tensor", lowerBitwise<BinaryFn::And>},
    {"__and__.Scalar(Tensor self, Scalar other) -> Tensor", lowerBitwise<BinaryFn::And>},
    {"__iand__.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)", lowerBitwise<BinaryFn::And>},
    {"__iand__.Scalar(Tensor(a!) self, Scalar other) -> Tensor(a!)", lowerBitwise<BinaryFn::And>},
    {"logical_and(Tensor self, Tensor other) -> Tensor", lowerLogical<BinaryFn::And>},
    {"bitwise_or.Tensor(Tensor self, Tensor other) -> Tensor", lowerBitwise<BinaryFn::Or>},
    {"bitwise_or.Scalar(Tensor self, Scalar other) -> Tensor", lowerBitwise<BinaryFn::Or>},
    {"__or__.Tensor(Tensor self, Tensor other) -> Tensor", lowerBitwise<BinaryFn::Or>},
    {"__or__.Scalar(Tensor self, Scalar other) -> Tensor", lowerBitwise<BinaryFn::Or>},
    {"__ior__.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)", lowerBitwise<BinaryFn::Or>},
    {"__ior__.Scalar(Tensor(a!) self, Scalar other) -> Tensor(a!)", lowerBitwise<BinaryFn::Or>},
    {"logical_or(Tensor self, Tensor other) -> Tensor", lowerLogical<BinaryFn::Or>},
    {"bitwise_xor.Tensor(Tensor self, Tensor other) -> Tensor", lowerBitwise<BinaryFn::Xor>},
    {"bitwise_xor.Scalar(Tensor self, Scalar other) -> Tensor", lowerBitwise<BinaryFn::Xor>},
    {"__xor__.Tensor(Tensor self, Tensor other) -> Tensor", lowerBitwise<BinaryFn::Xor>},
    {"__xor__.Scalar(Tensor self, Scalar other) -> Tensor", lowerBitwise<BinaryFn::Xor>},
    {"__ixor__.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)", lowerBitwise<BinaryFn::Xor>},
    {"__ixor__.Scalar(Tensor(a!) self, Scalar other) -> Tensor(a!)", lowerBitwise<BinaryFn::Xor>},
    {"logical_xor(Tensor self, Tensor other) -> Tensor", lowerLogical<BinaryFn::Xor>},
    {"bitwise_left_shift.Tensor(Tensor self, Tensor other) -> Tensor",
     lowerBitwise<BinaryFn::ShiftLeft>},
    {"bitwise_left_shift.Tensor_Scalar(Tensor self, Scalar other) -> Tensor",
     lowerBitwise<BinaryFn::ShiftLeft>},
    {"bitwise_left_shift.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
     lowerBitwise<BinaryFn::ShiftLeft>},
    {"__lshift__.Tensor(Tensor self, Tensor other) -> Tensor", lowerBitwise<BinaryFn::ShiftLeft>},
    {"__lshift__.Scalar(Tensor self, Scalar other) -> Tensor", lowerBitwise<BinaryFn::ShiftLeft>},
    {"bitwise_right_shift.Tensor(Tensor self, Tensor other) -> Tensor",
     lowerBitwise<BinaryFn::ShiftRight>},
    {"bitwise_right_shift.Tensor_Scalar(Tensor self, Scalar other) -> Tensor",
     lowerBitwise<BinaryFn::ShiftRight>},
    {"bitwise_right_shift.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
     lowerBitwise<BinaryFn::ShiftRight>},
    {"__rshift__.Tensor(Tensor self, Tensor other) -> Tensor", lowerBitwise<BinaryFn::ShiftRight>},
    {"__rshift__.Scalar(Tensor self, Scalar other) -> Tensor", lowerBitwise<BinaryFn::ShiftRight>},
    {"bitwise_not(Tensor self) -> Tensor",
     +[](const Args& args) { return unary(UnaryFn::Not, args.self()); }},
    {"logical_not(Tensor self) -> Tensor",
     +[](const Args& args) { return unary(UnaryFn::Not, cast(args.self(), DType::Bool)); }},

    {"where.self(Tensor condition, Tensor self, Tensor other) -> Tensor", lowerWhere},
    {"where.ScalarSelf(Tensor condition, Scalar self, Tensor other) -> Tensor", lowerWhere},
    {"where.ScalarOther(Tensor condition, Tensor self, Scalar other) -> Tensor", lowerWhere},
    {"where.Scalar(Tensor condition, Scalar self, Scalar other) -> Tensor", lowerWhere},
    {"masked_fill.Scalar(Tensor self, Tensor mask, Scalar value) -> Tensor", lowerMaskedFill},
    {"masked_fill.Tensor(Tensor self, Tensor mask, Tensor value) -> Tensor", lowerMaskedFill},
    {"isnan(Tensor self) -> Tensor", +[](const Args& args) { return isNan(args.self()); }},
    {"isinf(Tensor self) -> Tensor", lowerAgainstInfinity<false, CompareFn::Equal>},
    {"isfinite(Tensor self) -> Tensor", lowerAgainstInfinity<true, CompareFn::Less>},
    {"isposinf(Tensor self) -> Tensor",
     +[](const Args& args) { return equal(args.self(), kInfinity); }},
    {"isneginf(Tensor self) -> Tensor",
     +[](const Args& args) { return equal(args.self(), -kInfinity); }},
    {"isin.Tensor_Tensor(Tensor elements, Tensor test_elements, *, bool assume_unique=False, bool "
     "invert=False) -> Tensor",
     lowerIsIn},
};

}  // namespace

OpTable logicOps() { return kLogicOps; }

}  // namespace q8c::importer
