#include "support/text.h"

#include <limits>
#include <locale>
#include <sstream>

namespace q8c {

std::string joinWithCommas(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) {
    if (&item != items.data()) text += ", ";
    text += item;
  }
  return text;
}

// Apple's library has no from_chars for floats.
std::optional<double> parseDouble(std::string_view text) {
  using Limits = std::numeric_limits<double>;
  if (text == "inf") return Limits::infinity();
  if (text == "-inf") return -Limits::infinity();
  if (text == "nan" || text == "-nan") return Limits::quiet_NaN();
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  double value = 0;
  if (!(stream >> std::noskipws >> value) || !stream.eof()) return std::nullopt;
  return value;
}

}  // namespace q8c
