#pragma once

#include <functional>

#include "q8c/ir/evaluator.h"
#include "q8c/ir/target.h"

#pragma GCC visibility push(default)

namespace q8c {

struct PassContext {
  const Target& target;
  const Evaluator& evaluator;
};

/// A rewrite that keeps the graph's inputs, its outputs and what they mean.
struct Pass {
  /// When compiling runs it. applyPasses() can run any.
  enum class Stage : uint8_t {
    OnRequest,
    /// After q8c's own float passes, before calibration.
    Float,
    /// On the graph with quantize and dequantize ops.
    Quantized,
    /// After those have fused into q8 ops, before the back end sees the graph.
    Fused,
  };

  /// One word, by which it is asked for.
  std::string name;
  std::string summary;
  std::function<Status(Graph& graph, const PassContext& context)> run;
  Stage stage = Stage::Float;
  /// How closely the outputs must agree before and after, where that is verified.
  double leastSqnrDb = 80;
};

}  // namespace q8c

#pragma GCC visibility pop
