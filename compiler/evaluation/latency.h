#pragma once

#include <chrono>

#include "runtime/execution/executor.h"

namespace q8c {

class Stopwatch {
 public:
  [[nodiscard]] double milliseconds() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

double median(std::vector<double> values);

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

/// All the steps of one kind, such as depthwise convolutions in int8.
struct KindTime {
  std::string name;
  bool multipliesFloats = false;
  int64_t macs = 0;
  double ms = 0;
};

struct Latency {
  double medianMs = 0;
  double minMs = 0;
  /// Of the call that warms up.
  double firstMs = 0;
  size_t calls = 0;
  // Only if asked for.
  std::vector<StageTime> stages;
  /// The slowest first.
  std::vector<KindTime> kinds;
};

struct LatencyOptions {
  double seconds = 1;
  bool perStep = false;
};

/// Times whole calls for about `options.seconds`, after one that warms up.
Result<Latency> measureLatency(Executor& session, std::span<const Tensor> inputs,
                               const LatencyOptions& options);

/// Seeded inputs at the example sizes: normal floats, and integers of 0 and 1, which nearly any
/// index or mask accepts. A float input that is named in `ranges` stays within its range.
std::vector<Tensor> exampleInputs(const Signature& signature,
                                  const std::map<std::string, FloatRange>& ranges = {},
                                  unsigned seed = 0);

}  // namespace q8c
