#pragma once

#include "importers/source_graph.h"
#include "runtime/files.h"

namespace q8c::importer {

/// Reads what torch.export.save() writes, from torch 2.6 on.
Result<SourceGraph> readPt2(const SharedBytes& file);

}  // namespace q8c::importer
