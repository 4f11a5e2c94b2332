#pragma once

#include "importers/lowering/liveness.h"

// Constants that are views of one storage, or of a part of one, are tensors of their own to q8c.
// That will not do where one sees a write to another, or where as_strided() looks beyond one.
namespace q8c::importer {

/// A storage as a vector, and the constants that must be views of it.
struct SharedStorage {
  SourceConstant whole;
  bool isWritten = false;
  std::vector<const SourceConstant*> views{};
};

/// Whether two tensors may have elements in common, were they views of one storage.
bool overlap(const StoredTensor& a, const StoredTensor& b);

bool isWritten(const SourceConstant& constant, const Liveness& live);

Result<std::vector<SharedStorage>> findSharedStorages(const SourceGraph& graph,
                                                      const Liveness& live);

/// An archive keeps persistent buffers apart from other tensors, so a storage that both kinds share
/// is saved twice, and nothing says that the two were one.
Status checkNotSavedTwice(const SourceConstant& written, const SourceConstant& other);

}  // namespace q8c::importer
