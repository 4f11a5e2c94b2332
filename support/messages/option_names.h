#pragma once

#include <span>

#include "q8c/runtime/result.h"
#include "support/private_export.h"

// A message names an option by its keyword, in backquotes: `keep_float`, or `backend=cpu` with a
// value as the command takes it. It comes out as C++ would write it, unless another front end has
// said otherwise. Only the message's own words are respelled, and never the user's text among its
// arguments.
namespace q8c {

/// `value` may be empty. For an option that may be repeated, it has a line for each.
using OptionSpelling = std::string (*)(std::string_view name, std::string_view value);

/// For the whole process.
void spellOptionsWith(OptionSpelling spelling);
Q8C_PRIVATE_EXPORT void spellOptionsForPython();

std::string spellOption(std::string_view name, std::string_view value = {});

/// A report stores "why; remedy" with the options in backquotes, so that every front end writes the
/// same bytes. This gives it in the terms of the one that shows it.
std::string withSpelledRemedy(std::string_view reason);

namespace detail {
std::string formatWithOptions(fmt::string_view format, fmt::format_args arguments);
}

template <class... Args>
std::string withOptions(fmt::format_string<const Args&...> format, const Args&... args) {
  return detail::formatWithOptions(format, fmt::make_format_args(args...));
}

template <class... Args>
Error optionError(fmt::format_string<const Args&...> format, const Args&... args) {
  return {withOptions<Args...>(format, args...)};
}

/// findMethod() for the value of the option `method`.
Result<size_t> chooseMethod(std::span<const std::string> names, std::string_view name);

}  // namespace q8c
