#pragma once

#include "runtime/kernels/loops/loops.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {

/// Products read int8 as int16 less the zero point, which makes padding zero and leaves no
/// correction terms. Floats stay floats.
constexpr DType operandType(DType dtype) { return isFloat(dtype) ? dtype : DType::Int16; }

/// How dense matrices of weights become panels: [matrix][panel][word of depth][column]. Zeros fill
/// the last word of each run and the last panel of each matrix.
struct Packing {
  /// Float32 or Int16.
  DType packedType;
  int64_t matrices;
  int64_t columns;
  /// The depth, as `runs` of `runLength` elements.
  int64_t runs;
  int64_t runLength;
  /// Whether a matrix is [columns, depth] rather than [depth, columns].
  bool transposed;

  [[nodiscard]] int64_t depth() const { return runs * runLength; }
  [[nodiscard]] int64_t runWords() const {
    return divideUp(runLength * widthOf(packedType), kWordBytes);
  }
  [[nodiscard]] int64_t panelsPerMatrix() const { return divideUp(columns, kPanelColumns); }
  [[nodiscard]] int64_t panelBytes() const { return runs * runWords() * kPanelLineBytes; }
  [[nodiscard]] int64_t matrixBytes() const { return panelsPerMatrix() * panelBytes(); }
  [[nodiscard]] int64_t bytes() const { return matrices * matrixBytes(); }

  /// Packs one panel, counted through all matrices.
  void packPanel(const TensorView& weights, int64_t zeroPoint, int64_t panel, std::byte* to) const;

  /// Packs one panel of floats as Int16 in one run, with each column quantized by itself. It writes
  /// kPanelColumns scales, and needs panelBytes() of scratch.
  void quantizePanel(const TensorView& weights, const DynamicRoundOp& rounding, const Loops& loops,
                     int64_t panel, std::byte* to, float* scales, std::byte* scratch) const;
};

/// The second operand of a product as panels: packed once if it is a constant, or else per call.
class PackedWeights {
 public:
  /// `packing` matters only for a constant.
  PackedWeights(const Tensor* constant, const Packing& packing, int64_t zeroPoint);

  [[nodiscard]] int64_t scratchBytes(const Packing& packing) const {
    return constant_ ? 0 : packing.bytes();
  }
  [[nodiscard]] const std::byte* panels(const TensorView& weights, const Packing& packing,
                                        std::byte* scratch, ThreadPool& pool) const;

 private:
  int64_t zeroPoint_;
  std::shared_ptr<std::byte> constant_;
};

}  // namespace q8c::kernels
