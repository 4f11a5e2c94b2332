#include <cctype>
#include <charconv>

#include "q8c/runtime/size.h"
#include "runtime/core/real.h"
#include "support/limits.h"
#include "support/text.h"

namespace q8c {
namespace {

class SizeParser {
 public:
  SizeParser(std::string_view text, std::span<const Symbol> symbols)
      : rest_(text), symbols_(symbols) {}

  Result<Size> parseAll() {
    Size size = Q8C_TRY(parseSum(0));
    skipSpaces();
    if (!rest_.empty()) return makeError("unexpected '{}'", rest_);
    return size;
  }

 private:
  static constexpr int kMaxDepth = 64;

  void skipSpaces() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  }

  bool accept(char c) {
    skipSpaces();
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Status expect(char c) { return accept(c) ? Status() : makeError("expected '{}'", c); }

  std::string_view takeWord() {
    skipSpaces();
    size_t length = 0;
    while (length < rest_.size() &&
           (std::isalnum(static_cast<unsigned char>(rest_[length])) != 0 || rest_[length] == '_')) {
      ++length;
    }
    const std::string_view word = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return word;
  }

  Result<Size> parseSum(int depth) {
    Size sum = Q8C_TRY(parseProduct(depth));
    while (true) {
      const bool plus = accept('+');
      if (!plus && !accept('-')) return sum;
      const Size term = Q8C_TRY(parseProduct(depth));
      sum = plus ? sum + term : sum - term;
    }
  }

  Result<Size> parseProduct(int depth) {
    Size product = 1;
    do {
      const Size factor = Q8C_TRY(parseFactor(depth + 1));
      product = product * factor;
    } while (accept('*'));
    return product;
  }

  Result<Size> parseFactor(int depth) {
    if (depth > kMaxDepth) return makeError("nested more than {} deep", kMaxDepth);
    if (accept('-')) return Q8C_TRY(parseFactor(depth + 1)) * -1;
    if (accept('(')) {
      Size inner = Q8C_TRY(parseSum(depth));
      Q8C_TRY(expect(')'));
      return inner;
    }
    const std::string_view word = takeWord();
    if (word.empty()) return makeError("expected a number or a name");
    if (accept('(')) return parseCall(word, depth);
    int64_t value = 0;
    const auto [end, failure] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (failure == std::errc() && end == word.data() + word.size()) return Size(value);
    for (const Symbol& symbol : symbols_) {
      if (symbol.name == word) return Size(symbol);
    }
    return makeError("'{}' is not a declared size", word);
  }

  Result<Real> parseReal(int depth) {
    if (depth > kMaxDepth) return makeError("nested more than {} deep", kMaxDepth);
    skipSpaces();
    const std::string_view number = rest_.substr(0, rest_.find_first_of(" ,()"));
    if (const std::optional<double> value = parseDouble(number)) {
      rest_.remove_prefix(number.size());
      return Real(*value);
    }
    const std::string_view word = takeWord();
    const std::optional<RealFn> fn = parseEnum<RealFn>(word);
    if (!fn && word != "float") return makeError("expected a float, not '{}'", word);
    Q8C_TRY(expect('('));
    const Real a = fn ? Q8C_TRY(parseReal(depth + 1)) : Real(Q8C_TRY(parseSum(depth + 1)));
    Real b;
    if (fn && !isUnary(*fn)) {
      Q8C_TRY(expect(','));
      b = Q8C_TRY(parseReal(depth + 1));
    }
    Q8C_TRY(expect(')'));
    return fn ? Real(*fn, a, b) : a;
  }

  Result<Size> parseCall(std::string_view function, int depth) {
    if (function == "floor" || function == "round") {
      const Real x = Q8C_TRY(parseReal(depth + 1));
      Q8C_TRY(expect(')'));
      return function == "floor" ? roundDown(x) : roundToNearest(x);
    }
    const Size a = Q8C_TRY(parseSum(depth));
    Q8C_TRY(expect(','));
    const Size b = Q8C_TRY(parseSum(depth));
    Q8C_TRY(expect(')'));
    if (function == "floordiv") return floorDiv(a, b);
    if (function == "min") return min(a, b);
    if (function == "max") return max(a, b);
    if (function == "bitand") return bitAnd(a, b);
    if (function == "pow") return raised(a, b);
    return makeError(
        "unknown function '{}'; there are floordiv, min, max, bitand, pow, floor and round",
        function);
  }

  std::string_view rest_;
  std::span<const Symbol> symbols_;
};

}  // namespace

Result<Size> Size::parse(std::string_view text, std::span<const Symbol> symbols) {
  return withinLimits([&] { return SizeParser(text, symbols).parseAll(); })
      .within(fmt::format("size \"{:.200}\"", text));
}

}  // namespace q8c
