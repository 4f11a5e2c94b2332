#include <numeric>

#include "serializers/xnnpack/portable.h"
#include "support/messages/option_names.h"

namespace q8c::xnnpack {
namespace {

Shape toSizes(const Ints& values) { return {values.begin(), values.end()}; }

Slot emitMatmul(Portable& portable, const MatmulOp& op, Slot a, Slot b, const Shape& shape) {
  Method& method = portable.method();
  if (a.shape.back() == 0) return portable.full({a.dtype, shape}, false);
  if (op.transposeB) {
    Ints order(b.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[b.rank() - 2], order.back());
    b = portable.permute(b, order);
  }
  const Shape batch(shape.begin(), shape.end() - 2);
  const auto asBatch = [&](const Slot& x) {
    Shape expanded = batch;
    expanded.insert(expanded.end(), x.shape.end() - 2, x.shape.end());
    return method.view(portable.expand(x, expanded),
                       {elementCount(batch), x.shape[x.rank() - 2], x.shape.back()});
  };
  if (b.rank() == 2) {
    // All the rows share the matrix, which then needs no copies.
    a = method.view(a, {1, elementCount(std::span(a.shape).first(a.rank() - 1)), a.shape.back()});
    b = method.view(b, {1, b.shape[0], b.shape[1]});
  } else {
    a = asBatch(a);
    b = asBatch(b);
  }
  return method.view(
      method.call("bmm.out", {a, b}, {a.dtype, {a.shape[0], a.shape[1], b.shape[2]}}), shape);
}

// The kernels below take images with their channels first.
Slot channelsFirst(Portable& portable, const Slot& x) { return portable.permute(x, {0, 3, 1, 2}); }
Slot channelsLast(Portable& portable, const Slot& x) { return portable.permute(x, {0, 2, 3, 1}); }

TensorType channelsFirstTypeOf(const Node& node) {
  const Shape& shape = node.shape();
  return {node.dtype(), {shape[0], shape[3], shape[1], shape[2]}};
}

Slot emitConv(Portable& portable, const Node& node, llvm::ArrayRef<Slot> operands) {
  const ConvOp& op = *node.as<ConvOp>();
  const Ints& padding = op.sliding.padding;
  const Slot padded = portable.pad(
      operands[0], {{0, padding[0], padding[1], 0}, {0, padding[2], padding[3], 0}}, 0.0);
  const Argument bias = operands.size() > 2 ? Argument(operands[2]) : Argument(kNone);
  const Slot result =
      portable.method().call("convolution.out",
                             {channelsFirst(portable, padded), channelsFirst(portable, operands[1]),
                              bias, toSizes(op.sliding.stride), Shape{0, 0},
                              toSizes(op.sliding.dilation), false, Shape{0, 0}, Size(op.groups)},
                             channelsFirstTypeOf(node));
  return channelsLast(portable, result);
}

Result<Slot> emitPool(Portable& portable, const Node& node, const Slot& x) {
  const auto* average = node.as<AvgPoolOp>();
  const PoolWindow& window = average ? average->window : node.as<MaxPoolOp>()->window;
  const Ints& padding = window.sliding.padding;
  for (size_t i = 0; i < 2; ++i) {
    if (padding[i] != padding[i + 2] || 2 * padding[i] > window.kernel[i]) {
      return optionError(
          "ExecuTorch's pools pad both sides alike, by half the window at most; use `backend=cpu`");
    }
  }
  std::vector<Argument> arguments{channelsFirst(portable, x), toSizes(window.kernel),
                                  toSizes(window.sliding.stride), Shape{padding[0], padding[1]}};
  const TensorType type = channelsFirstTypeOf(node);
  Method& method = portable.method();
  if (average) {
    const Argument divisor = average->divisor == 0 ? Argument(kNone) : Size(average->divisor);
    arguments.insert(arguments.end(), {window.ceilMode, average->countPadding, divisor});
    return channelsLast(portable, method.call("avg_pool2d.out", arguments, type));
  }
  arguments.insert(arguments.end(), {toSizes(window.sliding.dilation), window.ceilMode});
  return channelsLast(portable, method.callForSeveral("max_pool2d_with_indices.out", arguments,
                                                      {type, {DType::Int64, type.shape}})[0]);
}

Slot emitAdaptivePool(Portable& portable, const Node& node, const Slot& x) {
  const Shape sizes{node.shape()[1], node.shape()[2]};
  return channelsLast(portable, portable.method().call("_adaptive_avg_pool2d.out",
                                                       {channelsFirst(portable, x), sizes},
                                                       channelsFirstTypeOf(node)));
}

Slot emitLayerNorm(Portable& portable, const LayerNormOp& op, llvm::ArrayRef<Slot> operands) {
  Method& method = portable.method();
  const Slot& x = operands[0];
  TensorType perRow = x;
  perRow.shape.back() = 1;
  if (op.centers) {
    const auto optional = [&](size_t i) {
      return i < operands.size() ? Argument(operands[i]) : Argument(kNone);
    };
    return method.callForSeveral(
        "native_layer_norm.out",
        {x, Shape{x.shape.back()}, optional(1), optional(2), double{op.eps}},
        {x, perRow, perRow})[0];
  }
  const Slot squares = portable.binary(BinaryFn::Mul, x, x);
  const Slot mean = method.call("mean.out", {squares, Shape{x.rank() - 1}, true, kNone}, perRow);
  const Slot widened = portable.binary(BinaryFn::Add, mean, portable.scalar(x.dtype, op.eps));
  Slot y = portable.binary(BinaryFn::Mul, x, portable.unary("rsqrt.out", widened));
  for (size_t i = 1; i < operands.size(); ++i)
    y = portable.binary(i == 1 ? BinaryFn::Mul : BinaryFn::Add, y, operands[i]);
  return y;
}

}  // namespace

Emitted emitLayer(Portable& portable, const Node& node, llvm::ArrayRef<Slot> operands) {
  if (const auto* op = node.as<MatmulOp>()) {
    const Slot sums = emitMatmul(portable, *op, operands[0], operands[1], node.shape());
    return operands.size() > 2 ? portable.binary(BinaryFn::Add, sums, operands[2]) : sums;
  }
  if (const auto* product = node.as<IntMatmulOp>()) {
    const Slot a = portable.cast(operands[0], DType::Int32);
    return emitMatmul(portable, product->op, a, portable.cast(operands[1], DType::Int32),
                      node.shape());
  }
  if (node.is<ConvOp>()) return emitConv(portable, node, operands);
  if (node.is<MaxPoolOp, AvgPoolOp>()) return emitPool(portable, node, operands[0]);
  if (node.is<AdaptiveAvgPoolOp>()) return emitAdaptivePool(portable, node, operands[0]);
  if (const auto* op = node.as<LayerNormOp>()) return emitLayerNorm(portable, *op, operands);
  if (const auto* op = node.as<SoftmaxOp>()) {
    assert(!op->safe);
    return portable.method().call(op->log ? "_log_softmax.out" : "_softmax.out",
                                  {operands[0], Size(op->axis), false}, node.type());
  }
  return std::nullopt;
}

}  // namespace q8c::xnnpack
