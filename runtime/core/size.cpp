#include "q8c/runtime/size.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "runtime/core/real.h"
#include "support/limits.h"

namespace q8c {
namespace {

int64_t saturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return a < 0 ? -kUnbounded : kUnbounded;
  return std::max(sum, -kUnbounded);
}

int64_t saturatingMul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) != (b < 0) ? -kUnbounded : kUnbounded;
  return std::max(product, -kUnbounded);
}

int64_t floorDivide(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return saturatingMul(a, b);
  return a / b - static_cast<int64_t>(a % b != 0 && (a < 0) != (b < 0));
}

int64_t saturatingPower(int64_t base, int64_t exponent) {
  if (exponent < 0) return 0;
  // Beyond this, only the exponent's parity still matters.
  constexpr int64_t kSaturated = 64;
  int64_t power = 1;
  for (int64_t left = std::min(exponent, kSaturated + exponent % 2); left > 0; --left)
    power = saturatingMul(power, base);
  return power;
}

int64_t saturatingCast(double whole) {
  if (whole >= 0x1p63) return kUnbounded;
  return whole > -0x1p63 ? static_cast<int64_t>(whole) : -kUnbounded;
}

/// Adds two bounds on the same side, where `infinity` absorbs everything.
int64_t addBounds(int64_t a, int64_t b, int64_t infinity) {
  return a == infinity || b == infinity ? infinity : saturatingAdd(a, b);
}

Size::Range multiplyRanges(Size::Range a, Size::Range b) {
  const auto [low, high] = std::minmax({saturatingMul(a.min, b.min), saturatingMul(a.min, b.max),
                                        saturatingMul(a.max, b.min), saturatingMul(a.max, b.max)});
  return {low, high};
}

Size::Range divideRanges(Size::Range a, Size::Range b) {
  if (b.min < 1) return {a.min >= 0 && b.min == 0 ? 0 : -kUnbounded, kUnbounded};
  return {a.min == -kUnbounded ? a.min : floorDivide(a.min, a.min < 0 ? b.min : b.max),
          a.max == kUnbounded ? a.max : floorDivide(a.max, a.max < 0 ? b.max : b.min)};
}

}  // namespace

/// A factor that polynomial arithmetic cannot look into: a symbol, a function of two sizes, or a
/// real number that is rounded.
struct Size::Atom {
  using Function = Size (*)(const Size&, const Size&);

  /// Canonical, so it also serves to order and compare atoms.
  std::string text;
  Range range;
  int64_t example;
  Function function = nullptr;
  Size lhs = 0;
  Size rhs = 0;
  Size (*rounding)(const Real&) = nullptr;
  std::shared_ptr<const Real> real{};
  bool dependsOnData = false;

  [[nodiscard]] bool isSymbol() const { return function == nullptr && rounding == nullptr; }
};

struct Size::Term {
  int64_t coefficient;
  std::vector<std::shared_ptr<const Atom>> factors;
};

struct SizeAlgebra {
  using Atom = Size::Atom;
  using Term = Size::Term;
  using Factor = std::shared_ptr<const Atom>;

  static bool factorLess(const Factor& a, const Factor& b) { return a->text < b->text; }
  static bool termLess(const Term& a, const Term& b) {
    return std::lexicographical_compare(a.factors.begin(), a.factors.end(), b.factors.begin(),
                                        b.factors.end(), factorLess);
  }

  static std::span<const Term> symbolicTerms(const Size& size) {
    return size.terms_ ? std::span<const Term>(*size.terms_) : std::span<const Term>();
  }

  /// All terms, a nonzero constant among them as one without factors.
  static std::vector<Term> allTerms(const Size& size) {
    const std::span<const Term> symbolic = symbolicTerms(size);
    std::vector<Term> terms(symbolic.begin(), symbolic.end());
    if (size.constant_ != 0) terms.push_back({size.constant_, {}});
    return terms;
  }

