#pragma once

#include <cstdint>

#include "q8c/runtime/function_ref.h"
#include "q8c/runtime/tensor.h"
#include "runtime/kernels/tactic.h"
#include "support/memory.h"

// Dividing a call's work among threads, and its scratch among buffers.
namespace q8c {
class ThreadPool;
}

namespace q8c::kernels {

constexpr int64_t divideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t roundUp(int64_t a, int64_t multiple) { return divideUp(a, multiple) * multiple; }

constexpr int64_t widthOf(DType dtype) { return static_cast<int64_t>(byteWidth(dtype)); }
inline const std::byte* bytesOf(const TensorView& view) {
  return static_cast<const std::byte*>(view.data);
}

/// Gives buffers their offsets. A kernel's scratchBytes() and run() lay out the same ones.
class ScratchLayout {
 public:
  /// One buffer for each thread.
  struct PerThread {
    int64_t offset;
    int64_t bytes;

    [[nodiscard]] std::byte* of(int thread, std::byte* scratch) const {
      return scratch + offset + thread * bytes;
    }
  };

  int64_t add(int64_t bytes) { return addPerThread(bytes, 1).offset; }
  PerThread addPerThread(int64_t bytes, int threads) {
    const PerThread buffers{bytes_, roundUp(bytes, kAlignment)};
    bytes_ += buffers.bytes * threads;
    return buffers;
  }
  [[nodiscard]] size_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

/// Runs items [0, count), each of which touches about `elementsPerItem` elements. Work that is
/// too small to repay waking the pool stays on this thread.
void forEachItem(ThreadPool& pool, int64_t count, int64_t elementsPerItem,
                 FunctionRef<void(int64_t item, int thread)> run);

int threadsOf(const ThreadPool& pool);

/// The size of the cache that each core has to itself.
int64_t secondCacheBytes();

/// A batch of matrix products.
struct ProductShape {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  /// Multiplications for each row and column.
  int64_t depth;
  /// The most rows in a block, which should keep their operands in cache.
  int64_t blockRows;
  /// Threads divide the columns at multiples of this.
  int64_t columnStep;
  Split split = Split::Default;
};

/// A thread's share of a product: whole steps of columns, save for the last.
struct Block {
  int64_t batch;
  int64_t firstRow;
  int64_t rows;
  int64_t firstColumn;
  int64_t endColumn;
};

/// Blocks are a multiple of this many rows where they can be, so that tiles are full.
constexpr int64_t kBlockRowStep = 12;
constexpr int64_t kMaxBlockRows = 264;

/// How many rows of this size a block should have.
int64_t blockRowsFor(int64_t rowBytes);

/// Whether several blocks will have the same rows.
bool splitsColumns(const ProductShape& shape, int threads);

void forEachBlock(ThreadPool& pool, const ProductShape& shape,
                  FunctionRef<void(const Block& block, int thread)> run);

}  // namespace q8c::kernels
