#include "importers/data/formats/saved_records.h"

#include <algorithm>

#include "importers/data/formats/torch_save.h"

namespace q8c {
namespace {

using importer::PickleObject;
using importer::SavedTensors;
using Kind = PickleObject::Kind;

Record toRecord(const SavedTensors& tensors) {
  Record record;
  for (const auto& [name, tensor] : tensors) record.add(name, tensor.value);
  return record;
}

bool isListOfContainers(const PickleObject& object) {
  return object.isList && !object.items.empty() &&
         std::all_of(object.items.begin(), object.items.end(), [](const PickleObject* item) {
           return item->kind == Kind::Dict || item->kind == Kind::Sequence;
         });
}

/// Samples are, and inputs with their labels seldom.
bool areAlike(const SavedTensors& tensors) {
  return std::all_of(tensors.begin(), tensors.end(), [&](const auto& entry) {
    const Result<Tensor>& first = tensors[0].second.value;
    const Result<Tensor>& other = entry.second.value;
    return other.ok() && other->dtype == first->dtype && other->dims.rank() == first->dims.rank();
  });
}

bool arePiecesOfOne(const SavedTensors& pair) {
  return pair[0].second.stored->storage.owner == pair[1].second.stored->storage.owner;
}

}  // namespace

Result<std::vector<Record>> readSavedRecords(const ZipArchive& archive, size_t inputs) {
  const Result<importer::Pickle> pickle = importer::pickleOf(archive);
  if (!pickle.ok()) {
    return makeError(
        "{}; torch.save() only tensors, in plain dicts, lists or tuples and with the default "
        "protocol, and no module or data set",
        pickle.error().message);
  }
  const PickleObject& root = pickle->root();
  const std::vector<SavedTensors> entries = Q8C_TRY(
      importer::loadEach(archive, isListOfContainers(root) ? root.items : std::vector{&root},
                         importer::Integers::AsTensors));
  const SavedTensors& first = entries[0];
  const bool listsSamples = inputs == 1 && root.kind == Kind::Sequence &&
                            !isListOfContainers(root) && first.size() > 1 &&
                            first.size() == root.items.size() && areAlike(first);
  std::vector<Record> records;
  if (!listsSamples) {
    for (const SavedTensors& entry : entries) records.push_back(toRecord(entry));
    return records;
  }
  if (!root.isList && first.size() == 2 && !arePiecesOfOne(first)) {
    return makeError(
        "holds a tuple of two like tensors, which may be two batches or inputs and targets; save "
        "[a, b] for two batches, or the inputs alone");
  }
  for (const auto& [name, tensor] : first) records.push_back({{{"arr_0", *tensor.value}}});
  return records;
}

}  // namespace q8c
