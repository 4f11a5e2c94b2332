#include "importers/size_text.h"

#include <llvm/ADT/StringExtras.h>

namespace q8c::importer {
namespace {

std::string spell(llvm::StringRef word, std::span<const Port> inputs) {
  for (const Port& input : inputs) {
    for (int axis = 0; axis < input.type.rank(); ++axis) {
      const std::optional<Size::Linear> linear = input.type.shape[axis].asLinear();
      if (!linear || linear->symbol != word) continue;
      std::string text = fmt::format("{}.shape[{}]", input.name, axis);
      if (linear->offset != 0) {
        text = fmt::format("({} {} {})", text, linear->offset < 0 ? '+' : '-',
                           std::abs(linear->offset));
      }
      return linear->coefficient == 1 ? text : fmt::format("({} // {})", text, linear->coefficient);
    }
  }
  return word.str();
}

}  // namespace

std::string inTermsOfInputs(const Size& size, std::span<const Port> inputs) {
  const auto isInWord = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  const std::string symbolic = size.str();
  std::string text;
  for (llvm::StringRef rest = symbolic; !rest.empty();) {
    const llvm::StringRef word = rest.take_while(isInWord);
    const llvm::StringRef gap = rest.drop_front(word.size()).take_until(isInWord);
    text += spell(word, inputs) + gap.str();
    rest = rest.drop_front(word.size() + gap.size());
  }
  return text;
}

}  // namespace q8c::importer
