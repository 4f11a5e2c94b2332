#pragma once

#include "importers/source_graph.h"

namespace q8c::importer {

/// A buffer that one method writes is a state in every method that has it under the same path, also
/// in one that only reads it. Fails where the methods disagree on what it is.
Status findSharedStates(std::span<SourceGraph> methods);

}  // namespace q8c::importer
