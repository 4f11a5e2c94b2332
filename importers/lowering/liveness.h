#pragma once

#include <llvm/ADT/StringSet.h>

#include <set>

#include "importers/aten/schema.h"

namespace q8c::importer {

/// The parts of a source graph that matter. A write matters, though nothing reads its result, if
/// its memory is read later, or belongs to a constant or an input. So does an assertion.
struct Liveness {
  /// One flag for each of SourceGraph::nodes.
  std::vector<bool> nodes;
  /// The values that outputs or live nodes name.
  llvm::StringSet<> values;
  /// The owners of the memory that live nodes may write to.
  llvm::StringSet<> written;
  /// Those that as_strided() may look at, which can see beyond a tensor's own elements.
  llvm::StringSet<> restrided;

  /// By the first marker of a body, the tensors whose memory that may write to.
  std::map<size_t, std::set<std::string>> writtenInBodies{};

  static Liveness of(const SourceGraph& graph);
};

/// The strings among the arguments, which may be the names of values.
std::vector<llvm::StringRef> namesIn(llvm::ArrayRef<Argument> arguments);

/// Whether the node checks a value, which is then its first argument.
bool assertsOfValue(const SourceNode& node);
/// Leaves such a node nothing to check.
void settle(SourceNode& assertion);

/// as_strided() or a variant.
inline bool restrides(const Schema& schema) { return schema.find("storage_offset").has_value(); }

/// Null if the call leaves that parameter to its default.
const Argument* argumentAt(const SourceNode& node, const Schema& schema, size_t position);

/// The name that a call passes as its first argument, or null.
const std::string* selfNameOf(const SourceNode& node, const Schema& schema);

/// The name of the tensor whose memory a result may share, or null.
const std::string* baseNameOf(const SourceNode& node, const Schema& schema, size_t result);

}  // namespace q8c::importer
