#pragma once

#include <array>

#include "q8c/ir/target.h"
#include "quantizer/recipe/recipe.h"

namespace q8c {

/// The precisions of a layer, from the fastest up. docs/precision.md describes them.
enum class Rung : uint8_t { Static, Even, Dynamic, Int16, Float };

/// A source op, as far as its precision can be chosen.
struct Layer {
  /// An estimate in the time of an int8 MAC, for each rung that the layer has on its back end.
  std::array<std::optional<double>, 5> times{};
  bool isProduct = false;
  /// Empty until it climbs.
  std::optional<Rung> rung{};
  /// Whether it has been on the rung Even, whose scales it keeps.
  bool evens = false;
  /// Whether its weights have risen from 4 bits to 8, which is a step beside the rungs.
  bool isWidened = false;
  /// About what that step costs.
  double timeToWiden = 0;
  /// Why it climbed.
  std::string reason{};

  [[nodiscard]] std::optional<double>& timeAt(Rung at) { return times[static_cast<size_t>(at)]; }
  [[nodiscard]] const std::optional<double>& timeAt(Rung at) const {
    return times[static_cast<size_t>(at)];
  }
  /// The next one that is faster than float, or else float. Empty if it cannot climb.
  [[nodiscard]] std::optional<Rung> above(Rung from) const;
};

/// One for each source op of a float graph, with all the rungs that the back end has.
std::vector<Layer> layersOf(const Graph& graph, const Target& target);

/// What a recipe says to put a layer on its rung.
Overrides overridesOf(const Layer& layer);

}  // namespace q8c
