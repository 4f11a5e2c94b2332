#pragma once

#include "importers/source_graph.h"
#include "q8c/importers/import.h"
#include "support/files.h"

namespace q8c::importer {

/// Reads what torch.export.save() writes, from torch 2.6 on.
Result<SourceGraph> readPt2(const SharedBytes& file, const ImportOptions& options);

}  // namespace q8c::importer
