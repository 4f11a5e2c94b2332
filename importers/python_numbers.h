#pragma once

#include "q8c/runtime/ops/elementwise.h"
#include "runtime/core/real.h"

// Python's arithmetic on numbers that depend on sizes alone, in guards and in graphs.
namespace q8c::importer {

/// An int or a float.
using PythonNumber = std::variant<Size, Real>;

Real asReal(const PythonNumber& x);

/// Empty where Python has no such operator, as for a shift of floats.
std::optional<PythonNumber> compute(BinaryFn fn, const PythonNumber& a, const PythonNumber& b);

/// A size that is negative unless the comparison holds.
Size marginOf(CompareFn fn, const PythonNumber& a, const PythonNumber& b);

/// For Floor, Ceil, Trunc and Round. It gives integer arithmetic where that is provably the same,
/// since more is then known of the size, and every back end can compute it.
Size toInteger(UnaryFn fn, const PythonNumber& x);

/// `a` unless the margin is negative.
inline Size choose(const Size& margin, const Size& a, const Size& b) {
  return b + min(max(margin + 1, 0), 1) * (a - b);
}

}  // namespace q8c::importer
