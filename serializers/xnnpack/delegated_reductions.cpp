#include <llvm/ADT/STLExtras.h>

#include <numeric>

#include "serializers/xnnpack/delegate.h"

namespace q8c::xnnpack {
namespace {

using xnn::Operation;

/// Averages the two middle axes of four.
Wire globalAverage(Subgraph& graph, const Wire& image, std::optional<Levels> levels = {}) {
  constexpr uint32_t kKeepAxes = 0x40;
  Wire result = graph.declare({image.shape[0], 1, 1, image.shape[3]}, levels);
  graph.addNode(Operation::GlobalAverage,
                xnn::CreateUnary(graph.builder(), image.id, result.id, kKeepAxes));
  return result;
}

/// The padding, widened by what the last window overhangs in ceil mode.
Result<Ints> paddingOf(const PoolWindow& window, const Shape& image, const Shape& result) {
  Ints padding = window.sliding.padding;
  for (size_t i = 0; i < 2 && window.ceilMode; ++i) {
    const int64_t extent = (window.kernel[i] - 1) * window.sliding.dilation[i] + 1;
    const Size after =
        (result[i + 1] - 1) * window.sliding.stride[i] + extent - image[i + 1] - padding[i];
    if (!after.isConstant()) return makeError("XNNPACK's pools have no ceil mode");
    padding[i + 2] = std::max(padding[i + 2], after.value());
  }
  return padding;
}

Result<Wire> pool(Subgraph& graph, Operation operation, const Wire& x, const PoolWindow& window,
                  const Shape& shape) {
  const Ints& kernel = window.kernel;
  const Ints& stride = window.sliding.stride;
  const Ints& dilation = window.sliding.dilation;
  if (kernel == Ints{1, 1} || stride[0] > kernel[0] || stride[1] > kernel[1])
    return makeError("XNNPACK needs a window of several pixels that is no smaller than its stride");
  const Ints padding = Q8C_TRY(paddingOf(window, x.shape, shape));
  if (dilation != Ints{1, 1} && padding != Ints{0, 0, 0, 0})
    return makeError("XNNPACK's dilated pools misread padding");
  Wire result = graph.declare(shape, x.levels);
  graph.addNode(operation, xnn::CreatePool(graph.builder(), padding[0], padding[3], padding[2],
                                           padding[1], kernel[0], kernel[1], stride[0], stride[1],
                                           dilation[0], dilation[1], x.id, result.id));
  return result;
}

Result<Wire> averagePool(Subgraph& graph, Wire x, AvgPoolOp op, const Shape& shape) {
  if (op.divisor != 0) return makeError("XNNPACK's averages take no divisor");
  if (op.countPadding) {
    // XNNPACK never counts its own padding.
    const Ints padding = std::exchange(op.window.sliding.padding, {0, 0, 0, 0});
    x = graph.pad(x, {0, padding[0], padding[1], 0}, {0, padding[2], padding[3], 0}, 0);
  }
  return pool(graph, Operation::AveragePool, x, op.window, shape);
}

Result<Wire> adaptivePool(Subgraph& graph, const Wire& x, const Shape& shape) {
  if (shape[1] == 1 && shape[2] == 1) return globalAverage(graph, x);
  PoolWindow window;
  for (size_t i = 0; i < 2; ++i) {
    const Size kernel = floorDiv(x.shape[i + 1], shape[i + 1]);
    if (!kernel.isConstant() || kernel * shape[i + 1] != x.shape[i + 1])
      return makeError("XNNPACK's windows all have one size");
    window.kernel[i] = window.sliding.stride[i] = kernel.value();
  }
  return pool(graph, Operation::AveragePool, x, window, shape);
}

Result<Wire> int8GlobalAverage(Delegate& delegate, const Node& node) {
  const auto& [op, params] = *node.as<Q8<AdaptiveAvgPoolOp>>();
  if (op.height != 1 || op.width != 1 || isFloat(params.dtype))
    return makeError("XNNPACK's int8 averages need a whole image and an int8 result");
  Q8C_TRY(checkScaleRatio(params.aScale / params.scale, -8, 8));
  const Wire x = Q8C_TRY(delegate.read(*node.operand(0), Levels{params.aScale, params.aZeroPoint}));
  Subgraph& graph = delegate.subgraph();
  return graph.clamp(globalAverage(graph, x, resultLevelsOf(params)), boundsOf(params));
}

Result<Wire> mean(Subgraph& graph, const Wire& x, const Ints& axes, const Shape& shape) {
  if (x.shape.size() == 4 && axes == Ints{1, 2}) return globalAverage(graph, x);
  if (axes.empty() || axes.back() - axes.front() + 1 != std::ssize(axes))
    return makeError("XNNPACK averages neighbouring axes only");
  const std::span<const Size> sizes = x.shape;
  const Shape image{elementCount(sizes.first(axes.front())),
                    elementCount(sizes.subspan(axes.front(), axes.size())), 1,
                    elementCount(sizes.subspan(axes.back() + 1))};
  return graph.reshape(globalAverage(graph, Q8C_TRY(graph.reshape(x, image))), shape);
}

/// XNNPACK has no layer norm, but its parts spare the graph a split at each one.
Result<Wire> layerNorm(Delegate& delegate, const Wire& x, const Node& node) {
  const LayerNormOp& op = *node.as<LayerNormOp>();
  Subgraph& graph = delegate.subgraph();
  const Size rows = elementCount(std::span(x.shape).first(x.shape.size() - 1));
  Wire y = Q8C_TRY(graph.reshape(x, {rows, 1, x.shape.back(), 1}));
  if (op.centers) y = graph.binary(Operation::Subtract, y, globalAverage(graph, y));
  const Wire variance = globalAverage(graph, graph.unary(Operation::Square, y));
  const Wire widened = graph.binary(Operation::Add, variance, delegate.scalar(op.eps));
  y = graph.binary(Operation::Multiply, y, graph.unary(Operation::Rsqrt, widened));
  y = Q8C_TRY(graph.reshape(y, x.shape));
  for (size_t i = 1; i < node.operands().size(); ++i) {
    y = graph.binary(i == 1 ? Operation::Multiply : Operation::Add, y,
                     Q8C_TRY(delegate.read(*node.operand(i))));
  }
  return y;
}

Result<Wire> softmax(Subgraph& graph, const Wire& x, const SoftmaxOp& op) {
  assert(!op.safe);
  if (op.log) return makeError("XNNPACK has no log_softmax");
  Ints order(x.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[op.axis], order.back());
  return graph.transpose(graph.unary(Operation::Softmax, graph.transpose(x, order)), order);
}

}  // namespace

Result<Wire> delegateReduction(Delegate& delegate, const Node& node) {
  if (node.is<Q8<AdaptiveAvgPoolOp>>()) return int8GlobalAverage(delegate, node);
  Subgraph& graph = delegate.subgraph();
  const Wire x = Q8C_TRY(delegate.read(*node.operand(0), levelsOf(node)));
  if (const auto* op = node.as<MaxPoolOp>())
    return pool(graph, Operation::MaxPool, x, op->window, node.shape());
  if (const auto* op = node.as<AvgPoolOp>()) return averagePool(graph, x, *op, node.shape());
  if (node.is<AdaptiveAvgPoolOp>()) return adaptivePool(graph, x, node.shape());
  if (node.is<LayerNormOp>()) return layerNorm(delegate, x, node);
  if (const auto* op = node.as<SoftmaxOp>()) return softmax(graph, x, *op);
  const ReduceOp& reduce = *node.as<ReduceOp>();
  if (reduce.fn != ReduceFn::Mean) return makeError("XNNPACK reduces to means only");
  return mean(graph, x, reduce.axes, node.shape());
}

}  // namespace q8c::xnnpack
