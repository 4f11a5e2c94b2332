#pragma once

#include "importers/data/stored_tensor.h"

namespace q8c {

/// Reads an .npy, .npz or .safetensors file, told apart by content. An .npy's array is "arr_0".
Result<std::vector<NamedTensor>> readTensors(const std::string& path);

Status writeNpz(const std::string& path, const std::vector<NamedTensor>& tensors);

}  // namespace q8c
