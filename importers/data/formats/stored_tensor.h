#pragma once

#include <optional>

#include "q8c/importers/data.h"
#include "support/files.h"

namespace q8c {

/// The element types of files: those of DType in the same order, then the other floats.
Q8C_NAMED_ENUM(StoredType, Bool, Uint8, Int8, Int16, Int32, Int64, Float32, Float16, Bfloat16,
               Float64)

/// Every float becomes Float32.
constexpr DType loadedType(StoredType type) {
  return static_cast<DType>(std::min(type, StoredType::Float32));
}

/// The bytes of one element in a file.
int64_t storedWidth(StoredType type);

/// A tensor as a file describes it. Nothing here is trusted.
struct StoredTensor {
  StoredType type = StoredType::Float32;
  SharedBytes storage{};
  std::vector<int64_t> sizes{};
  /// In elements, like `offset`. Row-major if absent.
  std::optional<std::vector<int64_t>> strides{};
  int64_t offset = 0;
  bool bigEndian = false;
  /// For the wider integers, which then load as Int64.
  bool isUnsigned = false;

  /// Takes a description in complex numbers to one in their parts, which get a last axis of 2.
  void splitComplex();
};

/// Checks the description against the storage. Shares the storage where it can, and otherwise
/// gathers and converts the elements.
Result<Tensor> loadTensor(const StoredTensor& stored);

}  // namespace q8c
