#pragma once

#include <llvm/ADT/StringSet.h>

#include "q8c/ir/evaluator.h"
#include "q8c/ir/target.h"
#include "q8c/quantizer/annotation.h"
#include "quantizer/calibration/statistics.h"
#include "quantizer/methods/applied.h"
#include "quantizer/recipe/recipe.h"

namespace q8c {

/// What the steps of quantizing one graph share.
struct QuantizerContext {
  Graph& graph;
  const Target& target;
  const Evaluator& evaluator;
  NodeSettings settings;
  Effort effort;
  /// Follows the graph as equalizing changes it.
  Statistics statistics;
  llvm::ArrayRef<Observer> observers{};
  /// What the user's quantizers annotated. Nothing rewrites those nodes or annotates them again.
  Annotations claims{};
  /// The names of the products that quantize their activations in each call.
  llvm::StringSet<> dynamicProducts{};
  /// The names of the values of which calibration shows no range.
  llvm::StringSet<> unseen{};
  /// The names of the ops that equalizing added. Rounding before them would undo their gain.
  llvm::StringSet<> balancingOps{};
  /// By their names, the products and embeddings whose weights are in blocks, and of how many bits.
  llvm::StringMap<int64_t> blockBits{};
  /// The names of the ops of attention on a cache, and of the writes that round what it holds.
  llvm::StringSet<> cacheReaders{};
  llvm::StringSet<> cacheWrites{};
  MethodsByProduct applied{};

  [[nodiscard]] bool isCalibrated() const { return statistics.calls > 0; }
  [[nodiscard]] bool isDynamic(const Node& node) const {
    return dynamicProducts.contains(node.name());
  }
  /// Whether its precision is settled before any static scale is.
  [[nodiscard]] bool isSetApart(const Node& node) const {
    const std::string& name = node.name();
    return node.op() &&
           (blockBits.count(name) > 0 || cacheReaders.contains(name) || cacheWrites.contains(name));
  }
  [[nodiscard]] bool readsUnseen(const Node& node) const {
    return std::ranges::any_of(node.operands(),
                               [&](const Node* x) { return unseen.contains(x->name()); });
  }
  /// Whether calibration never saw the value, as its body did not run or it was always empty.
  [[nodiscard]] bool neverRan(const Node& node) const {
    return isCalibrated() && isFloat(node.dtype()) && node.mayGoUnseen() && !statistics.of(node);
  }
  [[nodiscard]] bool meetsWhatNeverRan(const Node& node) const {
    return neverRan(node) ||
           std::ranges::any_of(node.operands(), [&](const Node* x) { return neverRan(*x); });
  }
  /// Whether each row or image of the product's first operand gets a scale of its own.
  [[nodiscard]] bool hasFineScales(const Node& product) const {
    return isDynamic(product) && target.dynamicSpan(product) != ScaleSpan::Tensor;
  }
};

}  // namespace q8c
