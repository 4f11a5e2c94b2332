#include "runtime/kernels/products/strided_matmul.h"

#include <cstring>

#include "runtime/kernels/products/gemm.h"
#include "runtime/kernels/products/weight_store.h"
#include "support/memory.h"

namespace q8c::kernels {
namespace {

/// A block goes through its columns in chunks of up to this many.
constexpr int64_t kMaxChunkColumns = 256;

TensorView viewOf(const Int8Matrices& b) {
  return {DType::Int8, {b.batches, b.rows, b.columns}, b.data};
}

PackedWeights weightsOf(const Int8Matrices& b, const Packing& packing, const Loops& loops,
                        bool packsNow) {
  const TensorView view = viewOf(b);
  WeightStore store;
  return {packsNow ? &view : nullptr, packing, 0, {}, {{}, loops, store}};
}

/// Fresh pages would cost a small product more than its work, so each caller keeps its buffer.
std::shared_ptr<std::byte> borrowScratch(size_t bytes) {
  constexpr size_t kMostKept = size_t{16} << 20;
  thread_local std::shared_ptr<std::byte> kept;
  thread_local size_t keptBytes = 0;
  if (bytes > kMostKept) return allocateAligned(bytes);
  if (!kept || bytes > keptBytes) {
    kept = allocateAligned(bytes);
    keptBytes = bytes;
  }
  return kept;
}

/// Batches whose rows are evenly spaced are one taller matrix.
template <class T>
bool rowsContinue(const Matrices<T>& m) {
  return m.rows == 1 || m.batchStride == m.rows * m.rowStride;
}

template <class T>
Matrices<T> asOneMatrix(const Matrices<T>& m) {
  return {m.data, m.batches * m.rows, m.columns, m.rows == 1 ? m.batchStride : m.rowStride,
          m.columnStride};
}

template <class T>
int64_t offsetOf(const Matrices<T>& m, int64_t batch, int64_t row, int64_t column) {
  return (m.batches == 1 ? 0 : batch) * m.batchStride + row * m.rowStride + column * m.columnStride;
}

/// Copies in squares, so that neither side's cache lines are lost before they are used up.
template <class T>
void copyMatrix(const Matrices<const T>& from, const Matrices<T>& to) {
  constexpr int64_t kSide = 8;
  for (int64_t top = 0; top < from.rows; top += kSide) {
    for (int64_t left = 0; left < from.columns; left += kSide) {
      for (int64_t row = top; row < std::min(top + kSide, from.rows); ++row) {
        for (int64_t column = left; column < std::min(left + kSide, from.columns); ++column) {
          std::memcpy(to.data + row * to.rowStride + column * to.columnStride,
                      from.data + row * from.rowStride + column * from.columnStride, sizeof(T));
        }
      }
    }
  }
}

/// The terms of a chunk's columns, readable to the end of its last panel.
struct ColumnTerms {
  void read(const Scales& scales, int64_t first, int64_t count) {
    const int64_t padded = roundUp(count, kPanelColumns);
    std::fill_n(multipliers, padded, 1.0F);
    std::fill_n(biases, padded, 0.0F);
    if (!scales.columns.empty()) std::copy_n(&scales.columns[first], count, multipliers);
    if (!scales.bias.empty()) std::copy_n(&scales.bias[first], count, biases);
  }

  float multipliers[kMaxChunkColumns];
  float biases[kMaxChunkColumns];
};

}  // namespace

struct StridedMatmul::Plan {
  StridedCall call;
  Tactic tactic;
  Packing packing;
  ProductShape shape{};
  int64_t rowBytes = 0;
  int64_t chunkColumns = 0;
  /// Of one thread.
  ScratchLayout scratch{};
  int64_t gatheredRows = 0;
  int64_t stagedRows = 0;
  int64_t panels = 0;
  int64_t widened = 0;
  int64_t denseResult = 0;

  [[nodiscard]] bool gathers() const { return call.a.columnStride != 1 && shape.depth > 1; }
  [[nodiscard]] bool scatters() const { return call.result.columnStride != 1 && shape.columns > 1; }

