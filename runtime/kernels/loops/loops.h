#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "q8c/runtime/isa.h"
#include "q8c/runtime/ops/elementwise.h"
#include "q8c/runtime/ops/quantization.h"
#include "q8c/runtime/ops/reductions.h"
#include "runtime/kernels/loops/depthwise.h"
#include "runtime/kernels/loops/language.h"
#include "runtime/kernels/loops/products.h"

// The inner loops that each instruction set provides. They know nothing of shapes or threads.
namespace q8c::kernels {

/// The attributes of an element-wise op. Each loop reads those that it needs.
struct MapParams {
  float aMultiplier = 1;
  float bMultiplier = 1;
  int32_t aZeroPoint = 0;
  int32_t bZeroPoint = 0;
  ResultRange range{};
};

/// Computes `count` results from as many dense elements of each input.
using MapLoop = void (*)(const void* const* inputs, void* result, int64_t count,
                         const MapParams& params);

/// Float arithmetic with up to two further operands, a clamp, and perhaps a quantizer, in that
/// order and with the roundings of each.
struct Chain {
  /// Add, Sub or Mul, with the value so far on the left.
  std::array<BinaryFn, 2> steps{};
  int64_t stepCount = 0;
  float min = -kInfinity;
  float max = kInfinity;
  MapParams quantizer{};
};
/// Says whether all that it quantized was finite.
using ChainLoop = bool (*)(const void* const* inputs, void* result, int64_t count,
                           const Chain& chain);

/// Puts each value into the result at its position, in order.
using ScatterLoop = void (*)(const int64_t* positions, const void* values, int64_t count,
                             void* result);

constexpr int64_t kMaxScanColumns = 256;

/// A reduction into running totals, which start afresh if `first` is set. Totals are doubles for
/// sums and products of floats, and otherwise have the type of the elements.
struct Fold {
  /// Folds `rows` rows, `stride` elements apart, into `count` totals.
  void (*rows)(void* totals, bool first, const void* elements, int64_t rows, int64_t stride,
               int64_t count);
  /// Folds `count` dense elements into one total.
  void (*run)(void* total, bool first, const void* elements, int64_t count);
  /// Writes the running totals of up to kMaxScanColumns columns, laid out as the elements are.
  void (*scan)(const void* elements, int64_t rows, int64_t stride, int64_t count, void* result);
  /// Its totals have the type of the elements.
  ScatterLoop scatter;
};

/// The least range that holds zero and some floats. A NaN makes it infinite.
struct Extent {
  float min = 0;
  float max = 0;

  void include(const Extent& other) {
    min = std::min(min, other.min);
    max = std::max(max, other.max);
  }
};

/// Rows of `length` adjacent floats that start `stride` elements apart.
struct FloatRows {
  const float* first;
  int64_t rows;
  int64_t stride;
  int64_t length;
};

constexpr int64_t kMaxNormRows = 16;

/// Rows that have a scale each: as Int16 less their zero point, or as bytes with an offset.
struct LevelRows {
  std::byte* first;
  int64_t rowBytes;
  float* scales;
  int32_t* offsets;
};

/// Up to kPanelColumns adjacent columns of a matrix whose rows are `stride` elements apart.
struct FloatColumns {
  const float* first;
  int64_t rows;
  int64_t stride;
  int64_t columns;
};

/// Windows of int8 pixels that lie side by side. Steps count elements.
struct WindowRow {
  const int8_t* first;
  int64_t channels;
  int64_t tapRows;
  int64_t tapRowStep;
  int64_t tapColumns;
  int64_t tapColumnStep;
  int64_t windows;
  int64_t windowStep;
};

/// What stands between attention's first product and its softmax, in this order. Each mask is a
/// matrix of dense rows, or null.
struct ScoreTerms {
  float factor = 1;
  bool divides = false;
  /// Scores become `fill` where this is `fillsWhere`.
  const uint8_t* choices = nullptr;
  int64_t choiceStride = 0;
  bool fillsWhere = false;
  float fill = 0;
  const float* addends = nullptr;
  int64_t addendStride = 0;
  const float* moreAddends = nullptr;
  int64_t moreAddendStride = 0;
};

/// Rows of scores, which are overwritten on their way to probabilities.
struct ScoreRows {
  float* first;
  int64_t rows;
  int64_t stride;
  int64_t length;
  ScoreTerms terms;
  /// As in SoftmaxOp.
  bool safe;
  /// Rows that will be needed soon. One of each is fetched with each row of scores.
  std::array<FloatRows, 3> upcoming{};
};
constexpr int64_t kMaxScoreRows = 24;

/// A cache line of int16.
constexpr int64_t kPointChannels = 32;

/// The transforms of Winograd's F(m x m, 3 x 3), whose tiles have (m + 2)^2 points.
struct WinogradLoops {
  /// From a tile of pixels to points[point][channel]. It rounds `channels` up to kPointChannels,
  /// both to read and to write.
  void (*input)(const int16_t* pixels, int64_t rowStride, int64_t channels, int16_t* points,
                int64_t pointStride);
  /// From points[point][kPanelColumns] to the exact sums[m][m][kPanelColumns].
  void (*output)(const int32_t* points, int64_t pointStride, int32_t* sums, int64_t sumRowStride);
};

using MeasuringQuantizer = Extent (*)(const float* x, int64_t count, const MapParams& params,
                                      void* levels);
using QuantizeRowsLoop = void (*)(const FloatRows& x, const DynamicRoundOp& op,
                                  const LevelRows& to);
using WeighScoresLoop = void (*)(const ScoreRows& scores, const DynamicRoundOp& op,
                                 const LevelRows& to);
using QuantizeColumnsLoop = void (*)(const FloatColumns& x, const DynamicRoundOp& op,
                                     std::byte* panel, float* scales);
/// From int8 to Int16 less the zero point, or to bytes that have gained kByteOffset.
using StageLoop = void (*)(const int8_t* levels, int64_t count, int32_t zeroPoint, void* result);

/// Rows of int8 become whole words of whole panels.
struct RowsToPack {
  const int8_t* first;
  int64_t stride;
  int64_t words;
  int64_t panels;
  int32_t zeroPoint;
  std::byte* lines;
  int64_t panelBytes;
};
using PackRowsLoop = void (*)(const RowsToPack& rows);

struct Loops {
  MapLoop (*unary)(UnaryFn fn, DType dtype);
  MapLoop (*binary)(BinaryFn fn, DType dtype);
  MapLoop (*compare)(CompareFn fn, DType dtype);
  MapLoop (*where)(DType dtype);
  MapLoop (*cast)(DType from, DType to);
  MapLoop clamp;

