#include "importers/python_numbers.h"

#include <cmath>

namespace q8c::importer {
namespace {

struct Fraction {
  Size numerator;
  /// Positive.
  Size denominator = 1;
};

/// With sizes below 2^32, sums and products of such fractions still fit a double's 53 bits.
constexpr int64_t kFinestDenominator = 1 << 16;
constexpr double kLargestNumerator = 0x1p20;

/// The value, if no step on the way to it rounds. Its denominator is a constant power of two.
std::optional<Fraction> exactly(const Real& x) {
  if (const Size* integer = x.integer()) return Fraction{*integer};
  if (const double* constant = x.constant()) {
    for (int64_t denominator = 1; denominator <= kFinestDenominator; denominator *= 2) {
      const double numerator = *constant * static_cast<double>(denominator);
      if (std::abs(numerator) > kLargestNumerator) break;
      if (numerator == std::floor(numerator))
        return Fraction{static_cast<int64_t>(numerator), denominator};
    }
    return std::nullopt;
  }
  const auto& [fn, lhs, rhs] = *x.call();
  int exponent = 0;
  const bool halves =
      fn == RealFn::Div && rhs.constant() && std::frexp(*rhs.constant(), &exponent) == 0.5;
  const std::optional<Fraction> a = exactly(lhs);
  const std::optional<Fraction> b = exactly(halves ? Real(1 / *rhs.constant()) : rhs);
  if (!a || !b) return std::nullopt;
  const Size common = a->denominator * b->denominator;
  const Size left = a->numerator * b->denominator;
  const Size right = b->numerator * a->denominator;
  if (common.value() > kFinestDenominator) return std::nullopt;
  if (fn == RealFn::Mul || halves) return Fraction{a->numerator * b->numerator, common};
  if (fn == RealFn::Add) return Fraction{left + right, common};
  if (fn == RealFn::Sub) return Fraction{left - right, common};
  if (fn == RealFn::Min) return Fraction{min(left, right), common};
  if (fn == RealFn::Max) return Fraction{max(left, right), common};
  return std::nullopt;
}

/// The small fraction that a factor such as 0.8 stands for, if its products with integers round
/// down, or up, as those of the fraction do. They can differ only where the latter is whole, and
/// then rounding to a double undoes an error of under 2^-54.
std::optional<Fraction> fractionFor(double factor, bool roundsUp) {
  constexpr int64_t kLargestDenominator = 1 << 12;
  for (int64_t denominator = 1; denominator <= kLargestDenominator; ++denominator) {
    const auto below = static_cast<double>(denominator);
    const double above = std::round(factor * below);
    if (!(above > 0 && above <= kLargestNumerator) || above / below != factor) continue;
    const double excess = std::fma(factor, below, -above);
    if ((roundsUp ? excess : -excess) >= above * 0x1p-54) break;
    return Fraction{static_cast<int64_t>(above), denominator};
  }
  return std::nullopt;
}

/// A fraction that rounds down, or up, to the same integer as the real number.
std::optional<Fraction> standIn(const Real& x, bool roundsUp) {
  if (std::optional<Fraction> exact = exactly(x)) return exact;
  const Real::Call* call = x.call();
  if (call == nullptr) return std::nullopt;
  const std::optional<Fraction> a = exactly(call->lhs);
  const std::optional<Fraction> b = exactly(call->rhs);
  // One division never rounds as far as the next integer.
  if (call->fn == RealFn::Div && a && b && b->numerator.range().min >= 0)
    return Fraction{a->numerator * b->denominator, b->numerator * a->denominator};
  const double* factor = (a ? call->rhs : call->lhs).constant();
  const std::optional<Fraction>& other = a ? a : b;
  if (call->fn != RealFn::Mul || factor == nullptr || !other || other->numerator.range().min < 0)
    return std::nullopt;
  const std::optional<Fraction> meant = fractionFor(*factor, roundsUp);
  if (!meant) return std::nullopt;
  return Fraction{other->numerator * meant->numerator, other->denominator * meant->denominator};
}

Size floorOf(const Real& x) {
  const std::optional<Fraction> same = standIn(x, false);
  return same ? floorDiv(same->numerator, same->denominator) : roundDown(x);
}

Size ceilOf(const Real& x) {
  const std::optional<Fraction> same = standIn(x, true);
  return same ? ceilDiv(same->numerator, same->denominator)
              : roundDown(Real(RealFn::Sub, 0, x)) * -1;
}

std::optional<Size> ofIntegers(BinaryFn fn, const Size& a, const Size& b) {
  switch (fn) {
    case BinaryFn::Add:
      return a + b;
    case BinaryFn::Sub:
      return a - b;
    case BinaryFn::Mul:
      return a * b;
    case BinaryFn::FloorDiv:
      return floorDiv(a, b);
    case BinaryFn::Remainder:
      return mod(a, b);
    case BinaryFn::Pow:
      return provablyLess(b, 0) ? std::nullopt : std::optional(raised(a, b));
    case BinaryFn::Min:
      return min(a, b);
    case BinaryFn::Max:
      return max(a, b);
    case BinaryFn::And:
      return bitAnd(a, b);
    case BinaryFn::Or:
      return a + b - bitAnd(a, b);
    case BinaryFn::Xor:
      return a + b - bitAnd(a, b) * 2;
    case BinaryFn::ShiftLeft:
      return a * raised(2, b);
    case BinaryFn::ShiftRight:
      return floorDiv(a, raised(2, b));
    default:
      return std::nullopt;
  }
}

}  // namespace

Real asReal(const PythonNumber& x) {
  return std::visit([](const auto& number) { return Real(number); }, x);
}

std::optional<PythonNumber> compute(BinaryFn fn, const PythonNumber& a, const PythonNumber& b) {
  if (std::holds_alternative<Size>(a) && std::holds_alternative<Size>(b)) {
    if (std::optional<Size> whole = ofIntegers(fn, std::get<Size>(a), std::get<Size>(b)))
      return *whole;
  }
  const Real x = asReal(a);
  const Real y = asReal(b);
  if (fn == BinaryFn::FloorDiv) {
    // Python divides what the remainder leaves, so 1 // 0.1 is 9.
    const Real multiple(RealFn::Sub, x, Real(RealFn::Mod, x, y));
    const bool isPlain = exactly(x) && exactly(y);
    return Real(isPlain ? floorOf(Real(RealFn::Div, x, y))
                        : roundToNearest(Real(RealFn::Div, multiple, y)));
  }
  const std::optional<RealFn> same =
      fn == BinaryFn::Remainder ? RealFn::Mod : parseEnum<RealFn>(nameOf(fn));
  if (!same) return std::nullopt;
  return Real(*same, x, y);
}

Size marginOf(CompareFn fn, const PythonNumber& a, const PythonNumber& b) {
  // A difference of doubles has the sign of the exact one.
  const auto atLeast = [](const PythonNumber& x, const PythonNumber& y) {
    return toInteger(UnaryFn::Floor, *compute(BinaryFn::Sub, x, y));
  };
  const Size holds = fn == CompareFn::LessEqual ? atLeast(b, a)
                     : fn == CompareFn::Less    ? atLeast(a, b)
                                                : min(atLeast(a, b), atLeast(b, a));
  return fn == CompareFn::Less || fn == CompareFn::NotEqual ? holds * -1 - 1 : holds;
}

Size toInteger(UnaryFn fn, const PythonNumber& x) {
  const Real* real = std::get_if<Real>(&x);
  if (real == nullptr) return std::get<Size>(x);
  if (const Size* whole = real->integer()) return *whole;
  if (fn == UnaryFn::Round) return roundToNearest(*real);
  if (fn == UnaryFn::Floor || (fn == UnaryFn::Trunc && real->range().min >= 0))
    return floorOf(*real);
  return fn == UnaryFn::Ceil ? ceilOf(*real) : max(floorOf(*real), 0) + min(ceilOf(*real), 0);
}

}  // namespace q8c::importer
