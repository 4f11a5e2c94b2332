#include "importers/data/formats/safetensors.h"

#include <algorithm>
#include <cstring>

#include "support/json/reader.h"

namespace q8c {
namespace {

/// In the order of StoredType.
constexpr std::array<std::string_view, 10> kTypeNames{"BOOL", "U8",  "I8",  "I16",  "I32",
                                                      "I64",  "F32", "F16", "BF16", "F64"};

Result<Tensor> decodeEntry(const Json& entry, const SharedBytes& data) {
  const std::string typeName = entry["dtype"].text();
  const auto begin = static_cast<size_t>(entry["data_offsets"].at(0).integer());
  const auto end = static_cast<size_t>(entry["data_offsets"].at(1).integer());
  if (entry["shape"].kind() != Json::Kind::Array) entry["shape"].reject("expected an array");
  std::vector<int64_t> sizes;
  for (const Json& size : entry["shape"].items()) sizes.push_back(size.integer());
  Q8C_TRY(entry.status().within("has a damaged header"));
  const bool isUnsigned = typeName.starts_with('U') && typeName != "U8";
  const auto* type = std::find(kTypeNames.begin(), kTypeNames.end(),
                               isUnsigned ? "I" + typeName.substr(1) : typeName);
  if (type == kTypeNames.end()) return makeError("has the unsupported type {}", typeName);
  if (begin > end || end > data.bytes.size()) return makeError("lies outside the file");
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
  const Json entries = Q8C_TRY(Json::parse(header).within("has a damaged header"));
  std::vector<NamedTensor> tensors;
  for (const Json& entry : entries.members()) {
    const std::string name(entry.key());
    if (name == "__metadata__") continue;
    // clang 14 leaks the first members if Q8C_TRY returns from within braces.
    auto tensor = Q8C_TRY(decodeEntry(entry, data).within("array '" + name + "'"));
    tensors.push_back({name, std::move(tensor)});
  }
  Q8C_TRY(entries.status().within("has a damaged header"));
  std::ranges::stable_sort(tensors, {}, &NamedTensor::name);
  return tensors;
}

}  // namespace q8c