  MapLoop quantize;
  /// The same to Int8 or Int16, and gives the extent of the floats.
  MeasuringQuantizer (*quantizeAndMeasure)(DType levels);
  /// Its second input is a table of 256 bytes.
  MapLoop lookUp;
  /// Its second input holds the scales.
  MapLoop dequantize;
  void (*dequantizeRow)(const int8_t* levels, int64_t count, float scale, int32_t zeroPoint,
                        float* result);
  MapLoop (*q8Add)(DType result);
  MapLoop (*q8Mul)(DType result);
  ChainLoop (*chain)(DType result);
  FinishLoop (*finish)(DType sums, DType result);

  Fold (*fold)(ReduceFn fn, DType dtype);
  /// Sums int8 in doubles, which is exact.
  decltype(Fold::rows) sumInt8Rows;
  void (*softmax)(const float* row, float* result, int64_t count, const SoftmaxOp& op);
  /// For up to kMaxNormRows. The weights and biases may be null.
  void (*layerNorm)(const FloatRows& x, const float* weights, const float* biases, float* result,
                    const LayerNormOp& op);

  Extent (*extent)(const float* row, int64_t count);
  QuantizeRowsLoop (*quantizeRows)(DType levels);
  /// Gives symmetric columns a scale each. They become a panel of Int16 or Int8. It may write all
  /// kPanelColumns.
  QuantizeColumnsLoop (*quantizeColumns)(DType levels);
  /// Quantizes and dequantizes each column into a result that is laid out as `x` is.
  void (*roundColumns)(const FloatColumns& x, const DynamicRoundOp& op, float* result);
  /// The same bytes as the terms' ops, softmax and quantizeRows give one after another, or without
  /// the last for Float32. The rows of both have room for whole panels.
  WeighScoresLoop (*weighScores)(DType levels);

  /// Turns `planes` runs of `count` bytes, `stride` apart, into `count` pixels.
  void (*interleave)(const int8_t* from, int64_t planes, int64_t stride, int64_t count,
                     int8_t* pixels);
  void (*maxOfWindows)(const WindowRow& row, int8_t* result);
  StageLoop (*stage)(DType result);
  Products products;
  /// Turns kPanelColumns rows of words, `strideBytes` apart, into a line for each word.
  void (*transposeWords)(const std::byte* rows, int64_t strideBytes, int64_t words,
                         std::byte* lines);
  /// To Int8 or Int16.
  PackRowsLoop (*packRows)(DType levels);
  SlabLoop (*slab)(DType dtype);
  void (*depthwise)(const DepthwiseRow& row);
  /// Only on x86. It gives null for a side and stride that it lacks.
  SlidingLoop (*sliding)(int64_t side, int64_t stride, DType levels);
  /// Only where `products` takes any bytes.
  QuadLoops quads;
  WinogradLoops winograd2;
  WinogradLoops winograd4;

  /// Rounds one row, as the op does, but leaves its blocks mixed.
  void (*roundBlocks)(const float* row, int64_t length, const DynamicRoundOp& op,
                      const BlockRows& to);
  BlockLoops blocks;
  void (*packRow)(const float* row, int64_t width, std::byte* to);
  /// The queries are dense rows: of int16 for packed keys, and otherwise of floats.
  void (*scoreKeys)(const CacheRows& keys, const void* queries, const QueryRows& scores);
  /// Applies the terms and the softmax in place.
  void (*softmaxOfTerms)(const ScoreRows& scores);
  /// It may overwrite the weights.
  void (*mixValues)(const CacheRows& values, const QueryRows& weights, float* const* results);

  /// Set if the products use a matrix unit: loops that take the same panels, and do not.
  const Loops* withVectorsOnly = nullptr;
};

const Loops& scalarLoops();
const Loops& avx2Loops();
const Loops& avxVnniLoops();
const Loops& avx512VnniLoops();
const Loops& amxLoops();
const Loops& neonLoops();
const Loops& dotprodLoops();
const Loops& i8mmLoops();

}  // namespace q8c::kernels
