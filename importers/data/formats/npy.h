#pragma once

#include "importers/data/formats/stored_tensor.h"

namespace q8c {

inline bool isNpy(std::string_view bytes) { return bytes.starts_with("\x93NUMPY"); }
Result<Tensor> decodeNpy(const SharedBytes& file);
std::string encodeNpy(const TensorView& tensor);

}  // namespace q8c
