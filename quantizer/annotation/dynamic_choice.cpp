#include "quantizer/annotation/dynamic_choice.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

// How many times a static scale's squared error must exceed that of dynamic ones. A float operand
// is quantized at run time either way. After a convolution or pool, a static one can stay in int8.
constexpr double kRatioForFloatOperand = 1.25;
constexpr double kRatioForImageOperand = 4;
constexpr double kRatioForConvolution = 16;

/// With fewer values seen, so many later ones lie beyond their range that clipping costs more than
/// rounding.
constexpr double kValuesForRange = 1024;

/// Whether anything but products reads the value, clamps and movement aside.
bool endsInFloat(const Node& value) {
  const auto passes = [](const Node& user) { return user.is<ClampOp>() || onlyMovesData(user); };
  return reaches(value, passes,
                 [&](const Node& user) { return !passes(user) && !isProduct(user); });
}

bool staticScaleCostsTooMuch(const Node& product, const QuantizerContext& context) {
  const Node& operand = *product.operand(0);
  const Node& source = lookBackPast<ReshapeOp, PermuteOp, ExpandOp, ClampOp>(operand);
  if (context.settings.isInt8Port(source)) return false;
  if (context.readsUnseen(product)) return true;
  // A state may grow from call to call, and what a loop carries likewise.
  if (source.initialValue() || source.is<CarryOp>()) return true;
  // Probabilities grow as fewer tokens share them, which calibration may never show.
  if (softmaxBehind(operand)) return true;
  if (!context.target.favorsDynamic()) return false;
  const ValueStatistics* seen = context.statistics.of(operand);
  const ValueStatistics* elements = context.statistics.ofElements(operand);
  const bool hasHistogram = seen && !elements->histogram.isEmpty();
  if (hasHistogram && elements->histogram.count() < kValuesForRange) return true;
  // One scale for a call is worth finding only for an operand that is float anyway.
  if (context.target.dynamicSpan(product) == ScaleSpan::Tensor)
    return source.op() && context.target.whyNotInt8(source);
  // A dynamic matmul writes float, where this static one would round its result for nothing.
  if (product.is<MatmulOp>() && !context.target.writesFloat(product) && endsInFloat(product))
    return true;
  if (!hasHistogram) return false;
  const Histogram& histogram = elements->histogram;
  const QuantSpec spec = context.settings.of(product).activationSpec();
  const double staticError =
      histogram.errorOf(chooseQuantization(histogram.bestRange(seen->extremes(), spec), spec));
  const double dynamicError = dynamicErrorOf(seen->spanWidths, histogram);
  const double ratio = product.is<ConvOp>() ? kRatioForConvolution
                       : source.is<ConvOp, MaxPoolOp, AvgPoolOp, AdaptiveAvgPoolOp>()
                           ? kRatioForImageOperand
                           : kRatioForFloatOperand;
  return staticError > ratio * dynamicError;
}

}  // namespace

void findUnseenValues(const Graph& graph, QuantizerContext& context) {
  llvm::DenseSet<const Node*> unvaried;
  for (const Node& node : graph) {
    if (context.neverRan(node)) context.unseen.insert(node.name());
    if (context.settings.of(node).mode != Mode::Auto) continue;
    if (isProduct(node) && unvaried.contains(node.operand(0)))
      context.statistics.samples.erase(rowSampleKey(node));
    const ValueStatistics* seen = node.definesValue() ? context.statistics.of(node) : nullptr;
    if (!seen || context.settings.isInt8Port(node)) continue;
    const bool isInput = node.kind() == Node::Kind::Input;
    const auto [min, max] = seen->extremes();
    const auto isUnvaried = [&](const Node* x) { return unvaried.contains(x); };
    const auto varies = [&](const Node* x) {
      return isFloat(x->dtype()) && !x->constant() && !isUnvaried(x);
    };
    const bool inherits =
        llvm::any_of(node.operands(), isUnvaried) && llvm::none_of(node.operands(), varies);
    if (!inherits && !((isInput || node.is<WhereOp>()) && min == max)) continue;
    unvaried.insert(&node);
    // Where dynamic scales are costly, an input keeps the range it has: calls beyond that fail.
    const bool holdsInput = lookBackPast<ReshapeOp, PermuteOp>(node).kind() == Node::Kind::Input;
    if (!holdsInput || max == 0 || context.target.favorsDynamic())
      context.unseen.insert(node.name());
  }
}

Status chooseDynamicProducts(const Graph& graph, QuantizerContext& context) {
  for (const Node& node : graph) {
    const Mode mode = context.settings.of(node).mode;
    if (!node.is<MatmulOp, ConvOp>() || mode == Mode::Float || context.claims.of(node) ||
        context.isSetApart(node) || context.target.whyNotInt8(node))
      continue;
    const bool isWide = context.settings.of(node).isWide();
    if (isWide && node.is<MatmulOp>() && !node.operand(1)->constant() &&
        context.target.hasFineMatmuls()) {
      context.dynamicProducts.insert(node.name());
      continue;
    }
    if ((mode == Mode::Static || isWide) && !context.isCalibrated()) {
      return optionError(
          "static quantization needs typical inputs; pass `calibration` with about 100 samples");
    }
    const bool isWanted = mode == Mode::Dynamic || !context.isCalibrated() ||
                          (mode == Mode::Auto && staticScaleCostsTooMuch(node, context));
    const bool repays = context.target.repaysDynamic(node) || context.readsUnseen(node);
    if (isWanted && repays && !isWide && context.target.dynamicSpan(node))
      context.dynamicProducts.insert(node.name());
  }
  return {};
}

}  // namespace q8c
