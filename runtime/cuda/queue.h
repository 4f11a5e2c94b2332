#pragma once

#include <compare>

#include "q8c/runtime/result.h"
#include "runtime/cuda/elements.h"

namespace q8c::cuda::detail {

/// The number of a GEMM's columns is a multiple of this.
constexpr int64_t kColumnMultiple = 4;

/// From one row to the next, and from one matrix to the next, in elements.
struct GemmStrides {
  int64_t row;
  int64_t batch;

  auto operator<=>(const GemmStrides&) const = default;
};

struct GemmShape {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  GemmStrides left;
  GemmStrides right;
  GemmStrides sums;

  auto operator<=>(const GemmShape&) const = default;
};

/// sums[i][j] is the dot product of row i of `left` and row j of `right`: the one form that
/// cuBLASLt multiplies on the int8 tensor cores of every GPU. All rows consist of whole chunks.
struct Gemm {
  GemmShape shape;
  const int8_t* left;
  const int8_t* right;
  int32_t* sums;
};

/// Carries out the steps of one product in order: on a stream, or in tests on the host.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  /// Memory, aligned for chunks, that lasts until the queue's last step is done.
  virtual Result<void*> allocate(int64_t bytes) = 0;
  virtual Status run(const Padding& work) = 0;
  virtual Status run(const Finishing& work) = 0;
  /// False if cuBLASLt has no algorithm for it.
  virtual Result<bool> tryRun(const Gemm& gemm) = 0;
};

}  // namespace q8c::cuda::detail
