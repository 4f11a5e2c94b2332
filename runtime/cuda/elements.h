#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>

// All that a thread of a kernel does. The host can run it too, which is how it is tested. nvcc
// reads this file as C++17.
#ifdef __CUDACC__
#define Q8C_HOST_DEVICE __host__ __device__
#else
#define Q8C_HOST_DEVICE
#endif

namespace q8c::cuda::detail {

/// A position in a batch of matrices, or its sizes, or its strides.
struct Index {
  int64_t batch;
  int64_t row;
  int64_t column;
};

Q8C_HOST_DEVICE inline int64_t offsetOf(Index at, Index strides) {
  return at.batch * strides.batch + at.row * strides.row + at.column * strides.column;
}

/// Tensor-core kernels read and write this many aligned bytes at once.
constexpr int kChunkBytes = 16;

struct alignas(kChunkBytes) Chunk {
  int8_t levels[kChunkBytes];
};

/// Copies matrices into dense rows of chunks, padded with zeros below and to the right.
struct Padding {
  /// Of the copy, whose columns are chunks.
  Index sizes;
  /// Whether neighbouring threads take neighbouring rows, and not columns.
  bool runsDown;
  const int8_t* source;
  Index sourceSizes;
  Index sourceStrides;
  Chunk* copy;

  Q8C_HOST_DEVICE void operator()(Index at) const {
    Chunk chunk{};
    for (int i = 0; i < kChunkBytes; ++i) {
      const Index from{at.batch, at.row, at.column * kChunkBytes + i};
      if (from.row < sourceSizes.row && from.column < sourceSizes.column)
        chunk.levels[i] = source[offsetOf(from, sourceStrides)];
    }
    copy[(at.batch * sizes.row + at.row) * sizes.column + at.column] = chunk;
  }
};

/// Moves sums to the result, where they may already lie, and scales them if there are row scales.
struct Finishing {
  Index sizes;
  bool runsDown;
  /// Null if all are zero.
  const int32_t* sums;
  Index sumStrides;
  /// A scaled result gets the bits of floats.
  int32_t* result;
  Index resultStrides;
  const float* rowScales = nullptr;
  Index rowScaleStrides{};
  const float* columnScales = nullptr;
  const float* bias = nullptr;

  Q8C_HOST_DEVICE void operator()(Index at) const {
    int32_t word = sums == nullptr ? 0 : sums[offsetOf(at, sumStrides)];
    if (rowScales != nullptr) {
      const float scale = (columnScales == nullptr ? 1.0F : columnScales[at.column]) *
                          rowScales[offsetOf(at, rowScaleStrides)];
      const float value = fmaf(static_cast<float>(word), scale > FLT_MAX ? FLT_MAX : scale,
                               bias == nullptr ? 0.0F : bias[at.column]);
      memcpy(&word, &value, sizeof word);
    }
    result[offsetOf(at, resultStrides)] = word;
  }
};

/// A thread's place in a grid, or a number of threads or blocks.
struct Xyz {
  int64_t x;
  int64_t y;
  int64_t z;
};

template <class Work>
Q8C_HOST_DEVICE Xyz extentOf(const Work& work) {
  const Index sizes = work.sizes;
  return work.runsDown ? Xyz{sizes.row, sizes.column, sizes.batch}
                       : Xyz{sizes.column, sizes.row, sizes.batch};
}

/// Does the share of one thread in a grid of any size.
template <class Work>
Q8C_HOST_DEVICE void runThread(const Work& work, Xyz thread, Xyz threads) {
  const Xyz extent = extentOf(work);
  for (int64_t z = thread.z; z < extent.z; z += threads.z) {
    for (int64_t y = thread.y; y < extent.y; y += threads.y) {
      for (int64_t x = thread.x; x < extent.x; x += threads.x)
        work(work.runsDown ? Index{z, x, y} : Index{z, y, x});
    }
  }
}

}  // namespace q8c::cuda::detail
