#include <cstring>

#include "runtime/kernels/factories.h"
#include "runtime/kernels/strides.h"
#include "runtime/kernels/work.h"
#include "support/memory.h"

namespace q8c::kernels {
namespace {

/// Each result is folded by one thread, in an order that depends on the sizes alone.
class ReduceKernel final : public Kernel {
 public:
  ReduceKernel(ReduceOp op, const Request& request)
      : op_(std::move(op)), fold_(request.loops.fold(op_.fn, request.dtype(0))) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const TensorView& input = call.inputs[0];
    const Dims strides = denseStrides(input.dims);
    LoopNest kept;
    LoopNest reduced;
    for (int axis = 0; axis < input.dims.rank(); ++axis) {
      const bool isKept = input.dims[axis] == call.resultDims[axis];
      (isKept ? kept : reduced).append({input.dims[axis], {strides[axis]}});
    }
    const int64_t count = reduced.iterations();
    const LoopNest::Axis folded = reduced.takeInnermost();
    const bool foldsRuns = folded.strides[0] == 1 && count > 0;
    const int64_t columns = foldsRuns ? 1 : kept.takeInnermost().size;
    const int64_t chunks = divideUp(columns, kChunk);
    const int64_t width = widthOf(input.dtype);

    const auto reduceChunk = [&](int64_t item, int /*thread*/) {
      const int64_t row = item / chunks;
      const int64_t column = item % chunks * kChunk;
      const int64_t length = std::min(kChunk, columns - column);
      alignas(kAlignment) std::byte totals[kChunk * sizeof(double)];
      if (count == 0) fold_.rows(totals, true, nullptr, 0, 0, length);
      const int64_t first = kept.offsetsAt(row)[0] + column;
      for (int64_t part = 0; part * folded.size < count; ++part) {
        const std::byte* elements = bytesOf(input) + (first + reduced.offsetsAt(part)[0]) * width;
        if (foldsRuns) {
          fold_.run(totals, part == 0, elements, folded.size);
        } else {
          fold_.rows(totals, part == 0, elements, folded.size, folded.strides[0], length);
        }
      }
      store(input.dtype, totals, length, count,
            static_cast<std::byte*>(call.result) + (row * columns + column) * width);
    };
    forEachItem(call.pool, kept.iterations() * chunks, count * std::min(columns, kChunk),
                reduceChunk);
    return {};
  }

 private:
  static constexpr int64_t kChunk = 256;

  void store(DType dtype, const std::byte* totals, int64_t length, int64_t count,
             std::byte* result) const {
    if (isFloat(dtype) && op_.fn != ReduceFn::Min && op_.fn != ReduceFn::Max) {
      const double divisor = op_.fn == ReduceFn::Mean ? static_cast<double>(count) : 1;
      for (int64_t i = 0; i < length; ++i) {
        reinterpret_cast<float*>(result)[i] =
            static_cast<float>(reinterpret_cast<const double*>(totals)[i] / divisor);
      }
    } else if (dtype == DType::Bool && count == 0) {
      std::memset(result, op_.fn == ReduceFn::Min ? 1 : 0, length);
    } else {
      std::memcpy(result, totals, length * widthOf(dtype));
    }
  }

  ReduceOp op_;
  Fold fold_;
};

/// An axis other than the last is transposed through scratch, a cache line of rows at a time.
class SoftmaxKernel final : public Kernel {
 public:
  SoftmaxKernel(const SoftmaxOp& op, const Loops& loops) : op_(op), loops_(loops) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> /*inputs*/, const Dims& resultDims,
                                    int threads) const override {
    return transposedRows(resultDims).bytes * threads;
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const Dims& dims = call.resultDims;
    const int64_t length = dims[op_.axis];
    const int64_t stride = strideOfAxis(dims);
    const int64_t groups = divideUp(stride, kGroup);
    const float* input = call.inputs[0].values<float>().data();
    auto* result = static_cast<float*>(call.result);
    const ScratchLayout::PerThread buffers = transposedRows(dims);

    const auto runGroup = [&](int64_t item, int thread) {
      const int64_t column = item % groups * kGroup;
      const int64_t first = item / groups * length * stride + column;
      if (stride == 1) return loops_.softmax(input + first, result + first, length, op_);
      const int64_t rows = std::min(kGroup, stride - column);
      auto* before = reinterpret_cast<float*>(buffers.of(thread, call.scratch));
      float* after = before + rows * length;
      MatrixCopy{sizeof(float), rows, length, 1, stride, length}(input + first, before);
      for (int64_t row = 0; row < rows; ++row) {
        loops_.softmax(before + row * length, after + row * length, length, op_);
      }
      MatrixCopy{sizeof(float), length, rows, 1, length, stride}(after, result + first);
    };
    forEachItem(call.pool, dims.product(0, op_.axis) * groups, length * std::min(kGroup, stride),
                runGroup);
    return {};
  }

 private:
  static constexpr int64_t kGroup = kAlignment / sizeof(float);

  [[nodiscard]] int64_t strideOfAxis(const Dims& dims) const {
    return dims.product(op_.axis + 1, dims.rank());
  }

  [[nodiscard]] ScratchLayout::PerThread transposedRows(const Dims& dims) const {
    const int64_t stride = strideOfAxis(dims);
    const int64_t rows = stride == 1 ? 0 : 2 * std::min(kGroup, stride);
    return ScratchLayout().addPerThread(rows * dims[op_.axis] * widthOf(DType::Float32), 1);
  }

  SoftmaxOp op_;
  const Loops& loops_;
};

class LayerNormKernel final : public Kernel {
 public:
  LayerNormKernel(const LayerNormOp& op, const Loops& loops) : op_(op), loops_(loops) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const auto operand = [&](size_t index) {
      return index < call.inputs.size() ? static_cast<const float*>(call.inputs[index].data)
                                        : nullptr;
    };
    const int64_t length = call.resultDims.back();
    const int64_t rows = call.resultDims.elements() / length;
    constexpr int64_t kCachedFloats = 2048;
    const int64_t step = std::clamp<int64_t>(kCachedFloats / length, 1, kMaxNormRows);
    forEachItem(call.pool, divideUp(rows, step), step * length, [&](int64_t item, int /*thread*/) {
      const int64_t first = item * step * length;
      loops_.layerNorm({operand(0) + first, std::min(step, rows - item * step), length, length},
                       operand(1), operand(2), static_cast<float*>(call.result) + first, op_);
    });
    return {};
  }

 private:
  LayerNormOp op_;
  const Loops& loops_;
};

}  // namespace

KernelPtr make(const ReduceOp& op, const Request& request) {
  return std::make_unique<ReduceKernel>(op, request);
}

KernelPtr make(const SoftmaxOp& op, const Request& request) {
  return std::make_unique<SoftmaxKernel>(op, request.loops);
}

KernelPtr make(const LayerNormOp& op, const Request& request) {
  return std::make_unique<LayerNormKernel>(op, request.loops);
}

}  // namespace q8c::kernels
