#pragma once

#include "importers/source_graph.h"
#include "q8c/importers/import.h"
#include "support/files.h"

namespace q8c::importer {

/// Reads what torch.export.save() or package_pt2() writes, from torch 2.6 on.
Result<std::vector<SourceGraph>> readPt2(const SharedBytes& file, const ImportOptions& options);

}  // namespace q8c::importer
