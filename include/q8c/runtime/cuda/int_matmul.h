#pragma once

#include <memory>

#include "q8c/runtime/matrices.h"
#include "q8c/runtime/tuning_cache.h"

struct CUstream_st;

#pragma GCC visibility push(default)

// The products of ../int_matmul.h, with the same results, on the calling thread's current GPU.
// Operands, scales and the result lie in its memory. A product returns once its work is queued.
namespace q8c::cuda {

/// The same type as cudaStream_t. Null is the legacy default stream.
using Stream = CUstream_st*;

namespace detail {
struct Packed;
}

struct MatmulOptions {
  /// Where to look up the fastest algorithm for a shape.
  TuningCache* tuning = nullptr;
  /// Whether to time the algorithms for a shape that `tuning` lacks, and record the winner there.
  /// Timing waits for the stream.
  bool tunes = false;
};

/// A second operand that is laid out once for many products on one GPU. It is immutable, so threads
/// and streams may share it, and needs nothing of the original. Destroying the last copy waits for
/// that GPU.
class PackedMatrices {
 public:
  /// Waits for the stream.
  static Result<PackedMatrices> pack(const Int8Matrices& b, Stream stream);

 private:
  friend struct detail::Packed;
  explicit PackedMatrices(std::shared_ptr<const detail::Packed> packed)
      : packed_(std::move(packed)) {}

  std::shared_ptr<const detail::Packed> packed_;
};

// NOLINTBEGIN(readability-identifier-naming): they have the names that torchao's users know.

Status int_matmul(const Int8Matrices& a, const Int8Matrices& b, const Matrices<int32_t>& result,
                  Stream stream, const MatmulOptions& options = {});
Status int_matmul(const Int8Matrices& a, const PackedMatrices& b, const Matrices<int32_t>& result,
                  Stream stream, const MatmulOptions& options = {});

Status int_scaled_matmul(const Int8Matrices& a, const Int8Matrices& b, const Scales& scales,
                         const Matrices<float>& result, Stream stream,
                         const MatmulOptions& options = {});
Status int_scaled_matmul(const Int8Matrices& a, const PackedMatrices& b, const Scales& scales,
                         const Matrices<float>& result, Stream stream,
                         const MatmulOptions& options = {});

// NOLINTEND(readability-identifier-naming)

}  // namespace q8c::cuda

#pragma GCC visibility pop
