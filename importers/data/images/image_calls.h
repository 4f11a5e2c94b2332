#pragma once

#include "importers/data/calls/calls.h"

namespace q8c {

/// One call on the first of `files`, and on as many after it as fit its batch. Errors name the
/// file.
Result<CallGroup> readImageCall(std::span<const std::string> files, const Signature& signature,
                                const DataLimits& limits);

}  // namespace q8c
