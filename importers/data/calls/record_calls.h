#pragma once

#include "importers/data/calls/calls.h"
#include "importers/data/formats/tensor_files.h"

namespace q8c {

/// The calls of a file's records, one after another.
Result<CallGroup> splitIntoCalls(std::span<const Record> records, const Signature& signature,
                                 const DataLimits& limits);

/// The names of the arrays that no input takes.
std::vector<std::string> unusedArraysOf(const Record& record, const Signature& signature);

}  // namespace q8c
