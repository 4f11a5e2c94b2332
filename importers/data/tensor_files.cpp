#include "importers/data/tensor_files.h"

#include "importers/data/npy.h"
#include "importers/data/safetensors.h"
#include "importers/data/zip_archive.h"
#include "runtime/limits.h"

namespace q8c {
namespace {

constexpr std::string_view kArraySuffix = ".npy";

Result<std::vector<NamedTensor>> decodeNpz(const SharedBytes& file,
                                           FunctionRef<bool(const std::string& name)> needed) {
  const ZipArchive archive = Q8C_TRY(ZipArchive::open(file));
  std::vector<NamedTensor> tensors;
  std::optional<Error> passedOver;
  for (const std::string& entry : archive.names()) {
    if (entry.ends_with("/data.pkl") || entry.ends_with("models/model.json"))
      return makeError("is a file of PyTorch's; save the tensors with numpy.savez or safetensors");
    const SharedBytes bytes = Q8C_TRY(archive.read(entry));
    const bool hasSuffix = suffixOf(entry) == kArraySuffix;
    if (!hasSuffix && !isNpy(bytes.bytes)) continue;
    const std::string name = entry.substr(0, entry.size() - (hasSuffix ? kArraySuffix.size() : 0));
    Result<Tensor> tensor = decodeNpy(bytes).within("array '" + name + "'");
    if (tensor.ok()) {
      tensors.push_back({name, tensor.take()});
    } else if (!needed || needed(name)) {
      return tensor.error();
    } else {
      passedOver = tensor.error();
    }
  }
  if (tensors.empty() && passedOver) return *passedOver;
  return tensors;
}

}  // namespace

Result<std::vector<NamedTensor>> decodeTensors(const SharedBytes& file,
                                               FunctionRef<bool(const std::string& name)> needed) {
  if (isNpy(file.bytes)) {
    Tensor tensor = Q8C_TRY(decodeNpy(file));
    return std::vector<NamedTensor>{{"arr_0", std::move(tensor)}};
  }
  if (isSafetensors(file.bytes)) return decodeSafetensors(file);
  if (ZipArchive::hasSignature(file.bytes)) return decodeNpz(file, needed);
  return makeError("is not an .npy, .npz or .safetensors file; save the arrays with numpy.savez");
}

Result<std::vector<NamedTensor>> readTensors(const std::string& path,
                                             FunctionRef<bool(const std::string& name)> needed) {
  const SharedBytes file = Q8C_TRY(mapFile(path));
  return withinLimits([&] { return decodeTensors(file, needed); }).within(path);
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
