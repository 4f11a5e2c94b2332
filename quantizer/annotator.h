#pragma once

#include "ir/target.h"
#include "quantizer/annotation.h"
#include "quantizer/survey.h"

namespace q8c {

struct QuantizationConfig {
  /// PT2E's 2^-23 would flatten any tensor whose values are all below about 1e-5.
  static constexpr float kSmallestScale = 0x1p-48F;

  QuantSpec activations{.observer = ObserverKind::Histogram, .eps = kSmallestScale};
  QuantSpec weights{.min = -127, .symmetric = true, .eps = kSmallestScale};
  bool perChannelWeights = true;
};

/// Decides which nodes run in int8 on `target`, and gives each of the others its float reason.
Annotations annotate(Graph& graph, const Target& target, const QuantizationConfig& config,
                     const Survey& survey);

}  // namespace q8c