  static Size sum(std::vector<Term> terms) {
    std::sort(terms.begin(), terms.end(), termLess);
    Size size;
    std::vector<Term> merged;
    for (Term& term : terms) {
      if (term.factors.empty()) {
        size.constant_ = saturatingAdd(size.constant_, term.coefficient);
      } else if (!merged.empty() && !termLess(merged.back(), term)) {
        merged.back().coefficient = saturatingAdd(merged.back().coefficient, term.coefficient);
      } else {
        merged.push_back(std::move(term));
      }
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    if (merged.size() > kMaxSizeTerms) throw SizeTooComplex();
    if (!merged.empty()) size.terms_ = std::make_shared<std::vector<Term>>(std::move(merged));
    return size;
  }

  static Size ofAtom(Atom atom) { return sum({{1, {std::make_shared<Atom>(std::move(atom))}}}); }

  static Size call(std::string_view name, Atom::Function function, const Size& a, const Size& b,
                   Size::Range range) {
    if (range.min == range.max) return range.min;
    std::string text = fmt::format("{}({}, {})", name, a.str(), b.str());
    if (text.size() > kMaxSizeText) throw SizeTooComplex();
    return ofAtom({std::move(text),
                   range,
                   function(a.example(), b.example()).value(),
                   function,
                   a,
                   b,
                   nullptr,
                   {},
                   a.dependsOnData() || b.dependsOnData()});
  }

  static Size rounded(std::string_view name, Size (*rounding)(const Real&), const Real& x,
                      double (*round)(double)) {
    const auto toInteger = [&](double value) { return saturatingCast(round(value)); };
    const Real::Range ends = x.range();
    const Size::Range range{toInteger(ends.min), toInteger(ends.max)};
    if (range.min == range.max) return range.min;
    return ofAtom({.text = fmt::format("{}({})", name, x.str()),
                   .range = range,
                   .example = toInteger(x.example()),
                   .rounding = rounding,
                   .real = std::make_shared<Real>(x),
                   .dependsOnData = x.dependsOnData()});
  }

  static Size commutativeCall(std::string_view name, Atom::Function function, const Size& a,
                              const Size& b, Size::Range range) {
    const bool ordered = a.str() > b.str();
    return call(name, function, ordered ? a : b, ordered ? b : a, range);
  }

  /// The atom, if `size` is a multiple of one atom plus a constant.
  static const Atom* soleAtom(const Size& size) {
    const std::span<const Term> terms = symbolicTerms(size);
    return terms.size() == 1 && terms[0].factors.size() == 1 ? terms[0].factors[0].get() : nullptr;
  }

  static std::optional<Term> divideExactly(const Term& a, const Term& b) {
    if (b.coefficient < 1 || a.coefficient % b.coefficient != 0) return std::nullopt;
    Term quotient{a.coefficient / b.coefficient, {}};
    std::set_difference(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
                        std::back_inserter(quotient.factors), factorLess);
    if (quotient.factors.size() + b.factors.size() != a.factors.size()) return std::nullopt;
    return quotient;
  }

  static Size opaqueQuotient(const Size& a, const Size& b) {
    return call("floordiv", floorDiv, a, b, divideRanges(a.range(), b.range()));
  }

  /// floordiv(a, divisor), for an `a` that has no term left which the divisor divides.
  static Size divideRemainder(const Size& a, int64_t divisor) {
    // Strided layers nest divisions; flattening them makes different paths agree.
    const Atom* inner = soleAtom(a);
    if (inner && inner->function == floorDiv && symbolicTerms(a)[0].coefficient == 1 &&
        inner->rhs.isConstant() && inner->rhs.value() > 0) {
      return floorDiv(inner->lhs + inner->rhs * a.constant_, inner->rhs * divisor);
    }
    int64_t common = divisor;
    for (const Term& term : symbolicTerms(a)) common = std::gcd(common, term.coefficient);
    std::vector<Term> terms = allTerms(a);
    for (Term& term : terms) term.coefficient = floorDivide(term.coefficient, common);
    return opaqueQuotient(sum(std::move(terms)), divisor / common);
  }

  static Size divide(const Size& a, const Size& b) {
    const std::vector<Term> divisor = allTerms(b);
    if (divisor.size() != 1) return opaqueQuotient(a, b);
    std::vector<Term> quotient;
    std::vector<Term> rest;
    for (Term& term : allTerms(a)) {
      if (std::optional<Term> part = divideExactly(term, divisor[0])) {
        quotient.push_back(std::move(*part));
      } else {
        rest.push_back(std::move(term));
      }
    }
    Size whole = sum(std::move(quotient));
    const Size remainder = sum(std::move(rest));
    if (remainder == 0) return whole;
    if (!b.isConstant() || b.value() < 0) return whole + opaqueQuotient(remainder, b);
    const int64_t carried = floorDivide(remainder.constant_, b.value());
    return whole + carried + divideRemainder(remainder - b * carried, b.value());
  }
};

Size::Size(const Symbol& symbol)
    : Size(SizeAlgebra::ofAtom({.text = symbol.name,
                                .range = {symbol.min, symbol.max},
                                .example = symbol.example,
                                .dependsOnData = symbol.dependsOnData})) {}

std::optional<Size::Linear> Size::asLinear() const {
  const Atom* atom = SizeAlgebra::soleAtom(*this);
  if (!atom || !atom->isSymbol()) return std::nullopt;
  return Linear{atom->text, terms_->front().coefficient, constant_};
}

Size::Range Size::range() const {
  Range total{constant_, constant_};
  for (const Term& term : SizeAlgebra::symbolicTerms(*this)) {
    Range product{term.coefficient, term.coefficient};
    for (const auto& atom : term.factors) product = multiplyRanges(product, atom->range);
    total = {addBounds(total.min, product.min, -kUnbounded),
             addBounds(total.max, product.max, kUnbounded)};
  }
  return total;
}

std::optional<Size::Operation> Size::lastOperation() const {
  using enum Operation::Kind;
  if (isConstant()) return std::nullopt;
  std::vector<Term> terms = SizeAlgebra::allTerms(*this);
  Term last = terms.back();
  terms.pop_back();
  if (!terms.empty()) return Operation{Add, SizeAlgebra::sum(terms), SizeAlgebra::sum({last})};
  const std::shared_ptr<const Atom> atom = last.factors.back();
  last.factors.pop_back();
  if (last.coefficient != 1 || !last.factors.empty())
    return Operation{Mul, SizeAlgebra::ofAtom(*atom), SizeAlgebra::sum({last})};
  if (atom->isSymbol()) return std::nullopt;
  if (atom->real) return Operation{atom->rounding == roundDown ? Floor : Round, 0, 0, atom->real};
  const auto is = [&](Atom::Function function) { return atom->function == function; };
  const Operation::Kind kind = is(floorDiv) ? FloorDiv
                               : is(min)    ? Min
                               : is(max)    ? Max
                               : is(bitAnd) ? BitAnd
                                            : Pow;
  return Operation{kind, atom->lhs, atom->rhs};
}

Size Size::bind(const Bindings& bindings) const {
  Size total = constant_;
  for (const Term& term : SizeAlgebra::symbolicTerms(*this)) {
    Size product = term.coefficient;
    for (const auto& atom : term.factors) {
      if (atom->function) {
        product = product * atom->function(atom->lhs.bind(bindings), atom->rhs.bind(bindings));
      } else if (atom->real) {
        product = product * atom->rounding(atom->real->bind(bindings));
      } else if (const auto binding = bindings.find(atom->text); binding != bindings.end()) {
        product = product * binding->second;
      } else {
        product = product * SizeAlgebra::ofAtom(*atom);
      }
    }
    total = total + product;
  }
  return total;
}

int64_t Size::example() const {
  int64_t total = constant_;
  for (const Term& term : SizeAlgebra::symbolicTerms(*this)) {
    int64_t product = term.coefficient;
    for (const auto& atom : term.factors) product = saturatingMul(product, atom->example);
    total = saturatingAdd(total, product);
  }
  return total;
}

bool Size::dependsOnData() const {
  return std::ranges::any_of(SizeAlgebra::symbolicTerms(*this), [](const Term& term) {
    return std::ranges::any_of(term.factors, [](const auto& atom) { return atom->dependsOnData; });
  });
}

void Size::addSymbolsTo(SymbolNames& names) const {
  for (const Term& term : SizeAlgebra::symbolicTerms(*this)) {
    for (const auto& atom : term.factors) {
      if (atom->isSymbol()) names.insert(atom->text);
      if (atom->real) atom->real->addSymbolsTo(names);
      atom->lhs.addSymbolsTo(names);
      atom->rhs.addSymbolsTo(names);
    }
  }
}

std::string Size::str() const {
  if (isConstant()) return std::to_string(constant_);
  std::string text;
  for (const Term& term : SizeAlgebra::allTerms(*this)) {
    if (!text.empty()) {
      text += term.coefficient < 0 ? " - " : " + ";
    } else if (term.coefficient < 0) {
      text += '-';
    }
    const int64_t magnitude = std::abs(term.coefficient);
    std::string product = magnitude != 1 || term.factors.empty() ? std::to_string(magnitude) : "";
    for (const auto& atom : term.factors) product += (product.empty() ? "" : "*") + atom->text;
    text += product;
  }
  return text;
}

bool Size::operator==(const Size& other) const {
  const auto same = [](const Term& a, const Term& b) {
    return a.coefficient == b.coefficient && !SizeAlgebra::termLess(a, b) &&
           !SizeAlgebra::termLess(b, a);
  };
  const std::span<const Term> mine = SizeAlgebra::symbolicTerms(*this);
  const std::span<const Term> theirs = SizeAlgebra::symbolicTerms(other);
  return constant_ == other.constant_ &&
         std::equal(mine.begin(), mine.end(), theirs.begin(), theirs.end(), same);
}

Size operator+(const Size& a, const Size& b) {
  if (a.isConstant() && b.isConstant()) return saturatingAdd(a.value(), b.value());
  std::vector<Size::Term> terms = SizeAlgebra::allTerms(a);
  for (Size::Term& term : SizeAlgebra::allTerms(b)) terms.push_back(std::move(term));
  return SizeAlgebra::sum(std::move(terms));
}

Size operator*(const Size& a, const Size& b) {
  if (a.isConstant() && b.isConstant()) return saturatingMul(a.value(), b.value());
  std::vector<Size::Term> terms;
  const std::vector<Size::Term> right = SizeAlgebra::allTerms(b);
  for (const Size::Term& x : SizeAlgebra::allTerms(a)) {
    for (const Size::Term& y : right) {
      if (terms.size() > kMaxSizeTerms || x.factors.size() + y.factors.size() > kMaxSizeFactors)
        throw SizeTooComplex();
      Size::Term product{saturatingMul(x.coefficient, y.coefficient), {}};
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                 std::back_inserter(product.factors), SizeAlgebra::factorLess);
      terms.push_back(std::move(product));
    }
  }
  return SizeAlgebra::sum(std::move(terms));
}

