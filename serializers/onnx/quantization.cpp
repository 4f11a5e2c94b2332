#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "serializers/onnx/translation.h"

namespace q8c::onnx {
namespace {

constexpr int64_t kShift = 128;

float realOf(int64_t level, const Scaling& scaling) {
  return static_cast<float>(level - scaling.zeroPoint) * scaling.scale;
}

Held translateQuantize(Translation& out, const QuantizeOp& quantize, const Node& x) {
  const Frame frame = out.frameOf(x);
  const Scaling scaling{quantize.scale, quantize.zeroPoint, quantize.dtype()};
  return out.quantizeWithin(out.get(x, frame), frame, scaling, realOf(quantize.min, scaling),
                            realOf(quantize.max, scaling));
}

/// ONNX Runtime rounds the weights of a float product that follows a DequantizeLinear, unasked.
bool reachesFloatProduct(const Node& value) {
  return reaches(
      value, [](const Node& user) { return user.is<ReshapeOp, PermuteOp, SliceOp, MaxPoolOp>(); },
      [](const Node& user) { return user.is<MatmulOp, ConvOp>(); }, /*ifFar=*/true);
}

Held translateDequantize(Translation& out, const Node& node) {
  const DequantizeOp& dequantize = *node.as<DequantizeOp>();
  const Node& x = *node.operand(0);
  const Frame frame = out.frameOf(x);
  const bool isShifted = out.scalingOf(x).has_value() || x.dtype() == DType::Int16;
  const Value levels = isShifted ? out.getShifted(x, frame) : out.get(x, frame);
  const int64_t axis = dequantize.isPerTensor() ? 0 : frame[dequantize.axis];
  if (!reachesFloatProduct(node))
    return {out.dequantize(levels, dequantize.scales, dequantize.zeroPoint, axis), frame};

  Dims dims;
  for (int64_t i = axis; i < x.rank() && !dequantize.isPerTensor(); ++i)
    dims.append(i == axis ? std::ssize(dequantize.scales) : 1);
  const int64_t shift = isShifted ? -QuantizeOp::to(x.dtype(), 1, 0).min : 0;
  const auto zero = static_cast<double>(dequantize.zeroPoint + shift);
  const Value steps = out.op("Sub", {out.cast(levels, out.real()), out.scalar(zero, out.real())});
  return {out.op("Mul", {steps, out.constant(Tensor::fromValues(dims, dequantize.scales))}), frame};
}

Held translateDynamicRound(Translation& out, const DynamicRoundOp& round, const Node& operand) {
  const Value x = out.get(operand);
  const auto number = [&](auto value) { return out.scalarLike(static_cast<double>(value), x); };
  Shape axes;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    const int fromEnd = operand.rank() - axis;
    if (round.span == ScaleSpan::Tensor || (round.span == ScaleSpan::Image && axis > 0) ||
        (round.span == ScaleSpan::Row && fromEnd == 1) ||
        (round.span == ScaleSpan::Column && fromEnd == 2))
      axes.emplace_back(axis);
  }
  const auto extreme = [&](const std::string& fn) {
    const Value found =
        out.op("Reduce" + fn, {x, out.sizes(axes)}, {{"noop_with_empty_axes", true}});
    return out.op(fn, {found, number(0)});
  };
  const Value low = extreme("Min");
  const Value high = extreme("Max");
  const Value width = round.symmetric
                          ? out.op("Mul", {out.op("Max", {out.op("Neg", low), high}), number(2)})
                          : out.op("Sub", {high, low});
  const Value scale =
      out.op("Max", {out.op("Div", {width, number(round.max - round.min)}), number(round.eps)});
  const auto inSteps = [&](const Value& real) {
    return out.op("Round", out.op("Div", {real, scale}));
  };
  const auto limited = [&](const Value& level) {
    return out.op("Clip", {level, number(round.min), number(round.max)});
  };
  const Value zero =
      round.symmetric ? number(0) : limited(out.op("Sub", {number(round.min), inSteps(low)}));
  const Value level = limited(out.op("Add", {inSteps(x), zero}));
  return {out.op("Mul", {out.op("Sub", {level, zero}), scale}), plainFrame(operand.rank())};
}

Held translateEmbedding(Translation& out, const Q8EmbeddingOp& embedding, const Node& node) {
  const Value indices = out.get(*node.operand(1));
  Value rows = out.cast(out.op("Gather", {out.get(*node.operand(0)), indices}), out.real());
  if (embedding.zeroPoint != 0)
    rows = out.op("Sub", {rows, out.scalarLike(static_cast<double>(embedding.zeroPoint), rows)});
  Value scales = out.scalarLike(embedding.scales[0], rows);
  if (embedding.scales.size() > 1) {
    const Tensor column = Tensor::fromValues({std::ssize(embedding.scales), 1}, embedding.scales);
    scales = out.op("Gather", {out.constant(column), indices});
  }
  return {out.op("Mul", {rows, scales}), plainFrame(node.rank())};
}

/// Only a graph that was fused for another back end has one.
Held translateLookup(Translation& out, const Node& node) {
  const Frame frame = out.frameOf(*node.operand(0));
  const Value indices = out.widened(out.getShifted(*node.operand(0), frame));
  return {out.op("Gather", {out.get(*node.operand(1)), indices}), frame};
}

}  // namespace

