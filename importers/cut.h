#pragma once

#include "importers/source_graph.h"

namespace q8c::importer {

/// Replaces the outputs, but for writes to inputs. A name is an output's, a node's, or a module's
/// path, which stands for what leaves that module. Each value is taken before any later write to
/// it.
Status cutAt(SourceGraph& graph, const std::vector<std::string>& names);

}  // namespace q8c::importer