Size floorDiv(const Size& a, const Size& b) {
  if (a.isConstant() && b.isConstant()) return floorDivide(a.value(), b.value());
  if (a == b && b.range().min > 0) return 1;
  return SizeAlgebra::divide(a, b);
}

Size min(const Size& a, const Size& b) {
  const Size::Range x = a.range();
  const Size::Range y = b.range();
  const Size::Range gap = (a - b).range();
  if (x.max <= y.min || gap.max <= 0) return a;
  if (y.max <= x.min || gap.min >= 0) return b;
  return SizeAlgebra::commutativeCall("min", min, a, b,
                                      {std::min(x.min, y.min), std::min(x.max, y.max)});
}

Size max(const Size& a, const Size& b) {
  const Size smaller = min(a, b);
  if (smaller == a) return b;
  if (smaller == b) return a;
  const Size::Range x = a.range();
  const Size::Range y = b.range();
  return SizeAlgebra::commutativeCall("max", max, a, b,
                                      {std::max(x.min, y.min), std::max(x.max, y.max)});
}

Size bitAnd(const Size& a, const Size& b) {
  if (a.isConstant() && b.isConstant()) return a.value() & b.value();
  if (a.isConstant()) return bitAnd(b, a);
  const Size::Range x = a.range();
  const Size::Range y = b.range();
  const bool takesLowBits =
      b.isConstant() && y.min >= 0 && y.min < kUnbounded && (y.min & (y.min + 1)) == 0;
  if (takesLowBits) return mod(a, b + 1);
  const auto most = [](Size::Range range) { return range.min >= 0 ? range.max : kUnbounded; };
  return SizeAlgebra::commutativeCall(
      "bitand", bitAnd, a, b,
      {x.min >= 0 || y.min >= 0 ? 0 : -kUnbounded, std::min(most(x), most(y))});
}

