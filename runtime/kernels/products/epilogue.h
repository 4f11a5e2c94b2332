#pragma once

#include "runtime/kernels/factories.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {

/// For the scales and biases that a call brings. A float result takes on their NaN, which int8
/// cannot.
void noteTerms(const KernelCall& call, DType result, std::span<const float> terms);

/// Writes panels of sums to the result of one call, seen as rows of channels.
struct ResultWriter {
  const Loops& loops;
  DType dtype;
  ResultRange range;
  const float* multipliers;
  const float* biases;
  std::byte* result;
  int64_t rowStride;
  /// Null, or a further factor for each row of the next write.
  const float* rowScales = nullptr;

  /// A part of the result, still without its sums.
  [[nodiscard]] PanelResult partAt(int64_t firstRow, int64_t rows, int64_t firstChannel,
                                   int64_t columns) const {
    return {nullptr,
            0,
            rows,
            columns,
            multipliers + firstChannel,
            biases + firstChannel,
            rowScales,
            range,
            result + (firstRow * rowStride + firstChannel) * widthOf(dtype),
            rowStride};
  }

  /// `sums` are Int32 or Float32, in panels of dense rows of kPanelColumns.
  void write(DType sumType, const void* sums, int64_t firstRow, int64_t rows, int64_t firstChannel,
             int64_t columns, int64_t sumPanelBytes = 0) const {
    PanelResult part = partAt(firstRow, rows, firstChannel, columns);
    part.sums = sums;
    part.sumPanelBytes = sumPanelBytes;
    loops.finish(sumType, dtype)(part);
  }
};

/// What follows the sums of a product: scales, bias, activation and quantization. Its terms for
/// each channel are computed once if they are known at load, or else per call.
class Epilogue {
 public:
  /// A float product takes the default parameters. An Int32 result takes the sums as they are.
  Epilogue(Q8Params params, const Size& channels, const Request& request);

  [[nodiscard]] int64_t scratchBytes(const Dims& resultDims) const;
  [[nodiscard]] ResultWriter writerFor(const KernelCall& call, float aScale,
                                       std::byte* scratch) const;
  /// The multipliers and then the biases, if they are known at load; else empty.
  [[nodiscard]] std::span<const float> constantTerms() const { return constantTerms_; }
  /// For a second operand whose scales come with the call.
  void turnIntoMultipliers(const KernelCall& call, float aScale, std::span<float> bScales) const;

 private:
  void computeTerms(int64_t channels, float aScale, const TensorView* bias, float* terms) const;

  Q8Params params_;
  const Loops& loops_;
  std::vector<float> constantTerms_;
};

}  // namespace q8c::kernels
