#include "importers/data/calls/label_table.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "importers/data/calls/label_files.h"
#include "importers/data/calls/name_column.h"
#include "support/text.h"

namespace q8c {
namespace {

constexpr size_t kMostColumns = 256;

/// pandas and NumPy write integers as floats, and some spreadsheets with a decimal comma.
std::optional<int64_t> parseIndex(std::string_view cell) {
  std::string text(cell);
  std::replace(text.begin(), text.end(), ',', '.');
  const std::optional<double> value = parseDouble(text);
  const bool mayBeThousands = text.ends_with(".000");
  if (!value || mayBeThousands || *value != std::floor(*value) || std::abs(*value) > kMaxElements)
    return std::nullopt;
  return static_cast<int64_t>(*value);
}

std::string_view cellOf(const CsvRow& row, size_t column) {
  return column < row.size() ? std::string_view(row[column]) : "";
}

/// A table, with one of its columns taken for the files' names.
class Reading {
 public:
  Reading(std::shared_ptr<const std::vector<CsvRow>> rows, size_t names,
          const std::vector<std::vector<FileNames::Key>>& keys)
      : rows_(std::move(rows)), names_(names) {
    const NameColumn column(*rows_, names);
    size_t first = rows_->size();
    for (const std::vector<FileNames::Key>& ofFile : keys) {
      NameColumn::Match match = column.find(ofFile);
      namesSubfolders_ = namesSubfolders_ || match.isBySubfolder;
      const std::vector<size_t>& found = rowsOfFile_.emplace_back(std::move(match.rows));
      if (found.empty()) continue;
      ++namedFiles_;
      first = std::min(first, found[0]);
      for (const size_t row : found)
        width_ = std::max(width_, std::min((*rows_)[row].size(), kMostColumns));
    }
    // Titles may stand above the header, and rows for other files below it.
    const auto isInteger = [](const std::string& cell) { return parseIndex(cell).has_value(); };
    for (size_t row = 0; row < first && namedFiles_ > 0; ++row) {
      const CsvRow& cells = (*rows_)[row];
      if (cells.size() > 1 && std::none_of(cells.begin(), cells.end(), isInteger)) header_ = cells;
      if (std::any_of(header_.begin(), header_.end(), isNameOfLabels)) break;
    }
  }

  [[nodiscard]] size_t namedFiles() const { return namedFiles_; }
  [[nodiscard]] bool namesSubfolders() const { return namesSubfolders_; }
  [[nodiscard]] bool isTitledAsLabels() const { return isNameOfLabels(cellOf(header_, names_)); }
  /// Where files are named by numbers, the second of two columns or row numbers may match too.
  [[nodiscard]] bool isUnlikely() const {
    return (width_ == 2 && names_ == 1) || (names_ == 0 && !header_.empty() && header_[0].empty());
  }

  [[nodiscard]] Result<std::vector<int64_t>> labelsOf(const std::vector<std::string>& files) const {
    for (size_t file = 0; file < files.size(); ++file) {
      if (!rowsOfFile_[file].empty()) continue;
      return makeError(
          "has no line for {}; a line holds a file's path or name, in UTF-8, and its class",
          files[file]);
    }
    const size_t column = Q8C_TRY(labelColumn());
    std::vector<int64_t> labels;
    for (size_t file = 0; file < files.size(); ++file) {
      for (const size_t row : rowsOfFile_[file]) {
        const CsvRow& cells = (*rows_)[row];
        const std::optional<int64_t> label = parseIndex(cellOf(cells, column));
        if (!label) {
          return makeError(
              "gives '{}' the label '{}', which is not the index of a class; number the classes as "
              "the model does",
              cells[names_], cellOf(cells, column));
        }
        if (labels.size() == file) labels.push_back(*label);
        if (labels[file] == *label) continue;
        return makeError("gives {} a second label, as '{}'; keep one line for it", files[file],
                         cells[names_]);
      }
    }
    return labels;
  }

 private:
  [[nodiscard]] bool holdsIntegers(size_t column) const {
    return std::any_of(rowsOfFile_.begin(), rowsOfFile_.end(),
                       [&](const std::vector<size_t>& rows) {
                         return parseIndex(cellOf((*rows_)[rows[0]], column)).has_value();
                       });
  }

