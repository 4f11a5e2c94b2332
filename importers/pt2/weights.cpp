#include "importers/pt2/weights.h"

#include "support/json/reader.h"

namespace q8c::importer {
namespace {

std::string folderOf(const std::string& entry) { return entry.substr(0, entry.rfind('/') + 1); }

std::vector<int64_t> readSizes(const Json& list) {
  std::vector<int64_t> sizes;
  for (const Json& size : list.items()) sizes.push_back(size["as_int"].integer());
  return sizes;
}

SavedTensor loadRaw(const Json& config, const std::string& folder, StorageLoader& loader) {
  const Json meta = config["tensor_meta"];
  if (config["use_pickle"].flag() || !meta) return notPlainTensor();
  const StoredType type = Q8C_TRY(storedTypeOfCode(meta["dtype"].integer()));
  StoredTensor stored{.type = type,
                      .sizes = readSizes(meta["sizes"]),
                      .strides = readSizes(meta["strides"]),
                      .offset = meta["storage_offset"]["as_int"].integer()};
  if (isComplexCode(meta["dtype"].integer())) stored.splitComplex();
  return loader.load(folder + config["path_name"].text(), std::move(stored));
}

Result<SavedTensors> loadSubclass(const ZipArchive& archive, const std::string& entry) {
  return readInnerTensors(Q8C_TRY(ZipArchive::open(Q8C_TRY(archive.read(entry)))));
}

}  // namespace

Result<StoredType> storedTypeOfCode(int64_t code) {
  using enum StoredType;
  constexpr std::pair<int64_t, StoredType> kCodes[] = {
      {1, Uint8},    {2, Int8},    {3, Int16},    {4, Int32},   {5, Int64},
      {6, Float16},  {7, Float32}, {8, Float64},  {9, Float16}, {10, Float32},
      {11, Float64}, {12, Bool},   {13, Bfloat16}};
  for (const auto& [known, type] : kCodes) {
    if (known == code) return type;
  }
  return unknownTensorType(fmt::format("the dtype with code {}", code));
}

Result<Weights> readRawWeights(const ZipArchive& archive, const std::string& configEntry,
                               const std::string& byteOrderEntry) {
  const SharedBytes text = Q8C_TRY(archive.read(configEntry));
  const Json root = Q8C_TRY(Json::parse(text.bytes).within(configEntry));
  StorageLoader loader(archive, byteOrderEntry);
  Weights weights;
  for (const Json& config : root["config"].members()) {
    weights.emplace(config.key(), loadRaw(config, folderOf(configEntry), loader));
    if (config["use_pickle"].flag()) {
      const Result<SavedTensors> parts =
          loadSubclass(archive, folderOf(configEntry) + config["path_name"].text());
      for (const auto& [attribute, part] : parts.ok() ? *parts : SavedTensors())
        weights.emplace(nameOfInnerTensor(config.key(), attribute), part);
    }
    Q8C_TRY(root.status().within(configEntry));
  }
  return weights;
}

Result<Weights> readPickledWeights(const ZipArchive& archive, const std::string& entry) {
  const SharedBytes file = Q8C_TRY(archive.read(entry));
  if (file.bytes.empty()) return Weights();
  const ZipArchive saved = Q8C_TRY(ZipArchive::open(file).within(entry));
  const SavedTensors tensors = Q8C_TRY(readTorchSave(saved).within(entry));
  return Weights(tensors.begin(), tensors.end());
}

}  // namespace q8c::importer
