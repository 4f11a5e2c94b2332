#include "q8c/runtime/signature.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "support/text.h"

namespace q8c {
namespace {

Status checkKind(const Port& port, const TensorView& given) {
  if (given.dtype == port.type.dtype && given.dims.rank() == port.type.rank()) return {};
  return makeError("input '{}' is {}, but the model takes {}", port.name, given.type().str(),
                   port.type.str());
}

/// Solves for the symbols that first appear in this input.
Status solveSymbols(const Port& port, const Dims& dims, Bindings& bindings) {
  for (int axis = 0; axis < dims.rank(); ++axis) {
    const Size& size = port.type.shape[axis];
    const std::optional<Size::Linear> linear = size.asLinear();
    if (!linear || bindings.contains(linear->symbol)) continue;
    const Size::Range range = size.range();
    if (dims[axis] < range.min || dims[axis] > range.max) {
      return makeError(
          "input '{}' has size {} on axis {}, but the model was exported for {}; export it with a "
          "wider range",
          port.name, dims[axis], axis, detail::describeRange(range));
    }
    bindings[linear->symbol] =
        floorDiv(Size(dims[axis]) - linear->offset, linear->coefficient).value();
  }
  return {};
}

Status checkSizes(const Port& port, const Dims& dims, const Bindings& bindings) {
  for (int axis = 0; axis < dims.rank(); ++axis) {
    const Size& size = port.type.shape[axis];
    const Size expected = size.bind(bindings);
    if (expected == dims[axis]) continue;
    return makeError(
        "input '{}' has size {} on axis {}, but the model takes {}, so it must be {}{}", port.name,
        dims[axis], axis, port.type.str(), expected.str(),
        size.isConstant() ? "; to vary it, export the model with that axis dynamic" : "");
  }
  return {};
}

/// Whether one of the input's sizes decides a symbol of the condition.
bool concerns(const SizeCondition& condition, const Port& port) {
  return std::ranges::any_of(port.type.shape, [&](const Size& size) {
    const std::optional<Size::Linear> linear = size.asLinear();
    return linear && condition.margin.bind({{linear->symbol, 1}}) != condition.margin;
  });
}

Status checkCondition(const SizeCondition& condition, std::span<const Port> inputs,
                      const Bindings& bindings) {
  if (condition.margin.bind(bindings).range().max >= 0) return {};
  std::vector<std::string> shapes;
  for (const Port& port : inputs) {
    if (!concerns(condition, port)) continue;
    shapes.push_back(fmt::format("input '{}' has shape {}", port.name,
                                 toString(port.type.bind(bindings).shape)));
  }
  return makeError(
      "{}, but the model was exported for sizes with {}; give such sizes, or export it again with "
      "an example of these",
      joinWithCommas(shapes), condition.text);
}

}  // namespace

Status Port::check() const {
  Q8C_TRY(type.check());
  const std::optional<PortQuantization>& quantization = type.quantization;
  if (!quantization) return {};
  if (type.dtype != DType::Int8) return makeError("has a scale, but is {}", type.str());
  if (std::isfinite(quantization->scale) && quantization->scale > 0 &&
      std::in_range<int8_t>(quantization->zeroPoint)) {
    return {};
  }
  return makeError("needs a positive scale and an int8 zero point, not {} and {}",
                   quantization->scale, quantization->zeroPoint);
}

std::string detail::describeRange(Size::Range range) {
  if (range.max == kUnbounded) return fmt::format("at least {}", range.min);
  return fmt::format("{} to {}", range.min, range.max);
}

Status Signature::check() const {
  Q8C_TRY(detail::checkSymbols(symbols));
  std::set<std::string> decided;
  for (const Port& port : inputs) {
    Q8C_TRY(port.check().within(fmt::format("input '{}'", port.name)));
    for (const Size& size : port.type.shape) {
      if (const auto linear = size.asLinear()) decided.insert(linear->symbol);
    }
  }
  for (const Symbol& symbol : symbols) {
    if (symbol.dependsOnData && decided.contains(symbol.name))
      return makeError("'{}' depends on the data, so no input can have that size", symbol.name);
    if (!symbol.dependsOnData && !decided.contains(symbol.name)) {
      return makeError("no input has a size of the form a*{0} + b, so a call cannot decide '{0}'",
                       symbol.name);
    }
  }
  for (const auto& [input, output] : writtenInputs) {
    if (input >= inputs.size() || !mayBeEqual(inputs[input].type, outputs[output].type))
      return makeError("output '{}' does not fit the input that it replaces", outputs[output].name);
  }
  for (const SizeCondition& condition : conditions) {
    if (condition.margin.example() < 0) {
      return makeError("the examples of the sizes break the condition {}", condition.text);
    }
  }
  return {};
}

Result<Bindings> Signature::bind(std::span<const TensorView> given) const {
  if (given.size() != inputs.size()) {
    return makeError("the model takes {} inputs, not {}", inputs.size(), given.size());
  }
  Bindings bindings;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Q8C_TRY(checkKind(inputs[i], given[i]));
    Q8C_TRY(solveSymbols(inputs[i], given[i].dims, bindings));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    Q8C_TRY(checkSizes(inputs[i], given[i].dims, bindings));
  }
  for (const SizeCondition& condition : conditions) {
    Q8C_TRY(checkCondition(condition, inputs, bindings));
  }
  return bindings;
}

}  // namespace q8c
