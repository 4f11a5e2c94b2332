#pragma once

#include "quantizer/context.h"

namespace q8c {

/// Moves differences in range between an activation's channels into the weights that read it,
/// wherever that lowers the estimated error. The graph's outputs stay the same, and a value that
/// does not gets ".scaled" appended to its name.
void equalize(Graph& graph, QuantizerContext& context);

}  // namespace q8c
