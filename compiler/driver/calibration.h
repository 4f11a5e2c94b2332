#pragma once

#include "compiler/driver/feeds.h"

namespace q8c {

struct Calibration {
  /// For each function: the saved statistics, merged with those of its feeds.
  std::vector<Statistics> statistics;
  /// Some of the feeds' calls, and the statistics without them. Both are empty if none were held
  /// out.
  std::vector<MethodCall> heldOut{};
  std::vector<Statistics> ofTheRest{};
};

/// Saves the statistics if asked to. It says so if there are none, or if the model needs none. It
/// sets calls aside for the methods that it `holdsOut`, unless state or an observer needs their
/// order.
Result<Calibration> calibrateModel(const Module& model, std::span<const Feed> feeds, Job& job,
                                   FunctionRef<bool(size_t method)> holdsOut = {});

}  // namespace q8c
