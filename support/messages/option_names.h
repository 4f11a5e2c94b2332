#pragma once

#include <span>

#include "q8c/runtime/result.h"

// A message names an option as Python's keyword, in backquotes: `keep_float`, or `backend=cpu` with
// a value. A front end that calls its options otherwise says so once. Only the message's own words
// are respelled, and never the user's text among its arguments.
namespace q8c {

/// `value` may be empty.
using OptionSpelling = std::string (*)(std::string_view name, std::string_view value);

/// For the whole process.
void spellOptionsWith(OptionSpelling spelling);

std::string spellOption(std::string_view name, std::string_view value = {});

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
