#pragma once

#include "q8c/ir/evaluator.h"
#include "q8c/ir/partition.h"
#include "q8c/runtime/write_file.h"

#pragma GCC visibility push(default)

namespace q8c {

struct Listing;

/// The CPUs that the weights are rounded for. Either program runs on any.
Q8C_NAMED_ENUM(CpuTuning, Avx2, Generic)

/// A target that writes programs.
class Backend : public Target {
 public:
  /// Of its files, as in ".onnx".
  [[nodiscard]] virtual std::string_view suffix() const = 0;

  struct Capabilities {
    /// Its files are those of q8c's executor, which otherwise only simulates them.
    bool isNative = false;
    /// For such a file: the delegated partitions run on a Vulkan device.
    bool delegatesToVulkan = false;
    bool hasInt8Ports = false;
    bool hasInt16 = false;
    bool hasMethods = false;
    /// Whether methods may also have a state in common.
    bool sharesState = false;
    /// Its files have memory for the largest sizes, so each size needs a bound.
    bool plansMemory = false;
    /// It computes in half precision throughout, which needs no calibration and has no simulation.
    bool usesHalf = false;
    /// Its runtime would quantize NaN and infinity, so the graph asserts that inputs hold none.
    bool needsFiniteInputs = false;
    /// It takes the ops of control.h. Otherwise loops are unrolled and both bodies of a cond run,
    /// and a model for which that will not do is refused.
    bool hasControlFlow = false;
  };
  [[nodiscard]] virtual Capabilities capabilities() const { return {}; }

  /// Fails for a float graph that it could never write, before any time goes into calibration.
  [[nodiscard]] virtual Status check(const Graph& /*graph*/) const { return {}; }

  /// Whether it wants this `fft`, `nonzero` or `nms` written in plainer ops.
  [[nodiscard]] virtual bool wantsSpelledOut(const Node& /*node*/) const { return false; }

  /// Rewrites the fused graph into ops that the back end has, before it is partitioned.
  [[nodiscard]] virtual Status legalize(Graph& /*graph*/, const Evaluator& /*evaluator*/) const {
    return {};
  }

  struct Method {
    std::string name;
    const Graph* graph;
    const Partitioning* partitioning;
    /// If it plans memory: the graph's symbols, each with a maximum.
    std::vector<Symbol> bounds;
    /// The file's ports. One with a quantization is int8, though still float in the graph: only
    /// `quantize` ops read such an input, and a `dequantize` op gives such an output.
    Signature signature{};
  };
  struct Input {
    /// Those of the first method, fused and legalized.
    const Graph& graph;
    const Partitioning& partitioning;
    /// For a native back end: all methods, as the executor runs them.
    llvm::ArrayRef<const Listing*> methods{};
    llvm::ArrayRef<Method> all{};
  };

  /// Writes the program whole or not at all, and gives its size in bytes. Fails, naming the node,
  /// for what the format cannot express.
  [[nodiscard]] virtual Result<size_t> write(const std::string& path, const Input& input) const = 0;
};

}  // namespace q8c

#pragma GCC visibility pop
