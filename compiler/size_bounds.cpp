#include "compiler/size_bounds.h"

#include <llvm/ADT/STLExtras.h>

#include "support/messages/option_names.h"

namespace q8c {
namespace {

/// Those that the shape gives the symbols of an input.
Result<Bindings> sizesOfInput(const Node& input, const Ints& shape) {
  Bindings sizes;
  bool fits = std::ssize(shape) == input.rank();
  for (int axis = 0; fits && axis < input.rank(); ++axis) {
    const Size& size = input.shape()[axis];
    fits = shape[axis] >= size.range().min && shape[axis] <= size.range().max;
    if (const std::optional<Size::Linear> linear = size.asLinear(); fits && linear)
      sizes[linear->symbol] = (shape[axis] - linear->offset) / linear->coefficient;
  }
  if (fits) return sizes;
  return optionError("`max_shape` is not a shape that input '{}' of {} can have", input.name(),
                     input.type().str());
}

const Node* inputNamed(const Graph& graph, const std::string& name) {
  const Node* node = graph.find(name);
  return node && node->kind() == Node::Kind::Input ? node : nullptr;
}

/// As in "axis 0 of input 'x'".
std::string describeSymbol(const Graph& graph, const Symbol& symbol) {
  for (const Node* input : graph.inputs()) {
    for (int axis = 0; axis < input->rank(); ++axis) {
      if (input->shape()[axis] == Size(symbol))
        return fmt::format("axis {} of input '{}'", axis, input->name());
    }
  }
  return fmt::format("the size {}", symbol.name);
}

}  // namespace

Status checkMaxShapes(const Module& model, const MaxShapes& shapes) {
  for (const auto& [name, shape] : shapes) {
    bool isKnown = false;
    for (const Function& function : model.functions) {
      const Node* input = inputNamed(function.graph, name);
      if (input) Q8C_TRY(sizesOfInput(*input, shape));
      isKnown = isKnown || input;
    }
    if (!isKnown) return optionError("`max_shape` names '{}', which is no input", name);
  }
  return {};
}

std::vector<Symbol> boundSymbols(Graph& graph, const MaxShapes& shapes, const Bindings& seen) {
  constexpr int64_t kLeastBound = 16;
  Bindings chosen;
  for (const auto& [name, shape] : shapes) {
    const Node* input = inputNamed(graph, name);
    for (const auto& [symbol, size] : input ? sizesOfInput(*input, shape).take() : Bindings())
      chosen[symbol] = std::max(chosen[symbol], size);
  }
  std::vector<Symbol> symbols = graph.symbols;
  for (Symbol& symbol : symbols) {
    if (chosen.contains(symbol.name)) symbol.max = chosen[symbol.name];
    // Such a number need not be the size of anything, so it only has to stay clear of overflow.
    if (symbol.dependsOnData)
      symbol = {symbol.name, std::max<int64_t>(symbol.min, INT32_MIN),
                std::min<int64_t>(symbol.max, INT32_MAX), symbol.example, true};
    if (symbol.max != kUnbounded) continue;
    const int64_t bound = std::max({(Size(symbol.example) * 2).value(), kLeastBound,
                                    seen.contains(symbol.name) ? seen.at(symbol.name) : 0});
    graph.warnings.push_back(
        withOptions("{} has no maximum, so the program has memory for {}; export it with "
                    "torch.export.Dim(max=...), or pass `max_shape`",
                    describeSymbol(graph, symbol), bound));
    symbol.max = bound;
  }
  return symbols;
}

}  // namespace q8c
