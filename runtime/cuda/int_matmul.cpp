#include "q8c/runtime/cuda/int_matmul.h"

#include "runtime/cuda/errors.h"
#include "runtime/cuda/plan.h"
#include "runtime/cuda/stream_queue.h"

namespace q8c::cuda {
namespace detail {

struct Packed {
  static const Packed* of(const PackedMatrices& b) { return b.packed_.get(); }

  /// Those of the original, with no data or strides.
  Int8Matrices sizes;
  Int8Matrices transposed;
  std::shared_ptr<void> memory;
};

namespace {

/// Nothing reads the address of empty matrices, so it may be anything.
template <class T>
Status checkOnGpu(const Gpu& gpu, std::string_view name, const Matrices<T>& m) {
  if (m.batches == 0 || m.rows == 0 || m.columns == 0) return {};
  return checkAddress(gpu, name, m.data, alignof(T));
}

Status checkOnGpu(const Gpu& gpu, std::string_view name, std::span<const float> terms) {
  return checkOnGpu(gpu, name, Matrices<const float>{terms.data(), 1, std::ssize(terms)});
}

Status enqueue(const Int8Matrices& a, const Int8Matrices& bTransposed, const Scales* scales,
               const Matrices<int32_t>& result, Stream stream, const MatmulOptions& options) {
  if (options.tunes && options.tuning == nullptr)
    return makeError("`tunes` needs a cache in `tuning`, to keep what it finds");
  const Gpu& gpu = *Q8C_TRY(currentGpu());
  Q8C_TRY(checkOnGpu(gpu, "a", a));
  Q8C_TRY(checkOnGpu(gpu, "b", bTransposed));
  Q8C_TRY(checkOnGpu(gpu, "the result", result));
  if (scales != nullptr) {
    Q8C_TRY(checkOnGpu(gpu, "the row scales", scales->rows));
    Q8C_TRY(checkOnGpu(gpu, "the column scales", scales->columns));
    Q8C_TRY(checkOnGpu(gpu, "the bias", scales->bias));
  }
  StreamQueue queue(gpu, stream, options);
  return multiply(queue, a, bTransposed, scales, result);
}

Status product(const Int8Matrices& a, const Int8Matrices& b, const Scales* scales,
               const Matrices<int32_t>& result, Stream stream, const MatmulOptions& options) {
  Q8C_TRY(q8c::detail::checkMatmul(a, b, false, scales, result));
  return enqueue(a, b.transposed(), scales, result, stream, options);
}

Status product(const Int8Matrices& a, const PackedMatrices& b, const Scales* scales,
               const Matrices<int32_t>& result, Stream stream, const MatmulOptions& options) {
  const Packed* packed = Packed::of(b);
  if (packed == nullptr) return makeError("the packed b has been moved from");
  Q8C_TRY(q8c::detail::checkMatmul(a, packed->sizes, true, scales, result));
  return enqueue(a, packed->transposed, scales, result, stream, options);
}

Matrices<int32_t> wordsOf(const Matrices<float>& m) {
  return {reinterpret_cast<int32_t*>(m.data),
          m.rows,
          m.columns,
          m.rowStride,
          m.columnStride,
          m.batches,
          m.batchStride};
}

}  // namespace
}  // namespace detail

Result<PackedMatrices> PackedMatrices::pack(const Int8Matrices& b, Stream stream) {
  Q8C_TRY(q8c::detail::checkSecondOperand(b));
  const detail::Gpu& gpu = *Q8C_TRY(detail::currentGpu());
  Q8C_TRY(detail::checkOnGpu(gpu, "b", b));

  const auto packed = std::make_shared<detail::Packed>();
  packed->sizes = {nullptr, b.rows, b.columns, 0, 0, b.batches, 0};
  const auto allocate = [&](int64_t bytes) -> Result<void*> {
    packed->memory = Q8C_TRY(detail::allocateLasting(gpu, bytes));
    return packed->memory.get();
  };
  detail::StreamQueue queue(gpu, stream, {});
  packed->transposed = Q8C_TRY(detail::packTransposed(queue, b, allocate));
  Q8C_TRY(detail::check(cudaStreamSynchronize(stream), "finish the work on the stream"));
  return PackedMatrices(packed);
}

Status int_matmul(const Int8Matrices& a, const Int8Matrices& b, const Matrices<int32_t>& result,
                  Stream stream, const MatmulOptions& options) {
  return detail::product(a, b, nullptr, result, stream, options);
}

Status int_matmul(const Int8Matrices& a, const PackedMatrices& b, const Matrices<int32_t>& result,
                  Stream stream, const MatmulOptions& options) {
  return detail::product(a, b, nullptr, result, stream, options);
}

Status int_scaled_matmul(const Int8Matrices& a, const Int8Matrices& b, const Scales& scales,
                         const Matrices<float>& result, Stream stream,
                         const MatmulOptions& options) {
  return detail::product(a, b, &scales, detail::wordsOf(result), stream, options);
}

Status int_scaled_matmul(const Int8Matrices& a, const PackedMatrices& b, const Scales& scales,
                         const Matrices<float>& result, Stream stream,
                         const MatmulOptions& options) {
  return detail::product(a, b, &scales, detail::wordsOf(result), stream, options);
}

}  // namespace q8c::cuda
