#pragma once

#include "ir/target.h"
#include "quantizer/annotation.h"

namespace q8c {

struct QuantizationConfig {
  QuantSpec activations{.observer = ObserverKind::Histogram};
  QuantSpec weights{.min = -127, .symmetric = true};
  bool perChannelWeights = true;
};

/// Decides which nodes run in int8 on `target`, and gives each of the others its float reason.
Annotations annotate(Graph& graph, const Target& target, const QuantizationConfig& config);

}  // namespace q8c
