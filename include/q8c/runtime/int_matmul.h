#pragma once

#include <memory>

#include "q8c/runtime/isa.h"
#include "q8c/runtime/matrices.h"
#include "q8c/runtime/thread_pool.h"
#include "q8c/runtime/tuning_cache.h"

#pragma GCC visibility push(default)

// Exact products of int8 matrices, [M, K] by [K, N], for any sizes and strides. An operand with one
// matrix serves all batches of the other. K may be at most kMaxIntMatmulDepth.
namespace q8c {

namespace kernels {
class StridedMatmul;
}

namespace detail {
struct PackedProduct;
}

struct MatmulOptions {
  /// Null to work on the calling thread alone.
  ThreadPool* pool = nullptr;
  /// A packed operand keeps the one that it was packed for.
  Isa isa = bestIsa();
  /// Where to look up the fastest way for a shape.
  TuningCache* tuning = nullptr;
  /// Whether to time the ways for a shape that `tuning` lacks, and record the winner there.
  bool tunes = false;
};

/// A second operand that is laid out once for many products. It is immutable, so threads may share
/// it, and needs nothing of the original.
class PackedMatrices {
 public:
  static Result<PackedMatrices> pack(const Int8Matrices& b, Isa isa = bestIsa());

  // Without moves, none is ever empty.
  PackedMatrices(const PackedMatrices&) = default;
  PackedMatrices& operator=(const PackedMatrices&) = default;

 private:
  friend struct detail::PackedProduct;
  PackedMatrices(std::shared_ptr<const kernels::StridedMatmul> matmul, Isa isa)
      : matmul_(std::move(matmul)), isa_(isa) {}

  std::shared_ptr<const kernels::StridedMatmul> matmul_;
  Isa isa_;
};

// NOLINTBEGIN(readability-identifier-naming): they have the names that torchao's users know.

Status int_matmul(const Int8Matrices& a, const Int8Matrices& b, const Matrices<int32_t>& result,
                  const MatmulOptions& options = {});
Status int_matmul(const Int8Matrices& a, const PackedMatrices& b, const Matrices<int32_t>& result,
                  const MatmulOptions& options = {});

Status int_scaled_matmul(const Int8Matrices& a, const Int8Matrices& b, const Scales& scales,
                         const Matrices<float>& result, const MatmulOptions& options = {});
Status int_scaled_matmul(const Int8Matrices& a, const PackedMatrices& b, const Scales& scales,
                         const Matrices<float>& result, const MatmulOptions& options = {});

// NOLINTEND(readability-identifier-naming)

}  // namespace q8c

#pragma GCC visibility pop
