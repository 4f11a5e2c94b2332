#pragma once

#include "quantizer/calibration/statistics.h"

namespace q8c {

/// A tensor that the program rounds, as calibration saw it.
struct Activation {
  std::string name;
  Distribution seen;
  /// What the levels cover. Empty if each call finds its own.
  std::optional<ValueRange> range;
  /// The names of the nodes that may compute or round it once they are fused.
  std::vector<std::string> writers{};
  std::vector<std::string> readers{};
};

/// Those of a graph with q/dq pairs, as far as the statistics describe them.
std::vector<Activation> findActivations(const Graph& graph, const Statistics& statistics);

}  // namespace q8c
