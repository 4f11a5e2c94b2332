#include "support/messages/formatting.h"

#include <fmt/format.h>

#include <algorithm>

namespace q8c {

std::string formatTable(const std::vector<TableRow>& rows, size_t textColumns) {
  std::vector<size_t> widths;
  for (const TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const TableRow& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += "  " + (i < textColumns ? row[i] + padding : padding + row[i]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string withPrefix(double count, std::string_view unit) {
  for (const std::string_view prefix : {"", "k", "M", "G"}) {
    if (count < 999.5) return fmt::format("{:.3g} {}{}", count, prefix, unit);
    count /= 1000;
  }
  return fmt::format("{:.1f} T{}", count, unit);
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string formatShare(int64_t part, int64_t whole) {
  if (part <= 0) return "0%";
  if (part >= whole) return "100%";
  const double percent = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  return fmt::format("{:.1f}%", std::clamp(percent, 0.1, 99.9));
}

}  // namespace q8c
