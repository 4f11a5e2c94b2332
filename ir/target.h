#pragma once

#include <optional>
#include <string>

#include "ir/graph.h"

namespace q8c {

/// What a back end can run in int8. The quantizer asks so that it annotates only such nodes, and
/// the passes ask so that they fuse only those. Nodes are float ops, with or without q/dq around.
class Target {
 public:
  virtual ~Target() = default;

  /// As `--backend` and the report spell it.
  [[nodiscard]] virtual std::string_view name() const = 0;

  /// Empty if the node can run on int8 operands; otherwise "why; remedy".
  [[nodiscard]] virtual std::optional<std::string> whyNotInt8(const Node& node) const = 0;

  /// Whether the node's int8 form can apply a following clamp before it quantizes.
  [[nodiscard]] virtual bool fusesClamp(const Node& node) const = 0;

  /// Whether the node's int8 form can write float, which saves a rounding when only float follows.
  [[nodiscard]] virtual bool writesFloat(const Node& node) const = 0;

  /// Whether a product can quantize its activations in each call.
  [[nodiscard]] virtual bool runsDynamic(const Node& /*product*/) const { return false; }

  /// The most weights that the product's kernel could sum in an int16 lane, if their rounding
  /// kept the lane from saturating: 4, 2, or 0 if that would gain nothing.
  [[nodiscard]] virtual int weightsPerLane(const Node& /*product*/) const { return 0; }
};

}  // namespace q8c
