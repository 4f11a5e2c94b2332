#pragma once

#include <optional>
#include <string>

#include "q8c/ir/graph.h"

#pragma GCC visibility push(default)

namespace q8c {

/// What a back end takes, and why not the rest. The quantizer asks so that it annotates only what
/// can run in int8, the passes so that they fuse only that, and the partitioner to place the nodes.
/// Unless a function says otherwise, nodes are float ops, with or without q/dq around.
class Target {
 public:
  virtual ~Target() = default;

  /// As the option `backend` and the report spell it.
  [[nodiscard]] virtual std::string_view name() const = 0;

  /// Empty if the node can run on int8 operands; otherwise "why; remedy".
  [[nodiscard]] virtual std::optional<std::string> whyNotInt8(const Node& node) const = 0;

  /// Whether a node that can run in int8 can also take activations of 16 bits.
  [[nodiscard]] virtual bool hasInt16(const Node& /*node*/) const { return false; }
  /// Whether those are faster without a zero point.
  [[nodiscard]] virtual bool favorsSymmetricInt16() const { return false; }
  /// Whether a matmul of two activations gets them from dynamic scales, with finer levels.
  [[nodiscard]] virtual bool hasFineMatmuls() const { return false; }
  // About how many times as long a large product takes as in int8.
  [[nodiscard]] virtual double int16Slowdown() const { return 2; }
  [[nodiscard]] virtual double floatSlowdown() const { return 1.7; }
  /// Whether the node's int8 form can apply a following clamp before it quantizes.
  [[nodiscard]] virtual bool fusesClamp(const Node& /*node*/) const { return false; }

  /// Whether the node's static int8 form can write float, which saves a rounding when only float
  /// follows. A dynamic product always can.
  [[nodiscard]] virtual bool writesFloat(const Node& /*node*/) const { return false; }

  /// Whether a function of one int8 tensor may become a lookup.
  [[nodiscard]] virtual bool hasTables() const { return false; }

  /// Whether it runs this attention as one op. Otherwise it gets the ops that define it.
  [[nodiscard]] virtual bool takesAttention(const AttentionOp& /*attention*/) const {
    return false;
  }

  /// Which activations share a scale if a product quantizes them in each call. Empty if it cannot.
  [[nodiscard]] virtual std::optional<ScaleSpan> dynamicSpan(const Node& /*product*/) const {
    return std::nullopt;
  }

  /// How it multiplies by weights that have a scale for each block.
  struct BlockForm {
    DynamicRoundOp rounding = DynamicRoundOp::symmetricBy(ScaleSpan::Block);
    bool hasNegativeScales = true;
    /// Whether it also looks up rows of such a matrix.
    bool hasTables = false;
    /// Whether it also takes activations that an imported model rounds by rows.
    bool takesRows = false;
    /// Whether the last block of a row may be short.
    bool padsRows = true;
    /// Whether it takes mixed blocks.
    bool mixes = false;

    [[nodiscard]] bool takes(ScaleSpan span) const {
      return span == rounding.span || (span == ScaleSpan::Row && takesRows) ||
             (span == ScaleSpan::MixedBlock && mixes);
    }
    [[nodiscard]] bool mixesRowsOf(const Size& depth) const {
      return mixes && mod(depth, kBlockLength) == 0;
    }
  };
  /// Empty if it has no such product for levels of that width.
  [[nodiscard]] virtual std::optional<BlockForm> blockForm(int64_t /*bits*/) const {
    return std::nullopt;
  }
  /// Whether it keeps the keys and values of a cache in int8.
  [[nodiscard]] virtual bool packsCaches() const { return false; }

  /// False if that is slower than float. It then serves only where calibration shows no range.
  [[nodiscard]] virtual bool repaysDynamic(const Node& /*product*/) const { return true; }
  /// Whether a product should be dynamic merely because that is more accurate.
  [[nodiscard]] virtual bool favorsDynamic() const { return true; }

  /// What the kernel of a product asks of its second operand.
  struct WeightLimits {
    /// The most weights that it could sum in an int16 lane, if their rounding kept the lane from
    /// saturating: 8, 4, 2, or 0 if that would gain nothing.
    int weightsPerLane = 0;
    /// Whether to bound the lanes whatever that costs in accuracy.
    bool needsLanes = false;
    /// Whether the zero point must be 0, even for an activation.
    bool needsSymmetry = false;
    /// Whether the bias must fit in int32, in steps of the product of the operands' scales.
    bool hasIntegerBias = false;
    /// Whether a constant has one scale, and not one for each output channel.
    bool needsOneScale = false;
    /// Whether the default observer must clip neither the operands nor the result.
    bool keepsExtremes = false;
  };
  [[nodiscard]] virtual WeightLimits weightLimits(const Node& /*product*/) const { return {}; }

  /// For a q8 op: empty if its scales and zero points are within the back end's limits. Otherwise
  /// "why; remedy", and the op goes back to float between dequantize and quantize.
  [[nodiscard]] virtual std::optional<std::string> whyNotFused(const Node& /*q8*/) const {
    return std::nullopt;
  }

  /// For any op of the fused graph: empty if the back end runs it. Otherwise why it is left to
  /// fallback(), in words that follow "because".
  [[nodiscard]] virtual std::optional<std::string> whyDeclined(const Node& /*node*/) const {
    return std::nullopt;
  }

  /// Whether an op is worth entering the back end for. The others go only with a neighbour that is.
  [[nodiscard]] virtual bool repaysDelegating(const Node& node) const {
    return !node.is<ReshapeOp>();
  }

  /// What runs the declined ops, as the report spells it.
  [[nodiscard]] virtual std::string_view fallback() const { return "cpu"; }
};

}  // namespace q8c

#pragma GCC visibility pop
