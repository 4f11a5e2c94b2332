#include <cmath>

#include "serializers/xnnpack/portable.h"

namespace q8c::xnnpack {
namespace {

TensorType broadcastType(DType dtype, const Slot& a, const Slot& b) {
  return {dtype, *broadcastShapes(a.shape, b.shape)};
}

Slot emitUnary(Portable& portable, UnaryFn fn, const Slot& x) {
  Method& method = portable.method();
  switch (fn) {
    case UnaryFn::Not:
      return portable.unary("bitwise_not.out", x);
    case UnaryFn::Gelu:
      return method.call("gelu.out", {x, std::string("none")}, x);
    case UnaryFn::Elu:
      return method.call("elu.out", {x, 1.0, 1.0, 1.0}, x);
    default:
      // legalize() has left only functions that are named as their kernels are.
      return portable.unary(fmt::format("{}.out", nameOf(fn)), x);
  }
}

/// The kernel would divide in floating point, which is inexact for large integers.
Slot truncatedQuotient(Portable& portable, const Slot& a, const Slot& b) {
  const Slot floor = portable.binary(BinaryFn::FloorDiv, a, b);
  const Slot isInexact =
      portable.compare(CompareFn::NotEqual, portable.binary(BinaryFn::Mul, floor, b), a);
  const Slot isNegative = portable.compare(CompareFn::Less, floor, portable.scalar(a.dtype, 0));
  const Slot wentDown = portable.binary(BinaryFn::And, isInexact, isNegative);
  return portable.binary(BinaryFn::Add, floor, portable.cast(wentDown, a.dtype));
}

/// Likewise for powers, so this squares the base for each bit that the exponent may have.
Slot integerPower(Portable& portable, const Slot& base, const Slot& exponent, const Tensor* known) {
  const auto number = [&](double value) { return portable.scalar(base.dtype, value); };
  int bits = static_cast<int>(8 * byteWidth(base.dtype)) - (base.dtype == DType::Uint8 ? 0 : 1);
  const bool isPositive = known && known->elements() == 1 && known->valueAt(0) >= 1;
  if (isPositive) bits = std::min(bits, std::ilogb(known->valueAt(0)) + 1);
  Slot result = number(1);
  Slot square = base;
  for (int bit = 0; bit < bits; ++bit) {
    if (bit > 0) square = portable.binary(BinaryFn::Mul, square, square);
    const Slot isSet = portable.cast(
        portable.binary(BinaryFn::And, exponent, number(std::ldexp(1, bit))), DType::Bool);
    result = portable.where(isSet, portable.binary(BinaryFn::Mul, result, square), result);
  }
  if (isPositive || base.dtype == DType::Uint8) return result;
  // A negative power is 0, except of 1 and -1.
  const Slot vanishes = portable.binary(
      BinaryFn::And, portable.compare(CompareFn::Less, exponent, number(0)),
      portable.compare(CompareFn::NotEqual, portable.unary("abs.out", base), number(1)));
  return portable.where(vanishes, number(0), result);
}

Slot emitQuantize(Portable& portable, const QuantizeOp& op, const Slot& x) {
  const auto number = [&](double value) { return portable.scalar(DType::Float32, value); };
  const Slot steps =
      portable.unary("round.out", portable.binary(BinaryFn::Mul, x, number(1 / op.scale)));
  const Slot levels =
      portable.binary(BinaryFn::Add, steps, number(static_cast<double>(op.zeroPoint)));
  return portable.cast(
      portable.clamp(levels, static_cast<float>(op.min), static_cast<float>(op.max)), DType::Int8);
}

Slot emitDequantize(Portable& portable, const DequantizeOp& op, const Slot& levels) {
  Dims dims;
  for (int64_t axis = op.axis; axis < levels.rank() && !op.isPerTensor(); ++axis)
    dims.append(axis == op.axis ? std::ssize(op.scales) : 1);
  return portable.dequantize(
      levels, portable.method().constant(Tensor::fromValues(dims, op.scales)), op.zeroPoint);
}

}  // namespace

Slot Portable::binary(BinaryFn fn, const Slot& a, const Slot& b) {
  const TensorType type = broadcastType(a.dtype, a, b);
  const auto call = [&](std::string_view kernel) { return method_.call(kernel, {a, b}, type); };
  switch (fn) {
    case BinaryFn::Add:
      return method_.call("add.out", {a, b, Size(1)}, type);
    case BinaryFn::Sub:
      return method_.call("sub.out", {a, b, Size(1)}, type);
    case BinaryFn::Mul:
      return call("mul.out");
    case BinaryFn::Div:
      return call("div.out");
    case BinaryFn::FloorDiv:
      return method_.call("div.out_mode", {a, b, std::string("floor")}, type);
    case BinaryFn::TruncDiv:
      if (!isFloat(a.dtype)) return truncatedQuotient(*this, a, b);
      return method_.call("div.out_mode", {a, b, std::string("trunc")}, type);
    case BinaryFn::Remainder:
      if (isFloat(a.dtype)) return call("remainder.Tensor_out");
      // Integers go through the quotients, which are exact and have PyTorch's signs.
      return binary(BinaryFn::Sub, a, binary(BinaryFn::Mul, binary(BinaryFn::FloorDiv, a, b), b));
    case BinaryFn::Fmod:
      if (isFloat(a.dtype)) return call("fmod.Tensor_out");
      return binary(BinaryFn::Sub, a, binary(BinaryFn::Mul, binary(BinaryFn::TruncDiv, a, b), b));
    case BinaryFn::Pow:
      return call("pow.Tensor_Tensor_out");
    case BinaryFn::Min:
      return call("minimum.out");
    case BinaryFn::Max:
      return call("maximum.out");
    case BinaryFn::Atan2:
      return call("atan2.out");
    case BinaryFn::ShiftLeft:
      return call("bitwise_left_shift.Tensor_out");
    case BinaryFn::ShiftRight:
      return call("bitwise_right_shift.Tensor_out");
    case BinaryFn::And:
    case BinaryFn::Or:
    case BinaryFn::Xor:
      break;
  }
  return call(fmt::format("bitwise_{}.Tensor_out", nameOf(fn)));
}

Slot Portable::compare(CompareFn fn, const Slot& a, const Slot& b) {
  const std::string_view kernel = fn == CompareFn::Equal      ? "eq.Tensor_out"
                                  : fn == CompareFn::NotEqual ? "ne.Tensor_out"
                                  : fn == CompareFn::Less     ? "lt.Tensor_out"
                                                              : "le.Tensor_out";
  return method_.call(kernel, {a, b}, broadcastType(DType::Bool, a, b));
}

Slot Portable::where(const Slot& condition, const Slot& a, const Slot& b) {
  return method_.call("where.self_out", {condition, a, b},
                      broadcastType(a.dtype, condition, {broadcastType(a.dtype, a, b)}));
}

Slot Portable::clamp(const Slot& x, float min, float max) {
  return method_.call("clamp.out", {x, double{min}, double{max}}, x);
}

Slot Portable::cast(const Slot& x, DType dtype) {
  return dtype == x.dtype ? x : method_.call("_to_copy.out", {x, false, kNone}, {dtype, x.shape});
}

Slot Portable::dequantize(const Slot& levels, const Slot& scales, int64_t zeroPoint) {
  Slot steps = cast(levels, DType::Float32);
  if (zeroPoint != 0)
    steps = binary(BinaryFn::Sub, steps, scalar(DType::Float32, static_cast<double>(zeroPoint)));
  return binary(BinaryFn::Mul, steps, scales);
}

Emitted emitElementwise(Portable& portable, const Node& node, llvm::ArrayRef<Slot> operands) {
  if (const auto* op = node.as<UnaryOp>()) return emitUnary(portable, op->fn, operands[0]);
  if (const auto* op = node.as<BinaryOp>()) {
    if (op->fn == BinaryFn::Pow && !isFloat(node.dtype()))
      return integerPower(portable, operands[0], operands[1], node.operand(1)->constant());
    return portable.binary(op->fn, operands[0], operands[1]);
  }
  if (const auto* op = node.as<CompareOp>())
    return portable.compare(op->fn, operands[0], operands[1]);
  if (const auto* op = node.as<ClampOp>()) return portable.clamp(operands[0], op->min, op->max);
  if (node.is<WhereOp>()) return portable.where(operands[0], operands[1], operands[2]);
  if (node.is<CastOp>()) return portable.cast(operands[0], node.dtype());
  if (const auto* op = node.as<QuantizeOp>()) return emitQuantize(portable, *op, operands[0]);
  if (const auto* op = node.as<DequantizeOp>()) return emitDequantize(portable, *op, operands[0]);
  return std::nullopt;
}

}  // namespace q8c::xnnpack
