#include "importers/pt2/weights.h"

#include "importers/json.h"
#include "importers/pt2/pickle.h"
#include "runtime/text.h"

namespace q8c::importer {
namespace {

using Kind = PickleObject::Kind;

struct TypeSpelling {
  StoredType type;
  int64_t code;
  std::string_view storageClass;
};

constexpr TypeSpelling kTypeSpellings[] = {
    {StoredType::Uint8, 1, "torch.ByteStorage"},
    {StoredType::Int8, 2, "torch.CharStorage"},
    {StoredType::Int16, 3, "torch.ShortStorage"},
    {StoredType::Int32, 4, "torch.IntStorage"},
    {StoredType::Int64, 5, "torch.LongStorage"},
    {StoredType::Float16, 6, "torch.HalfStorage"},
    {StoredType::Float32, 7, "torch.FloatStorage"},
    {StoredType::Float64, 8, "torch.DoubleStorage"},
    {StoredType::Bool, 12, "torch.BoolStorage"},
    {StoredType::Bfloat16, 13, "torch.BFloat16Storage"},
};

Error unknownType(std::string_view spelling) {
  return makeError("{} is not supported; convert the model to one of {}", spelling,
                   joinWithCommas(enumNames(StoredType{})));
}

Error noData() {
  return makeError("it has no data, as on the meta device; load the weights before exporting");
}

Error notPlain() {
  return makeError("it is not a plain tensor; unwrap tensor subclasses before exporting");
}

std::string folderOf(const std::string& entry) { return entry.substr(0, entry.rfind('/') + 1); }

/// Loads each storage once, and each way of viewing it once.
class StorageLoader {
 public:
  StorageLoader(const ZipArchive& archive, const std::string& byteOrderEntry) : archive_(archive) {
    const Result<SharedBytes> order = archive.read(byteOrderEntry);
    bigEndian_ = order.ok() && order->bytes == "big";
  }

  Result<Tensor> load(const std::string& entry, StoredTensor stored) {
    std::string key = fmt::format("{} {} {}", entry, nameOf(stored.type), stored.offset);
    for (const int64_t size : stored.sizes) key += fmt::format(" {}", size);
    for (const int64_t stride : *stored.strides) key += fmt::format(",{}", stride);
    if (const auto known = tensors_.find(key); known != tensors_.end()) return known->second;

    if (!storages_.contains(entry)) storages_.emplace(entry, Q8C_TRY(archive_.read(entry)));
    stored.storage = storages_[entry];
    stored.bigEndian = bigEndian_;
    Result<Tensor> tensor = loadTensor(stored);
    if (!tensor.ok()) return stored.storage.bytes.empty() ? noData() : tensor.error();
    return tensors_[key] = tensor.take();
  }

