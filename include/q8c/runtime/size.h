#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "q8c/runtime/result.h"

#pragma GCC visibility push(default)

namespace q8c {

constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

/// A size that each call decides, such as a batch or a sequence length.
struct Symbol {
  std::string name;
  int64_t min = 1;
  int64_t max = kUnbounded;
  /// Its value in the exported example: MACs are counted and benchmarks run at this size.
  int64_t example = 1;
  /// Whether a `size` op finds it during the call, as with the number of detections. Otherwise the
  /// sizes of the inputs decide it.
  bool dependsOnData = false;
};

namespace detail {

/// Checks that names are distinct identifiers and that 0 <= min <= example <= max. Data may also
/// give a negative number, such as an index from the end.
Status checkSymbols(std::span<const Symbol> symbols);

}  // namespace detail

class Real;

using Bindings = std::map<std::string, int64_t, std::less<>>;
using SymbolNames = std::set<std::string, std::less<>>;

/// An integer expression over symbols, kept as a canonical polynomial so that equal sizes
/// nearly always compare equal. Arithmetic saturates, and division by zero gives zero.
class Size {
 public:
  struct Range {
    int64_t min;
    int64_t max;
  };
  /// coefficient * symbol + offset.
  struct Linear {
    std::string symbol;
    int64_t coefficient;
    int64_t offset;
  };

  struct Operation;

  Size(int64_t value = 0) : constant_(value) {}
  explicit Size(const Symbol& symbol);

  /// Reads what str() writes: integers, symbols, + - *, parentheses and calls of functions.
  static Result<Size> parse(std::string_view text, std::span<const Symbol> symbols);

  [[nodiscard]] bool isConstant() const { return !terms_; }
  [[nodiscard]] int64_t value() const {
    assert(isConstant());
    return constant_;
  }
  [[nodiscard]] std::optional<Linear> asLinear() const;
  /// The last step in computing it. Empty for a constant, and for a symbol, whose name is str().
  [[nodiscard]] std::optional<Operation> lastOperation() const;

  /// Bounds that hold for all values of the symbols; they need not be tight.
  [[nodiscard]] Range range() const;
  /// Replaces the symbols that have a binding.
  [[nodiscard]] Size bind(const Bindings& bindings) const;
  /// The value with every symbol at its example.
  [[nodiscard]] int64_t example() const;
  [[nodiscard]] std::string str() const;
  [[nodiscard]] bool dependsOnData() const;
  void addSymbolsTo(SymbolNames& names) const;

  /// Equality of expressions. For equality of values, see provablyDiffer().
  bool operator==(const Size& other) const;

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b) { return a + b * -1; }
  friend Size floorDiv(const Size& a, const Size& b);
  friend Size min(const Size& a, const Size& b);
  friend Size max(const Size& a, const Size& b);

 private:
  struct Atom;
  struct Term;
  friend struct SizeAlgebra;

  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Size::Operation {
  enum class Kind : uint8_t { Add, Mul, FloorDiv, Min, Max, BitAnd, Pow, Floor, Round };
  Kind kind;
  Size lhs;
  Size rhs;
  /// The sole operand of Floor and Round.
  std::shared_ptr<const Real> real{};
};

Size operator+(const Size& a, const Size& b);
Size operator*(const Size& a, const Size& b);
Size floorDiv(const Size& a, const Size& b);
Size min(const Size& a, const Size& b);
Size max(const Size& a, const Size& b);
Size bitAnd(const Size& a, const Size& b);
/// A negative exponent gives zero.
Size raised(const Size& base, const Size& exponent);

/// For a positive divisor.
inline Size ceilDiv(const Size& a, const Size& b) { return floorDiv(a + b - 1, b); }
/// Takes the sign of the divisor, as in Python.
inline Size mod(const Size& a, const Size& b) { return a - floorDiv(a, b) * b; }

inline bool provablyLess(const Size& a, const Size& b) { return (b - a).range().min > 0; }
inline bool provablyDiffer(const Size& a, const Size& b) {
  return provablyLess(a, b) || provablyLess(b, a);
}

}  // namespace q8c

#pragma GCC visibility pop
