#include "runtime/kernels/factories.h"
#include "runtime/kernels/products/requantization.h"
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

struct Map {
  MapLoop loop;
  DType resultType;
  MapParams params{};

  /// Broadcasts the inputs to the result. A chunk is a part of a long row, or several short ones.
  void operator()(std::span<const TensorView> inputs, const KernelCall& call) const {
    const Dims& dims = call.resultDims;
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
        loop(dense, static_cast<std::byte*>(call.result) + first * widthOf(resultType),
             height * length, params);
      }
    });
  }
};

class MapKernel : public Kernel {
 public:
  explicit MapKernel(const Map& map) : map_(map) { assert(map.loop != nullptr); }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    map_(call.inputs, call);
    return {};
  }

 private:
  Map map_;
};

KernelPtr makeMap(const Map& map) { return std::make_unique<MapKernel>(map); }

class IntegerDivisionKernel final : public MapKernel {
 public:
  using MapKernel::MapKernel;

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const TensorView& divisors = call.inputs[1];
    const bool hasZero = withStorageType(divisors.dtype, [&]<class T>(T zero) {
      for (const T divisor : divisors.values<T>()) {
        if (divisor == zero) return true;
      }
      return false;
    });
    if (hasZero) return Error{"integer division by zero"};
    return MapKernel::run(call);
  }
};

class AssertKernel final : public Kernel {
 public:
  [[nodiscard]] Status run(const KernelCall& call) const override {
    const std::span<const uint8_t> holds = call.inputs[0].values<uint8_t>();
    if (std::ranges::find(holds, 0) != holds.end()) return Error{call.op.as<AssertOp>()->message};
    *static_cast<uint8_t*>(call.result) = 1;
    return {};
  }
};

class DequantizeKernel final : public Kernel {
 public:
  DequantizeKernel(DequantizeOp op, const Loops& loops)
      : op_(std::move(op)),
        map_{
            loops.dequantize, DType::Float32, {.aZeroPoint = static_cast<int32_t>(op_.zeroPoint)}} {
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    Dims dims;
    if (!op_.isPerTensor()) {
      dims.append(std::ssize(op_.scales));
      while (op_.axis + dims.rank() < call.resultDims.rank()) dims.append(1);
    }
    const TensorView inputs[] = {call.inputs[0], {DType::Float32, dims, op_.scales.data()}};
    map_(inputs, call);
    return {};
  }

 private:
  DequantizeOp op_;
  Map map_;
};

template <class T>
class LookupKernel final : public Kernel {
 public:
  [[nodiscard]] Status run(const KernelCall& call) const override {
    const int64_t count = call.resultDims.elements();
    forEachItem(call.pool, divideUp(count, kChunk), kChunk, [&](int64_t chunk, int /*thread*/) {
      const int8_t* levels = call.inputs[0].values<int8_t>().data();
      const T* entryOfZero = call.inputs[1].values<T>().data() - INT8_MIN;
      T* result = static_cast<T*>(call.result);
      const int64_t end = std::min(count, (chunk + 1) * kChunk);
      for (int64_t i = chunk * kChunk; i < end; ++i) result[i] = entryOfZero[levels[i]];
    });
    return {};
  }
};

}  // namespace

KernelPtr make(const UnaryOp& op, const Request& request) {
  return makeMap({request.loops.unary(op.fn, request.dtype(0)), request.dtype(0)});
}

KernelPtr make(const BinaryOp& op, const Request& request) {
  const DType dtype = request.dtype(0);
  const Map map{request.loops.binary(op.fn, dtype), dtype};
  const bool divides = op.fn == BinaryFn::FloorDiv || op.fn == BinaryFn::TruncDiv ||
                       op.fn == BinaryFn::Remainder || op.fn == BinaryFn::Fmod;
  if (divides && !isFloat(dtype)) return std::make_unique<IntegerDivisionKernel>(map);
  return makeMap(map);
}

KernelPtr make(const CompareOp& op, const Request& request) {
  return makeMap({request.loops.compare(op.fn, request.dtype(0)), DType::Bool});
}

KernelPtr make(const ClampOp& op, const Request& request) {
  return makeMap({request.loops.clamp, DType::Float32, {.range = {op.min, op.max}}});
}

KernelPtr make(const WhereOp& /*op*/, const Request& request) {
  return makeMap({request.loops.where(request.dtype(1)), request.dtype(1)});
}

KernelPtr make(const CastOp& op, const Request& request) {
  return makeMap({request.loops.cast(request.dtype(0), op.dtype), op.dtype});
}

KernelPtr make(const AssertOp& /*op*/, const Request& /*request*/) {
  return std::make_unique<AssertKernel>();
}

KernelPtr make(const DequantizeOp& op, const Request& request) {
  return std::make_unique<DequantizeKernel>(op, request.loops);
}

KernelPtr make(const LookupOp& /*op*/, const Request& request) {
  if (isFloat(request.dtype(1))) return std::make_unique<LookupKernel<float>>();
  return std::make_unique<LookupKernel<int8_t>>();
}

KernelPtr make(const Q8<BinaryOp>& op, const Request& request) {
  const Q8Params& q = op.params;
  const auto [aMultiplier, bMultiplier] = multipliersOf(op);
  const MapParams params{aMultiplier, bMultiplier, static_cast<int32_t>(q.aZeroPoint),
                         static_cast<int32_t>(q.bZeroPoint), resultRange(q)};
  const auto find = op.op.fn == BinaryFn::Mul ? request.loops.q8Mul : request.loops.q8Add;
  return makeMap({find(q.dtype), q.dtype, params});
}

}  // namespace q8c::kernels
