#include "importers/pt2/sympy.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include "importers/pt2/guard_terms.h"

namespace q8c::importer {
namespace {

constexpr int kMaxDepth = 64;

/// Also skips the call's other arguments.
Result<llvm::StringRef> takeQuoted(llvm::StringRef& rest) {
  if (!rest.consume_front("'") || !rest.contains(')')) return makeError("expected a quoted word");
  const llvm::StringRef word = rest.split('\'').first;
  rest = rest.split(')').second;
  return word;
}

Result<GuardTerm> symbolNamed(llvm::StringRef name, std::span<const Symbol> symbols) {
  for (const Symbol& symbol : symbols) {
    if (symbol.name == name) return GuardTerm{Size(symbol), ""};
  }
  return makeError("the sizes of the inputs do not decide '{}'", name.str());
}

Result<GuardTerm> takeExpression(llvm::StringRef& rest, std::span<const Symbol> symbols,
                                 int depth) {
  if (depth > kMaxDepth) return makeError("nested more than {} deep", kMaxDepth);
  rest = rest.ltrim();
  if (int64_t value = 0; !rest.consumeInteger(10, value)) return GuardTerm{Size(value), ""};
  const llvm::StringRef head = rest.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
  rest = rest.drop_front(head.size());
  if (!rest.consume_front("(")) return makeError("expected '('");
  if (head == "Symbol") return symbolNamed(Q8C_TRY(takeQuoted(rest)), symbols);
  if (head == "Float") return numberOf(Q8C_TRY(takeQuoted(rest)));
  std::vector<GuardTerm> args;
  do {
    args.push_back(Q8C_TRY(takeExpression(rest, symbols, depth + 1)));
  } while (rest.consume_front(","));
  if (!rest.consume_front(")")) return makeError("expected ')'");
  return applyFunction(head, args);
}

Result<Size> readSympySize(llvm::StringRef text, std::span<const Symbol> symbols) {
  const GuardTerm term = Q8C_TRY(takeExpression(text, symbols, 0));
  if (!text.empty()) return makeError("unexpected '{}'", text.str());
  if (term.isTruth || !std::holds_alternative<Size>(term.value))
    return makeError("it is no integer");
  return std::get<Size>(term.value);
}

}  // namespace

std::vector<std::string> symbolsInSympy(std::string_view text) {
  std::vector<std::string> names;
  llvm::StringRef rest = text;
  while (!(rest = rest.split("Symbol('").second).empty()) {
    names.push_back(rest.split('\'').first.str());
  }
  return names;
}

Result<Size> parseSympy(std::string_view text, std::span<const Symbol> symbols) {
  return readSympySize(text, symbols).within(fmt::format("size \"{}\"", text));
}

}  // namespace q8c::importer
