#pragma once

#include "importers/source_graph.h"

namespace q8c::importer {

/// Translates the live part of a source graph to the IR, op by op. It optimizes nothing.
Result<Graph> lower(const SourceGraph& source);

}  // namespace q8c::importer
