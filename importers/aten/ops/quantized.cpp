#include <llvm/ADT/STLExtras.h>
#include <algorithm>
#include <cmath>

#include "importers/aten/table.h"
#include "ir/walks.h"

namespace q8c::importer {
namespace {

// PT2E's ops. What int8 with fixed parameters can express becomes the IR's quantize and dequantize,
// which fuse. The rest is written out in float.

constexpr int kUnsignedOffset = 128;

/// What to subtract from levels of this dtype to make them int8 or int16.
std::optional<int64_t> offsetOf(DType dtype) {
  if (dtype == DType::Uint8) return kUnsignedOffset;
  return dtype == DType::Int8 || dtype == DType::Int16 ? std::optional<int64_t>(0) : std::nullopt;
}

Value signedLevels(const Value& levels) {
  if (levels.dtype() != DType::Uint8) return levels;
  // This undoes what quantize() did for uint8.
  if (const Node* sum = levels.node(); sum && sum->op() && *sum->op() == BinaryOp{BinaryFn::Xor}) {
    const Node& widened = *sum->operand(0);
    const Tensor* offset = sum->operand(1)->constant();
    if (widened.is<CastOp>() && widened.operand(0)->is<QuantizeOp>() && offset &&
        offset->dims.rank() == 0 && offset->valueAt(0) == kUnsignedOffset) {
      return {*levels.builder(), widened.operand(0)};
    }
  }
  return cast(binary(BinaryFn::Xor, levels, kUnsignedOffset), DType::Int8);
}

/// The elements of a number or a constant, and none of anything else.
std::vector<double> knownValues(const Value& value) {
  if (value.isNone()) return {0};
  if (value.literal()) return {*value.literal()};
  if (!value.node()) return {};
  // As torch.full() leaves it.
  const Node& filler = lookBackPast<ExpandOp, ReshapeOp>(*value.node());
  const bool isFilled =
      filler.constant() && filler.constant()->elements() == 1 && value.node()->type().isStatic();
  const Tensor* tensor = isFilled ? filler.constant() : value.node()->constant();
  std::vector<double> values(tensor ? elementCount(value.shape()).value() : 0);
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = tensor->valueAt(isFilled ? 0 : i);
  return values;
}

/// The IR's op for a call's parameters, if there is one.
std::optional<DequantizeOp> int8FormOf(const Args& args, DType dtype, int64_t axis) {
  const std::vector<double> scales = knownValues(args.at(1));
  const std::vector<double> zeros = knownValues(args.at(2));
  const std::optional<int64_t> offset = offsetOf(dtype);
  if (!offset || zeros.empty() || !(std::abs(zeros[0]) <= UINT16_MAX) ||
      (dtype == DType::Int16 && scales.size() > 1))
    return std::nullopt;
  const auto zero = static_cast<int64_t>(zeros[0]);
  const DequantizeOp op{{scales.begin(), scales.end()}, zero - *offset, axis};
  const bool isUniform = llvm::count(zeros, static_cast<double>(zero)) == std::ssize(zeros);
  return isUniform && detail::checkQuantization(op.scales, op.zeroPoint, dtype).ok()
             ? std::optional(op)
             : std::nullopt;
}

Result<int64_t> channelAxisOf(const Args& args) {
  return args.takes("axis") ? args.axis("axis") : Result<int64_t>(0);
}

/// The scale or zero point, shaped to broadcast against the input.
Value parameterAt(const Args& args, size_t position, int64_t axis) {
  const Value& parameter = args.at(position);
  if (parameter.isNone()) return 0;
  if (args.takes("axis"))
    return withAxesAfter(toFloat(parameter), std::max<int64_t>(args.self().rank() - 1 - axis, 0));
  return reshape(toFloat(parameter), {});
}

Value unclampedLevels(const Args& args, int64_t axis) {
  const Value steps = unary(
      UnaryFn::Round, mul(args.self(), unary(UnaryFn::Reciprocal, parameterAt(args, 1, axis))));
  return add(steps, parameterAt(args, 2, axis));
}

bool levelsWithin(const Args& args, double min, double max) {
  return args.real("quant_min") >= min && args.real("quant_max") <= max;
}

bool needsInt16(const Args& args) { return !levelsWithin(args, INT8_MIN, INT8_MAX); }

Value quantizeTo(DType dtype, const Args& args) {
  const int64_t axis = Q8C_TRY(channelAxisOf(args));
  if (const std::optional<DequantizeOp> form = int8FormOf(args, dtype, axis);
      form && form->isPerTensor() && (dtype != DType::Int16 || needsInt16(args))) {
    const Size offset = *offsetOf(dtype);
    const QuantizeOp op{form->scales[0], form->zeroPoint, (args.size("quant_min") - offset).value(),
                        (args.size("quant_max") - offset).value()};
    const Value levels = emit(op, {args.self()});
    return offset == 0 ? cast(levels, dtype) : binary(BinaryFn::Xor, cast(levels, dtype), offset);
  }
  Q8C_TRY(args.builder().check(less(unary(UnaryFn::Abs, args.self()), kInfinity),
                               "its levels cannot hold the NaN or infinity that reaches it"));
  return cast(clamp(unclampedLevels(args, axis), args["quant_min"], args["quant_max"]), dtype);
}

Value lowerQuantize(const Args& args) { return quantizeTo(*args.dtype("dtype"), args); }

Value dequantize(const Value& levels, const Args& args) {
  const int64_t axis = Q8C_TRY(channelAxisOf(args));
  const std::optional<DequantizeOp> form = int8FormOf(args, levels.dtype(), axis);
  if (form) return emit(*form, {signedLevels(levels)});
  const std::vector<double> zeros = knownValues(args.at(2));
  // Float zero points are those of embedding tables, which no product reads.
  if (!isFloat(args.at(2).dtype()) &&
      std::ranges::adjacent_find(zeros, std::not_equal_to()) != zeros.end()) {
    args.builder().warn(
        "some weights have zero points that differ between channels, so their products run "
        "in float; quantize them with torch.per_channel_symmetric, or compile the float model");
  }
  const Value floats = toFloat(levels);
  const Value centred = sub(floats, parameterAt(args, 2, axis));
  return mul(centred, parameterAt(args, 1, axis));
}

Value lowerDequantize(const Args& args) { return dequantize(args.self(), args); }

Value lowerFakeQuantize(const Args& args) {
  if (isFloat(args.at(2).dtype()))
    return makeError("a zero point must be an integer; round it, or convert the model");
  const DType dtype = !needsInt16(args)                          ? DType::Int8
                      : levelsWithin(args, 0, UINT8_MAX)         ? DType::Uint8
                      : levelsWithin(args, INT16_MIN, INT16_MAX) ? DType::Int16
                                                                 : DType::Int32;
  return dequantize(quantizeTo(dtype, args), args);
}

/// The second result says which elements were within the levels.
Result<Values> lowerFakeQuantizeWithMask(const Args& args) {
  const Value rounded = lowerFakeQuantize(args);
  const Value levels = unclampedLevels(args, Q8C_TRY(channelAxisOf(args)));
  const Value isAbove = lessEqual(args["quant_min"], levels);
  return Values{rounded, both(isAbove, lessEqual(levels, args["quant_max"]))};
}

template <bool Symmetric>
Result<Values> lowerChooseParameters(const Args& args) {
  const Value x = flatten(args.self());
  const double min = args.real("quant_min");
  const double max = args.real("quant_max");
  const Value low = minimum(reduce(ReduceFn::Min, x, {0}), 0);
  const Value high = maximum(reduce(ReduceFn::Max, x, {0}), 0);
  const Value width = Symmetric ? mul(maximum(unary(UnaryFn::Neg, low), high), 2) : sub(high, low);
  const Value scale = maximum(div(width, max - min), args["eps"]);
  const Value zero = Symmetric ? fullLike(scale, offsetOf(*args.dtype("dtype")).value_or(0))
                               : clamp(sub(min, unary(UnaryFn::Round, div(low, scale))), min, max);
  return Values{scale, cast(zero, DType::Int64)};
}

constexpr OpEntry kQuantizedOps[] = {
    {"fake_quantize_per_tensor_affine(Tensor self, float scale, int zero_point, int quant_min, int "
     "quant_max) -> Tensor",
     lowerFakeQuantize},
    {"fake_quantize_per_tensor_affine.tensor_qparams(Tensor self, Tensor scale, Tensor zero_point, "
     "int quant_min, int quant_max) -> Tensor",
     lowerFakeQuantize},
    {"fake_quantize_per_channel_affine(Tensor self, Tensor scale, Tensor zero_point, int axis, int "
     "quant_min, int quant_max) -> Tensor",
     lowerFakeQuantize},
    {"fake_quantize_per_tensor_affine_cachemask(Tensor self, float scale, int zero_point, int "
     "quant_min, int quant_max) -> (Tensor, Tensor)",
     lowerFakeQuantizeWithMask},
    {"fake_quantize_per_channel_affine_cachemask(Tensor self, Tensor scale, Tensor zero_point, int "
     "axis, int quant_min, int quant_max) -> (Tensor, Tensor)",
     lowerFakeQuantizeWithMask},
    {"quantized_decomposed::quantize_per_tensor(Tensor input, float scale, int zero_point, int "
     "quant_min, int quant_max, ScalarType dtype) -> Tensor",
     lowerQuantize},
    {"quantized_decomposed::quantize_per_tensor.tensor(Tensor input, Tensor scale, Tensor "
     "zero_point, int quant_min, int quant_max, ScalarType dtype) -> Tensor",
     lowerQuantize},
    {"quantized_decomposed::quantize_per_channel(Tensor input, Tensor scales, Tensor zero_points, "
     "int axis, int quant_min, int quant_max, ScalarType dtype) -> Tensor",
     lowerQuantize},
    {"quantized_decomposed::dequantize_per_tensor(Tensor input, float scale, int zero_point, int "
     "quant_min, int quant_max, ScalarType dtype, *, ScalarType? out_dtype=None) -> Tensor",
     lowerDequantize},
    {"quantized_decomposed::dequantize_per_tensor.tensor(Tensor input, Tensor scale, Tensor "
     "zero_point, int quant_min, int quant_max, ScalarType dtype, *, ScalarType? out_dtype=None) "
     "-> Tensor",
     lowerDequantize},
    {"quantized_decomposed::dequantize_per_channel(Tensor input, Tensor scales, Tensor? "
     "zero_points, int axis, int quant_min, int quant_max, ScalarType dtype, *, ScalarType? "
     "out_dtype=None) -> Tensor",
     lowerDequantize},
    {"quantized_decomposed::choose_qparams.tensor(Tensor input, int quant_min, int quant_max, "
     "float eps, ScalarType dtype) -> (Tensor, Tensor)",
     lowerChooseParameters<false>},
    {"quantized_decomposed::choose_qparams_symmetric.tensor(Tensor input, int quant_min, int "
     "quant_max, float eps, ScalarType dtype) -> (Tensor, Tensor)",
     lowerChooseParameters<true>},
};

}  // namespace

OpTable quantizedOps() { return kQuantizedOps; }

}  // namespace q8c::importer
