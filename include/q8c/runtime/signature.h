#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "q8c/runtime/tensor.h"

#pragma GCC visibility push(default)

namespace q8c {

/// An int8 element q of a port stands for (q - zeroPoint) * scale.
struct PortQuantization {
  float scale = 1;
  int32_t zeroPoint = 0;

  bool operator==(const PortQuantization&) const = default;
};

struct PortType : TensorType {
  PortType() = default;
  PortType(DType elements, Shape sizes) : TensorType{elements, std::move(sizes)} {}
  PortType(TensorType tensor, std::optional<PortQuantization> parameters = {})
      : TensorType(std::move(tensor)), quantization(parameters) {}

  /// Set where a program has int8 in place of the model's float32.
  std::optional<PortQuantization> quantization;
};

/// A named input or output.
struct Port {
  std::string name;
  PortType type;

  [[nodiscard]] Status check() const;
};

/// What the model assumes of its inputs' sizes, beyond their ranges.
struct SizeCondition {
  /// The condition holds unless this is negative.
  Size margin;
  /// As in "x.shape[1] % 2 == 0".
  std::string text;
};

/// An output that holds what the model writes to one of its inputs, such as a cache. Inputs are
/// never changed, so the caller passes this output as that input of the next call.
struct WrittenInput {
  size_t input;
  size_t output;
};

/// What a graph or program takes and gives.
struct Signature {
  std::vector<Symbol> symbols;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<SizeCondition> conditions{};
  std::vector<WrittenInput> writtenInputs{};

  /// Checks the ports, that the inputs' sizes decide every symbol that the data does not, and
  /// that the symbols' examples meet the conditions.
  [[nodiscard]] Status check() const;

  /// The symbols' values for one call. Reads only types and sizes; an error names the input,
  /// the axis and the range that it allows, or the condition that the sizes break.
  [[nodiscard]] Result<Bindings> bind(std::span<const TensorView> given) const;
};

namespace detail {

/// As in "1 to 64" or "at least 1".
std::string describeRange(Size::Range range);

}  // namespace detail
}  // namespace q8c

#pragma GCC visibility pop
