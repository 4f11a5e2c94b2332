#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "q8c/runtime/size.h"

// Pieces of JSON laid out a record per line, which keeps graphs and reports easy to read and diff.
namespace q8c::json {

std::string quoted(std::string_view text);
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

/// The value of a member of document(), an item per line.
std::string arrayOfLines(const std::vector<std::string>& items);
/// A whole file, a member per line.
std::string document(const std::vector<Member>& members);

}  // namespace q8c::json
