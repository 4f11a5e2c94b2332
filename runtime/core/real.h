#pragma once

#include <memory>
#include <string>
#include <variant>

#include "q8c/runtime/names.h"
#include "q8c/runtime/size.h"
#include "support/private_export.h"

namespace q8c {

/// Mod takes the sign of the divisor, as in Python. Sqrt and Log2 have one operand.
Q8C_NAMED_ENUM(RealFn, Add, Sub, Mul, Div, Mod, Pow, Min, Max, Sqrt, Log2)

/// A Python float that depends on sizes alone. It is never rearranged, because each step rounds to
/// a double and the model sees that: int(90 * 0.7) is 62.
class Q8C_PRIVATE_EXPORT Real {
 public:
  struct Call;
  struct Range {
    double min;
    double max;
  };

  Real(double value = 0) : value_(value) {}
  explicit Real(const Size& integer);
  Real(RealFn fn, const Real& lhs, const Real& rhs = 0);

  // Just one of these is not null.
  [[nodiscard]] const double* constant() const { return std::get_if<double>(&value_); }
  [[nodiscard]] const Size* integer() const { return std::get_if<Size>(&value_); }
  [[nodiscard]] const Call* call() const;

  // As those of Size.
  [[nodiscard]] Range range() const;
  [[nodiscard]] Real bind(const Bindings& bindings) const;
  [[nodiscard]] double example() const;
  [[nodiscard]] bool dependsOnData() const;
  void addSymbolsTo(SymbolNames& names) const;
  /// As in "mul(0.7, float(n))".
  [[nodiscard]] std::string str() const;

 private:
  std::variant<double, Size, std::shared_ptr<const Call>> value_;
};

struct Real::Call {
  RealFn fn;
  Real lhs;
  Real rhs;
};

constexpr bool isUnary(RealFn fn) { return fn == RealFn::Sqrt || fn == RealFn::Log2; }

// These saturate, and take NaN for the lowest integer.
Q8C_PRIVATE_EXPORT Size roundDown(const Real& x);
/// Ties go to even.
Q8C_PRIVATE_EXPORT Size roundToNearest(const Real& x);

}  // namespace q8c