Size raised(const Size& base, const Size& exponent) {
  constexpr int64_t kMostFactors = 8;
  const Size::Range x = base.range();
  const Size::Range n = exponent.range();
  if (base.isConstant() && exponent.isConstant()) return saturatingPower(x.min, n.min);
  if (exponent.isConstant() && n.min >= 0 && n.min <= kMostFactors) {
    Size power = 1;
    for (int64_t i = 0; i < n.min; ++i) power = power * base;
    return power;
  }
  return SizeAlgebra::call(
      "pow", raised, base, exponent,
      x.min < 1 ? Size::Range{-kUnbounded, kUnbounded}
                : Size::Range{saturatingPower(x.min, n.min), saturatingPower(x.max, n.max)});
}

Size roundDown(const Real& x) {
  return SizeAlgebra::rounded("floor", roundDown, x, [](double v) { return std::floor(v); });
}

Size roundToNearest(const Real& x) {
  return SizeAlgebra::rounded("round", roundToNearest, x,
                              [](double v) { return std::nearbyint(v); });
}

Status detail::checkSymbols(std::span<const Symbol> symbols) {
  if (symbols.size() > kMaxSymbols)
    return makeError("it has more than {} dynamic sizes", kMaxSymbols);
  std::set<std::string_view> seen;
  for (const Symbol& symbol : symbols) {
    const Result<Size> parsed = Size::parse(symbol.name, {&symbol, 1});
    if (!parsed.ok() || !(*parsed == Size(symbol))) {
      return makeError("'{}' cannot name a size: use letters, digits and _", symbol.name);
    }
    if (!seen.insert(symbol.name).second) {
      return makeError("size '{}' is declared twice", symbol.name);
    }
    if (symbol.min < (symbol.dependsOnData ? -kUnbounded : 0) || symbol.example < symbol.min ||
        symbol.max < symbol.example) {
      return makeError("size '{}' needs 0 <= min <= example <= max", symbol.name);
    }
  }
  return {};
}

}  // namespace q8c
