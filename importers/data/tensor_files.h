#pragma once

#include "importers/data/stored_tensor.h"
#include "q8c/runtime/function_ref.h"

namespace q8c {

/// Reads an .npy, .npz or .safetensors file, told apart by content. An .npy's array is "arr_0".
/// An .npz may have arrays that cannot be read, such as strings, under names that are not `needed`.
Result<std::vector<NamedTensor>> readTensors(
    const std::string& path, FunctionRef<bool(const std::string& name)> needed = {});

/// The same, for tensors that must stay as they are whatever becomes of the file.
Result<std::vector<NamedTensor>> copyTensors(const std::string& path);

/// The same of a file's bytes. The caller adds its name to an error.
Result<std::vector<NamedTensor>> decodeTensors(
    const SharedBytes& file, FunctionRef<bool(const std::string& name)> needed = {});

Result<std::string> encodeNpz(const std::vector<NamedTensor>& tensors);
Status writeNpz(const std::string& path, const std::vector<NamedTensor>& tensors);

}  // namespace q8c
