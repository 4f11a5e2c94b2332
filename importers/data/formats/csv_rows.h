#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace q8c {

using CsvRow = std::vector<std::string>;

/// The cells without their quotes and the blanks around them. Empty cells at the end of a row, with
/// which spreadsheets pad it, are dropped.
std::vector<CsvRow> parseCsv(std::string_view text, char delimiter);

}  // namespace q8c
