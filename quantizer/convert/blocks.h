#pragma once

#include "quantizer/context.h"

namespace q8c {

/// Replaces each weight that was chosen for blocks by a block_dequantize of its levels. Its readers
/// in all functions share them.
Status roundInBlocks(std::span<QuantizerContext> contexts);

}  // namespace q8c
