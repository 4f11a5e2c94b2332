#include "runtime/kernels/gemm.h"

namespace q8c::kernels {
namespace {

/// A word of int16 adds at most 2 * 255 * 255 to a sum, so int32 holds this many.
constexpr int64_t kMaxInt16Words = INT32_MAX / (2 * 255 * 255);
/// Beyond this many terms, a float's running sum would lose digits that users notice.
constexpr int64_t kMaxFloatWords = 8192;
/// Once a depth is split at all, short pieces cost little more and round less.
constexpr int64_t kPieceWords = 1024;

constexpr int64_t kMaxSums = kMaxBlockRows * kPanelColumns;

/// Sums the depth piece by piece in `Total`, and leaves floats that were rounded once.
template <class Sum, class Total>
void multiplyInPieces(MultiplyLoop multiply, const PanelProduct& whole) {
  const Runs& runs = whole.runs;
  const int64_t count = whole.rowCount * kPanelColumns;
  Total totals[kMaxSums] = {};
  alignas(kAlignment) Sum sums[kMaxSums] = {};
  const std::byte* rows[kMaxBlockRows];
  PanelProduct piece = whole;
  piece.rows = rows;
  piece.sums = reinterpret_cast<std::byte*>(sums);
  for (int64_t run = 0; run < runs.outerCount * runs.innerCount; ++run) {
    const int64_t start =
        run / runs.innerCount * runs.outerBytes + run % runs.innerCount * runs.innerBytes;
    for (int64_t word = 0; word < runs.words; word += kPieceWords) {
      for (int64_t row = 0; row < whole.rowCount; ++row) {
        rows[row] = whole.rows[row] + start + word * kWordBytes;
      }
      piece.runs = {.words = std::min(kPieceWords, runs.words - word)};
      multiply(piece);
      piece.panel += piece.runs.words * kPanelLineBytes;
      for (int64_t i = 0; i < count; ++i) totals[i] += sums[i];
    }
  }
  auto* rounded = reinterpret_cast<float*>(whole.sums);
  for (int64_t i = 0; i < count; ++i) rounded[i] = static_cast<float>(totals[i]);
}

}  // namespace

void Gemm::multiply(const Block& block, const std::byte* const* rows, const std::byte* matrix,
                    int64_t resultRow, int64_t resultChannel) const {
  const Loops& loops = writer.loops;
  const int64_t words = runs.totalWords();
  alignas(kAlignment) std::byte sums[kMaxSums * kWordBytes];
  for (int64_t column = block.firstColumn; column < block.endColumn; column += kPanelColumns) {
    const PanelProduct product{.rows = rows,
                               .rowCount = block.rows,
                               .runs = runs,
                               .panel = matrix + column * words * kWordBytes,
                               .columns = std::min(kPanelColumns, block.endColumn - column),
                               .sums = sums,
                               .sumRowBytes = kPanelLineBytes};
    DType sumType = DType::Float32;
    if (isFloat(operands) && words <= kMaxFloatWords) {
      loops.multiplyFloat(product);
    } else if (isFloat(operands)) {
      multiplyInPieces<float, double>(loops.multiplyFloat, product);
    } else if (words <= kMaxInt16Words || writer.dtype == DType::Int32) {
      loops.multiplyInt16(product);
      sumType = DType::Int32;
    } else {
      multiplyInPieces<int32_t, int64_t>(loops.multiplyInt16, product);
    }
    writer.write(sumType, sums, resultRow + block.firstRow, block.rows, resultChannel + column,
                 product.columns);
  }
}

}  // namespace q8c::kernels
