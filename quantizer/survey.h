#pragma once

#include <llvm/ADT/DenseMap.h>

#include "ir/graph.h"

namespace q8c {

/// The magnitudes that float values reached during calibration. Observers choose a scale; this
/// tells whether any one scale would do.
class Survey {
 public:
  void observe(const Node& node, const TensorView& value);

  /// The largest magnitude, which is infinite after a NaN. Empty for a value that was never seen.
  [[nodiscard]] std::optional<float> peak(const Node& node) const;

  /// The largest magnitude over the lower quartile of those of the channels, or of a constant's
  /// elements. Channels that are all zero lose nothing, and do not count. 1 if unknown.
  [[nodiscard]] float spread(const Node& node) const;

 private:
  /// By entry of the last axis; a single one where that axis is dynamic.
  llvm::DenseMap<const Node*, Floats> channelPeaks_;
};

}  // namespace q8c
