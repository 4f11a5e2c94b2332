#include <cmath>

#include "serializers/onnx/translation.h"

namespace q8c::onnx {
namespace {

/// Without the quantization.
Op floatOpOf(const Node& node) {
  const std::optional<Q8Parts> parts = partsOf(node);
  return parts ? parts->op : *node.op();
}

/// How far the last window may reach beyond the padding.
int64_t overhangOf(const PoolWindow& window, const Node& pool, int axis) {
  if (!window.ceilMode) return 0;
  const Sliding& sliding = window.sliding;
  const Size reach = (pool.shape()[axis + 1] - 1) * sliding.stride[axis] +
                     (window.kernel[axis] - 1) * sliding.dilation[axis] + 1;
  const Size overhang = reach - pool.operand(0)->shape()[axis + 1] - sliding.padding[axis] -
                        sliding.padding[axis + 2];
  return overhang.isConstant() ? std::max<int64_t>(overhang.value(), 0) : sliding.stride[axis] - 1;
}

Value pool(Translation& out, std::string_view name, const Value& x, const PoolWindow& window,
           Attributes attributes = {}) {
  attributes.push_back({"kernel_shape", window.kernel});
  for (Attribute& attribute : slidingAttributes(window.sliding))
    attributes.push_back(std::move(attribute));
  return out.op(name, x, std::move(attributes));
}

/// Runtimes disagree on ceil_mode, so the padding is written out, and spare windows are cut off.
class PaddedPool {
 public:
  PaddedPool(Translation& out, const Node& node, const PoolWindow& window)
      : out_(out), node_(node), window_(window) {}

  Value run(std::string_view name, const Value& x, double padding, double beyond) {
    const Ints& sides = window_.sliding.padding;
    const Shape overhang{0, 0, overhangOf(window_, node_, 0), overhangOf(window_, node_, 1)};
    Value padded = out_.pad(x, {0, 0, sides[0], sides[1]}, {0, 0, sides[2], sides[3]},
                            out_.scalarLike(padding, x));
    padded = out_.pad(padded, Shape(4, 0), overhang, out_.scalarLike(beyond, x));
    const PoolWindow bare{window_.kernel, {window_.sliding.stride, window_.sliding.dilation}};
    const Value result = pool(out_, name, padded, bare);
    return out_.slice(out_.slice(result, 2, 0, node_.shape()[1]), 3, 0, node_.shape()[2]);
  }