// An int8 port meets the uint8 inside as floats, which is exact, and a form that the HTP takes too.
Value Translation::fromPort(const Value& port, const PortType& type) {
  if (!type.quantization) return cast(port, typeOf(type.dtype));
  return dequantize(port, {type.quantization->scale}, type.quantization->zeroPoint, 0);
}

Value Translation::toPort(const Value& x, const PortType& type) {
  if (!type.quantization) return x;
  const auto [scale, zeroPoint] = *type.quantization;
  return opAs(Type::Int8, "QuantizeLinear",
              {x, scalar(scale, real()), scalar(zeroPoint, Type::Int8)});
}

Value Translation::quantize(const Value& x, const Scaling& scaling) {
  const Value zero =
      shiftedConstant(Tensor::filled(scaling.dtype, {}, static_cast<double>(scaling.zeroPoint)));
  return opAs(zero.type, "QuantizeLinear", {x, scalar(scaling.scale, real()), zero});
}

Value Translation::dequantize(const Value& shifted, const Scaling& scaling) {
  return dequantize(shifted, {scaling.scale}, scaling.zeroPoint, 0);
}

Value Translation::dequantize(const Value& levels, const Floats& scales, int64_t zeroPoint,
                              int64_t axis) {
  const Dims dims = scales.size() == 1 ? Dims{} : Dims{std::ssize(scales)};
  const bool isShifted = levels.type == Type::Uint8 || levels.type == Type::Uint16;
  const DType dtype = levels.type == Type::Int32    ? DType::Int32
                      : levels.type == Type::Uint16 ? DType::Int16
                                                    : DType::Int8;
  const Tensor zeros = Tensor::filled(dtype, dims, static_cast<double>(zeroPoint));
  return opAs(real(), "DequantizeLinear",
              {levels, constant(Tensor::fromValues(dims, scales)),
               isShifted ? shiftedConstant(zeros) : constant(zeros)},
              scales.size() == 1 ? Attributes{} : Attributes{{"axis", axis}});
}

Value Translation::move(llvm::ArrayRef<Value> operands, const std::optional<Scaling>& scaling,
                        llvm::function_ref<Value(llvm::ArrayRef<Value>)> apply) {
  if (!scaling || !dialect.wrapsMovement) return apply(operands);
  std::vector<Value> reals;
  for (const Value& operand : operands) reals.push_back(dequantize(operand, *scaling));
  return quantize(apply(reals), *scaling);
}

Value Translation::clamp(const Value& x, float min, float max) {
  if (max == kInfinity && min == -kInfinity) return x;
  if (max == kInfinity && min == 0) return op("Relu", x);
  // A Clip that lacks a limit takes the largest finite float for it.
  if (max == kInfinity) return op("Max", {x, scalarLike(min, x)});
  if (min == -kInfinity) return op("Min", {x, scalarLike(max, x)});
  return op("Clip", {x, scalarLike(min, x), scalarLike(max, x)});
}

Held Translation::quantizeWithin(const Value& x, Frame frame, const Scaling& scaling, float min,
                                 float max) {
  // Rounding is monotonic, so the clamp can follow it, where it keeps no op from being fused.
  Value levels = quantize(x, scaling);
  const QuantizeOp rounding = QuantizeOp::to(scaling.dtype, scaling.scale, scaling.zeroPoint);
  const int64_t limits[] = {rounding.levelOf(min), rounding.levelOf(max)};
  if (limits[0] > rounding.min || limits[1] < rounding.max) {
    levels = move(levels, scaling, [&](llvm::ArrayRef<Value> moved) {
      const auto limit = [&](int64_t level) {
        const bool isShifted = moved[0].type == Type::Uint8;
        return scalarLike(isShifted ? static_cast<float>(level + kShift) : realOf(level, scaling),
                          moved[0]);
      };
      return op("Clip", {moved[0], limit(limits[0]), limit(limits[1])});
    });
  }
  return {levels, std::move(frame), scaling};
}

Held Translation::finishQ8(const Value& x, Frame frame, const Q8Params& params) {
  if (isFloat(params.dtype)) return {clamp(x, params.min, params.max), std::move(frame)};
  return quantizeWithin(x, std::move(frame), {params.scale, params.zeroPoint, params.dtype},
                        params.min, params.max);
}

std::optional<Held> translateQuantization(Translation& out, const Node& node) {
  if (const auto* op = node.as<QuantizeOp>()) return translateQuantize(out, *op, *node.operand(0));
  if (node.is<DequantizeOp>()) return translateDequantize(out, node);
  if (const auto* op = node.as<DynamicRoundOp>())
    return translateDynamicRound(out, *op, *node.operand(0));
  if (const auto* op = node.as<Q8EmbeddingOp>()) return translateEmbedding(out, *op, node);
  if (node.is<LookupOp>()) return translateLookup(out, node);
  return std::nullopt;
}

}  // namespace q8c::onnx
