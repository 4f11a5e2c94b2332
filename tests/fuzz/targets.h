#pragma once

#include <span>
#include <string_view>

namespace q8c::fuzz {

/// Reads bytes as one kind of input and uses what they say. Any error will do, but not a crash.
struct Target {
  std::string_view name;
  /// Whether the input was accepted.
  bool (*run)(std::string_view bytes);
};

std::span<const Target> allTargets();

/// Null for an unknown name.
const Target* findTarget(std::string_view name);

}  // namespace q8c::fuzz
