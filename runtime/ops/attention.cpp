#include "q8c/runtime/ops/op.h"

namespace q8c {
namespace {

constexpr size_t kScores = AttentionStep::kPrevious;

Op opOf(const AttentionProduct& product) {
  if (product.mode == ProductMode::Float) return product.matmul.product.op;
  if (product.mode == ProductMode::Static) return product.matmul.product;
  return product.matmul;
}

}  // namespace

std::vector<AttentionStep> stepsOf(const AttentionOp& attention, OperandTypes operands) {
  const auto& [scoring, mixing, scaling, masking, safe] = attention;
  std::vector<AttentionStep> steps{{opOf(scoring), {0, 1}}};
  const Q8Params& scored = scoring.matmul.product.params;
  if (scoring.mode != ProductMode::Float && !isFloat(scored.dtype))
    steps.push_back({DequantizeOp{{scored.scale}, scored.zeroPoint}, {kScores}});
  if (scaling != ScoreScaling::None) {
    steps.push_back({BinaryOp{scaling == ScoreScaling::Mul ? BinaryFn::Mul : BinaryFn::Div},
                     {kScores, AttentionOp::kFactor}});
  }
  const size_t mask = attention.maskOperand();
  if (masking == ScoreMasking::Keeps) steps.push_back({WhereOp{}, {mask, kScores, mask + 1}});
  if (masking == ScoreMasking::Fills) steps.push_back({WhereOp{}, {mask, mask + 1, kScores}});
  for (size_t addend = attention.firstAddend(); addend < operands.size(); ++addend)
    steps.push_back({BinaryOp{BinaryFn::Add}, {kScores, addend}});

  int rank = 0;
  for (size_t i = 0; i < operands.size(); ++i)
    rank = std::max(rank, i == 2 ? 0 : operands[i].rank());
  steps.push_back({SoftmaxOp{.axis = rank - 1, .safe = safe}, {kScores}});
  if (mixing.mode == ProductMode::Static) {
    const Q8Params& params = mixing.matmul.product.params;
    steps.push_back(
        {QuantizeOp{params.aScale, params.aZeroPoint, mixing.matmul.aMin, mixing.matmul.aMax},
         {kScores}});
  }
  steps.push_back({opOf(mixing), {kScores, 2}});
  return steps;
}

Result<TensorType> AttentionOp::infer(OperandTypes operands) const {
  if (operands.size() < firstAddend()) return makeError("it needs {} operands", firstAddend());
  for (const AttentionProduct* product : {&scoring, &mixing}) {
    if (product->mode == ProductMode::Dynamic && product->matmul.aSpan != ScaleSpan::Row)
      return makeError("a dynamic product must have a scale for each row");
  }
  TensorType type;
  std::vector<TensorType> types;
  for (const AttentionStep& step : stepsOf(*this, operands)) {
    types.resize(step.operands.size());
    for (size_t i = 0; i < types.size(); ++i)
      types[i] = step.operands[i] == kScores ? type : operands[step.operands[i]];
    type = Q8C_TRY(step.op.infer(types));
  }
  return type;
}

}  // namespace q8c
