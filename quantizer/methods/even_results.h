#pragma once

#include "quantizer/methods/balance.h"

namespace q8c {

/// Makes a product, or a layer norm with parameters, give (x - shift) / scale in place of each
/// channel x. Gives the node that then does so.
Node* rescaleResult(Graph& graph, Node& producer, const Balance& balance);

/// Once each channel fills a static scale, each needs room for values that calibration missed.
void leaveRoomInChannels(ValueStatistics& seen);

/// Where the back end must round a product's result and its settings ask for even channels, scales
/// each channel to fill the levels, and restores it in float afterwards.
void evenOutResults(QuantizerContext& context);

}  // namespace q8c
