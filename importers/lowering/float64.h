#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringSet.h>

#include "importers/aten/value.h"
#include "importers/source_graph.h"

// q8c computes in float32 what a model computes in float64, and what Python computes of an item().
// Most arithmetic is then off by a few parts in 2^24, which int8 never notices. Some is ruined:
// rounding to integers, differences that cancel, sines of large angles, and overflow. Timestamps
// meet all of these. Where the graph alone shows that float32 may go wrong, the model is refused.
// Where it depends on the values, the graph gains assertions, which fail such a call.
namespace q8c::importer {

class Float64Checks {
 public:
  Float64Checks(const SourceGraph& source, Builder& builder) : source_(source), builder_(builder) {}

  /// For an input or a constant.
  void define(const std::string& name, const Node& node);
  /// `made` are the nodes that the call was lowered to, and `result` is its first result, if any.
  Status check(const SourceNode& call, llvm::ArrayRef<Node*> made, const Value& result);

 private:
  /// How a value in float32 stands to the one in float64, from the closest.
  enum class Fidelity : uint8_t {
    /// Integers, which are the same unless one on the way is beyond 2^24.
    Whole,
    /// The same, as it was a float32 to begin with.
    Same,
    /// One division of integers, or a product with a power of two, which still rounds to the same
    /// integer.
    Quotient,
    Rounded,
    /// It comes from a product, whose quantization matters far more.
    Quantized,
  };

  /// Also notes whether the call's results are float64.
  bool computesInFloat64(const SourceNode& call, const Value& result);
  [[nodiscard]] Fidelity fidelityOf(const Node& node) const;
  [[nodiscard]] Fidelity worstOperandOf(const Node& node) const;
  [[nodiscard]] Fidelity derive(const Node& node) const;
  Status checkRounding(Node& node);
  Status checkValues(Node& node);
  /// Asserts that the node does not overflow.
  Status checkRange(Node& node);
  /// Asserts that it does not bring out digits which float32 lacks.
  Status checkDigits(Node& node);
  /// Asserts that float32 holds all the integers that the node's operands come from.
  Status requireExact(const Node& node);
  Status forbid(const Value& isBad, std::string_view what);

  const SourceGraph& source_;
  Builder& builder_;
  llvm::StringSet<> wideNames_;
  /// The Python numbers that depend on the values of tensors.
  llvm::StringSet<> dataNumbers_;
  llvm::DenseMap<const Node*, Fidelity> fidelities_;
  /// Each with the branch that has asserted so.
  llvm::DenseSet<std::pair<const Node*, const Node*>> knownExact_;
};

}  // namespace q8c::importer
