#pragma once

#include <llvm/ADT/StringSet.h>

#include "importers/aten/schema.h"

namespace q8c::importer {

/// The parts of a source graph that matter. A write matters, though nothing reads its result, if
/// its memory is read later or belongs to a constant.
struct Liveness {
  /// One flag for each of SourceGraph::nodes.
  std::vector<bool> nodes;
  /// The values that outputs or live nodes name.
  llvm::StringSet<> values;
  /// The owners of the memory that live nodes may write to.
  llvm::StringSet<> written;

  static Liveness of(const SourceGraph& graph);
};

/// The strings among the arguments, which may be the names of values.
std::vector<llvm::StringRef> namesIn(llvm::ArrayRef<Argument> arguments);

/// The name that a call passes as its first argument, or null.
const std::string* selfNameOf(const SourceNode& node, const Schema& schema);

/// The name of the tensor whose memory a result may share, or null.
const std::string* baseNameOf(const SourceNode& node, const Schema& schema, size_t result);

}  // namespace q8c::importer
