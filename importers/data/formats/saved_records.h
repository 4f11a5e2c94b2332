#pragma once

#include "importers/data/formats/tensor_files.h"
#include "importers/data/formats/zip_archive.h"

namespace q8c {

/// What torch.save() wrote, as data for a model with that many inputs: a record for each entry of a
/// list of samples or batches, and otherwise one.
Result<std::vector<Record>> readSavedRecords(const ZipArchive& archive, size_t inputs);

}  // namespace q8c
