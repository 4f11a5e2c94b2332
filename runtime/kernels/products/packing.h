#pragma once

#include "runtime/kernels/factories.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {

/// How a product multiplies.
struct Multiplier {
  /// Of rows and panels: Float32; Int16, less the zero points; or Int8, with an offset on the rows.
  DType operands;
  MultiplyLoop loop;
  /// Set if Int16 panels are kept as bytes with this zero point, and widened just before their use.
  std::optional<int32_t> narrowZeroPoint{};

  [[nodiscard]] bool takesBytes() const { return operands == DType::Int8; }
};

/// How matrices of weights become panels: [matrix][panel][word of depth][column]. Zeros fill
/// the last word of each run and the last panel of each matrix. A panel of bytes starts with a
/// line of its columns' sums.
struct Packing {
  /// Float32, Int16 or Int8.
  DType packedType;
  int64_t matrices;
  int64_t columns;
  /// The depth, as `runs` of `runLength` elements.
  int64_t runs;
  int64_t runLength;
  /// Whether a matrix is [columns, depth] rather than [depth, columns].
  bool transposed;

  struct Strides {
    int64_t matrix;
    int64_t column;
    int64_t depth;
  };
  /// Set for weights that are not dense.
  std::optional<Strides> strides{};

  [[nodiscard]] int64_t depth() const { return runs * runLength; }
  [[nodiscard]] int64_t runWords() const {
    return divideUp(runLength * widthOf(packedType), kWordBytes);
  }
  [[nodiscard]] int64_t panelsPerMatrix() const { return divideUp(columns, kPanelColumns); }
  [[nodiscard]] int64_t headerBytes() const {
    return packedType == DType::Int8 ? kPanelLineBytes : 0;
  }
  [[nodiscard]] int64_t panelBytes() const {
    return headerBytes() + runs * runWords() * kPanelLineBytes;
  }
  [[nodiscard]] int64_t matrixBytes() const { return panelsPerMatrix() * panelBytes(); }
  [[nodiscard]] int64_t bytes() const { return matrices * matrixBytes(); }

  /// Packs `count` panels of one matrix, but for their headers. `first` counts through all
  /// matrices.
  void packPanels(const TensorView& weights, int64_t zeroPoint, int64_t first, int64_t count,
                  std::byte* to) const;

  /// Writes the header of a packed panel, and leaves its lines in the order that `multiplier`
  /// reads.
  void completePanel(const Multiplier& multiplier, const Products& products,
                     std::byte* panel) const;

  /// Packs one panel of a matrix of floats, whose dense rows are `stride` apart, as integers in one
  /// run, with each column quantized by itself. It writes kPanelColumns scales, and needs
  /// panelBytes() of scratch.
  void quantizePanel(const float* matrix, int64_t stride, const DynamicRoundOp& rounding,
                     const Loops& loops, int64_t panel, std::byte* to, float* scales,
                     std::byte* scratch) const;
};

/// The second operand of a product as panels: packed once if it is a constant, or else per call.
class PackedWeights {
 public:
  /// `packing` is that of the example, and its type says only whether it takes floats. The
  /// weights get the fastest multiplier that is exact for them.
  PackedWeights(const TensorView* constant, Packing packing, int64_t zeroPoint, bool sumsFitInt32,
                const Request& request);

  /// Null and zero unless they are constant.
  [[nodiscard]] const std::byte* constantPanels() const { return constant_.get(); }
  [[nodiscard]] int64_t bytes() const { return bytes_; }
  [[nodiscard]] const Multiplier& multiplier() const { return multiplier_; }
  [[nodiscard]] int64_t scratchBytes(const Packing& packing) const {
    return constant_ ? 0 : packing.bytes();
  }
  /// The scratch that each thread needs for Gemm::widened.
  [[nodiscard]] int64_t widenedBytes(const Packing& packing) const {
    return multiplier_.narrowZeroPoint ? products_.panelsAtOnce * packing.panelBytes() : 0;
  }
  /// From one matrix of panels() to the next.
  [[nodiscard]] int64_t matrixBytes(const Packing& packing) const {
    return packing.matrixBytes() / (multiplier_.narrowZeroPoint ? 2 : 1);
  }
  [[nodiscard]] const std::byte* panels(const TensorView& weights, const Packing& packing,
                                        std::byte* scratch, ThreadPool& pool) const;
  /// Packs and completes some panels of one matrix.
  void pack(const TensorView& weights, const Packing& packing, int64_t first, int64_t count,
            std::byte* to) const;

 private:
  void packAll(const TensorView& weights, const Packing& packing, std::byte* to,
               ThreadPool& pool) const;
  void packNarrow(const TensorView& weights, const Packing& packing);

  int64_t zeroPoint_;
  const Products& products_;
  Multiplier multiplier_;
  std::shared_ptr<std::byte> constant_;
  int64_t bytes_ = 0;
};

/// A term is at most 255 * 255, so int32 holds the sum of this many.
constexpr int64_t kMaxExactDepth = INT32_MAX / (2 * 255 * 255) * int64_t{2};

}  // namespace q8c::kernels
