#include <numeric>

#include "runtime/kernels/factories.h"
#include "runtime/kernels/strides.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {
namespace {

/// Copies a tensor of `dims` between two layouts, the second of which has dense rows.
void copyStrided(ThreadPool& pool, DType dtype, const Dims& dims, const std::byte* from,
                 const Dims& fromStrides, void* to, const Dims& toStrides) {
  constexpr size_t kFrom = 0;
  constexpr size_t kTo = 1;
  constexpr int64_t kTileElements = 4096;
  // A gathered element has a cache line to itself, and this many stay in L1 for the next row.
  constexpr int64_t kGatherColumns = 32;

  LoopNest planes;
  for (int axis = 0; axis < dims.rank(); ++axis) {
    planes.append({dims[axis], {fromStrides[axis], toStrides[axis]}});
  }
  LoopNest::Axis columns = planes.takeInnermost();
  const bool denseRows = columns.strides[kTo] == 1;
  const LoopNest::Axis rows = denseRows ? planes.takeDense(kFrom) : std::exchange(columns, {});

  const bool transposes = rows.strides[kFrom] == 1 && columns.strides[kFrom] > 1;
  const int64_t widest =
      transposes ? std::max(kGatherColumns, kTileElements / rows.size) : kTileElements;
  const int64_t tileColumns = std::min(columns.size, widest);
  const int64_t tileRows = std::min(rows.size, kTileElements / tileColumns);
  const int64_t across = divideUp(columns.size, tileColumns);
  const int64_t down = divideUp(rows.size, tileRows);
  const int64_t width = widthOf(dtype);

  const auto copyTile = [&](int64_t tile, int /*thread*/) {
    const int64_t row = tile / across % down * tileRows;
    const int64_t column = tile % across * tileColumns;
    const LoopNest::Offsets plane = planes.offsetsAt(tile / across / down);
    const auto bytesTo = [&](size_t side) {
      return (plane[side] + row * rows.strides[side] + column * columns.strides[side]) * width;
    };
    const MatrixCopy copy{.width = width,
                          .rows = std::min(tileRows, rows.size - row),
                          .columns = std::min(tileColumns, columns.size - column),
                          .fromRowStride = rows.strides[kFrom],
                          .fromColumnStride = columns.strides[kFrom],
                          .toRowStride = rows.strides[kTo]};
    copy(from + bytesTo(kFrom), static_cast<std::byte*>(to) + bytesTo(kTo));
  };
  forEachItem(pool, planes.iterations() * down * across, tileRows * tileColumns, copyTile);
}

/// Fills the result from a view of the operand.
Status copyView(const KernelCall& call, int64_t first, const Dims& strides) {
  const TensorView& input = call.inputs[0];
  copyStrided(call.pool, input.dtype, call.resultDims,
              bytesOf(input) + first * widthOf(input.dtype), strides, call.result,
              denseStrides(call.resultDims));
  return {};
}

Status reshape(const KernelCall& call) { return copyView(call, 0, denseStrides(call.resultDims)); }

Status permute(const KernelCall& call) {
  const Dims dense = denseStrides(call.inputs[0].dims);
  Dims strides;
  for (const int64_t axis : call.op.as<PermuteOp>()->order) strides.append(dense[axis]);
  return copyView(call, 0, strides);
}

Status expand(const KernelCall& call) {
  return copyView(call, 0, broadcastStrides(call.inputs[0].dims, call.resultDims.rank()));
}

Status slice(const KernelCall& call) {
  const SliceOp& op = *call.op.as<SliceOp>();
  Dims strides = denseStrides(call.inputs[0].dims);
  const int64_t first = op.start.value() * strides[op.axis];
  // The step of a single entry is not bounded by the axis, so the product could overflow.
  if (call.resultDims[op.axis] > 1) strides[op.axis] *= op.step;
  return copyView(call, first, strides);
}

Status concat(const KernelCall& call) {
  const int64_t axis = call.op.as<ConcatOp>()->axis;
  const Dims strides = denseStrides(call.resultDims);
  auto* next = static_cast<std::byte*>(call.result);
  for (const TensorView& part : call.inputs) {
    if (part.elements() == 0) continue;
    copyStrided(call.pool, part.dtype, part.dims, bytesOf(part), denseStrides(part.dims), next,
                strides);
    next += part.dims[axis] * strides[axis] * widthOf(part.dtype);
  }
  return {};
}

/// Peels the padding off the result axis by axis, so that each element is written once.
Status pad(const KernelCall& call) {
  const PadOp& op = *call.op.as<PadOp>();
  const TensorView& input = call.inputs[0];
  const Dims strides = denseStrides(call.resultDims);
  Dims box = call.resultDims;
  const auto fillBox = [&](const TensorView& from, std::byte* to) {
    if (box.elements() == 0) return;
    copyStrided(call.pool, from.dtype, box, bytesOf(from), broadcastStrides(from.dims, box.rank()),
                to, strides);
  };
  auto* corner = static_cast<std::byte*>(call.result);
  for (int axis = 0; axis < box.rank(); ++axis) {
    const int64_t step = strides[axis] * widthOf(input.dtype);
    box[axis] = op.before[axis].value();
    fillBox(call.inputs[1], corner);
    corner += box[axis] * step;
    box[axis] = op.after[axis].value();
    fillBox(call.inputs[1], corner + input.dims[axis] * step);
    box[axis] = input.dims[axis];
    if (box[axis] == 0) return {};
  }
  fillBox(input, corner);
  return {};
}

Status iota(const KernelCall& call) {
  auto* result = static_cast<uint64_t*>(call.result);
  const auto start = static_cast<uint64_t>(call.op.as<IotaOp>()->start.value());
  std::iota(result, result + call.resultDims[0], start);
  return {};
}

/// These ops have nothing to prepare: their attributes may be symbols, which only a call binds.
class MovementKernel final : public Kernel {
 public:
  using Function = Status (*)(const KernelCall&);

  explicit MovementKernel(Function function) : function_(function) {}
  [[nodiscard]] Status run(const KernelCall& call) const override { return function_(call); }

 private:
  Function function_;
};

KernelPtr moveWith(MovementKernel::Function function) {
  return std::make_unique<MovementKernel>(function);
}

}  // namespace

KernelPtr make(const ReshapeOp& /*op*/, const Request& /*request*/) { return moveWith(reshape); }
KernelPtr make(const PermuteOp& /*op*/, const Request& /*request*/) { return moveWith(permute); }
KernelPtr make(const ExpandOp& /*op*/, const Request& /*request*/) { return moveWith(expand); }
KernelPtr make(const SliceOp& /*op*/, const Request& /*request*/) { return moveWith(slice); }
KernelPtr make(const ConcatOp& /*op*/, const Request& /*request*/) { return moveWith(concat); }
KernelPtr make(const PadOp& /*op*/, const Request& /*request*/) { return moveWith(pad); }
KernelPtr make(const IotaOp& /*op*/, const Request& /*request*/) { return moveWith(iota); }

}  // namespace q8c::kernels
