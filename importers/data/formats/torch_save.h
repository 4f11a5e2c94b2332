#pragma once

#include <map>

#include "importers/data/formats/pickle.h"
#include "importers/data/formats/stored_tensor.h"
#include "importers/data/formats/zip_archive.h"

// Tensors as PyTorch saves them: views of storages, which are entries of a zip archive.
namespace q8c::importer {

struct SavedTensor {
  SavedTensor(Error error) : value(std::move(error)) {}
  SavedTensor(Tensor tensor, const StoredTensor& place)
      : value(std::move(tensor)), stored(std::make_shared<StoredTensor>(place)) {}

  /// One that cannot be read matters only if something uses it.
  Result<Tensor> value;
  std::shared_ptr<const StoredTensor> stored;
};

/// Loads each storage once, and each way of viewing it once.
class StorageLoader {
 public:
  StorageLoader(const ZipArchive& archive, const std::string& byteOrderEntry);

  SavedTensor load(const std::string& entry, StoredTensor stored);

 private:
  const ZipArchive& archive_;
  bool bigEndian_;
  std::map<std::string, SharedBytes> storages_;
  std::map<std::string, SavedTensor> tensors_;
};

using SavedTensors = std::vector<std::pair<std::string, SavedTensor>>;

bool isTorchSave(const ZipArchive& archive);

/// What torch.save() wrote of a tensor, or of dicts, tuples and lists of them. The pickle is read
/// as a description. A tensor's name is its keys and positions, joined by underscores as in an
/// export's inputs; an outermost position is "arr_0" and so on, as in an .npz.
Result<SavedTensors> readTorchSave(const ZipArchive& archive);

// The two steps of that, for reading parts of the pickle by themselves.
enum class Integers : uint8_t { Unreadable, AsTensors };
Result<Pickle> pickleOf(const ZipArchive& archive);
Result<std::vector<SavedTensors>> loadEach(const ZipArchive& archive,
                                           std::span<const PickleObject* const> objects,
                                           Integers integers);

/// What torch.save() wrote of a tensor subclass: the plain tensors among its attributes.
Result<SavedTensors> readInnerTensors(const ZipArchive& archive);

Error unknownTensorType(std::string_view spelling);
Error notPlainTensor();

}  // namespace q8c::importer