  /// Puts a block's rows into the form that products read.
  void stageRows(const Loops& loops, const Block& block, std::byte* buffer,
                 const std::byte** rows) const {
    for (int64_t row = 0; row < block.rows; ++row) rows[row] = buffer + stagedRows + row * rowBytes;
    if (shape.depth == 0) return;
    Int8Matrices from{call.a.data + offsetOf(call.a, block.batch, block.firstRow, 0), block.rows,
                      shape.depth, call.a.rowStride, call.a.columnStride};
    if (gathers()) {
      auto* dense = reinterpret_cast<int8_t*>(buffer + gatheredRows);
      copyMatrix<int8_t>(from.transposed(),
                         Matrices<int8_t>{dense, block.rows, shape.depth, rowBytes}.transposed());
      from = {dense, block.rows, shape.depth, rowBytes};
    }
    const StageLoop stage = loops.stage(packing.packedType);
    for (int64_t row = 0; row < block.rows; ++row)
      stage(from.data + row * from.rowStride, shape.depth, 0, buffer + stagedRows + row * rowBytes);
  }
};

StridedMatmul::StridedMatmul(const Int8Matrices& b, const Loops& loops, bool packsNow)
    : b_(packsNow ? Int8Matrices{nullptr, b.rows, b.columns, 0, 0, b.batches} : b),
      loops_(loops),
      packing_{DType::Int8,
               b.batches,
               b.columns,
               1,
               b.rows,
               false,
               {{b.batchStride, b.columnStride, b.rowStride}}},
      weights_(weightsOf(b, packing_, loops, packsNow)) {
  packing_ = packing_.suiting(weights_.multiplier());
}

StridedMatmul::Plan StridedMatmul::plan(const StridedCall& call, const Tactic& tactic) const {
  Plan p{call, tactic, packing_};
  if (b_.batches == 1 && rowsContinue(call.a) && rowsContinue(call.result)) {
    p.call.a = asOneMatrix(call.a);
    p.call.result = asOneMatrix(call.result);
  }
  const Matrices<void>& result = p.call.result;
  // An odd number of cache lines keeps the rows out of one another's sets.
  constexpr int64_t kLine = kAlignment;
  p.rowBytes = (divideUp(b_.rows * widthOf(packing_.packedType), kLine) | 1) * kLine;
  // Each block packs all of an operand that is not packed yet, so its blocks are larger.
  const int64_t blockRows = tactic.blockRowsOr(blockRowsFor(p.rowBytes / (isPacked() ? 1 : 8)));
  p.shape = {result.batches, result.rows,   b_.columns,  b_.rows,
             blockRows,      kPanelColumns, tactic.split};

  const int64_t tileColumns = tactic.panelsUpTo(loops_.products.panelsAtOnce) * kPanelColumns;
  // A single tile of rows reads a chunk just once, so the chunk may fill the cache.
  const int64_t chunkBytes = secondCacheBytes() / (result.rows <= kTileRows ? 1 : 2);
  // Columns that are dense along the depth share no cache lines, so few are packed at a time.
  const int64_t fitting =
      isPacked() ? kMaxChunkColumns
      : b_.rowStride == 1
          ? 0
          : divideUp(chunkBytes, std::max<int64_t>(packing_.panelBytes(), 1)) * kPanelColumns;
  p.chunkColumns =
      std::clamp<int64_t>(fitting, kMaxPanelsAtOnce * kPanelColumns, kMaxChunkColumns) /
      tileColumns * tileColumns;

  const int64_t rows = std::min(result.rows, blockRows);
  const int64_t panels = std::min(p.chunkColumns / kPanelColumns, packing_.panelsPerMatrix());
  p.gatheredRows = p.scratch.add(p.gathers() ? rows * p.rowBytes : 0);
  p.stagedRows = p.scratch.add(rows * p.rowBytes);
  p.panels = p.scratch.add(isPacked() ? 0 : panels * packing_.panelBytes());
  p.widened = p.scratch.add(weights_.widenedBytes(packing_));
  p.denseResult = p.scratch.add(p.scatters() ? rows * p.chunkColumns * kWordBytes : 0);
  return p;
}

void StridedMatmul::multiplyBlock(const Plan& p, const Block& block, std::byte* scratch) const {
  const Matrices<void>& result = p.call.result;
  const Scales* scales = p.call.scales;
  const Loops& loops = loopsFor(loops_, p.tactic);
  const std::byte* rows[kMaxBlockRows];
  p.stageRows(loops, block, scratch, rows);
  float rowScales[kMaxBlockRows];
  for (int64_t row = 0; scales != nullptr && row < block.rows; ++row)
    rowScales[row] =
        scales->rows[(block.batch * result.rows + block.firstRow + row) % scales->rows.size()];

  ColumnTerms terms;
  for (int64_t column = block.firstColumn; column < block.endColumn; column += p.chunkColumns) {
    const int64_t count = std::min(p.chunkColumns, block.endColumn - column);
    const int64_t panel =
        (b_.batches == 1 ? 0 : block.batch) * packing_.panelsPerMatrix() + column / kPanelColumns;
    const std::byte* panels = scratch + p.panels;
    if (isPacked()) {
      panels = weights_.constantPanels() +
               panel * (weights_.matrixBytes(packing_) / packing_.panelsPerMatrix());
    } else {
      weights_.pack(viewOf(b_), packing_, panel, divideUp(count, kPanelColumns),
                    scratch + p.panels);
    }
    if (scales != nullptr) terms.read(*scales, column, count);

    int32_t* corner =
        static_cast<int32_t*>(result.data) + offsetOf(result, block.batch, block.firstRow, column);
    int32_t* dense = p.scatters() ? reinterpret_cast<int32_t*>(scratch + p.denseResult) : corner;
    const ResultWriter writer{.loops = loops,
                              .dtype = scales != nullptr ? DType::Float32 : DType::Int32,
                              .range = {},
                              .multipliers = terms.multipliers,
                              .biases = terms.biases,
                              .result = reinterpret_cast<std::byte*>(dense),
                              .rowStride = p.scatters() ? count : result.rowStride,
                              .rowScales = scales != nullptr ? rowScales : nullptr};
    const Gemm gemm{weights_.multiplier(),
                    {.words = packing_.runWords()},
                    writer,
                    0,
                    nullptr,
                    scratch + p.widened,
                    p.tactic};
    gemm.multiply({0, 0, block.rows, 0, count}, rows, panels, 0, 0);
    if (p.scatters()) {
      copyMatrix<int32_t>({dense, block.rows, count},
                          {corner, block.rows, count, result.rowStride, result.columnStride});
    }
  }
}

void StridedMatmul::run(const StridedCall& call, const Tactic& tactic) const {
  const Plan p = plan(call, tactic);
  const std::shared_ptr<std::byte> scratch =
      borrowScratch(p.scratch.bytes() * threadsOf(call.pool));
  forEachBlock(call.pool, p.shape, [&](const Block& block, int thread) {
    multiplyBlock(p, block, scratch.get() + thread * p.scratch.bytes());
  });
}

}  // namespace q8c::kernels
