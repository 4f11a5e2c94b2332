#include "serializers/onnx/qdq_backend.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "ir/op_traits.h"

namespace q8c::onnx {

std::optional<std::string> QdqBackend::whyNotInt8(const Node& node) const {
  if (node.is<MaxPoolOp, AvgPoolOp, AdaptiveAvgPoolOp>()) {
    if (isGlobalPool(node) || plainWindowOf(node)) return std::nullopt;
    return "its windows are uneven, which no int8 pool of ONNX allows; nothing to change, as it "
           "does no MACs";
  }
  if (node.is<MatmulOp>() && dataMayEmpty(node.operand(0)->shape().back()))
    return "its depth may be 0, for which ONNX Runtime has no int8 kernel; promise more with "
           "torch._check(n > 0)";
  const auto* binary = node.as<BinaryOp>();
  if (binary ? hasInt8(binary->fn) : isProduct(node) || onlyMovesData(node) || node.is<ClampOp>())
    return std::nullopt;
  return fmt::format("the {} back end has no int8 {}; nothing to change, as it does no MACs",
                     name(), functionName(node));
}

bool QdqBackend::fusesClamp(const Node& node) const {
  return node.is<MatmulOp, ConvOp, BinaryOp, AvgPoolOp, AdaptiveAvgPoolOp>();
}

std::optional<std::string> QdqBackend::whyNotFused(const Node& q8) const {
  const Q8Parts parts = *partsOf(q8);
  if (const std::optional<DynamicRoundOp>& round = parts.firstRounding) {
    const bool isPlain = round->span == ScaleSpan::Tensor && !round->symmetric &&
                         round->min <= -127 && round->max == INT8_MAX && !parts.secondRounding;
    if (isPlain && !dialect_.wrapsMovement) return std::nullopt;
    return fmt::format(
        "the {} back end lacks this form of dynamic quantization; compile the float model with "
        "`calibration`",
        name());
  }
  if (isFloat(q8.dtype()) && !writesFloat(q8))
    return "its result is not quantized, which its int8 form needs; compile the float model";
  if (elementCount(q8.operand(0)->shape()) == 0) return "it has no work; nothing to change";
  const auto underflows = [&](float scale) { return !std::isnormal(scale * parts.params.aScale); };
  if (isProduct(q8) && llvm::any_of(parts.params.bScales, underflows))
    return "the product of its scales is beyond the range of float; check the calibration data";
  if (parts.op.is<ConvOp>() && !integerBiasOf(q8))
    return "its bias is not constant, or does not fit in int32 beside its sums; add the bias in an "
           "op of its own";
  return std::nullopt;
}

Result<size_t> QdqBackend::write(const std::string& path, const Input& input) const {
  return writeModel(path, Q8C_TRY(translate(input.graph, input.all[0].signature, dialect_)));
}

}  // namespace q8c::onnx
