#include <cstring>

#include "runtime/kernels/factories.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {
namespace {

/// The first index outside [lowest, size), or null.
const int64_t* findOutside(std::span<const int64_t> indices, int64_t lowest, int64_t size) {
  for (const int64_t& index : indices) {
    if (index < lowest || index >= size) return &index;
  }
  return nullptr;
}

Status checkIndices(std::span<const int64_t> indices, int64_t size, bool wraps = false) {
  const int64_t* outside = findOutside(indices, wraps && size > 0 ? -size : 0, size);
  if (outside == nullptr) return {};
  return makeError("index {} is out of range for an axis of {}", *outside, size);
}

class IndexKernel final : public Kernel {
 public:
  [[nodiscard]] Status run(const KernelCall& call) const override {
    const IndexOp& op = *call.op.as<IndexOp>();
    const int64_t size = op.size.value();
    const std::span<const int64_t> indices = call.inputs[0].values<int64_t>();
    Q8C_TRY(checkIndices(indices, size, op.wraps));
    std::transform(indices.begin(), indices.end(), static_cast<int64_t*>(call.result),
                   [size](int64_t index) { return index < 0 ? index + size : index; });
    return {};
  }
};

using EntryCopy = void (*)(const std::byte* table, std::span<const int64_t> indices,
                           int64_t entryBytes, std::byte* to);

/// `Bytes` is the size of an entry, or 0 if only `entryBytes` knows it.
template <int64_t Bytes>
void copyEntries(const std::byte* table, std::span<const int64_t> indices, int64_t entryBytes,
                 std::byte* to) {
  const int64_t bytes = Bytes > 0 ? Bytes : entryBytes;
  for (const int64_t index : indices) {
    std::memcpy(to, table + index * bytes, bytes);
    to += bytes;
  }
}

/// Single elements and small pixels take less time to copy than memcpy takes to call.
EntryCopy entryCopyFor(int64_t entryBytes) {
  constexpr std::pair<int64_t, EntryCopy> kCopies[] = {
      {1, copyEntries<1>},   {2, copyEntries<2>},   {3, copyEntries<3>},
      {4, copyEntries<4>},   {8, copyEntries<8>},   {12, copyEntries<12>},
      {16, copyEntries<16>}, {32, copyEntries<32>}, {64, copyEntries<64>}};
  for (const auto& [bytes, copy] : kCopies) {
    if (bytes == entryBytes) return copy;
  }
  return copyEntries<0>;
}

class GatherKernel final : public Kernel {
 public:
  explicit GatherKernel(int64_t axis) : axis_(axis) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    constexpr int64_t kItemElements = 4096;
    const TensorView& x = call.inputs[0];
    const std::span<const int64_t> indices = call.inputs[1].values<int64_t>();
    Q8C_TRY(checkIndices(indices, x.dims[axis_]));
    const int64_t count = std::ssize(indices);
    const int64_t entryElements = x.dims.product(axis_ + 1, x.dims.rank());
    const int64_t entryBytes = entryElements * widthOf(x.dtype);
    const int64_t entries = x.dims.product(0, axis_) * count;
    const int64_t itemEntries = divideUp(kItemElements, entryElements);
    const EntryCopy copy = entryCopyFor(entryBytes);

    const auto copyItem = [&](int64_t item, int /*thread*/) {
      const int64_t end = std::min(entries, (item + 1) * itemEntries);
      int64_t entry = item * itemEntries;
      for (int64_t table = entry / count; entry < end; ++table) {
        const int64_t length = std::min(end, (table + 1) * count) - entry;
        copy(bytesOf(x) + table * x.dims[axis_] * entryBytes,
             indices.subspan(entry - table * count, length), entryBytes,
             static_cast<std::byte*>(call.result) + entry * entryBytes);
        entry += length;
      }
    };
    forEachItem(call.pool, divideUp(entries, itemEntries), itemEntries * entryElements, copyItem);
    return {};
  }

 private:
  int64_t axis_;
};

