#pragma once

#include "runtime/format/listing.h"

namespace q8c {

/// Puts conversions around a method that has int8 ports, so that it compares with the model.
Listing withFloatPorts(Listing listing);

bool hasInt8Ports(const Signature& signature);

}  // namespace q8c
