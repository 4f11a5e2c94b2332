#include "importers/data/tensor_files.h"

#include "importers/data/npy.h"
#include "importers/data/safetensors.h"
#include "importers/data/zip_archive.h"

namespace q8c {
namespace {

constexpr std::string_view kArraySuffix = ".npy";

Result<std::vector<NamedTensor>> decodeNpz(const SharedBytes& file) {
  const ZipArchive archive = Q8C_TRY(ZipArchive::open(file));
  std::vector<NamedTensor> tensors;
  for (const std::string& entry : archive.names()) {
    if (!entry.ends_with(kArraySuffix)) continue;
    const std::string name = entry.substr(0, entry.size() - kArraySuffix.size());
    const SharedBytes bytes = Q8C_TRY(archive.read(entry));
    Tensor tensor = Q8C_TRY(decodeNpy(bytes).within("array '" + name + "'"));
    tensors.push_back({name, std::move(tensor)});
  }
  return tensors;
}

Result<std::vector<NamedTensor>> decodeTensors(const SharedBytes& file) {
  if (isNpy(file.bytes)) {
    Tensor tensor = Q8C_TRY(decodeNpy(file));
    return std::vector<NamedTensor>{{"arr_0", std::move(tensor)}};
  }
  if (isSafetensors(file.bytes)) return decodeSafetensors(file);
  if (ZipArchive::hasSignature(file.bytes)) return decodeNpz(file);
  return makeError("is not an .npy, .npz or .safetensors file; save the arrays with numpy.savez");
}

}  // namespace

Result<std::vector<NamedTensor>> readTensors(const std::string& path) {
  return decodeTensors(Q8C_TRY(mapFile(path))).within(path);
}

Status writeNpz(const std::string& path, const std::vector<NamedTensor>& tensors) {
  std::vector<ZipEntry> entries;
  entries.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) {
    entries.push_back({name + std::string(kArraySuffix), encodeNpy(tensor)});
  }
  return writeFile(path, Q8C_TRY(encodeZip(entries).within(path)));
}

}  // namespace q8c
