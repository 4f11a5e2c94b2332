#pragma once

#include "importers/lowering/liveness.h"

// What can be told of a source graph before any of it is lowered.
namespace q8c::importer {

/// Expects outputs, and that no name is given twice.
Status checkNames(const SourceGraph& graph);

/// One error that lists every live op which has no lowering.
Status checkSupported(const SourceGraph& graph, const Liveness& live);

}  // namespace q8c::importer
