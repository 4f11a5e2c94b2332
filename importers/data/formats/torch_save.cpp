#include "importers/data/formats/torch_save.h"

#include "support/text.h"

namespace q8c::importer {
namespace {

using Kind = PickleObject::Kind;

/// Containers may hold each other, many times over or in a cycle.
constexpr int kMaxDepth = 8;
constexpr size_t kMostLeaves = 1 << 20;

Error noData() {
  return makeError("it has no data, as on the meta device; load the weights before exporting");
}

Error tooMuch() {
  return makeError("its containers nest too deeply, or hold too much; save a dict of tensors");
}

bool isCallOf(const PickleObject& object, std::string_view function, size_t leastArguments) {
  return object.kind == Kind::Call && object.text == "torch._utils." + std::string(function) &&
         object.items.size() >= leastArguments;
}

Result<int64_t> integerOf(const PickleObject& object) {
  if (object.kind != Kind::Integer) return notPlainTensor();
  return object.integer;
}

Result<std::vector<int64_t>> integersOf(const PickleObject& tuple) {
  if (tuple.kind != Kind::Sequence) return notPlainTensor();
  std::vector<int64_t> values;
  values.reserve(tuple.items.size());
  for (const PickleObject* item : tuple.items) values.push_back(Q8C_TRY(integerOf(*item)));
  return values;
}

Result<StoredType> typeOfStorage(const std::string& storageClass) {
  using enum StoredType;
  constexpr std::pair<std::string_view, StoredType> kClasses[] = {{"Byte", Uint8},
                                                                  {"Char", Int8},
                                                                  {"Short", Int16},
                                                                  {"Int", Int32},
                                                                  {"Long", Int64},
                                                                  {"Half", Float16},
                                                                  {"Float", Float32},
                                                                  {"Double", Float64},
                                                                  {"Bool", Bool},
                                                                  {"BFloat16", Bfloat16},
                                                                  {"ComplexFloat", Float32},
                                                                  {"ComplexDouble", Float64}};
  for (const auto& [name, type] : kClasses) {
    if (fmt::format("torch.{}Storage", name) == storageClass) return type;
  }
  return unknownTensorType(storageClass);
}

SavedTensor loadPickled(const PickleObject& object, const std::string& folder,
                        StorageLoader& loader) {
  const bool isParameter = isCallOf(object, "_rebuild_parameter", 1) ||
                           isCallOf(object, "_rebuild_parameter_with_state", 1);
  const PickleObject& tensor = isParameter ? *object.items[0] : object;
  if (isCallOf(tensor, "_rebuild_meta_tensor_no_storage", 0)) return noData();
  if (isCallOf(tensor, "_rebuild_tensor_v3", 7)) return unknownTensorType(tensor.items[6]->text);
  if (!isCallOf(tensor, "_rebuild_tensor_v2", 4)) return notPlainTensor();
  // A lazily negated view says so in its metadata.
  if (tensor.items.size() > 6 && !tensor.items[6]->items.empty()) return notPlainTensor();
  // ("storage", class, key, device, elements)
  const PickleObject& storage = *tensor.items[0];
  if (storage.kind != Kind::External || storage.items.size() < 3) return notPlainTensor();
  StoredTensor stored{.type = Q8C_TRY(typeOfStorage(storage.items[1]->text))};
  stored.offset = Q8C_TRY(integerOf(*tensor.items[1]));
  stored.sizes = Q8C_TRY(integersOf(*tensor.items[2]));
  stored.strides = Q8C_TRY(integersOf(*tensor.items[3]));
  if (storage.items[1]->text.starts_with("torch.Complex")) stored.splitComplex();
  return loader.load(folder + "data/" + storage.items[2]->text, std::move(stored));
}

std::optional<std::string> folderOfPickle(const ZipArchive& archive) {
  const std::vector<std::string>& entries = archive.names();
  const std::string folder = entries.empty() ? "" : entries[0].substr(0, entries[0].find('/') + 1);
  return archive.contains(folder + "data.pkl") ? std::optional(folder) : std::nullopt;
}

using Leaves = std::vector<std::pair<std::string, const PickleObject*>>;

Status findLeaves(const PickleObject& object, const std::string& name, int depth, Leaves& leaves) {
  if (depth > kMaxDepth || leaves.size() > kMostLeaves) return tooMuch();
  const bool isDict = object.kind == Kind::Dict;
  if ((!isDict && object.kind != Kind::Sequence) || object.items.empty()) {
    if (depth > 0 || object.kind == Kind::Call || object.kind == Kind::Integer)
      leaves.emplace_back(depth > 0 ? name : "arr_0", &object);
    return {};
  }
  for (size_t i = isDict ? 1 : 0; i < object.items.size(); i += isDict ? 2 : 1) {
    const PickleObject* key = isDict ? object.items[i - 1] : nullptr;
    const std::string step = key == nullptr               ? std::to_string(i)
                             : key->kind == Kind::Integer ? std::to_string(key->integer)
                                                          : key->text;
    const std::string prefix = depth > 0 ? name + "_" : isDict ? "" : "arr_";
    Q8C_TRY(findLeaves(*object.items[i], prefix + step, depth + 1, leaves));
  }
  return {};
}

}  // namespace

Error unknownTensorType(std::string_view spelling) {
  return makeError("{} is not supported; convert it to one of {}", spelling,
                   joinWithCommas(enumNames(StoredType{})));
}

Error notPlainTensor() {
  return makeError(
      "it is not a plain tensor; unwrap tensor subclasses and other objects first, and save no "
      "module or data set");
}

StorageLoader::StorageLoader(const ZipArchive& archive, const std::string& byteOrderEntry)
    : archive_(archive) {
  const Result<SharedBytes> order = archive.read(byteOrderEntry);
  bigEndian_ = order.ok() && order->bytes == "big";
}

SavedTensor StorageLoader::load(const std::string& entry, StoredTensor stored) {
  std::string key = fmt::format("{} {} {}", entry, nameOf(stored.type), stored.offset);
  for (const int64_t size : stored.sizes) key += fmt::format(" {}", size);
  for (const int64_t stride : *stored.strides) key += fmt::format(",{}", stride);
  if (const auto known = tensors_.find(key); known != tensors_.end()) return known->second;

  if (!storages_.contains(entry)) storages_.emplace(entry, Q8C_TRY(archive_.read(entry)));
  stored.storage = storages_[entry];
  stored.bigEndian = bigEndian_;
  Result<Tensor> tensor = loadTensor(stored);
  if (!tensor.ok()) return stored.storage.bytes.empty() ? noData() : tensor.error();
  return tensors_.try_emplace(key, tensor.take(), stored).first->second;
}

bool isTorchSave(const ZipArchive& archive) { return folderOfPickle(archive).has_value(); }

Result<Pickle> pickleOf(const ZipArchive& archive) {
  return Pickle::parse(
      Q8C_TRY(archive.read(folderOfPickle(archive).value_or("") + "data.pkl")).bytes);
}

Result<std::vector<SavedTensors>> loadEach(const ZipArchive& archive,
                                           std::span<const PickleObject* const> objects,
                                           Integers integers) {
  const std::string folder = folderOfPickle(archive).value_or("");
  StorageLoader loader(archive, folder + "byteorder");
  std::vector<SavedTensors> loaded;
  size_t count = 0;
  for (const PickleObject* object : objects) {
    Leaves leaves;
    Q8C_TRY(findLeaves(*object, "", 0, leaves));
    count += leaves.size();
    if (count > kMostLeaves) return tooMuch();
    SavedTensors& tensors = loaded.emplace_back();
    for (const auto& [name, leaf] : leaves) {
      if (integers == Integers::AsTensors && leaf->kind == Kind::Integer) {
        tensors.emplace_back(name,
                             SavedTensor(Tensor::fromValues<int64_t>({}, {leaf->integer}), {}));
      } else {
        tensors.emplace_back(name, loadPickled(*leaf, folder, loader));
      }
    }
  }
  return loaded;
}

Result<SavedTensors> readInnerTensors(const ZipArchive& archive) {
  const Pickle pickle = Q8C_TRY(pickleOf(archive));
  // (constructor, class, arguments, attributes)
  const PickleObject& root = pickle.root();
  if (root.text != "torch._tensor._rebuild_from_type_v2" || root.items.size() != 4 ||
      root.items[3]->kind != Kind::Dict)
    return notPlainTensor();
  SavedTensors attributes =
      std::move(Q8C_TRY(loadEach(archive, std::array{root.items[3]}, Integers::Unreadable))[0]);
  std::erase_if(attributes, [](const auto& each) { return !each.second.value.ok(); });
  return attributes;
}

Result<SavedTensors> readTorchSave(const ZipArchive& archive) {
  const Pickle pickle = Q8C_TRY(pickleOf(archive));
  return std::move(Q8C_TRY(loadEach(archive, std::array{&pickle.root()}, Integers::Unreadable))[0]);
}

}  // namespace q8c::importer
