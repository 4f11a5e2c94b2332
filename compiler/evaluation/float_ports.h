#pragma once

#include "runtime/format/listing.h"

// Programs that take and give int8 where the model has float32.
namespace q8c {

/// Makes the named ports of a fused listing int8, and removes their conversions. Only `quantize`
/// steps that agree may read such an input, and such an output must be the result of a per-tensor
/// `dequantize`. An input that nothing reads gets a scale of 1. A failure changes nothing.
Status useInt8Ports(Listing& listing, const std::vector<std::string>& inputs,
                    const std::vector<std::string>& outputs);

/// Puts the conversions back, so that the program compares with the model.
Listing withFloatPorts(Listing listing);

bool hasInt8Ports(const Signature& signature);

}  // namespace q8c
