#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include "quantizer/calibration/statistics.h"

namespace q8c {

/// Finds the values that one int8 scale would ruin. Masks and positions are found from the graph,
/// since calibration data may hold no padding and only short sequences; the rest from the
/// statistics.
class Hazards {
 public:
  Hazards(const Graph& graph, const Statistics& statistics);

  /// Empty if int8 is safe for the node; otherwise "why; remedy".
  [[nodiscard]] std::optional<std::string> whyNotInt8(const Node& node) const;

  /// Whether some reader needs the value as it is, even if another reads it in int8.
  [[nodiscard]] bool mustStayExact(const Node& value) const;

 private:
  enum class Kind : uint8_t {
    None,
    // These bar an op from reading the value in int8, the later ones before the earlier.
    UnevenChannels,
    UnevenParts,
    Discrete,
    State,
    Masked,
    // These bar an op only from computing it in int8.
    Magnified,
    FedBack,
  };

  static std::string explain(Kind kind);
  [[nodiscard]] Kind inheritedKind(const Node& node) const;
  [[nodiscard]] Kind ownKind(const Node& node) const;
  [[nodiscard]] bool joinsUnevenParts(const Node& node) const;
  [[nodiscard]] bool magnifies(const Node& node, size_t operand) const;
  [[nodiscard]] bool multipliesPositions(const Node& product) const;
  [[nodiscard]] Kind kindBarring(const Node& node) const;
  void traceBack(const Node& node);

  const Statistics& statistics_;
  /// The inputs that the model writes to and their outputs, which are state that the caller keeps.
  llvm::DenseSet<const Node*> fedBack_;
  /// What is wrong with a value itself, and what its readers would make of an error in it.
  llvm::DenseMap<const Node*, Kind> content_;
  llvm::DenseMap<const Node*, Kind> destination_;
};

}  // namespace q8c
