#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "q8c/runtime/size.h"

// Pieces of JSON laid out a record per line, which keeps graphs and reports easy to read and diff.
namespace q8c::json {

std::string quoted(std::string_view text);
/// The shortest text that reads back the same; null unless it is finite.
std::string number(double value);
std::string number(float value);
/// A number, or an expression in quotes.
std::string size(const Size& size);
/// Each symbol's range and example, by name.
std::string symbols(const std::vector<Symbol>& symbols);

struct Member {
  std::string key;
  /// JSON text.
  std::string value;
};

/// On one line.
std::string array(const std::vector<std::string>& items);
std::string object(const std::vector<Member>& members);

/// An array of numbers or strings, on one line.
template <class Values>
std::string list(const Values& values) {
  std::vector<std::string> items;
  items.reserve(std::size(values));
  for (const auto& value : values) {
    using Value = std::decay_t<decltype(value)>;
    if constexpr (std::is_integral_v<Value>) {
      items.push_back(std::to_string(value));
    } else if constexpr (std::is_floating_point_v<Value>) {
      items.push_back(number(value));
    } else {
      items.push_back(json::quoted(value));
    }
  }
  return array(items);
}

/// The value of a member of document(), an item per line.
std::string arrayOfLines(const std::vector<std::string>& items);
/// A whole file, a member per line.
std::string document(const std::vector<Member>& members);

}  // namespace q8c::json
