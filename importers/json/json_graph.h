#pragma once

#include "importers/source_graph.h"

namespace q8c::importer {

/// Reads the form that docs/json-graphs.md describes. A weights file is looked for in `folder`.
Result<SourceGraph> readJsonGraph(std::string_view text, const std::string& folder);

}  // namespace q8c::importer
