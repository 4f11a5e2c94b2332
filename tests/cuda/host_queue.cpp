#include "tests/cuda/host_queue.h"

#include <algorithm>

#include "runtime/cuda/grid.h"

namespace q8c::testing {
namespace {

using namespace cuda::detail;

template <class Work>
Status runGrid(const Work& work) {
  const auto [blocks, block] = gridFor(extentOf(work));
  if (std::min({blocks.x, blocks.y, blocks.z, block.x, block.y}) < 1 || blocks.x > INT32_MAX ||
      std::max(blocks.y, blocks.z) > 65535 || block.x * block.y > 1024 || block.z != 1) {
    return makeError("CUDA would not launch this grid");
  }
  const Xyz threads{blocks.x * block.x, blocks.y * block.y, blocks.z};
  for (int64_t z = 0; z < threads.z; ++z) {
    for (int64_t y = 0; y < threads.y; ++y) {
      for (int64_t x = 0; x < threads.x; ++x) runThread(work, {x, y, z}, threads);
    }
  }
  return {};
}

}  // namespace

HostQueue::Addresses HostQueue::addressesOf(const q8c::detail::MatrixPlace& place) {
  const Matrices<const void>& m = place.view;
  const auto origin = reinterpret_cast<uintptr_t>(m.data);
  Addresses span{origin, origin + place.elementBytes};
  for (const int64_t reach : {(m.batches - 1) * m.batchStride, (m.rows - 1) * m.rowStride,
                              (m.columns - 1) * m.columnStride}) {
    (reach < 0 ? span.first : span.end) += reach * place.elementBytes;
  }
  return span;
}

void HostQueue::admit(const q8c::detail::MatrixPlace& place) {
  admitted_.push_back(addressesOf(place));
}

Result<void*> HostQueue::allocate(int64_t bytes) {
  steps += 'A';
  if (bytes <= 0 || bytes % kChunkBytes != 0) return makeError("cannot allocate {} bytes", bytes);
  Chunk noise{};
  std::fill_n(noise.levels, kChunkBytes, 0x5B);
  Chunk* memory = allocations_.emplace_back(bytes / kChunkBytes, noise).data();
  admit(Matrices<Chunk>{memory, 1, bytes / kChunkBytes});
  return memory;
}

Status HostQueue::run(const Padding& work) {
  steps += 'P';
  return runGrid(work);
}

Status HostQueue::run(const Finishing& work) {
  steps += 'F';
  return runGrid(work);
}

Status HostQueue::checkGemmMatrices(const q8c::detail::MatrixPlace& place) const {
  const Matrices<const void>& m = place.view;
  const Addresses used = addressesOf(place);
  const int64_t rowBytes = m.rowStride * place.elementBytes;
  if (std::min({m.batches, m.rows, m.columns}) < 1) return makeError("is empty");
  if (m.batches > 65535 || m.rows > int64_t{65535} * 8) return makeError("exceeds a grid");
  if (m.rowStride < m.columns || m.batchStride < 0) return makeError("has too small a stride");
  if (m.rows * rowBytes > INT32_MAX) return makeError("has offsets beyond int32");
  if (used.first % 16 != 0 || m.columns * place.elementBytes % 16 != 0 || rowBytes % 16 != 0 ||
      m.batchStride * place.elementBytes % 16 != 0) {
    return makeError("is not aligned to 16 bytes");
  }
  const auto holds = [&](Addresses own) { return own.first <= used.first && used.end <= own.end; };
  if (std::none_of(admitted_.begin(), admitted_.end(), holds)) return makeError("is out of bounds");
  return {};
}

Result<bool> HostQueue::tryRun(const Gemm& gemm) {
  const auto& [batches, rows, columns, depth, left, right, sums] = gemm.shape;
  const Int8Matrices a{gemm.left, rows, depth, left.row, 1, batches, left.batch};
  const Int8Matrices b{gemm.right, columns, depth, right.row, 1, batches, right.batch};
  const Matrices<int32_t> result{gemm.sums, rows, columns, sums.row, 1, batches, sums.batch};
  Q8C_TRY(checkGemmMatrices(a).within("left"));
  Q8C_TRY(checkGemmMatrices(b).within("right"));
  Q8C_TRY(checkGemmMatrices(result).within("sums"));
  if (!offers(gemm.shape)) return false;

  steps += 'G';
  for (int64_t batch = 0; batch < batches; ++batch) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        const int8_t* x = gemm.left + batch * left.batch + i * left.row;
        const int8_t* y = gemm.right + batch * right.batch + j * right.row;
        int32_t sum = 0;
        for (int64_t k = 0; k < depth; ++k) sum += x[k] * y[k];
        gemm.sums[batch * sums.batch + i * sums.row + j] = sum;
      }
    }
  }
  return true;
}

}  // namespace q8c::testing
