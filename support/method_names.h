#pragma once

#include <span>

#include "q8c/runtime/result.h"

namespace q8c {

/// The name of a model's only method, unless its archive has another for it.
inline constexpr std::string_view kDefaultMethod = "model";

/// The position of a method among those of a model or program. The only one needs no name.
Result<size_t> findMethod(std::span<const std::string> names, std::string_view name);

/// Places an error in its method, unless that is the only one of the `count`.
template <class T>
Result<T> withinMethod(Result<T> result, std::string_view name, size_t count) {
  if (count == 1 || result.ok()) return result;
  return result.error().within(fmt::format("method '{}'", name));
}

}  // namespace q8c
