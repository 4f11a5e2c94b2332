#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// Defines an enum whose values print and parse as their own names in snake_case.
#define Q8C_NAMED_ENUM(Name, ...)                                                             \
  enum class Name : uint8_t { __VA_ARGS__ };                                                  \
  inline const std::vector<std::string>& enumNames(Name) {                                    \
    static const std::vector<std::string> names = ::q8c::detail::snakeCaseList(#__VA_ARGS__); \
    return names;                                                                             \
  }

#pragma GCC visibility push(default)

namespace q8c {

namespace detail {

/// "GeluTanh, zeroPoint" -> {"gelu_tanh", "zero_point"}.
std::vector<std::string> snakeCaseList(std::string_view identifiers);

}  // namespace detail

template <class Enum>
[[gnu::visibility("hidden")]] auto nameOf(Enum value) -> decltype(enumNames(value)[0]) {
  return enumNames(value)[static_cast<size_t>(value)];
}

template <class Enum>
[[gnu::visibility("hidden")]] std::optional<Enum> parseEnum(std::string_view name) {
  const std::vector<std::string>& names = enumNames(Enum{});
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace q8c

#pragma GCC visibility pop
