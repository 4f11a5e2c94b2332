#include "q8c/runtime/names.h"

namespace q8c {

std::vector<std::string> detail::snakeCaseList(std::string_view identifiers) {
  std::vector<std::string> names(1);
  for (const char c : identifiers) {
    if (c == ',') {
      names.emplace_back();
    } else if (c >= 'A' && c <= 'Z') {
      if (!names.back().empty()) names.back() += '_';
      names.back() += static_cast<char>(c - 'A' + 'a');
    } else if (c != ' ') {
      names.back() += c;
    }
  }
  return names;
}

}  // namespace q8c