  /// As the first column that pandas or a database writes.
  [[nodiscard]] bool numbersRows(size_t column) const {
    if (column != 0 || width_ < 3) return false;
    if (!header_.empty() && header_[0].empty()) return true;
    std::optional<int64_t> last;
    for (const CsvRow& row : *rows_) {
      const std::optional<int64_t> number = parseIndex(row[0]);
      if (!number) continue;
      if (last && *number <= *last) return false;
      last = number;
    }
    return true;
  }

  [[nodiscard]] std::string describe(size_t column) const {
    const std::string_view title = cellOf(header_, column);
    return title.empty() ? std::to_string(column + 1) : fmt::format("'{}'", title);
  }

  [[nodiscard]] Result<size_t> labelColumn() const {
    std::vector<size_t> titled;
    std::vector<size_t> titledIntegers;
    std::vector<size_t> integers;
    for (size_t column = 0; column < std::max(width_, std::min(header_.size(), kMostColumns));
         ++column) {
      if (column == names_) continue;
      const bool isTitled = isNameOfLabels(cellOf(header_, column));
      if (isTitled) titled.push_back(column);
      if (holdsIntegers(column) && (isTitled || !numbersRows(column)))
        (isTitled ? titledIntegers : integers).push_back(column);
    }
    if (titledIntegers.empty() && !titled.empty()) return titled[0];
    const std::vector<size_t>& found = titled.empty() ? integers : titledIntegers;
    if (found.size() == 1) return found[0];
    if (found.empty())
      return makeError(
          "has no column of integers; give each file's class as its index in the model's output");
    return makeError(
        "its columns {} and {} could both hold the classes; give the title 'label' to that one "
        "alone",
        describe(found[0]), describe(found[1]));
  }

  std::shared_ptr<const std::vector<CsvRow>> rows_;
  size_t names_;
  std::vector<std::vector<size_t>> rowsOfFile_;
  size_t namedFiles_ = 0;
  bool namesSubfolders_ = false;
  /// Of the files' rows.
  size_t width_ = 0;
  CsvRow header_;
};

/// The readings that name the most files, with the first delimiter that does.
std::vector<Reading> bestReadings(std::string_view text,
                                  const std::vector<std::vector<FileNames::Key>>& keys) {
  std::vector<Reading> best;
  for (const char delimiter : {',', ';', '\t', ' '}) {
    const size_t toBeat = best.empty() ? 0 : best[0].namedFiles();
    if (toBeat == keys.size()) break;
    const auto rows = std::make_shared<const std::vector<CsvRow>>(parseCsv(text, delimiter));
    size_t width = 0;
    for (const CsvRow& row : *rows) width = std::max(width, std::min(row.size(), kMostColumns));
    for (size_t column = 0; column < width; ++column) {
      Reading reading(rows, column, keys);
      if (reading.namedFiles() <= toBeat) continue;
      if (!best.empty() && reading.namedFiles() > best[0].namedFiles()) best.clear();
      if (best.empty() || reading.namedFiles() == best[0].namedFiles())
        best.push_back(std::move(reading));
    }
  }
  return best;
}

}  // namespace

Result<std::vector<int64_t>> labelsFromTable(std::string_view text,
                                             const std::vector<std::string>& files,
                                             const std::vector<std::string>& allFiles) {
  const FileNames names(allFiles);
  std::vector<std::vector<FileNames::Key>> keys;
  keys.reserve(files.size());
  for (const std::string& file : files) keys.push_back(names.keysOf(file));
  std::vector<Reading> readings = bestReadings(text, keys);
  if (readings.empty()) {
    return makeError(
        "has no line for {}, or for any other file; a line holds a file's path or name, in UTF-8, "
        "and its class",
        files[0]);
  }
  for (const auto isWorse :
       {&Reading::namesSubfolders, &Reading::isTitledAsLabels, &Reading::isUnlikely}) {
    const auto test = std::mem_fn(isWorse);
    if (!std::all_of(readings.begin(), readings.end(), test)) std::erase_if(readings, test);
  }
  std::vector<int64_t> labels = Q8C_TRY(readings[0].labelsOf(files));
  for (const Reading& other : std::span(readings).subspan(1)) {
    const Result<std::vector<int64_t>> rival = other.labelsOf(files);
    if (rival.ok() && *rival != labels)
      return makeError(
          "has several columns that could name the files; write the names with their suffix, as in "
          "{}",
          files[0]);
  }
  return labels;
}

}  // namespace q8c
