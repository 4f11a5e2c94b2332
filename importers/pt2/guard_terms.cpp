#include "importers/pt2/guard_terms.h"

#include <llvm/ADT/STLExtras.h>

#include "support/text.h"

namespace q8c::importer {
namespace {

using llvm::StringRef;

/// Remainders and products multiply the length of a size, which nesting would make exponential.
constexpr size_t kMaxSizeLength = 4000;

bool isOneOf(StringRef name, std::initializer_list<StringRef> names) {
  return llvm::is_contained(names, name);
}

std::string textWithin(const GuardTerm& term, bool needsParentheses) {
  return needsParentheses ? "(" + term.text + ")" : term.text;
}

Size compare(StringRef spelling, const PythonNumber& a, const PythonNumber& b) {
  if (spelling == "==") return marginOf(CompareFn::Equal, a, b);
  if (spelling == "!=") return marginOf(CompareFn::NotEqual, a, b);
  const CompareFn fn = spelling.size() == 1 ? CompareFn::Less : CompareFn::LessEqual;
  return spelling[0] == '<' ? marginOf(fn, a, b) : marginOf(fn, b, a);
}

std::optional<TestOfOne> asTestOfOne(StringRef spelling, const GuardTerm& a, const GuardTerm& b) {
  const auto* size = std::get_if<Size>(&a.value);
  const auto* bound = std::get_if<Size>(&b.value);
  if (!isOneOf(spelling, {"!=", ">", ">="}) || !size || !bound ||
      *bound != (spelling == ">=" ? 2 : 1)) {
    return std::nullopt;
  }
  return TestOfOne{*size, spelling == "!=" ? 0 : *size - 1};
}

GuardTerm applyExtreme(BinaryFn fn, llvm::ArrayRef<GuardTerm> args) {
  PythonNumber best = args[0].value;
  std::vector<std::string> texts{args[0].text};
  for (const GuardTerm& arg : args.drop_front()) {
    best = *compute(fn, best, arg.value);
    texts.push_back(arg.text);
  }
  return {best, fmt::format("{}({})", nameOf(fn), joinWithCommas(texts))};
}

Result<GuardTerm> applyToNumber(StringRef name, const GuardTerm& x) {
  const auto call = [&](std::string_view shown, PythonNumber value) {
    return GuardTerm{std::move(value), fmt::format("{}({})", shown, x.text)};
  };
  if (isOneOf(name, {"Integer", "Identity", "+"})) return x;
  if (isOneOf(name, {"float", "sym_float", "ToFloat"}))
    return GuardTerm{asReal(x.value), x.text, x.precedence};
  const auto negated = [&] { return *compute(BinaryFn::Sub, Size(0), x.value); };
  if (name == "-")
    return GuardTerm{negated(), "-" + textWithin(x, x.precedence < Precedence::Sign),
                     Precedence::Sign};
  if (isOneOf(name, {"abs", "Abs"}))
    return call("abs", *compute(BinaryFn::Max, x.value, negated()));
  if (isOneOf(name, {"sqrt", "_sym_sqrt", "sym_sqrt", "OpaqueUnaryFn_sqrt"}))
    return call("sqrt", Real(RealFn::Sqrt, asReal(x.value)));
  if (isOneOf(name, {"log2", "_sym_log2", "OpaqueUnaryFn_log2"}))
    return call("log2", Real(RealFn::Log2, asReal(x.value)));
  if (isOneOf(name, {"floor", "FloorToInt"}))
    return call("floor", toInteger(UnaryFn::Floor, x.value));
  if (isOneOf(name, {"ceil", "ceiling", "CeilToInt"}))
    return call("ceil", toInteger(UnaryFn::Ceil, x.value));
  if (isOneOf(name, {"int", "sym_int", "trunc", "TruncToInt"}))
    return call("int", toInteger(UnaryFn::Trunc, x.value));
  if (isOneOf(name, {"round", "RoundToInt"}))
    return call("round", toInteger(UnaryFn::Round, x.value));
  return makeError("it uses {}()", name.str());
}

}  // namespace

llvm::ArrayRef<GuardOperator> guardOperators() {
  static const GuardOperator kOperators[] = {
      {"or", Precedence::Or, {"Or"}, BinaryFn::Max},
      {"and", Precedence::And, {"And"}, BinaryFn::Min},
      {"<<", Precedence::Shift, {"LShift"}, BinaryFn::ShiftLeft},
      {">>", Precedence::Shift, {"RShift"}, BinaryFn::ShiftRight},
      {"==", Precedence::Comparison, {"Equality", "Eq"}},
      {"!=", Precedence::Comparison, {"Unequality", "Ne"}},
      {"<=", Precedence::Comparison, {"LessThan"}},
      {">=", Precedence::Comparison, {"GreaterThan"}},
      {"<", Precedence::Comparison, {"StrictLessThan"}},
      {">", Precedence::Comparison, {"StrictGreaterThan"}},
      {"|", Precedence::BitOr, {"BitwiseFn_bitwise_or"}, BinaryFn::Or},
      {"^", Precedence::BitXor, {"BitwiseFn_bitwise_xor"}, BinaryFn::Xor},
      {"&", Precedence::BitAnd, {"BitwiseFn_bitwise_and"}, BinaryFn::And},
      {"+", Precedence::Sum, {"Add"}, BinaryFn::Add},
      {"-", Precedence::Sum, {}, BinaryFn::Sub},
      {"**", Precedence::Power, {"Pow", "PowByNatural", "FloatPow"}, BinaryFn::Pow},
      {"*", Precedence::Product, {"Mul"}, BinaryFn::Mul},
      {"//", Precedence::Product, {"FloorDiv", "CleanDiv"}, BinaryFn::FloorDiv},
      {"/", Precedence::Product, {"IntTrueDiv", "FloatTrueDiv", "Rational"}, BinaryFn::Div},
      {"%", Precedence::Product, {"Mod", "PythonMod"}, BinaryFn::Remainder}};
  return kOperators;
}

Result<GuardTerm> applyOperator(const GuardOperator& op, const GuardTerm& a, const GuardTerm& b) {
  const bool joinsTruths = op.precedence <= Precedence::And;
  if (a.isTruth != joinsTruths || b.isTruth != joinsTruths) {
    return makeError("'{}' mixes numbers and truths", op.spelling.str());
  }
  const std::optional<PythonNumber> value = op.precedence == Precedence::Comparison
                                                ? compare(op.spelling, a.value, b.value)
                                                : compute(op.fn, a.value, b.value);
  if (!value) return makeError("'{}' is given a float", op.spelling.str());
  if (std::visit([](const auto& x) { return x.str().size(); }, *value) > kMaxSizeLength)
    return makeError("it is too long");
  std::string text = fmt::format("{} {} {}", textWithin(a, a.precedence < op.precedence),
                                 op.spelling.str(), textWithin(b, b.precedence <= op.precedence));
  return GuardTerm{*value, std::move(text), op.precedence, op.precedence <= Precedence::Comparison,
                   asTestOfOne(op.spelling, a, b)};
}

Result<GuardTerm> applyChoice(const GuardTerm& a, const GuardTerm& condition, const GuardTerm& b) {
  const auto* first = std::get_if<Size>(&a.value);
  const auto* second = std::get_if<Size>(&b.value);
  if (!condition.isTruth || a.isTruth != b.isTruth || !first || !second)
    return makeError("it chooses between values that are not both integers, or both truths");
  return GuardTerm{choose(condition.margin(), *first, *second),
                   fmt::format("({} if {} else {})", a.text, condition.text, b.text),
                   Precedence::Atom, a.isTruth};
}

Result<GuardTerm> numberOf(StringRef word) {
  if (int64_t integer = 0; !word.getAsInteger(10, integer))
    return GuardTerm{Size(integer), word.str()};
  double real = 0;
  if (word.getAsDouble(real)) return makeError("it uses the number {}", word.str());
  return GuardTerm{Real(real), fmt::format("{}", real)};
}

Result<GuardTerm> applyFunction(StringRef name, llvm::ArrayRef<GuardTerm> args) {
  const GuardTerm& first = args[0];
  for (const GuardOperator& op : guardOperators()) {
    if (name.empty() || !llvm::is_contained(op.heads, name)) continue;
    GuardTerm result = first;
    for (const GuardTerm& arg : args.drop_front()) result = Q8C_TRY(applyOperator(op, result, arg));
    return result;
  }
  if (isOneOf(name, {"not", "Not", "sym_not"}) && args.size() == 1 && first.isTruth)
    return GuardTerm{first.margin() * -1 - 1, "not (" + first.text + ")", Precedence::Not, true};
  if (name == "sym_ite" && args.size() == 3) return applyChoice(args[1], first, args[2]);
  if (llvm::none_of(args, [](const GuardTerm& arg) { return arg.isTruth; })) {
    if (isOneOf(name, {"min", "Min", "sym_min"})) return applyExtreme(BinaryFn::Min, args);
    if (isOneOf(name, {"max", "Max", "sym_max"})) return applyExtreme(BinaryFn::Max, args);
    if (name == "CeilDiv" && args.size() == 2)
      return applyToNumber("ceil", Q8C_TRY(applyFunction("IntTrueDiv", args)));
    if (args.size() == 1) return applyToNumber(name, first);
  }
  return makeError("it uses {}()", name.str());
}

}  // namespace q8c::importer
