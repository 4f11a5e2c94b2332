#pragma once

#include <map>

#include "importers/data/formats/torch_save.h"

namespace q8c::importer {

/// The type that a code of the export schema stands for. The codes are not c10's.
Result<StoredType> storedTypeOfCode(int64_t code);
/// The stored type of such a code is that of each part.
inline bool isComplexCode(int64_t code) { return code >= 9 && code <= 11; }

/// The tensors of an archive by their qualified names. Tied ones share their elements.
using Weights = std::map<std::string, SavedTensor, std::less<>>;

/// Of a plain tensor within a tensor subclass, such as the levels of one of torchao's weights.
inline std::string nameOfInnerTensor(std::string_view outer, std::string_view attribute) {
  return fmt::format("{}.{}", outer, attribute);
}

/// Reads the storages beside a config file, as recent versions of PyTorch write them.
Result<Weights> readRawWeights(const ZipArchive& archive, const std::string& configEntry,
                               const std::string& byteOrderEntry);

/// Reads a dict of tensors that torch.save() wrote, as earlier versions do.
Result<Weights> readPickledWeights(const ZipArchive& archive, const std::string& entry);

}  // namespace q8c::importer
