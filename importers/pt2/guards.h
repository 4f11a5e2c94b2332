#pragma once

#include "importers/source_graph.h"

// A guard is what the export assumed of the inputs' sizes. `guards_code` has them as Python, as in
// "L['x'].size()[1] % 2 == 0", and an assertion's operand has SymPy's constructor syntax.
namespace q8c::importer {

/// One of the values that the model is called with, in flattened order.
struct CallLeaf {
  /// As in "batch.images.0". It may be empty.
  std::string path;
  /// The name of its input; empty unless it is a tensor or a dynamic int.
  std::string input;
};

/// Adds a condition for each guard, and fails for one that cannot be evaluated. The graph's inputs
/// and records must be complete.
Status addGuards(SourceGraph& graph, llvm::ArrayRef<std::string> guards,
                 llvm::ArrayRef<CallLeaf> leaves);

}  // namespace q8c::importer
