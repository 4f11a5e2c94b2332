#include "serializers/xnnpack/portable.h"

#include "support/messages/option_names.h"

namespace q8c::xnnpack {
namespace {

Slot emitReduce(Portable& portable, const ReduceOp& op, Slot x, const TensorType& type) {
  if (op.axes.empty()) return x;
  Method& method = portable.method();
  const Shape axes(op.axes.begin(), op.axes.end());
  if (x.dtype == DType::Bool) {
    // All are true unless any is false.
    const auto negated = [&](const Slot& bools) {
      return op.fn == ReduceFn::Min ? portable.unary("bitwise_not.out", bools) : bools;
    };
    return negated(method.call("any.dims_out", {negated(x), axes, true}, type));
  }
  switch (op.fn) {
    case ReduceFn::Sum:
      return method.call("sum.IntList_out", {x, axes, true, scalarTypeOf(x.dtype)}, type);
    case ReduceFn::Mean:
      return method.call("mean.out", {x, axes, true, kNone}, type);
    case ReduceFn::Min:
      return method.call("amin.out", {x, axes, true}, type);
    case ReduceFn::Max:
      return method.call("amax.out", {x, axes, true}, type);
    case ReduceFn::Product:
      break;
  }
  for (const int64_t axis : op.axes) {
    TensorType reduced = x;
    reduced.shape[axis] = 1;
    x = method.call("prod.int_out", {x, Size(axis), true, scalarTypeOf(x.dtype)}, reduced);
  }
  return x;
}

Slot cumulativeSum(Portable& portable, const Slot& x, int64_t axis) {
  return portable.method().call("cumsum.out", {x, Size(axis), scalarTypeOf(x.dtype)}, x);
}

/// Only sums have a kernel. The others combine each element with the one 1, 2, 4, ... before it.
Result<Slot> emitScan(Portable& portable, const ScanOp& op, Slot x) {
  if (op.fn == ReduceFn::Sum) return cumulativeSum(portable, x, op.axis);
  const BinaryFn fn = op.fn == ReduceFn::Product ? BinaryFn::Mul
                      : op.fn == ReduceFn::Min   ? BinaryFn::Min
                                                 : BinaryFn::Max;
  const Size length = x.shape[op.axis];
  if (length.range().max == kUnbounded) {
    return optionError(
        "ExecuTorch can compute a running {} only along an axis with a maximum; export it with "
        "torch.export.Dim(max=...), or pass `shape`",
        nameOf(op.fn));
  }
  const Shape shape = x.shape;
  for (int64_t distance = 1; distance < length.range().max; distance *= 2) {
    const Size done = min(distance, length);
    const Slot later = portable.binary(fn, portable.slice(x, {op.axis, 0, length - done}),
                                       portable.slice(x, {op.axis, done, length - done}));
    x = portable.concat({portable.slice(x, {op.axis, 0, done}), later}, op.axis);
    x.shape = shape;
  }
  return x;
}

/// The only kernel that sorts is not stable, so a second sort orders the equal elements.
Slot emitArgSort(Portable& portable, const ArgSortOp& op, const Slot& x) {
  const Size length = x.shape[op.axis];
  const auto sort = [&](const Slot& keys, bool descending) {
    return portable.method().callForSeveral("topk.values",
                                            {keys, length, Size(op.axis), descending, true},
                                            {keys, {DType::Int64, keys.shape}});
  };
  const std::vector<Slot> sorted = sort(x, op.descending);
  if (length == 1) return sorted[1];
  const Slot& values = sorted[0];
  Slot before = portable.concat({portable.slice(values, {op.axis, 0, min(1, length)}),
                                 portable.slice(values, {op.axis, 0, max(length - 1, 0)})},
                                op.axis);
  before.shape = x.shape;
  Slot startsRun = portable.compare(CompareFn::NotEqual, values, before);
  if (isFloat(x.dtype)) {
    const Slot bothNan =
        portable.binary(BinaryFn::And, portable.compare(CompareFn::NotEqual, values, values),
                        portable.compare(CompareFn::NotEqual, before, before));
    startsRun = portable.binary(BinaryFn::Xor, startsRun, bothNan);
  }
  const Slot run = cumulativeSum(portable, portable.cast(startsRun, DType::Int64), op.axis);
  const Slot base = portable.binary(BinaryFn::Mul, run, portable.full({DType::Int64, {}}, length));
  const Slot keys = portable.binary(BinaryFn::Add, base, sorted[1]);
  return portable.binary(BinaryFn::Sub, sort(keys, false)[0], base);
}

}  // namespace

Emitted emitReduction(Portable& portable, const Node& node, llvm::ArrayRef<Slot> operands) {
  if (const auto* op = node.as<ReduceOp>())
    return emitReduce(portable, *op, operands[0], node.type());
  if (const auto* op = node.as<ScanOp>()) return emitScan(portable, *op, operands[0]);
  if (!node.is<ArgExtremeOp, ArgSortOp>()) return std::nullopt;
  const Slot x =
      operands[0].dtype == DType::Bool ? portable.cast(operands[0], DType::Uint8) : operands[0];
  if (const auto* op = node.as<ArgSortOp>()) return emitArgSort(portable, *op, x);
  const ArgExtremeOp& op = *node.as<ArgExtremeOp>();
  return portable.method().call(op.largest ? "argmax.out" : "argmin.out", {x, Size(op.axis), true},
                                node.type());
}

}  // namespace q8c::xnnpack
