#pragma once

#include "importers/data/formats/stored_tensor.h"

namespace q8c {

/// The format has no signature, but a JSON object always follows its 8-byte length.
inline bool isSafetensors(std::string_view bytes) {
  return bytes.size() > 8 && bytes[7] == '\0' && bytes[8] == '{';
}
Result<std::vector<NamedTensor>> decodeSafetensors(const SharedBytes& file);

}  // namespace q8c
