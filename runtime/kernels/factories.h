#pragma once

#include "runtime/kernels/kernel.h"
#include "runtime/kernels/loops/loops.h"
#include "runtime/kernels/tactic.h"

namespace q8c::kernels {

/// All that a kernel is made from, besides its op.
struct Request {
  std::span<const KernelOperand> operands;
  const Loops& loops;
  WeightStore& store;
  bool allowsWinograd = true;
  Tactic tactic{};
  /// For a product: each call brings the first operand's scale and zero point.
  bool isDynamic = false;

  [[nodiscard]] DType dtype(size_t operand) const { return operands[operand].type.dtype; }
};

using KernelPtr = std::unique_ptr<Kernel>;

const Loops& loopsFor(Isa isa);

inline const Loops& loopsFor(const Loops& loops, const Tactic& tactic) {
  const bool avoidsUnit =
      tactic.algorithm == Algorithm::Vectors && loops.withVectorsOnly != nullptr;
  return avoidsUnit ? *loops.withVectorsOnly : loops;
}
const Loops& loopsFor(const Loops&& loops, const Tactic& tactic) = delete;

KernelPtr makeAny(const Op& op, const Request& request);

// elementwise.cpp
KernelPtr make(const UnaryOp& op, const Request& request);
KernelPtr make(const BinaryOp& op, const Request& request);
KernelPtr make(const CompareOp& op, const Request& request);
KernelPtr make(const ClampOp& op, const Request& request);
KernelPtr make(const WhereOp& op, const Request& request);
KernelPtr make(const CastOp& op, const Request& request);
KernelPtr make(const AssertOp& op, const Request& request);
KernelPtr make(const DequantizeOp& op, const Request& request);
KernelPtr make(const LookupOp& op, const Request& request);
KernelPtr make(const Q8<BinaryOp>& op, const Request& request);

// quantize.cpp
KernelPtr make(const QuantizeOp& op, const Request& request);

// matmul.cpp
KernelPtr make(const MatmulOp& op, const Request& request);
KernelPtr make(const IntMatmulOp& op, const Request& request);
KernelPtr make(const Q8<MatmulOp>& op, const Request& request);

// conv.cpp
KernelPtr make(const ConvOp& op, const Request& request);
KernelPtr make(const Q8<ConvOp>& op, const Request& request);

// dynamic.cpp
KernelPtr make(const DynamicRoundOp& op, const Request& request);
KernelPtr make(const DynamicQ8<MatmulOp>& op, const Request& request);
KernelPtr make(const DynamicQ8<ConvOp>& op, const Request& request);

// attention.cpp
KernelPtr make(const AttentionOp& op, const Request& request);

// block_matmul.cpp
KernelPtr make(const BlockDequantizeOp& op, const Request& request);
KernelPtr make(const BlockMatmulOp& op, const Request& request);

// cached_attention.cpp
KernelPtr make(const PackRowsOp& op, const Request& request);
KernelPtr make(const CachedAttentionOp& op, const Request& request);

// rotary.cpp
KernelPtr make(const RotaryOp& op, const Request& request);

// pools.cpp
KernelPtr make(const MaxPoolOp& op, const Request& request);
KernelPtr make(const AvgPoolOp& op, const Request& request);
KernelPtr make(const AdaptiveAvgPoolOp& op, const Request& request);
KernelPtr make(const Q8<AvgPoolOp>& op, const Request& request);
KernelPtr make(const Q8<AdaptiveAvgPoolOp>& op, const Request& request);

// reductions.cpp
KernelPtr make(const ReduceOp& op, const Request& request);
KernelPtr make(const SoftmaxOp& op, const Request& request);
KernelPtr make(const LayerNormOp& op, const Request& request);

// lines.cpp
KernelPtr make(const ScanOp& op, const Request& request);
KernelPtr make(const ArgExtremeOp& op, const Request& request);
KernelPtr make(const ArgSortOp& op, const Request& request);

// movement.cpp
KernelPtr make(const ReshapeOp& op, const Request& request);
KernelPtr make(const PermuteOp& op, const Request& request);
KernelPtr make(const ExpandOp& op, const Request& request);
KernelPtr make(const SliceOp& op, const Request& request);
KernelPtr make(const ConcatOp& op, const Request& request);
KernelPtr make(const PadOp& op, const Request& request);
KernelPtr make(const IotaOp& op, const Request& request);

// indexing.cpp
KernelPtr make(const IndexOp& op, const Request& request);
KernelPtr make(const GatherOp& op, const Request& request);
KernelPtr make(const Q8EmbeddingOp& op, const Request& request);
KernelPtr make(const BlockEmbeddingOp& op, const Request& request);
KernelPtr make(const ScatterOp& op, const Request& request);
KernelPtr make(const NonzeroOp& op, const Request& request);

// detection.cpp
KernelPtr make(const NmsOp& op, const Request& request);
KernelPtr make(const RoiAlignOp& op, const Request& request);

// fourier.cpp
KernelPtr make(const FftOp& op, const Request& request);

/// The executor runs these itself.
template <class Control>
requires(detail::OpList<LoopOp, CarryOp, NextOp, StackOp, CondOp, EnterOp, MergeOp,
                        SizeOp>::kContains<Control>) KernelPtr
    make(const Control& /*op*/, const Request& /*request*/) {
  return nullptr;
}

}  // namespace q8c::kernels
