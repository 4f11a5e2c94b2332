#include "importers/pt2/sympy.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <numeric>

namespace q8c::importer {
namespace {

constexpr int kMaxDepth = 64;
constexpr int64_t kMaxExponent = 8;

Result<Size> applyHead(llvm::StringRef head, const std::vector<Size>& args) {
  const auto fold = [&](Size (*combine)(const Size&, const Size&)) {
    return std::accumulate(args.begin() + 1, args.end(), args[0], combine);
  };
  if (head == "Add") return fold([](const Size& a, const Size& b) { return a + b; });
  if (head == "Mul") return fold([](const Size& a, const Size& b) { return a * b; });
  if (head == "Min") return fold(min);
  if (head == "Max") return fold(max);
  if (args.size() == 1 && (head == "Integer" || head == "Identity")) return args[0];
  if (args.size() == 2) {
    const Size& a = args[0];
    const Size& b = args[1];
    if (head == "FloorDiv" || head == "CleanDiv") return floorDiv(a, b);
    if (head == "CeilDiv") return floorDiv(a * -1, b) * -1;
    if (head == "Mod" || head == "PythonMod") return mod(a, b);
    if ((head == "Pow" || head == "PowByNatural") && b.isConstant() && b.value() >= 0 &&
        b.value() <= kMaxExponent) {
      Size power = 1;
      for (int64_t i = 0; i < b.value(); ++i) power = power * a;
      return power;
    }
  }
  return makeError("this use of {} is not integer arithmetic that q8c knows", head.str());
}

Result<Size> takeSymbol(llvm::StringRef& rest, std::span<const Symbol> symbols) {
  if (!rest.consume_front("'") || !rest.contains(')')) return makeError("expected a symbol's name");
  const llvm::StringRef name = rest.split('\'').first;
  rest = rest.split(')').second;
  for (const Symbol& symbol : symbols) {
    if (symbol.name == name) return Size(symbol);
  }
  return makeError("the sizes of the inputs do not decide '{}'", name.str());
}

Result<Size> takeExpression(llvm::StringRef& rest, std::span<const Symbol> symbols, int depth) {
  if (depth > kMaxDepth) return makeError("nested more than {} deep", kMaxDepth);
  rest = rest.ltrim();
  if (int64_t value = 0; !rest.consumeInteger(10, value)) return Size(value);
  const llvm::StringRef head = rest.take_while(llvm::isAlnum);
  rest = rest.drop_front(head.size());
  if (!rest.consume_front("(")) return makeError("expected '('");
  if (head == "Symbol") return takeSymbol(rest, symbols);
  std::vector<Size> args;
  do {
    args.push_back(Q8C_TRY(takeExpression(rest, symbols, depth + 1)));
  } while (rest.consume_front(","));
  if (!rest.consume_front(")")) return makeError("expected ')'");
  return applyHead(head, args);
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
  llvm::StringRef rest = text;
  Result<Size> size = takeExpression(rest, symbols, 0);
  if (size.ok() && !rest.empty()) size = makeError("unexpected '{}'", rest.str());
  if (size.ok()) return size;
  return size.error().within(fmt::format("size \"{}\"", text));
}

}  // namespace q8c::importer
