#pragma once

#include <map>
#include <string>
#include <vector>

#include "q8c/runtime/ops/op.h"
#include "q8c/runtime/signature.h"
#include "support/method_names.h"

namespace q8c {

/// Values are numbered: the inputs, then the constants, then the steps' results.
using ValueId = uint32_t;

struct FloatRange {
  float min = 0;
  float max = 0;
};

/// A method as plain data, not yet checked or prepared for a CPU. A .q8p file holds one or more.
/// Constants that are equal share their elements, from method to method too.
struct Listing {
  struct Step {
    std::string name;
    Op op;
    std::vector<ValueId> operands;
    /// Adjacent such steps are a partition. Without a device they run on the CPU like the others.
    bool isOnVulkan = false;
    /// As a Node's.
    bool isRescaled = false;
  };
  struct Output {
    std::string name;
    ValueId value;
    std::optional<PortQuantization> quantization{};
    /// Set if it is the value that the model leaves in that input.
    std::optional<uint32_t> writtenInput{};
  };
  /// A constant that is only a session's starting value: each call ends by giving it `next`.
  struct State {
    ValueId constant;
    ValueId next;
    /// The states of one name are one, whichever method has them. Without a name it is this one's.
    std::string name{};
    /// If so, a file holds no bytes for it.
    bool startsAtZero = false;
  };

  std::vector<Symbol> symbols;
  std::vector<Port> inputs;
  std::vector<Tensor> constants;
  std::vector<Step> steps;
  std::vector<Output> outputs;
  std::vector<State> states{};
  std::vector<SizeCondition> conditions{};
  /// The extremes that calibration saw, by the names of the float inputs.
  std::map<std::string, FloatRange> calibratedRanges{};
  // The runtime only carries these two.
  std::string report{};
  /// Tells the model that it was compiled from; empty if unknown.
  Floats modelDigest{};
  std::string name{kDefaultMethod};

  [[nodiscard]] size_t firstResult() const { return inputs.size() + constants.size(); }
};

}  // namespace q8c
