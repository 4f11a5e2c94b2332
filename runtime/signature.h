#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/tensor.h"

namespace q8c {

/// A named input or output.
struct Port {
  std::string name;
  TensorType type;
};

/// What a graph or program takes and gives.
struct Signature {
  std::vector<Symbol> symbols;
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  /// Checks the types, and that the inputs' sizes decide every symbol.
  [[nodiscard]] Status check() const;

  /// The symbols' values for one call. Reads only types and sizes; an error names the input,
  /// the axis and the range that it allows.
  [[nodiscard]] Result<Bindings> bind(std::span<const TensorView> given) const;
};

/// As in "1 to 64" or "at least 1".
std::string describeRange(Size::Range range);

}  // namespace q8c
