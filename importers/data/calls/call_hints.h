#pragma once

#include "importers/data/calls/calls.h"

namespace q8c {

/// Whether the type admits these sizes on its last axes, each taken by itself.
bool admitsLastAxes(const TensorType& type, std::span<const int64_t> sizes);

/// For arrays that do not fit: "; " and the likely cause with its remedy, or else nothing.
std::string hintFor(const Call& arrays, const Signature& signature);

}  // namespace q8c
