#include "runtime/kernels/work.h"

#include <numeric>

#include "q8c/runtime/thread_pool.h"
#include "runtime/kernels/loops/loops.h"
#include "support/system.h"

namespace q8c::kernels {
namespace {

/// A few microseconds of work, which is what handing out a task costs.
constexpr int64_t kMinTaskElements = 16384;
constexpr int64_t kMultipliesPerElement = 16;
/// Spare tasks even out threads that run at different speeds.
constexpr int64_t kTasksPerThread = 8;

/// Sizes may be large enough for their product to overflow, and beyond this it does not matter.
int64_t capped(int64_t elements) { return std::min(elements, int64_t{1} << 20); }

/// How a product is cut into blocks.
struct Blocking {
  int64_t rows;
  int64_t rowBlocks;
  int64_t columnParts;
};

Blocking blockingFor(const ProductShape& shape, int64_t threads) {
  const int64_t steps = divideUp(shape.columns, shape.columnStep);
  int64_t rowBlocks = divideUp(shape.rows, shape.blockRows);
  // Threads that divide the rows all read every weight, and otherwise all read every row.
  const bool dividesRows = shape.split == Split::Default
                               ? shape.batches * shape.rows >= shape.columns || steps < threads
                               : shape.split == Split::Rows;
  if (dividesRows && shape.batches < 4 * threads) {
    rowBlocks = roundUp(rowBlocks, threads / std::gcd(shape.batches, threads));
  }
  const int64_t rows =
      std::min(roundUp(divideUp(shape.rows, rowBlocks), kTileRows), shape.blockRows);
  rowBlocks = divideUp(shape.rows, rows);
  const int64_t wholeBlocks = shape.batches * rowBlocks;
  if (wholeBlocks >= 4 * threads) return {rows, rowBlocks, 1};
  return {rows, rowBlocks, std::min(steps, threads / std::gcd(wholeBlocks, threads))};
}

}  // namespace

int64_t secondCacheBytes() {
  constexpr int64_t kUsual = int64_t{512} << 10;
  static const int64_t bytes = std::max(system::secondCacheBytes(), kUsual);
  return bytes;
}

int threadsOf(const ThreadPool& pool) { return pool.threads(); }

void forEachItem(ThreadPool& pool, int64_t count, int64_t elementsPerItem,
                 FunctionRef<void(int64_t item, int thread)> run) {
  const int64_t worthwhile =
      std::max<int64_t>(1, count * capped(elementsPerItem) / kMinTaskElements);
  const int64_t tasks = std::min({count, worthwhile, pool.threads() * kTasksPerThread});
  pool.forEach(tasks, [&](int64_t task, int thread) {
    const int64_t end = count * (task + 1) / tasks;
    for (int64_t item = count * task / tasks; item < end; ++item) run(item, thread);
  });
}

int64_t blockRowsFor(int64_t rowBytes) {
  // Fewer rows would not repay streaming the weights from memory.
  constexpr int64_t kMinBlockRows = 24;
  const int64_t rows = secondCacheBytes() / 2 / std::max<int64_t>(rowBytes, 1);
  return std::clamp(rows / kBlockRowStep * kBlockRowStep, kMinBlockRows, kMaxBlockRows);
}

bool splitsColumns(const ProductShape& shape, int threads) {
  return blockingFor(shape, threads).columnParts > 1;
}

void forEachBlock(ThreadPool& pool, const ProductShape& shape,
                  FunctionRef<void(const Block& block, int thread)> run) {
  const Blocking blocking = blockingFor(shape, pool.threads());
  const int64_t rows = blocking.rows;
  const int64_t rowBlocks = blocking.rowBlocks;
  const int64_t parts = blocking.columnParts;
  const int64_t steps = divideUp(shape.columns, shape.columnStep);
  // One row waits for its weights, and so takes as long as two.
  const int64_t multiplies = std::max<int64_t>(std::min(rows, shape.rows), 2) *
                             capped(shape.columns / parts) *
                             capped(shape.depth + kMultipliesPerElement);
  forEachItem(pool, shape.batches * rowBlocks * parts, multiplies / kMultipliesPerElement,
              [&](int64_t item, int thread) {
                const int64_t part = item % parts;
                const int64_t firstRow = item / parts % rowBlocks * rows;
                run({item / parts / rowBlocks, firstRow, std::min(rows, shape.rows - firstRow),
                     steps * part / parts * shape.columnStep,
                     std::min(steps * (part + 1) / parts * shape.columnStep, shape.columns)},
                    thread);
              });
}

}  // namespace q8c::kernels
