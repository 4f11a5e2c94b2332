#include "importers/data/formats/safetensors.h"

#include <cstring>
#include <nlohmann/json.hpp>

namespace q8c {
namespace {

/// In the order of StoredType.
constexpr std::array<std::string_view, 10> kTypeNames{"BOOL", "U8",  "I8",  "I16",  "I32",
                                                      "I64",  "F32", "F16", "BF16", "F64"};

Result<Tensor> decodeEntry(const nlohmann::json& entry, const SharedBytes& data) {
  const auto& typeName = entry.at("dtype").get_ref<const std::string&>();
  const bool isUnsigned = typeName.starts_with('U') && typeName != "U8";
  const auto* type = std::find(kTypeNames.begin(), kTypeNames.end(),
                               isUnsigned ? "I" + typeName.substr(1) : typeName);
  if (type == kTypeNames.end()) return makeError("has the unsupported type {}", typeName);
  const auto [begin, end] = entry.at("data_offsets").get<std::array<size_t, 2>>();
  if (begin > end || end > data.bytes.size()) return makeError("lies outside the file");
  auto sizes = entry.at("shape").get<std::vector<int64_t>>();
  StoredTensor stored{.type = static_cast<StoredType>(type - kTypeNames.begin()),
                      .storage = {data.bytes.substr(begin, end - begin), data.owner},
                      .isUnsigned = isUnsigned};
  stored.sizes = std::move(sizes);
  Tensor tensor = Q8C_TRY(loadTensor(stored));
  if (tensor.dims.elements() * storedWidth(stored.type) != std::ssize(stored.storage.bytes)) {
    return makeError("has {} bytes, more than a {}{} holds; save it again", end - begin,
                     nameOf(stored.type), tensor.dims.str());
  }
  return tensor;
}

}  // namespace

Result<std::vector<NamedTensor>> decodeSafetensors(const SharedBytes& file) {
  if (!isSafetensors(file.bytes)) return makeError("is not a .safetensors file");
  uint64_t length = 0;
  std::memcpy(&length, file.bytes.data(), sizeof(length));
  const std::string_view header = file.bytes.substr(sizeof(length), length);
  if (header.size() != length) return makeError("is cut short in its header");
  const SharedBytes data{file.bytes.substr(sizeof(length) + length), file.owner};
  try {
    const nlohmann::json entries = nlohmann::json::parse(header);
    std::vector<NamedTensor> tensors;
    for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
      if (entry.key() == "__metadata__") continue;
      Tensor tensor = Q8C_TRY(decodeEntry(*entry, data).within("array '" + entry.key() + "'"));
      tensors.push_back({entry.key(), std::move(tensor)});
    }
    return tensors;
  } catch (const nlohmann::json::exception& failure) {
    return makeError("has a damaged header: {}", failure.what());
  }
}

}  // namespace q8c
