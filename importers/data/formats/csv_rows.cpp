#include "importers/data/formats/csv_rows.h"

#include <csv.h>

#include <memory>

namespace q8c {
namespace {

void addCell(void* text, size_t size, void* rows) {
  static_cast<std::vector<CsvRow>*>(rows)->back().emplace_back(
      size > 0 ? static_cast<const char*>(text) : "", size);
}

void endRow(int /*terminator*/, void* state) {
  auto& rows = *static_cast<std::vector<CsvRow>*>(state);
  CsvRow& row = rows.back();
  while (!row.empty() && row.back().empty()) row.pop_back();
  if (!row.empty()) rows.emplace_back();
}

}  // namespace

std::vector<CsvRow> parseCsv(std::string_view text, char delimiter) {
  csv_parser parser{};
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
  std::vector<CsvRow> rows(1);
  // Unless it is strict, libcsv fails only for want of memory.
  if (csv_parse(&parser, text.data(), text.size(), addCell, endRow, &rows) != text.size())
    throw std::bad_alloc();
  csv_fini(&parser, addCell, endRow, &rows);
  rows.pop_back();
  return rows;
}

}  // namespace q8c
