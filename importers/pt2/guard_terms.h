#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <array>

#include "importers/python_numbers.h"

// The meaning and the readable text of the parts of a guard.
namespace q8c::importer {

/// Python's, from the loosest.
enum class Precedence : uint8_t {
  Or,
  And,
  Not,
  Comparison,
  BitOr,
  BitXor,
  BitAnd,
  Shift,
  Sum,
  Product,
  Sign,
  Power,
  Atom
};

/// A comparison that sets 1 apart from larger sizes: `size != 1`, `size > 1` or `size >= 2`.
struct TestOfOne {
  Size size;
  /// That of the same comparison, if it held for 1 too.
  Size relaxedMargin;
};

/// A number, or a truth. A truth's value is a margin: it holds unless that is negative.
struct GuardTerm {
  PythonNumber value;
  std::string text;
  Precedence precedence = Precedence::Atom;
  bool isTruth = false;
  std::optional<TestOfOne> testOfOne{};

  [[nodiscard]] const Size& margin() const { return std::get<Size>(value); }
};

struct GuardOperator {
  llvm::StringRef spelling;
  Precedence precedence;
  /// What SymPy calls it.
  std::array<llvm::StringRef, 3> heads;
  /// Unused by comparisons.
  BinaryFn fn = BinaryFn::Sub;
};

/// The infix operators. None comes after one that its spelling starts with.
llvm::ArrayRef<GuardOperator> guardOperators();

Result<GuardTerm> applyOperator(const GuardOperator& op, const GuardTerm& a, const GuardTerm& b);

/// `a if condition else b`.
Result<GuardTerm> applyChoice(const GuardTerm& a, const GuardTerm& condition, const GuardTerm& b);

/// An int or a float, as Python or SymPy writes it.
Result<GuardTerm> numberOf(llvm::StringRef word);

/// For Python's or SymPy's name of a function, without its module. "not" and "-" count as such.
Result<GuardTerm> applyFunction(llvm::StringRef name, llvm::ArrayRef<GuardTerm> args);

}  // namespace q8c::importer
