#include "importers/data/formats/tensor_files.h"

#include "importers/data/formats/npy.h"
#include "importers/data/formats/safetensors.h"
#include "importers/data/formats/saved_records.h"
#include "importers/data/formats/torch_save.h"
#include "support/limits.h"

namespace q8c {
namespace {

constexpr std::string_view kArraySuffix = ".npy";

/// A pickle of protocol 2 that starts with PyTorch's magic number.
constexpr std::string_view kOldTorchSave = "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46";
/// With more inputs than one, a list of tensors is one record.
constexpr size_t kAnyNumber = SIZE_MAX;

Result<Record> decodeNpz(const ZipArchive& archive) {
  Record record;
  for (const std::string& entry : archive.names()) {
    const SharedBytes bytes = Q8C_TRY(archive.read(entry));
    const bool hasSuffix = suffixOf(entry) == kArraySuffix;
    if (!hasSuffix && !isNpy(bytes.bytes)) continue;
    const std::string name = entry.substr(0, entry.size() - (hasSuffix ? kArraySuffix.size() : 0));
    record.add(name, decodeNpy(bytes));
  }
  return record;
}

bool isModel(const ZipArchive& archive) {
  return std::any_of(archive.names().begin(), archive.names().end(), [](const std::string& entry) {
    return entry.ends_with("models/model.json") ||
           entry.ends_with("serialized_exported_program.json") || entry.ends_with("/constants.pkl");
  });
}

Result<std::vector<Record>> decodeRecords(const SharedBytes& file, size_t inputs) {
  if (isNpy(file.bytes)) {
    auto array = Q8C_TRY(decodeNpy(file));
    return std::vector{Record{{{"arr_0", std::move(array)}}}};
  }
  if (isSafetensors(file.bytes)) return std::vector{Record{Q8C_TRY(decodeSafetensors(file))}};
  if (file.bytes.starts_with(kOldTorchSave))
    return makeError("has the format of PyTorch before 1.6; load it, and torch.save() it again");
  if (!ZipArchive::hasSignature(file.bytes)) {
    return makeError(
        "is not an .npy, .npz or .safetensors file, nor one of torch.save(); save the arrays with "
        "numpy.savez");
  }
  const ZipArchive archive = Q8C_TRY(ZipArchive::open(file));
  if (isModel(archive)) return makeError("is a model, and not data; give a file of tensors");
  if (importer::isTorchSave(archive)) return readSavedRecords(archive, inputs);
  return std::vector{Q8C_TRY(decodeNpz(archive))};
}

}  // namespace

void Record::add(const std::string& name, const Result<Tensor>& array) {
  if (array.ok()) {
    arrays.push_back({name, *array});
  } else {
    unreadable.emplace_back(name, array.error().within("array '" + name + "'"));
  }
}

Result<std::vector<Record>> readRecords(const std::string& path, size_t inputs) {
  const SharedBytes file = Q8C_TRY(mapFile(path));
  return withinLimits([&] { return decodeRecords(file, inputs); }).within(path);
}

Result<std::vector<NamedTensor>> decodeTensors(const SharedBytes& file) {
  std::vector<Record> records = Q8C_TRY(decodeRecords(file, kAnyNumber));
  if (records.size() > 1) return makeError("holds a list of samples; save a dict of tensors");
  if (!records[0].unreadable.empty()) return records[0].unreadable[0].second;
  return std::move(records[0].arrays);
}

Result<std::vector<NamedTensor>> readTensors(const std::string& path) {
  const SharedBytes file = Q8C_TRY(mapFile(path));
  return withinLimits([&] { return decodeTensors(file); }).within(path);
}

Result<std::vector<NamedTensor>> copyTensors(const std::string& path) {
  const SharedBytes file = Q8C_TRY(copyOfFile(path));
  return withinLimits([&] { return decodeTensors(file); }).within(path);
}

Result<std::string> encodeNpz(const std::vector<NamedTensor>& tensors) {
  std::vector<ZipEntry> entries;
  entries.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) {
    entries.push_back({name + std::string(kArraySuffix), encodeNpy(tensor)});
  }
  return encodeZip(entries);
}

Status writeNpz(const std::string& path, const std::vector<NamedTensor>& tensors) {
  return writeFile(path, Q8C_TRY(encodeNpz(tensors).within(path)));
}

}  // namespace q8c
