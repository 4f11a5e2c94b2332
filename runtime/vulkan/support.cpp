#include "runtime/vulkan/support.h"

#include <algorithm>

namespace q8c::vulkan {
namespace {

/// So many products of levels less their zero points fit in int32.
constexpr int64_t kMaxDepth = INT32_MAX / (255 * 255);
/// Some drivers cut an invocation's loops off after 65,535 rounds in all.
constexpr int64_t kMaxTaps = 4096;
/// Strides and padding then cannot overflow an int32 position.
constexpr int64_t kMaxStride = 1 << 12;

bool involvesInt16(const Op& op, std::span<const OperandInfo> operands) {
  std::vector<TensorType> types;
  for (const OperandInfo& operand : operands) types.push_back(operand.type);
  if (Result<TensorType> result = op.infer(types); result.ok()) types.push_back(result.take());
  return std::ranges::count(types, DType::Int16, &TensorType::dtype) > 0;
}

std::optional<std::string> whyNotSliding(const Sliding& sliding) {
  for (const Ints* numbers : {&sliding.stride, &sliding.dilation, &sliding.padding}) {
    if (std::ranges::max(*numbers) > kMaxStride)
      return fmt::format("its stride, dilation or padding exceeds {}", kMaxStride);
  }
  return std::nullopt;
}

std::optional<std::string> whyNotProduct(const Size& depth, std::span<const OperandInfo> operands) {
  if (operands.size() > 2 && !operands[2].isConstant) return "its bias is not constant";
  if (depth.range().max <= kMaxDepth) return std::nullopt;
  return fmt::format(
      "it may sum over {} products, which could overflow int32; bound its sizes in the export",
      kMaxDepth);
}

std::optional<std::string> whyNotConv(const Q8<ConvOp>& conv,
                                      std::span<const OperandInfo> operands) {
  if (!operands[1].isConstant || conv.params.bZeroPoint != 0)
    return "the Vulkan shaders convolve only with constant, symmetric weights";
  const Dims weight = operands[1].type.exampleDims();
  if (weight[1] * weight[2] > kMaxTaps) return fmt::format("its window has over {} taps", kMaxTaps);
  if (auto reason = whyNotSliding(conv.op.sliding)) return reason;
  return whyNotProduct(weight.product(1, 4), operands);
}

}  // namespace

std::optional<std::string> whyUnsupported(const Op& op, std::span<const OperandInfo> operands) {
  if (op.is<DynamicQ8<MatmulOp>, DynamicQ8<ConvOp>>() || (op.is<AttentionOp>() && op.isQ8()))
    return "the Vulkan shaders have no dynamic quantization; compile with `calibration` and "
           "`mode=static`";
  std::string lacking = fmt::format("no Vulkan shader computes this {}", op.name());
  if (operands.empty()) return lacking;
  if (involvesInt16(op, operands)) return "the Vulkan shaders compute only in int8";
  if (std::ranges::all_of(operands, &OperandInfo::isConstant)) return "it reads only constants";
  if (const auto* conv = op.as<Q8<ConvOp>>()) return whyNotConv(*conv, operands);
  if (op.is<Q8<MatmulOp>>()) return whyNotProduct(operands[0].type.shape.back(), operands);
  if (op.is<QuantizeOp, Q8<BinaryOp>, Q8<AvgPoolOp>, Q8<AdaptiveAvgPoolOp>>()) return std::nullopt;

  const DType dtype = operands[0].type.dtype;
  if (op.is<ReshapeOp, PermuteOp>() && isFloat(dtype)) return std::nullopt;
  if (dtype != DType::Int8) return "the Vulkan shaders compute only in int8";
  if (const auto* pool = op.as<MaxPoolOp>()) return whyNotSliding(pool->window.sliding);
  const auto* dequantize = op.as<DequantizeOp>();
  const bool isKnown = op.is<ReshapeOp, PermuteOp, SliceOp, ExpandOp, ConcatOp>() ||
                       (dequantize != nullptr && dequantize->isPerTensor()) ||
                       (op.is<PadOp, LookupOp>() && operands[1].isConstant);
  return isKnown ? std::nullopt : std::optional(lacking);
}

}  // namespace q8c::vulkan
