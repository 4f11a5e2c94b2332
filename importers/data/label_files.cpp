#include "importers/data/label_files.h"

#include <cctype>
#include <charconv>
#include <cmath>

#include "importers/data/tensor_files.h"
#include "importers/data/text_file.h"

namespace q8c {
namespace {

std::string_view trimmed(std::string_view field) {
  constexpr std::string_view kAround = " \t\r\"";
  field.remove_prefix(std::min(field.find_first_not_of(kAround), field.size()));
  return field.substr(0, field.find_last_not_of(kAround) + 1);
}

std::optional<int64_t> parseIndex(std::string_view text) {
  int64_t index = 0;
  const auto [stop, failure] = std::from_chars(text.data(), text.data() + text.size(), index);
  // pandas writes a column with gaps as floats.
  const std::string_view rest = text.substr(stop - text.data());
  if (failure != std::errc() || !(rest.empty() || rest == ".0")) return std::nullopt;
  return index;
}

}  // namespace

Result<Tensor> readLabelArray(const std::string& path) {
  const std::vector<NamedTensor> arrays = Q8C_TRY(readTensors(path));
  if (arrays.size() != 1) {
    return makeError("{}: holds {} arrays; save the labels alone, with numpy.save", path,
                     arrays.size());
  }
  return toLabels(arrays[0].tensor).within(path);
}

Result<Tensor> toLabels(const TensorView& array) {
  Tensor labels(DType::Int64, array.dims);
  for (int64_t i = 0; i < array.elements(); ++i) {
    const double value = array.valueAt(i);
    if (value != std::floor(value) || std::abs(value) > kMaxElements) {
      return makeError("holds {:g}, which is not the index of a class", value);
    }
    labels.mutableValues<int64_t>()[i] = static_cast<int64_t>(value);
  }
  return labels;
}

Result<std::map<std::string, int64_t>> readLabelTable(const std::string& path) {
  const SharedBytes file = Q8C_TRY(readText(path));
  std::string_view text = file.bytes;
  std::map<std::string, int64_t> table;
  // pandas writes its row numbers as a first column without a title.
  const bool numbersRows = text.find_first_of(",;\t") == 0 && text.size() > 1 &&
                           std::isalpha(static_cast<unsigned char>(text[1])) != 0;
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    if (numbersRows) line.remove_prefix(line.find_first_of(",;\t") + 1);
    // Spreadsheets pad their rows with empty cells.
    line = line.substr(0, line.find_last_not_of(" ,;\t") + 1);
    if (trimmed(line).empty()) continue;
    const size_t comma = line.find_last_of(",;\t");
    const bool hasComma = comma != std::string_view::npos;
    const auto index = hasComma ? parseIndex(trimmed(line.substr(comma + 1))) : std::nullopt;
    // A file without a label is an error, so taking a line for a header hides nothing.
    if (!index && table.empty()) continue;
    if (!index) return makeError("{}: line {} is not of the form name,index", path, number);
    const auto [entry, isNew] = table.emplace(trimmed(line.substr(0, comma)), *index);
    if (!isNew && entry->second != *index) {
      return makeError("{}: line {} gives '{}' a second label", path, number, entry->first);
    }
  }
  if (table.empty()) return makeError("{}: has no line of the form name,index", path);
  return table;
}

}  // namespace q8c
