#include "runtime/core/real.h"

#include <algorithm>
#include <cmath>

#include "support/limits.h"

namespace q8c {
namespace {

constexpr Real::Range kAnyReal{-HUGE_VAL, HUGE_VAL};

double evaluate(RealFn fn, double a, double b) {
  switch (fn) {
    case RealFn::Add:
      return a + b;
    case RealFn::Sub:
      return a - b;
    case RealFn::Mul:
      return a * b;
    case RealFn::Div:
      return a / b;
    case RealFn::Mod: {
      const double rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case RealFn::Pow:
      return std::pow(a, b);
    case RealFn::Min:
      return std::min(a, b);
    case RealFn::Max:
      return std::max(a, b);
    case RealFn::Sqrt:
      return std::sqrt(a);
    case RealFn::Log2:
      break;
  }
  return std::log2(a);
}

/// Where a function is monotonic in each operand, so is its rounding, and the corners bound it.
Real::Range rangeOf(RealFn fn, Real::Range a, Real::Range b) {
  if (fn == RealFn::Mod) return b.min > 0 ? Real::Range{0, b.max} : kAnyReal;
  if ((fn == RealFn::Div && b.min <= 0 && b.max >= 0) || (fn == RealFn::Pow && a.min <= 0))
    return kAnyReal;
  Real::Range range{HUGE_VAL, -HUGE_VAL};
  for (const double x : {a.min, a.max}) {
    for (const double y : {b.min, b.max}) {
      // An infinite bound only stands for a large number.
      const double corner = fn == RealFn::Mul && (x == 0 || y == 0) ? 0 : evaluate(fn, x, y);
      if (std::isnan(corner)) return kAnyReal;
      range = {std::min(range.min, corner), std::max(range.max, corner)};
    }
  }
  return range;
}

}  // namespace

Real::Real(const Size& integer) : value_(integer) {
  if (integer.isConstant()) value_ = static_cast<double>(integer.value());
}

Real::Real(RealFn fn, const Real& lhs, const Real& rhs) {
  if (lhs.constant() != nullptr && rhs.constant() != nullptr) {
    value_ = evaluate(fn, *lhs.constant(), *rhs.constant());
    return;
  }
  value_ = std::make_shared<const Call>(Call{fn, lhs, rhs});
  if (str().size() > kMaxSizeText) throw SizeTooComplex();
}

const Real::Call* Real::call() const {
  const auto* held = std::get_if<std::shared_ptr<const Call>>(&value_);
  return held != nullptr ? held->get() : nullptr;
}

Real::Range Real::range() const {
  if (const double* value = constant()) return {*value, *value};
  if (const Call* step = call()) return rangeOf(step->fn, step->lhs.range(), step->rhs.range());
  const Size::Range whole = integer()->range();
  return {whole.min == -kUnbounded ? -HUGE_VAL : static_cast<double>(whole.min),
          whole.max == kUnbounded ? HUGE_VAL : static_cast<double>(whole.max)};
}

Real Real::bind(const Bindings& bindings) const {
  if (const Call* step = call())
    return {step->fn, step->lhs.bind(bindings), step->rhs.bind(bindings)};
  return integer() != nullptr ? Real(integer()->bind(bindings)) : *this;
}

double Real::example() const {
  if (const Call* step = call())
    return evaluate(step->fn, step->lhs.example(), step->rhs.example());
  return integer() != nullptr ? static_cast<double>(integer()->example()) : *constant();
}

bool Real::dependsOnData() const {
  if (integer() != nullptr) return integer()->dependsOnData();
  return call() != nullptr && (call()->lhs.dependsOnData() || call()->rhs.dependsOnData());
}

void Real::addSymbolsTo(SymbolNames& names) const {
  if (integer() != nullptr) integer()->addSymbolsTo(names);
  if (call() == nullptr) return;
  call()->lhs.addSymbolsTo(names);
  call()->rhs.addSymbolsTo(names);
}

std::string Real::str() const {
  if (const double* value = constant()) return fmt::format("{}", *value);
  const Call* step = call();
  if (step == nullptr) return fmt::format("float({})", integer()->str());
  return fmt::format("{}({}{})", nameOf(step->fn), step->lhs.str(),
                     isUnary(step->fn) ? "" : ", " + step->rhs.str());
}

}  // namespace q8c