 private:
  const ZipArchive& archive_;
  bool bigEndian_;
  std::map<std::string, SharedBytes> storages_;
  std::map<std::string, Tensor> tensors_;
};

std::vector<int64_t> readSizes(const Json& list) {
  std::vector<int64_t> sizes;
  for (const Json& size : list.items()) sizes.push_back(size["as_int"].integer());
  return sizes;
}

Result<Tensor> loadRaw(const Json& config, const std::string& folder, StorageLoader& loader) {
  const Json meta = config["tensor_meta"];
  if (config["use_pickle"].flag() || !meta) return notPlain();
  const StoredType type = Q8C_TRY(storedTypeOfCode(meta["dtype"].integer()));
  return loader.load(folder + config["path_name"].text(),
                     {.type = type,
                      .sizes = readSizes(meta["sizes"]),
                      .strides = readSizes(meta["strides"]),
                      .offset = meta["storage_offset"]["as_int"].integer()});
}

bool isCallOf(const PickleObject& object, std::string_view function, size_t leastArguments) {
  return object.kind == Kind::Call && object.text == "torch._utils." + std::string(function) &&
         object.items.size() >= leastArguments;
}

Result<int64_t> integerOf(const PickleObject& object) {
  if (object.kind != Kind::Integer) return notPlain();
  return object.integer;
}

Result<std::vector<int64_t>> integersOf(const PickleObject& tuple) {
  if (tuple.kind != Kind::Sequence) return notPlain();
  std::vector<int64_t> values;
  values.reserve(tuple.items.size());
  for (const PickleObject* item : tuple.items) values.push_back(Q8C_TRY(integerOf(*item)));
  return values;
}

Result<StoredType> typeOfStorage(const std::string& storageClass) {
  for (const TypeSpelling& spelling : kTypeSpellings) {
    if (spelling.storageClass == storageClass) return spelling.type;
  }
  return unknownType(storageClass);
}

Result<Tensor> loadPickled(const PickleObject& object, const std::string& folder,
                           StorageLoader& loader) {
  const bool isParameter = isCallOf(object, "_rebuild_parameter", 1) ||
                           isCallOf(object, "_rebuild_parameter_with_state", 1);
  const PickleObject& tensor = isParameter ? *object.items[0] : object;
  if (isCallOf(tensor, "_rebuild_meta_tensor_no_storage", 0)) return noData();
  if (isCallOf(tensor, "_rebuild_tensor_v3", 7)) return unknownType(tensor.items[6]->text);
  if (!isCallOf(tensor, "_rebuild_tensor_v2", 4)) return notPlain();
  // ("storage", class, key, device, elements)
  const PickleObject& storage = *tensor.items[0];
  if (storage.kind != Kind::External || storage.items.size() < 3) return notPlain();
  StoredTensor stored{.type = Q8C_TRY(typeOfStorage(storage.items[1]->text))};
  stored.offset = Q8C_TRY(integerOf(*tensor.items[1]));
  stored.sizes = Q8C_TRY(integersOf(*tensor.items[2]));
  stored.strides = Q8C_TRY(integersOf(*tensor.items[3]));
  return loader.load(folder + "data/" + storage.items[2]->text, std::move(stored));
}

Result<Weights> readSavedDict(const SharedBytes& file) {
  const ZipArchive archive = Q8C_TRY(ZipArchive::open(file));
  const std::vector<std::string>& entries = archive.names();
  const std::string folder = entries.empty() ? "" : entries[0].substr(0, entries[0].find('/') + 1);
  const SharedBytes bytes = Q8C_TRY(archive.read(folder + "data.pkl"));
  const Pickle pickle = Q8C_TRY(Pickle::parse(bytes.bytes));
  if (pickle.root().kind != Kind::Dict) return makeError("expected a dict of tensors");

  StorageLoader loader(archive, folder + "byteorder");
  Weights weights;
  const std::vector<const PickleObject*>& items = pickle.root().items;
  for (size_t i = 0; i < items.size(); i += 2) {
    weights.emplace(items[i]->text, loadPickled(*items[i + 1], folder, loader));
  }
  return weights;
}

}  // namespace

Result<StoredType> storedTypeOfCode(int64_t code) {
  for (const TypeSpelling& spelling : kTypeSpellings) {
    if (spelling.code == code) return spelling.type;
  }
  return unknownType(fmt::format("the dtype with code {}", code));
}

Result<Weights> readRawWeights(const ZipArchive& archive, const std::string& configEntry,
                               const std::string& byteOrderEntry) {
  const SharedBytes text = Q8C_TRY(archive.read(configEntry));
  const Json root = Q8C_TRY(Json::parse(text.bytes).within(configEntry));
  StorageLoader loader(archive, byteOrderEntry);
  Weights weights;
  for (const Json& config : root["config"].members()) {
    weights.emplace(config.key(), loadRaw(config, folderOf(configEntry), loader));
    Q8C_TRY(root.status().within(configEntry));
  }
  return weights;
}

Result<Weights> readPickledWeights(const ZipArchive& archive, const std::string& entry) {
  const SharedBytes file = Q8C_TRY(archive.read(entry));
  if (file.bytes.empty()) return Weights();
  return readSavedDict(file).within(entry);
}

}  // namespace q8c::importer