class EmbeddingKernel final : public Kernel {
 public:
  EmbeddingKernel(Q8EmbeddingOp op, const Loops& loops) : op_(std::move(op)), loops_(loops) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const TensorView& table = call.inputs[0];
    const std::span<const int64_t> indices = call.inputs[1].values<int64_t>();
    Q8C_TRY(checkIndices(indices, table.dims[0]));
    const int64_t width = table.dims[1];
    forEachItem(call.pool, std::ssize(indices), width, [&](int64_t item, int /*thread*/) {
      const int64_t row = indices[item];
      loops_.dequantizeRow(table.values<int8_t>().data() + row * width, width,
                           op_.scales[op_.scales.size() > 1 ? row : 0],
                           static_cast<int32_t>(op_.zeroPoint),
                           static_cast<float*>(call.result) + item * width);
    });
    return {};
  }

 private:
  Q8EmbeddingOp op_;
  const Loops& loops_;
};

class BlockEmbeddingKernel final : public Kernel {
 public:
  [[nodiscard]] Status run(const KernelCall& call) const override {
    const BlockMatrix& matrix = call.op.as<BlockEmbeddingOp>()->matrix;
    const std::span<const int64_t> indices = call.inputs[1].values<int64_t>();
    Q8C_TRY(checkIndices(indices, matrix.rows));
    forEachItem(call.pool, std::ssize(indices), matrix.depth, [&](int64_t item, int /*thread*/) {
      matrix.dequantize(call.inputs[0], indices[item],
                        static_cast<float*>(call.result) + item * matrix.depth);
    });
    return {};
  }
};

template <size_t Width>
void replaceElements(const int64_t* positions, const void* values, int64_t count, void* result) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(static_cast<std::byte*>(result) + positions[i] * Width,
                static_cast<const std::byte*>(values) + i * Width, Width);
  }
}

ScatterLoop scatterLoopFor(ScatterFn fn, DType dtype, const Loops& loops) {
  switch (fn) {
    case ScatterFn::Add:
      return loops.fold(ReduceFn::Sum, dtype).scatter;
    case ScatterFn::Mul:
      return loops.fold(ReduceFn::Product, dtype).scatter;
    case ScatterFn::Min:
      return loops.fold(ReduceFn::Min, dtype).scatter;
    case ScatterFn::Max:
      return loops.fold(ReduceFn::Max, dtype).scatter;
    case ScatterFn::Replace:
      break;
  }
  return withStorageType(dtype,
                         []<class T>(T) -> ScatterLoop { return replaceElements<sizeof(T)>; });
}

/// Positions may repeat and their order matters, so one thread does it all.
class ScatterKernel final : public Kernel {
 public:
  explicit ScatterKernel(ScatterLoop loop) : loop_(loop) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const TensorView& base = call.inputs[0];
    const std::span<const int64_t> positions = call.inputs[1].values<int64_t>();
    if (const int64_t* outside = findOutside(positions, 0, base.elements())) {
      return makeError("position {} is outside a tensor of {} elements", *outside, base.elements());
    }
    if (call.result != base.data) std::memcpy(call.result, base.data, base.bytes());
    loop_(positions.data(), call.inputs[2].data, std::ssize(positions), call.result);
    return {};
  }

 private:
  ScatterLoop loop_;
};

class NonzeroKernel final : public Kernel {
 public:
  [[nodiscard]] Status run(const KernelCall& call) const override {
    const std::span<const uint8_t> mask = call.inputs[0].values<uint8_t>();
    auto* next = static_cast<int64_t*>(call.result);
    int64_t* const end = next + call.resultDims[0];
    for (int64_t i = 0; i < std::ssize(mask) && next != end; ++i) {
      *next = i;
      next += mask[i] != 0 ? 1 : 0;
    }
    std::fill(next, end, -1);
    return {};
  }
};

}  // namespace

KernelPtr make(const NonzeroOp& /*op*/, const Request& /*request*/) {
  return std::make_unique<NonzeroKernel>();
}

KernelPtr make(const IndexOp& /*op*/, const Request& /*request*/) {
  return std::make_unique<IndexKernel>();
}

KernelPtr make(const GatherOp& op, const Request& /*request*/) {
  return std::make_unique<GatherKernel>(op.axis);
}

KernelPtr make(const Q8EmbeddingOp& op, const Request& request) {
  return std::make_unique<EmbeddingKernel>(op, request.loops);
}

KernelPtr make(const BlockEmbeddingOp& /*op*/, const Request& /*request*/) {
  return std::make_unique<BlockEmbeddingKernel>();
}

KernelPtr make(const ScatterOp& op, const Request& request) {
  return std::make_unique<ScatterKernel>(scatterLoopFor(op.fn, request.dtype(0), request.loops));
}

}  // namespace q8c::kernels
