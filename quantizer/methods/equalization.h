#pragma once

#include "quantizer/context.h"
#include "quantizer/methods/shared_weights.h"

namespace q8c {

/// Moves differences in range between an activation's channels into the weights that read it,
/// wherever that lowers the estimated error. The graph's outputs stay the same, and a value that
/// does not is marked `isRescaled`. A weight that several functions read changes only where all of
/// them can make the same change.
void equalize(std::span<QuantizerContext> functions, SharedWeights shared);

}  // namespace q8c
