#pragma once

#include "importers/data/formats/stored_tensor.h"

namespace q8c {

/// The arrays of a file, or of one entry in a list that torch.save() wrote.
struct Record {
  std::vector<NamedTensor> arrays{};
  /// Such as strings. They matter only if they are needed.
  std::vector<std::pair<std::string, Error>> unreadable{};

  void add(const std::string& name, const Result<Tensor>& array);
};

/// Reads an .npy, .npz, .safetensors or torch.save() file, told apart by content. A sole array is
/// "arr_0". A record is to hold `inputs` tensors, which tells a list of samples from one of inputs.
Result<std::vector<Record>> readRecords(const std::string& path, size_t inputs);

/// The arrays of a file that is one record, all of which must be readable.
Result<std::vector<NamedTensor>> readTensors(const std::string& path);

/// The same, for tensors that must stay as they are whatever becomes of the file.
Result<std::vector<NamedTensor>> copyTensors(const std::string& path);

/// The same of a file's bytes. The caller adds its name to an error.
Result<std::vector<NamedTensor>> decodeTensors(const SharedBytes& file);

Result<std::string> encodeNpz(const std::vector<NamedTensor>& tensors);
Status writeNpz(const std::string& path, const std::vector<NamedTensor>& tensors);

}  // namespace q8c
