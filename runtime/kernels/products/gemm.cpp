#include "runtime/kernels/products/gemm.h"

#include "support/memory.h"

namespace q8c::kernels {
namespace {

/// Beyond this many terms, a float's running sum would lose digits that users notice.
constexpr int64_t kMaxFloatWords = 8192;
/// Once a depth is split at all, short pieces cost little more and round less.
constexpr int64_t kPieceWords = 1024;

/// Sums are finished in chunks that stay in the first cache: this many lines, from all panels.
constexpr int64_t kChunkLines = 96;
constexpr int64_t kMaxSums = kChunkLines * kPanelColumns;

/// Sums the depth piece by piece in doubles, which is exact for integers, and leaves floats that
/// were rounded once.
template <class Sum>
void multiplyInPieces(MultiplyLoop multiply, const PanelProduct& whole, int64_t pieceWords) {
  const Runs& runs = whole.runs;
  // The panels' sums adjoin until they are rounded.
  const int64_t panels = divideUp(whole.columns, kPanelColumns);
  const int64_t panelSums = whole.rowCount * kPanelColumns;
  const int64_t count = panels * panelSums;
  double totals[kMaxSums];
  std::fill_n(totals, count, 0.0);
  alignas(kAlignment) Sum sums[kMaxSums];
  std::fill_n(sums, count, Sum{});
  const std::byte* rows[kChunkLines];
  PanelProduct piece = whole;
  piece.rows = rows;
  piece.sums = reinterpret_cast<std::byte*>(sums);
  piece.sumPanelBytes = panelSums * kWordBytes;
  for (int64_t run = 0; run < runs.outerCount * runs.innerCount; ++run) {
    const int64_t start = runs.startOf(run);
    for (int64_t word = 0; word < runs.words; word += pieceWords) {
      for (int64_t row = 0; row < whole.rowCount; ++row) {
        rows[row] = whole.rows[row] + start + word * kWordBytes;
      }
      piece.runs = {.words = std::min(pieceWords, runs.words - word)};
      multiply(piece);
      piece.panel += piece.runs.words * kPanelLineBytes;
      for (int64_t i = 0; i < count; ++i) totals[i] += sums[i];
    }
  }
  for (int64_t panel = 0; panel < panels; ++panel) {
    auto* rounded = reinterpret_cast<float*>(whole.sums + panel * whole.sumPanelBytes);
    for (int64_t i = 0; i < panelSums; ++i)
      rounded[i] = static_cast<float>(totals[panel * panelSums + i]);
  }
}

/// Null unless the instruction set can finish such sums in its registers.
MultiplyLoop finishingLoopFor(const Multiplier& multiplier, const ResultWriter& writer) {
  const Products& products = writer.loops.products;
  return multiplier.loop == products.bytes ? products.bytesTo(writer.dtype) : nullptr;
}

/// The loop for the first rows of a block's whole panels, and how many those are.
std::pair<MultiplyLoop, int64_t> wholeTilesFor(MultiplyLoop loop, const ResultWriter& writer,
                                               int64_t rows) {
  const std::span<const FinishingTiles> all = writer.loops.products.finishingTiles;
  const auto found = std::ranges::find(all, loop, &FinishingTiles::loop);
  if (found == all.end() || writer.dtype == DType::Int32 || rows < found->rows) return {};
  // A flat tile waits for its own sums, so it takes rows from the one before.
  const int64_t rest = rows % found->rows;
  return {isFloat(writer.dtype) ? found->toFloats : found->toInt8,
          rows - rest - (rest > 0 && 2 * rest < found->rows ? found->rows : 0)};
}

MultiplyLoop rowLoopFor(const Multiplier& multiplier, const ResultWriter& writer) {
  const std::span<const FinishingTiles> all = writer.loops.products.finishingTiles;
  const auto found = std::ranges::find(all, multiplier.loop, &FinishingTiles::loop);
  return found != all.end() && isFloat(writer.dtype) && !multiplier.narrowZeroPoint
             ? found->rowToFloats
             : nullptr;
}

}  // namespace

void Gemm::multiply(const Block& block, const std::byte* const* rows, const std::byte* matrix,
                    int64_t resultRow, int64_t resultChannel) const {
  const Products& products = writer.loops.products;
  const int64_t words = runs.totalWords();
  const bool inFloat = isFloat(multiplier.operands);
  const bool inPieces = inFloat ? words > kMaxFloatWords
                                : words > multiplier.exactWords && !multiplier.takesBytes() &&
                                      writer.dtype != DType::Int32;
  const int64_t panels = tactic.panelsUpTo(products.panelsAtOnce);
  const int64_t chunkRows = kChunkLines / panels;
  const int64_t header = multiplier.takesBytes() ? kPanelLineBytes : 0;
  alignas(kAlignment) std::byte sums[kMaxSums * kWordBytes];
  PanelProduct product{.rows = rows,
                       .rowCount = block.rows,
                       .runs = runs,
                       .panel = nullptr,
                       .columns = 0,
                       .sums = sums,
                       .sumRowBytes = kPanelLineBytes,
                       .panelBytes = header + words * kPanelLineBytes,
                       .sumPanelBytes = chunkRows * kPanelLineBytes,
                       .offset = zeroPoint + kByteOffset,
                       .rowOffsets = rowOffsets,
                       .fetchStep = fetchStepFor(panels, block.rows)};
  const int64_t storedBytes = product.panelBytes / (multiplier.narrowZeroPoint ? 2 : 1);
  const MultiplyLoop finishing = finishingLoopFor(multiplier, writer);
  // Few rows do not repay a widened copy.
  const bool widensInRegisters = multiplier.narrowZeroPoint == 0 &&
                                 products.narrowInt16s != nullptr && block.rows <= 2 * kTileRows &&
                                 !inPieces;
  if (widensInRegisters) product.panelBytes = storedBytes;
  const auto [wholeTiles, wholeRows] =
      wholeTilesFor(inPieces || widensInRegisters ? nullptr : multiplier.loop, writer, block.rows);
  int64_t column = block.firstColumn;
  // A single row, as in a recurrent layer, would spend a third of its time between panels.
  const bool isOneRun = block.rows == 1 && words == runs.words && !inPieces;
  if (const MultiplyLoop loop = isOneRun ? rowLoopFor(multiplier, writer) : nullptr) {
    product.panel = matrix + column / kPanelColumns * storedBytes + header;
    product.columns = (block.endColumn - column) / kPanelColumns * kPanelColumns;
    const PanelResult part =
        writer.partAt(resultRow + block.firstRow, 1, resultChannel + column, product.columns);
    product.result = &part;
    loop(product);
    column += product.columns;
  }
  ResultWriter chunkWriter = writer;
  for (; column < block.endColumn; column += panels * kPanelColumns) {
    product.panel = matrix + column / kPanelColumns * storedBytes + header;
    product.columns = std::min(panels * kPanelColumns, block.endColumn - column);
    const uintptr_t nextPanels = reinterpret_cast<uintptr_t>(product.panel) + panels * storedBytes;
    if (multiplier.narrowZeroPoint && !widensInRegisters) {
      writer.loops.stage(DType::Int16)(reinterpret_cast<const int8_t*>(product.panel),
                                       divideUp(product.columns, kPanelColumns) * storedBytes,
                                       *multiplier.narrowZeroPoint, widened);
      product.panel = widened;
    }
    int64_t row = 0;
    const auto takeRows = [&](int64_t count) {
      product.fetch = nextPanels + row / kTileRows * words * product.fetchStep;
      product.rows = rows + row;
      product.rowCount = count;
      if (rowOffsets != nullptr) product.rowOffsets = rowOffsets + row;
      if (writer.rowScales != nullptr) chunkWriter.rowScales = writer.rowScales + row;
    };
    const auto finishRows = [&](MultiplyLoop loop, int64_t count) {
      if (count == 0) return;
      takeRows(count);
      const PanelResult part = chunkWriter.partAt(resultRow + block.firstRow + row, count,
                                                  resultChannel + column, product.columns);
      product.result = &part;
      loop(product);
      row += count;
    };
    if (product.columns == kPanelColumns) finishRows(wholeTiles, wholeRows);
    if (finishing != nullptr) finishRows(finishing, block.rows - row);
    for (; row < block.rows; row += chunkRows) {
      takeRows(std::min(chunkRows, block.rows - row));
      if (!inPieces) {
        (widensInRegisters ? products.narrowInt16s : multiplier.loop)(product);
      } else {
        (inFloat ? multiplyInPieces<float>
                 : multiplyInPieces<int32_t>)(multiplier.loop, product,
                                              std::min(kPieceWords, multiplier.exactWords));
      }
      chunkWriter.write(inFloat || inPieces ? DType::Float32 : DType::Int32, sums,
                        resultRow + block.firstRow + row, product.rowCount, resultChannel + column,
                        product.columns, product.sumPanelBytes);
    }
  }
}

}  // namespace q8c::kernels
