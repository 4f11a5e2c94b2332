#pragma once

#include "quantizer/context.h"

// A decoder reads all its weights and its cache for each token, so their bytes decide its speed,
// and a few huge channels in its activations spoil any scale that a whole row shares.
namespace q8c {

/// Sets apart attention on a cache, and rounds the caches that all functions can hold in int8.
void chooseCaches(std::span<QuantizerContext> contexts);

/// Chooses the weights that get a scale for each block. It comes after chooseCaches().
Status chooseBlocks(std::span<QuantizerContext> contexts);

/// The constant of a product or an embedding that could be in blocks, or null.
const Tensor* matrixOf(const Node& node);

}  // namespace q8c
