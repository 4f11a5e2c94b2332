#include "importers/pt2/guard_terms.h"

#include <llvm/ADT/STLExtras.h>

#include "runtime/text.h"

namespace q8c::importer {
namespace {

using llvm::StringRef;

constexpr int64_t kMaxExponent = 8;
/// Remainders and products multiply the length of a size, which nesting would make exponential.
constexpr size_t kMaxSizeLength = 4000;

bool isOneOf(StringRef name, std::initializer_list<StringRef> names) {
  return llvm::is_contained(names, name);
}

std::string textWithin(const GuardTerm& term, bool needsParentheses) {
  return needsParentheses ? "(" + term.text + ")" : term.text;
}

Size marginOf(StringRef comparison, const Size& gap) {
  if (comparison == "==") return min(gap, gap * -1);
  if (comparison == "!=") return max(gap, gap * -1) - 1;
  return (comparison[0] == '>' ? gap : gap * -1) - (comparison.size() == 1 ? 1 : 0);
}

std::optional<TestOfOne> asTestOfOne(StringRef spelling, const Ratio& a, const Ratio& b) {
  if (!isOneOf(spelling, {"!=", ">", ">="}) || a.denominator != 1 || b.denominator != 1 ||
      b.numerator != (spelling == ">=" ? 2 : 1)) {
    return std::nullopt;
  }
  return TestOfOne{a.numerator, spelling == "!=" ? 0 : a.numerator - 1};
}

Result<Ratio> raise(const Ratio& base, const Ratio& exponent) {
  const Size& count = exponent.numerator;
  if (exponent.denominator != 1 || !count.isConstant() || count.value() < 0 ||
      count.value() > kMaxExponent) {
    return makeError("a power has an exponent other than 0 to {}", kMaxExponent);
  }
  return Ratio{elementCount(Shape(count.value(), base.numerator)),
               elementCount(Shape(count.value(), base.denominator))};
}

Result<Ratio> evaluate(const GuardOperator& op, const Ratio& a, const Ratio& b) {
  const StringRef spelling = op.spelling;
  if (spelling == "**") return raise(a, b);
  const Size common = a.denominator * b.denominator;
  if (spelling == "*") return Ratio{a.numerator * b.numerator, common};
  const Size left = a.numerator * b.denominator;
  const Size right = b.numerator * a.denominator;
  if (op.precedence == Precedence::Comparison) return Ratio{marginOf(spelling, left - right)};
  if (spelling == "and") return Ratio{min(left, right)};
  if (spelling == "or") return Ratio{max(left, right)};
  if (spelling == "+") return Ratio{left + right, common};
  if (spelling == "-") return Ratio{left - right, common};
  if (spelling == "//") return Ratio{floorDiv(left, right)};
  if (spelling == "%") return Ratio{mod(left, right), common};
  if (right.range().min < 0) return makeError("a divisor may be negative");
  return Ratio{left, right};
}

GuardTerm applyExtreme(bool isMin, llvm::ArrayRef<GuardTerm> args) {
  Ratio best = args[0].value;
  std::vector<std::string> texts{args[0].text};
  for (const GuardTerm& arg : args.drop_front()) {
    const Size left = best.numerator * arg.value.denominator;
    const Size right = arg.value.numerator * best.denominator;
    best = {isMin ? min(left, right) : max(left, right), best.denominator * arg.value.denominator};
    texts.push_back(arg.text);
  }
  return {best, fmt::format("{}({})", isMin ? "min" : "max", joinWithCommas(texts))};
}

Result<GuardTerm> applyToNumber(StringRef name, const GuardTerm& x) {
  const Size& top = x.value.numerator;
  const Size& bottom = x.value.denominator;
  const auto call = [&](std::string_view shown, Ratio value) {
    return GuardTerm{std::move(value), fmt::format("{}({})", shown, x.text)};
  };
  if (isOneOf(name, {"float", "sym_float", "ToFloat", "Integer", "Identity"})) return x;
  if (name == "-") {
    return GuardTerm{
        {top * -1, bottom}, "-" + textWithin(x, x.precedence < Precedence::Sign), Precedence::Sign};
  }
  if (isOneOf(name, {"abs", "Abs"})) return call("abs", {max(top, top * -1), bottom});
  const Size down = floorDiv(top, bottom);
  const Size up = ceilDiv(top, bottom);
  if (isOneOf(name, {"floor", "FloorToInt"})) return call("floor", {down});
  if (isOneOf(name, {"ceil", "ceiling", "CeilToInt"})) return call("ceil", {up});
  if (isOneOf(name, {"int", "sym_int", "trunc", "TruncToInt"})) {
    return call("int", {max(down, 0) + min(up, 0)});
  }
  return makeError("it uses {}()", name.str());
}

}  // namespace

llvm::ArrayRef<GuardOperator> guardOperators() {
  static const GuardOperator kOperators[] = {
      {"or", Precedence::Or, {"Or"}},
      {"and", Precedence::And, {"And"}},
      {"==", Precedence::Comparison, {"Equality", "Eq"}},
      {"!=", Precedence::Comparison, {"Unequality", "Ne"}},
      {"<=", Precedence::Comparison, {"LessThan"}},
      {">=", Precedence::Comparison, {"GreaterThan"}},
      {"<", Precedence::Comparison, {"StrictLessThan"}},
      {">", Precedence::Comparison, {"StrictGreaterThan"}},
      {"+", Precedence::Sum, {"Add"}},
      {"-", Precedence::Sum, {}},
      {"**", Precedence::Power, {"Pow", "PowByNatural"}},
      {"*", Precedence::Product, {"Mul"}},
      {"//", Precedence::Product, {"FloorDiv", "CleanDiv"}},
      {"/", Precedence::Product, {"IntTrueDiv", "FloatTrueDiv"}},
      {"%", Precedence::Product, {"Mod", "PythonMod"}}};
  return kOperators;
}

Result<GuardTerm> applyOperator(const GuardOperator& op, const GuardTerm& a, const GuardTerm& b) {
  const bool joinsTruths = op.precedence <= Precedence::And;
  if (a.isTruth != joinsTruths || b.isTruth != joinsTruths) {
    return makeError("'{}' mixes numbers and truths", op.spelling.str());
  }
  Ratio value = Q8C_TRY(evaluate(op, a.value, b.value));
  if (value.numerator.str().size() + value.denominator.str().size() > kMaxSizeLength) {
    return makeError("it is too long");
  }
  std::string text = fmt::format("{} {} {}", textWithin(a, a.precedence < op.precedence),
                                 op.spelling.str(), textWithin(b, b.precedence <= op.precedence));
  return GuardTerm{std::move(value), std::move(text), op.precedence,
                   op.precedence <= Precedence::Comparison,
                   asTestOfOne(op.spelling, a.value, b.value)};
}

Result<GuardTerm> applyFunction(StringRef name, llvm::ArrayRef<GuardTerm> args) {
  const GuardTerm& first = args[0];
  for (const GuardOperator& op : guardOperators()) {
    if (!llvm::is_contained(op.heads, name)) continue;
    GuardTerm result = first;
    for (const GuardTerm& arg : args.drop_front()) result = Q8C_TRY(applyOperator(op, result, arg));
    return result;
  }
  if (isOneOf(name, {"not", "Not", "sym_not"}) && args.size() == 1 && first.isTruth) {
    return GuardTerm{
        {first.value.numerator * -1 - 1}, "not (" + first.text + ")", Precedence::Not, true};
  }
  if (llvm::none_of(args, [](const GuardTerm& arg) { return arg.isTruth; })) {
    if (isOneOf(name, {"min", "Min", "sym_min"})) return applyExtreme(true, args);
    if (isOneOf(name, {"max", "Max", "sym_max"})) return applyExtreme(false, args);
    if (args.size() == 1) return applyToNumber(name, first);
  }
  return makeError("it uses {}()", name.str());
}

}  // namespace q8c::importer
