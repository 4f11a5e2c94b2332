#pragma once

#include "q8c/runtime/matrices.h"
#include "runtime/kernels/products/packing.h"

namespace q8c::kernels {

/// The operands of one product, which checkMatmul() has accepted.
struct StridedCall {
  Int8Matrices a;
  /// Of words: floats if there are scales, and else int32.
  Matrices<void> result;
  const Scales* scales;
  ThreadPool& pool;
};

/// Multiplies any matrices by one second operand.
class StridedMatmul {
 public:
  /// Unless it `packsNow`, each run packs the panels as it needs them, so `b` must outlive it.
  StridedMatmul(const Int8Matrices& b, const Loops& loops, bool packsNow);

  /// It has no data or strides once it is packed.
  [[nodiscard]] const Int8Matrices& second() const { return b_; }
  [[nodiscard]] bool isPacked() const { return weights_.constantPanels() != nullptr; }
  [[nodiscard]] const Loops& loops() const { return loops_; }

  /// The result is not empty.
  void run(const StridedCall& call, const Tactic& tactic) const;

 private:
  struct Plan;

  [[nodiscard]] Plan plan(const StridedCall& call, const Tactic& tactic) const;
  void multiplyBlock(const Plan& p, const Block& block, std::byte* scratch) const;

  Int8Matrices b_;
  const Loops& loops_;
  Packing packing_;
  PackedWeights weights_;
};

}  // namespace q8c::kernels
