#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "ir/op_traits.h"
#include "q8c/ir/rewriter.h"
#include "serializers/xnnpack/delegate.h"
#include "serializers/xnnpack/legalize.h"

namespace q8c::xnnpack {
namespace {

/// In shorter rows, few probabilities are small enough to be lost.
constexpr int64_t kShortestRow = 32;
/// Probabilities may be so many times the calibrated ones.
constexpr float kHeadroom = 4;
/// Most results are averages of many values, and far smaller than the few that are not.
constexpr float kMagnification = 4;

/// A value, and the reshapes and permutes that only lead from it to one reader.
struct Moved {
  explicit Moved(Node* value) : source(value) {
    for (; source->is<ReshapeOp, PermuteOp>() && source->soleUser(); source = source->operand(0))
      moves.push_back(source);
  }

  /// Moves floats in the same way.
  Node* repeatOn(Node* value, Rewriter& rewriter) const {
    for (const Node* move : llvm::reverse(moves)) {
      value = rewriter.recreate(*move, *move->op(), value);
      value->keepInFloat(
          "it lies between float ops, where int8 would add error; nothing to change");
    }
    return value;
  }

  Node* source;
  std::vector<const Node*> moves;
};

/// The shorter rows of a dynamic length may have any probability.
Levels probabilityLevels(const Q8Params& product, const Size& row) {
  constexpr float kWhole = 1.0F / UINT8_MAX;
  return {row.isConstant() ? std::min(kHeadroom * product.aScale, kWhole) : kWhole, INT8_MIN};
}

struct Rounded {
  Node* value;
  Levels levels;
};

/// Replaces probabilities @ values by a sum of int8 products.
class Refinement {
 public:
  Refinement(const Node& product, Rewriter& rewriter)
      : product_(product), op_(*product.as<Q8<MatmulOp>>()), rewriter_(rewriter) {}

  Node* rewrite(Node* probabilities, Levels levels, int64_t longestRow) {
    const Levels valueLevels{op_.params.bScales[0], 0};
    Node* values = exactValues();
    const Rounded p = round(probabilities, levels);
    const Rounded v =
        values ? round(values, valueLevels) : Rounded{product_.operand(1), valueLevels};
    // The remainders' products get scales that no sum can exceed.
    const float lostMass = std::min(static_cast<float>(longestRow) * p.levels.scale / 2, 1.0F);
    Node* main = mainProduct(p, v, lostMass);
    Node* sum =
        add(main, multiply(remainder(probabilities, p), v, {lostMass * valueLevels.scale, 0}));
    if (!values) return sum;
    return add(sum, multiply(p, remainder(values, v), {valueLevels.scale / INT8_MAX, 0}));
  }

 private:
  /// The second operand before it was rounded, or null if no op has it in float.
  Node* exactValues() {
    const Moved values(product_.operand(1));
    const Node& source = *values.source;
    if (source.is<QuantizeOp>()) return values.repeatOn(source.operand(0), rewriter_);
    if (!source.is<DynamicQ8<MatmulOp>>() || !source.soleUser()) return nullptr;
    DynamicQ8<MatmulOp> projection = *source.as<DynamicQ8<MatmulOp>>();
    projection.product.params.dtype = DType::Float32;
    return values.repeatOn(rewriter_.recreate(source, projection, source.operands()), rewriter_);
  }

  /// The product again at a finer scale, and from the first only what that clips.
  Node* mainProduct(const Rounded& p, const Rounded& v, float lostMass) {
    // Probabilities that were rounded up give a result beyond the calibrated ones.
    Node* whole = multiply(p, v, {op_.params.scale * (1 + lostMass), op_.params.zeroPoint});
    const Levels fine{op_.params.scale / kMagnification, 0};
    Node* covered = rewriter_.create(ClampOp{fine.real(INT8_MIN), fine.real(INT8_MAX)}, whole);
    Node* clipped = rewriter_.create(BinaryOp{BinaryFn::Sub}, {whole, covered});
    return add(multiply(p, v, fine), clipped);
  }

  Rounded round(Node* x, Levels levels) {
    return {rewriter_.create(QuantizeOp{levels.scale, levels.zeroPoint}, x), levels};
  }

  Node* dequantize(const Rounded& x) {
    return rewriter_.create(DequantizeOp{{x.levels.scale}, x.levels.zeroPoint}, x.value);
  }

  /// What rounding lost, which is half a step at most.
  Rounded remainder(Node* exact, const Rounded& rounded) {
    return round(rewriter_.create(BinaryOp{BinaryFn::Sub}, {exact, dequantize(rounded)}),
                 {rounded.levels.scale / UINT8_MAX, 0});
  }

  Node* multiply(const Rounded& a, const Rounded& b, Levels result) {
    const Q8Params params{.aScale = a.levels.scale,
                          .aZeroPoint = a.levels.zeroPoint,
                          .bScales = {b.levels.scale},
                          .dtype = DType::Int8,
                          .scale = result.scale,
                          .zeroPoint = result.zeroPoint};
    return dequantize(
        {rewriter_.recreate(product_, Q8<MatmulOp>{op_.op, params}, {a.value, b.value}), result});
  }

  Node* add(Node* a, Node* b) { return rewriter_.create(BinaryOp{BinaryFn::Add}, {a, b}); }

  const Node& product_;
  const Q8<MatmulOp>& op_;
  Rewriter& rewriter_;
};

/// Matches dequantize(quantize(softmax) @ values), reshapes and permutes aside.
Node* refineProduct(Node& root, Rewriter& rewriter) {
  if (!root.is<DequantizeOp>() || whyNotDelegated(root)) return nullptr;
  const Moved result(root.operand(0));
  const Node& node = *result.source;
  const auto* product = node.as<Q8<MatmulOp>>();
  if (!product || !node.soleUser() || node.operands().size() > 2 || node.operand(1)->constant() ||
      Bounds{product->params.min, product->params.max}.clamps())
    return nullptr;
  const Moved first(node.operand(0));
  const Size& row = node.operand(0)->shape().back();
  const int64_t longestRow = row.range().max;
  if (!first.source->is<QuantizeOp>() || !softmaxBehind(*first.source->operand(0)) ||
      longestRow < kShortestRow)
    return nullptr;
  // Each of the products must be within XNNPACK's limits.
  const Levels levels = probabilityLevels(product->params, row);
  const float step = levels.scale * product->params.bScales[0];
  if (!checkScaleRatio(step / product->params.scale, -32, 6).ok() ||
      !std::isnormal(step / UINT8_MAX) || !std::isnormal(product->params.scale / kMagnification))
    return nullptr;
  Node* probabilities = first.repeatOn(first.source->operand(0), rewriter);
  Node* refined = Refinement(node, rewriter).rewrite(probabilities, levels, longestRow);
  return result.repeatOn(refined, rewriter);
}

}  // namespace

Status refineAttention(Graph& graph) { return applyPatternsOnce(graph, {refineProduct}); }

}  // namespace q8c::xnnpack
