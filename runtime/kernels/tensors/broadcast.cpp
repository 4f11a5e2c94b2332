#include "runtime/kernels/tensors/broadcast.h"

#include "runtime/kernels/strides.h"
#include "runtime/kernels/work.h"
#include "support/memory.h"

namespace q8c::kernels {
namespace {

/// The most elements that a loop gets at once.
constexpr int64_t kChunk = 1024;
/// Whole chunks that make one piece of work for a thread.
constexpr int64_t kChunksPerItem = 8;

/// Presents a chunk of an operand as dense elements, so that loops know nothing of broadcasting.
/// A repeated scalar or vector is written out once and then reused.
class ChunkReader {
 public:
  const void* read(const std::byte* first, const MatrixCopy& chunk) {
    const bool denseRow = chunk.columns == 1 || chunk.fromColumnStride == 1;
    if (denseRow && (chunk.rows == 1 || chunk.fromRowStride == chunk.columns)) return first;
    const int64_t count = chunk.rows * chunk.columns;
    if (first != source_ || count > count_) {
      chunk(first, elements_);
      source_ = first;
      count_ = count;
    }
    return elements_;
  }

 private:
  alignas(kAlignment) std::byte elements_[kChunk * sizeof(int64_t)];
  const std::byte* source_ = nullptr;
  int64_t count_ = 0;
};

}  // namespace

void forEachDenseChunk(std::span<const TensorView> inputs, const KernelCall& call, DType resultType,
                       ChunkVisitor run) {
  const Dims& dims = call.resultDims;
  // The body of a loop has many such ops, which take less time than planning them would.
  if (const int64_t count = dims.elements();
      count <= kChunk &&
      std::ranges::all_of(inputs, [&](const TensorView& x) { return x.elements() == count; })) {
    const void* dense[LoopNest::kMaxOperands];
    std::ranges::transform(inputs, dense, &TensorView::data);
    return run(dense, call.result, count);
  }
  std::array<Dims, LoopNest::kMaxOperands> strides;
  for (size_t i = 0; i < inputs.size(); ++i) {
    strides[i] = broadcastStrides(inputs[i].dims, dims.rank());
  }
  LoopNest planes;
  for (int axis = 0; axis < dims.rank(); ++axis) {
    planes.append({dims[axis], {strides[0][axis], strides[1][axis], strides[2][axis]}});
  }
  const LoopNest::Axis columns = planes.takeInnermost();
  const LoopNest::Axis rows = planes.takeInnermost();

  const int64_t chunkColumns = std::min(columns.size, kChunk);
  const int64_t chunkRows = kChunk / chunkColumns;
  const int64_t chunksDown = divideUp(rows.size, chunkRows);
  const int64_t chunksAcross = divideUp(columns.size, chunkColumns);
  const int64_t chunks = planes.iterations() * chunksDown * chunksAcross;
  const int64_t items = divideUp(chunks, kChunksPerItem);

  forEachItem(call.pool, items, dims.elements() / items, [&](int64_t item, int /*thread*/) {
    ChunkReader readers[LoopNest::kMaxOperands];
    const int64_t end = std::min(chunks, (item + 1) * kChunksPerItem);
    for (int64_t chunk = item * kChunksPerItem; chunk < end; ++chunk) {
      const int64_t plane = chunk / chunksAcross / chunksDown;
      const int64_t row = chunk / chunksAcross % chunksDown * chunkRows;
      const int64_t column = chunk % chunksAcross * chunkColumns;
      const int64_t height = std::min(chunkRows, rows.size - row);
      const int64_t length = std::min(chunkColumns, columns.size - column);
      const LoopNest::Offsets offsets = planes.offsetsAt(plane);
      const void* dense[LoopNest::kMaxOperands];
      for (size_t i = 0; i < inputs.size(); ++i) {
        const int64_t width = widthOf(inputs[i].dtype);
        const int64_t first = offsets[i] + row * rows.strides[i] + column * columns.strides[i];
        dense[i] =
            readers[i].read(bytesOf(inputs[i]) + first * width,
                            {width, height, length, rows.strides[i], columns.strides[i], length});
      }
      const int64_t first = (plane * rows.size + row) * columns.size + column;
      run(dense, static_cast<std::byte*>(call.result) + first * widthOf(resultType),
          height * length);
    }
  });
}

}  // namespace q8c::kernels
