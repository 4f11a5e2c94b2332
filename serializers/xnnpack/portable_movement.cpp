#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "serializers/xnnpack/portable.h"
#include "support/messages/option_names.h"

namespace q8c::xnnpack {
namespace {

template <class T>
TensorType resultOf(const T& op, const Slot& x) {
  return *op.infer(std::array<TensorType, 1>{x});
}

Slot emitPad(Portable& portable, const Node& node, llvm::ArrayRef<Slot> operands) {
  const PadOp& op = *node.as<PadOp>();
  if (const Tensor* value = node.operand(1)->constant())
    return portable.pad(operands[0], op, scalarArgument(*value));
  const Slot inside =
      portable.pad(portable.full({DType::Bool, operands[0].shape}, true), op, false);
  return portable.where(inside, portable.pad(operands[0], op, false), operands[1]);
}

Slot emitIndex(Portable& portable, const Node& node, Slot indices) {
  const IndexOp& op = *node.as<IndexOp>();
  const bool checks = !readersCheckIndices(node);
  if (!op.wraps && !checks) return indices;
  const Slot zero = portable.scalar(DType::Int64, 0);
  const Slot size = portable.full({DType::Int64, {}}, op.size);
  if (op.wraps) {
    indices = portable.where(portable.compare(CompareFn::Less, indices, zero),
                             portable.binary(BinaryFn::Add, indices, size), indices);
  }
  if (checks) {
    portable.requireZeros(portable.binary(BinaryFn::Or,
                                          portable.compare(CompareFn::Less, indices, zero),
                                          portable.compare(CompareFn::LessEqual, size, indices)));
  }
  return indices;
}

Result<Slot> emitScatter(Portable& portable, ScatterFn fn, llvm::ArrayRef<Slot> operands) {
  if (elementCount(operands[1].shape) == 0) return operands[0];
  if (fn != ScatterFn::Replace && fn != ScatterFn::Add) {
    return optionError("ExecuTorch has no scatter that reduces by {}; use `backend=cpu`",
                       nameOf(fn));
  }
  const Slot base = portable.flatten(operands[0]);
  const Slot result = portable.method().call(
      fn == ScatterFn::Add ? "scatter_add.out" : "scatter.src_out",
      {base, Size(0), portable.flatten(operands[1]), portable.flatten(operands[2])}, base);
  return portable.method().view(result, operands[0].shape);
}

Slot emitEmbedding(Portable& portable, const Q8EmbeddingOp& op, llvm::ArrayRef<Slot> operands) {
  const Slot rows = portable.gather(operands[0], operands[1], 0);
  if (op.scales.size() == 1)
    return portable.dequantize(rows, portable.scalar(DType::Float32, op.scales[0]), op.zeroPoint);
  const Slot scales =
      portable.method().constant(Tensor::fromValues({std::ssize(op.scales), 1}, op.scales));
  return portable.dequantize(rows, portable.gather(scales, operands[1], 0), op.zeroPoint);
}

}  // namespace

Slot Portable::permute(const Slot& x, const Ints& order) {
  if (llvm::is_sorted(order)) return x;
  return method_.call("permute_copy.out", {x, Shape(order.begin(), order.end())},
                      resultOf(PermuteOp{order}, x));
}

Slot Portable::expand(const Slot& x, const Shape& shape) {
  return shape == x.shape ? x
                          : method_.call("expand_copy.out", {x, shape, false}, {x.dtype, shape});
}

Slot Portable::slice(const Slot& x, const SliceOp& op) {
  const TensorType type = resultOf(op, x);
  const Size first = op.step > 0 ? op.start : op.start + (op.count - 1) * op.step;
  const Size step = std::abs(op.step);
  Slot result = method_.call("slice_copy.Tensor_out",
                             {x, Size(op.axis), first, first + op.count * step, step}, type);
  return op.step > 0 ? result : method_.call("flip.out", {result, Shape{op.axis}}, type);
}

Slot Portable::concat(const std::vector<Slot>& parts, int64_t axis) {
  const std::vector<TensorType> types(parts.begin(), parts.end());
  return method_.call("cat.out", {parts, Size(axis)}, *ConcatOp{axis}.infer(types));
}

Slot Portable::pad(const Slot& x, const PadOp& op, const Argument& value) {
  const TensorType type = *op.infer(std::array<TensorType, 2>{x, {x.dtype, {}}});
  if (type.shape == x.shape) return x;
  if (elementCount(x.shape) == 0) return full(type, value);
  Shape amounts;
  for (int axis = x.rank() - 1; axis >= 0; --axis)
    amounts.insert(amounts.end(), {op.before[axis], op.after[axis]});
  return method_.call("constant_pad_nd.out", {x, amounts, value}, type);
}

Slot Portable::gather(const Slot& x, const Slot& indices, int64_t axis) {
  TensorType flat = x;
  flat.shape[axis] = elementCount(indices.shape);
  const Slot result = method_.call("index_select.out", {x, Size(axis), flatten(indices)}, flat);
  return method_.view(result, GatherOp{axis}.infer(std::array<TensorType, 2>{x, indices})->shape);
}

Emitted emitMovement(Portable& portable, const Node& node, llvm::ArrayRef<Slot> operands) {
  Method& method = portable.method();
  if (node.is<ReshapeOp>()) return method.view(operands[0], node.shape());
  if (const auto* op = node.as<PermuteOp>()) return portable.permute(operands[0], op->order);
  if (node.is<ExpandOp>()) return portable.expand(operands[0], node.shape());
  if (const auto* op = node.as<SliceOp>()) return portable.slice(operands[0], *op);
  if (const auto* op = node.as<ConcatOp>()) return portable.concat(operands.vec(), op->axis);
  if (node.is<PadOp>()) return emitPad(portable, node, operands);
  if (const auto* op = node.as<IotaOp>())
    return method.call("arange.start_out", {op->start, op->start + op->count, Size(1)},
                       node.type());
  if (node.is<IndexOp>()) return emitIndex(portable, node, operands[0]);
  if (const auto* op = node.as<GatherOp>())
    return portable.gather(operands[0], operands[1], op->axis);
  if (const auto* op = node.as<ScatterOp>()) return emitScatter(portable, op->fn, operands);
  if (const auto* op = node.as<Q8EmbeddingOp>()) return emitEmbedding(portable, *op, operands);
  return std::nullopt;
}

}  // namespace q8c::xnnpack
