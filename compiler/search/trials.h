#pragma once

#include "compiler/search/closeness.h"
#include "q8c/importers/data.h"
#include "q8c/ir/module.h"
#include "quantizer/calibration/statistics.h"

namespace q8c {

struct MethodCall {
  size_t method;
  Call inputs;
};

/// Calls that a program is judged on, in order and from a fresh state.
struct Trial {
  /// As in "shorter inputs".
  std::string name;
  std::vector<MethodCall> calls;
  Bars bars;
  /// Whether they are the user's samples, and not probes that were made of those.
  bool isReal = false;
  /// If not 0, only so many of the last calls are judged, and the others build up state.
  size_t judged = 0;
};

/// What a call costs in float.
struct CallWork {
  double macs = 0;
  /// Of all the ops' results.
  double elements = 0;

  /// In the time of a MAC.
  [[nodiscard]] double time() const { return macs + 16 * elements; }
};

CallWork workOf(const Graph& graph, const Call& call);

bool hasState(const Module& model);

/// The trial of as many of the samples as can be afforded, and then probes of what the export
/// allows but they lack: shorter, longer and padded inputs, and a long run of state.
std::vector<Trial> trialsOf(const Module& model, const std::vector<MethodCall>& samples);

/// For methods that have no samples: random inputs, within the ranges that the statistics have for
/// them. They tell only whether a program is ruined.
Trial trialOfRandom(const Module& model, llvm::ArrayRef<size_t> methods,
                    const std::vector<Statistics>& statistics);

}  // namespace q8c
