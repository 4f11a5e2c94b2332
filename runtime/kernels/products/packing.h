#pragma once

#include "runtime/kernels/factories.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {

/// A term is at most 255 * 255, so int32 holds the sum of this many, and a float that of so many.
constexpr int64_t kMaxExactDepth = INT32_MAX / (2 * 255 * 255) * int64_t{2};
constexpr int64_t kMaxDepthOfFloatSums = (1 << 24) / (255 * 255);

/// The magnitudes that the operands of an integer product may reach, less their zero points.
struct LevelBounds {
  int64_t row = UINT8_MAX;
  int64_t weight = UINT8_MAX;
  /// Set if sums may wrap, or the depth is at most kMaxExactDepth.
  bool isShallow = true;

  [[nodiscard]] bool allowBytes() const { return isShallow && row <= UINT8_MAX; }
  /// How many words of int16 an int32 can sum.
  [[nodiscard]] int64_t exactWords() const { return INT32_MAX / (2 * row * weight); }
};

inline LevelBounds boundsOf(const DynamicRoundOp& rows, const DynamicRoundOp& weights) {
  return {std::max<int64_t>(rows.max - rows.min, UINT8_MAX),
          std::max<int64_t>(weights.max, UINT8_MAX)};
}

/// Of a product whose first operand comes as levels. Int16 has no zero point there.
inline LevelBounds boundsOf(DType rows, const Q8Params& params, const Size& depth) {
  return {rows == DType::Int16 ? -int64_t{INT16_MIN} : UINT8_MAX,
          rows == DType::Int16 && params.bZeroPoint == 0 ? -int64_t{INT8_MIN} : UINT8_MAX,
          params.dtype == DType::Int32 || depth.range().max <= kMaxExactDepth};
}

/// How a product multiplies.
struct Multiplier {
  /// Of rows and panels: Float32; Int16, less the zero points; or Int8, with an offset on the rows.
  DType operands;
  MultiplyLoop loop;
  /// Set if Int16 panels are kept as bytes with this zero point, and widened just before their use.
  std::optional<int32_t> narrowZeroPoint{};
  /// For Int16: a greater depth is summed in pieces.
  int64_t exactWords = LevelBounds().exactWords();
  /// It takes so many words at a time.
  int64_t wordStep = 1;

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
  /// Runs are filled up to a multiple of so many words.
  int64_t wordStep = 1;

  [[nodiscard]] Packing suiting(const Multiplier& multiplier) const {
    Packing suited = *this;
    suited.packedType = multiplier.operands;
    suited.wordStep = multiplier.wordStep;
    return suited;
  }

  [[nodiscard]] int64_t depth() const { return runs * runLength; }
  [[nodiscard]] int64_t runWords() const {
    return divideUp(runLength * widthOf(packedType), wordStep * kWordBytes) * wordStep;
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
                  const Loops& loops, std::byte* to) const;

  /// Writes the headers of packed panels, and leaves their lines in the order that `multiplier`
  /// reads.
  void completePanels(const Multiplier& multiplier, const Products& products, std::byte* panels,
                      int64_t count = 1) const;

  /// Packs one panel of a matrix of floats, whose dense rows are `stride` apart, as integers in one
  /// run, with each column quantized by itself. It writes kPanelColumns scales.
  void quantizePanel(const float* matrix, int64_t stride, const DynamicRoundOp& rounding,
                     const Loops& loops, int64_t panel, std::byte* to, float* scales,
                     std::byte* scratch) const;
  [[nodiscard]] int64_t quantizingScratchBytes() const {
    return transposed ? depth() * kPanelLineBytes : 0;
  }
};

/// Rows may be read this far beyond their ends, where they meet weights of zero.
constexpr int64_t kRowSlack = 4 * kWordBytes;

/// The most weights that every lane can sum in int16, if these are packed as bytes: 8, 4, 2 or 0.
int weightsPerLaneOf(Packing packing, const TensorView& weights, const Loops& loops);

/// The second operand of a product as panels: packed once if it is a constant, or else per call.
class PackedWeights {
 public:
  /// `packing` is that of the example, and its type says only whether it takes floats. The
  /// weights get the fastest multiplier that is exact for them.
  PackedWeights(const TensorView* constant, Packing packing, int64_t zeroPoint,
                const LevelBounds& bounds, const Request& request);

  /// Null and zero unless they are constant.
  [[nodiscard]] const std::byte* constantPanels() const { return constant_.get(); }
  [[nodiscard]] int64_t bytes() const { return bytes_; }
  [[nodiscard]] const Multiplier& multiplier() const { return multiplier_; }
  [[nodiscard]] int64_t scratchBytes(const Packing& packing) const {
    return constant_ ? 0 : packing.bytes();
  }
  /// The scratch that each thread needs for Gemm::widened.
  [[nodiscard]] int64_t widenedBytes(const Packing& packing) const {
    return multiplier_.narrowZeroPoint ? loops_.products.panelsAtOnce * packing.panelBytes() : 0;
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
  void chooseLanes(const Packing& packing, int most);
  void packNarrow(const TensorView& weights, const Packing& packing);

  int64_t zeroPoint_;
  const Loops& loops_;
  Multiplier multiplier_;
  std::shared_ptr<std::byte> constant_;
  int64_t bytes_ = 0;
};

}  // namespace q8c::kernels
