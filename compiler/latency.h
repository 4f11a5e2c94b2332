#pragma once

#include "runtime/session.h"

namespace q8c {

/// A step, or several that run as one.
struct StageTime {
  /// That of the first step.
  std::string name;
  /// Joined by " + ".
  std::string ops;
  int64_t macs = 0;
  double medianMs = 0;
  double minMs = 0;
};

struct Latency {
  double medianMs = 0;
  double minMs = 0;
  size_t calls = 0;
  /// Only if asked for.
  std::vector<StageTime> stages;
};

struct LatencyOptions {
  double seconds = 1;
  bool perStep = false;
};

/// Times whole calls for about `options.seconds`, after one that warms up.
Result<Latency> measureLatency(Session& session, std::span<const Tensor> inputs,
                               const LatencyOptions& options);

/// Seeded inputs at the example sizes: normal floats, and integers of 0 and 1, which nearly any
/// index or mask accepts.
std::vector<Tensor> exampleInputs(const Signature& signature);

}  // namespace q8c
