#include "support/messages/option_names.h"

#include <llvm/ADT/StringRef.h>

#include "support/method_names.h"

namespace q8c {
namespace {

std::string inBackticks(std::string_view name, std::string_view value) {
  return fmt::format("`{}{}{}`", name, value.empty() ? "" : "=", value);
}

OptionSpelling currentSpelling = inBackticks;

}  // namespace

void spellOptionsWith(OptionSpelling spelling) { currentSpelling = spelling; }

std::string spellOption(std::string_view name, std::string_view value) {
  return currentSpelling(name, value);
}

std::string detail::formatWithOptions(fmt::string_view format, fmt::format_args arguments) {
  std::string spelled;
  for (llvm::StringRef rest(format.data(), format.size()); !rest.empty();) {
    const auto [words, quote] = rest.split('`');
    const auto [option, after] = quote.split('`');
    spelled += words;
    const auto [name, value] = option.split('=');
    // A whole command, such as `q8c eval`, is no option.
    if (!name.empty())
      spelled += name.contains(' ') ? "`" + option.str() + "`" : spellOption(name, value);
    rest = after;
  }
  return fmt::vformat(spelled, arguments);
}

Result<size_t> chooseMethod(std::span<const std::string> names, std::string_view name) {
  Result<size_t> found = findMethod(names, name);
  return found.ok() || !name.empty() ? found
                                     : optionError("{} with `method`", found.error().message);
}

}  // namespace q8c