 private:
  Translation& out_;
  const Node& node_;
  const PoolWindow& window_;
};

Value maxPool(Translation& out, const Node& node, const Value& x) {
  if (const std::optional<PoolWindow> window = plainWindowOf(node))
    return pool(out, "MaxPool", x, *window);
  const Value result = PaddedPool(out, node, node.as<MaxPoolOp>()->window)
                           .run("MaxPool", out.cast(x, out.real()), -HUGE_VAL, -HUGE_VAL);
  return out.cast(result, x.type);
}

Value irregularAverage(Translation& out, const Node& node, const AvgPoolOp& op, const Value& x) {
  // ONNX Runtime would take a Pad of +0 into the pool, and then refuse it if it is too wide.
  constexpr double kZero = -0.0;
  PaddedPool padded(out, node, op.window);
  const Value means = padded.run("AveragePool", x, kZero, kZero);
  if (op.divisor != 0) {
    const auto area = static_cast<double>(op.window.kernel[0] * op.window.kernel[1]);
    return out.op("Mul", {means, out.scalarLike(area / static_cast<double>(op.divisor), x)});
  }
  const Shape& image = node.operand(0)->shape();
  const Value ones =
      out.op("Expand", {out.scalarLike(1, x), out.sizes({1, 1, image[1], image[2]})});
  return out.op("Div",
                {means, padded.run("AveragePool", ones, op.countPadding ? 1 : kZero, kZero)});
}

/// The matrix [outputs, inputs] whose rows average their windows.
Value averagingMatrix(Translation& out, const Size& inputs, const Size& outputs) {
  const auto times = [&](const Value& x, const Size& factor) {
    return out.op("Mul", {x, out.size(factor)});
  };
  const auto edgesOfOutputs = [&](int64_t side) {
    return out.reshape(times(out.iota(side, outputs), inputs), {outputs, 1});
  };
  const auto edgesOfInputs = [&](int64_t side) { return times(out.iota(side, inputs), outputs); };
  const Value overlaps =
      out.op("And", {out.opAs(Type::Bool, "Less", {edgesOfOutputs(0), edgesOfInputs(1)}),
                     out.opAs(Type::Bool, "Less", {edgesOfInputs(0), edgesOfOutputs(1)})});
  const Value ones = out.cast(overlaps, out.real());
  return out.op("Div", {ones, out.op("ReduceSum", {ones, out.sizes({1})})});
}

Value average(Translation& out, const Node& node, const Value& x) {
  if (isGlobalPool(node)) return out.op("GlobalAveragePool", x);
  const Op op = floatOpOf(node);
  const auto* fixed = op.as<AvgPoolOp>();
  if (const std::optional<PoolWindow> window = plainWindowOf(node))
    return pool(out, "AveragePool", x, *window,
                {{"count_include_pad", fixed && fixed->countPadding}});
  if (fixed) return irregularAverage(out, node, *fixed, x);
  const Shape& image = node.operand(0)->shape();
  const Value rows = out.op("MatMul", {averagingMatrix(out, image[1], node.shape()[1]), x});
  return out.op("MatMul",
                {rows, out.op("Transpose", averagingMatrix(out, image[2], node.shape()[2]))});
}

}  // namespace

Attributes slidingAttributes(const Sliding& sliding) {
  Attributes attributes{{"strides", sliding.stride}, {"pads", sliding.padding}};
  if (sliding.dilation != Ints{1, 1}) attributes.push_back({"dilations", sliding.dilation});
  return attributes;
}

bool isGlobalPool(const Node& pool) {
  return floatOpOf(pool).is<AdaptiveAvgPoolOp>() && pool.shape()[1] == 1 && pool.shape()[2] == 1;
}

std::optional<PoolWindow> plainWindowOf(const Node& pool) {
  const Op op = floatOpOf(pool);
  const Shape& image = pool.operand(0)->shape();
  if (op.is<AdaptiveAvgPoolOp>()) {
    PoolWindow window;
    for (int axis = 0; axis < 2; ++axis) {
      const Size& inputs = image[axis + 1];
      const Size& outputs = pool.shape()[axis + 1];
      const Size width = floorDiv(inputs, outputs);
      if (!width.isConstant() || width * outputs != inputs) return std::nullopt;
      window.kernel[axis] = window.sliding.stride[axis] = width.value();
    }
    return window;
  }
  const auto* mean = op.as<AvgPoolOp>();
  const PoolWindow& given = mean ? mean->window : op.as<MaxPoolOp>()->window;
  if (mean && mean->divisor != 0) return std::nullopt;
  PoolWindow window{given.kernel, given.sliding};
  for (int axis = 0; axis < 2 && given.ceilMode; ++axis) {
    const int64_t overhang = overhangOf(given, pool, axis);
    window.sliding.padding[axis + 2] += overhang;
    if (!image[axis + 1].isConstant() || window.sliding.padding[axis + 2] >= window.kernel[axis] ||
        (overhang > 0 && mean && mean->countPadding))
      return std::nullopt;
  }
  return window;
}

std::optional<Held> translateWindow(Translation& out, const Node& node) {
  if (!floatOpOf(node).is<MaxPoolOp, AvgPoolOp, AdaptiveAvgPoolOp>()) return std::nullopt;
  const Node& image = *node.operand(0);
  const Frame frame = imageFrame();
  if (const std::optional<Q8Parts> parts = partsOf(node)) {
    const Value x = out.dequantize(out.getShifted(image, frame),
                                   {parts->params.aScale, parts->params.aZeroPoint});
    return out.finishQ8(average(out, node, x), frame, parts->params);
  }
  if (!node.is<MaxPoolOp>()) return Held{average(out, node, out.get(image, frame)), frame};
  const std::optional<Scaling> scaling = out.scalingOf(image);
  const Value x = scaling ? out.getShifted(image, frame) : out.get(image, frame);
  const auto largest = [&](const Value& y) { return maxPool(out, node, y); };
  const Value pooled = out.move(x, scaling, [&](auto moved) { return largest(moved[0]); });
  return Held{out.withNanOf(pooled, x, largest), frame, scaling};
}

}  // namespace q8c::onnx
