#include "runtime/execution/bad_values.h"

#include <algorithm>
#include <cmath>

#include "runtime/execution/remedies.h"

namespace q8c {
namespace {

// Clipping fails a call only if it takes this share of a sample's energy. A few values in a small
// sample can do that by chance, so they must also be many, or one must be far out.
constexpr double kLargeShare = 0.15;
// In widths of the range.
constexpr float kTail = 0.1F;
constexpr float kFar = 2;
constexpr size_t kOneInSoMany = 20;
constexpr size_t kFewestMany = 3;
// Far from zero, an offset has nearly all the energy, so it also fails if this share lies outside.
constexpr double kShareOfValues = 1.0 / 3;

FloatRange widened(const QuantizeOp& quantize, float widths) {
  const float room = widths * (quantize.realOf(quantize.max) - quantize.realOf(quantize.min));
  return {quantize.realOf(quantize.min) - room, quantize.realOf(quantize.max) + room};
}

bool isOutside(float x, FloatRange range) { return x < range.min || x > range.max; }

/// Whether the op has a static scale for values that were floats.
bool roundsFloats(const Op& op) {
  const auto* attention = op.as<AttentionOp>();
  const auto* matmul = attention != nullptr && attention->mixing.mode == ProductMode::Dynamic
                           ? &attention->mixing.matmul
                           : op.as<DynamicQ8<MatmulOp>>();
  const auto* conv = op.as<DynamicQ8<ConvOp>>();
  return op.is<QuantizeOp>() || (matmul != nullptr && !isFloat(matmul->product.params.dtype)) ||
         (conv != nullptr && !isFloat(conv->product.params.dtype));
}

/// The operands whose magnitudes show in the result.
std::span<const ValueId> scalingOperands(const Listing::Step& step) {
  const std::span<const ValueId> operands = step.operands;
  if (step.op.is<LayerNormOp, SoftmaxOp, CompareOp, ArgExtremeOp, ArgSortOp, IndexOp>()) return {};
  if (step.op.is<LoopOp, NonzeroOp, NmsOp>()) return {};
  if (step.op.is<MergeOp>()) return operands.first(2);
  if (step.op.is<GatherOp, Q8EmbeddingOp, RoiAlignOp, CarryOp, StackOp, EnterOp>())
    return operands.first(1);
  if (step.op.is<BlockEmbeddingOp>()) return {};
  if (step.op.is<AttentionOp, CachedAttentionOp>()) return operands.subspan(2, 1);
  return step.op.is<WhereOp>() ? operands.subspan(1) : operands;
}

std::vector<size_t> inputsBehind(const Listing& listing, size_t step) {
  std::vector<bool> isBehind(listing.firstResult() + step + 1);
  isBehind.back() = true;
  for (size_t index = step + 1; index-- > 0;) {
    const Listing::Step& earlier = listing.steps[index];
    if (!isBehind[listing.firstResult() + index] || (index < step && roundsFloats(earlier.op)))
      continue;
    for (const ValueId operand : scalingOperands(earlier)) isBehind[operand] = true;
  }
  std::vector<size_t> inputs;
  for (size_t input = 0; input < listing.inputs.size(); ++input) {
    if (isBehind[input]) inputs.push_back(input);
  }
  return inputs;
}

FloatRange extremesOf(const TensorView& tensor) {
  FloatRange range{kInfinity, -kInfinity};
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    const auto x = static_cast<float>(tensor.valueAt(i));
    range = {std::min(range.min, x), std::max(range.max, x)};
  }
  return range;
}

/// What clipping takes, if that is too much.
std::optional<std::string> ruinousLoss(std::span<const float> values, const QuantizeOp& quantize) {
  const FloatRange tails = widened(quantize, kTail);
  const FloatRange far = widened(quantize, kFar);
  size_t beyondTails = 0;
  size_t farOut = 0;
  for (const float x : values) {
    beyondTails += isOutside(x, tails) ? 1 : 0;
    farOut += isOutside(x, far) ? 1 : 0;
  }
  if (farOut == 0 && beyondTails < std::max(values.size() / kOneInSoMany, kFewestMany)) return {};
  const FloatRange covered = widened(quantize, 0);
  double energy = 0;
  double lost = 0;
  for (const float x : values) {
    const double excess = double{x} - std::clamp(x, covered.min, covered.max);
    energy += double{x} * x;
    lost += excess * excess;
  }
  if (lost > kLargeShare * energy) return fmt::format("{:.0f}% of the energy", 100 * lost / energy);
  const double share = static_cast<double>(beyondTails) / static_cast<double>(values.size());
  if (share < kShareOfValues || beyondTails < kFewestMany) return {};
  return fmt::format("{:.0f}% of the values", 100 * share);
}

std::string describeRange(FloatRange range) {
  return fmt::format("{:.4g} to {:.4g}", range.min, range.max);
}

/// Names the input that is furthest outside its own calibrated range. Where none is known to be,
/// it compares the ranges at the quantizer.
std::string describeRanges(const Listing& listing, size_t index, const TensorView& operand,
                           std::span<const TensorView> inputs) {
  const std::vector<size_t> behind = inputsBehind(listing, index);
  std::string text;
  float furthest = kTail / 2;
  for (const size_t input : behind) {
    const std::string& name = listing.inputs[input].name;
    const auto known = listing.calibratedRanges.find(name);
    if (known == listing.calibratedRanges.end()) continue;
    const FloatRange given = extremesOf(inputs[input]);
    const FloatRange seen = known->second;
    const float beyond =
        std::max(seen.min - given.min, given.max - seen.max) / (seen.max - seen.min);
    if (!(beyond > furthest)) continue;
    furthest = beyond;
    text = fmt::format("input '{}' has values from {}, but was calibrated on {}", name,
                       describeRange(given), describeRange(seen));
  }
  if (!text.empty()) return text;
  const Listing::Step& step = listing.steps[index];
  for (const size_t input : behind)
    text += fmt::format("{}input '{}'", text.empty() ? "" : " with ", listing.inputs[input].name);
  return fmt::format(
      "{} {} values from {}, but was calibrated for {}", text.empty() ? "the state" : text,
      step.operands[0] < inputs.size() ? "has" : fmt::format("gives node '{}'", step.name),
      describeRange(extremesOf(operand)), describeRange(widened(*step.op.as<QuantizeOp>(), 0)));
}

}  // namespace

FloatRange tailsOf(const QuantizeOp& quantize) { return widened(quantize, kTail); }

std::vector<size_t> firstStaticScales(const Listing& listing) {
  std::vector<bool> isUnlimited(listing.firstResult() + listing.steps.size());
  for (size_t input = 0; input < listing.inputs.size(); ++input)
    isUnlimited[input] = !listing.inputs[input].type.quantization;
  // A state may hold what an earlier call was given.
  for (const Listing::State& state : listing.states) {
    if (state.constant < isUnlimited.size()) isUnlimited[state.constant] = true;
  }
  std::vector<size_t> found;
  for (size_t index = 0; index < listing.steps.size(); ++index) {
    const Listing::Step& step = listing.steps[index];
    if (std::ranges::none_of(scalingOperands(step), [&](ValueId id) { return isUnlimited[id]; }))
      continue;
    if (roundsFloats(step.op)) {
      found.push_back(index);
    } else {
      isUnlimited[listing.firstResult() + index] = true;
    }
  }
  return found;
}

Status checkClipping(const Listing& listing, size_t step, const TensorView& operand,
                     std::span<const TensorView> inputs) {
  const QuantizeOp& quantize = *listing.steps[step].op.as<QuantizeOp>();
  const std::span<const float> values = operand.values<float>();
  std::optional<std::string> loss = ruinousLoss(values, quantize);
  const size_t samples = operand.dims.rank() > 1 ? operand.dims[0] : 1;
  for (size_t sample = 0; !loss && samples > 1 && sample < samples; ++sample) {
    const size_t length = values.size() / samples;
    loss = ruinousLoss(values.subspan(sample * length, length), quantize);
    if (loss) *loss += fmt::format(" of row {}", sample);
  }
  if (!loss) return {};
  return makeError(
      "{}, so int8 would cut off {}; preprocess it as the calibration data was, calibrate on data "
      "like this, or {}",
      describeRanges(listing, step, operand, inputs), *loss, kAllowClipping);
}

Error notFiniteError(const Listing& listing, std::span<const size_t> steps,
                     std::span<const TensorView> inputs) {
  const auto rounding = std::ranges::find_if(
      steps, [&](size_t step) { return roundsFloats(listing.steps[step].op); });
  std::string cause =
      "it arose in the model, so look for inputs that a log, root or division cannot take";
  const auto blame = [&](std::string_view what, bool (*isBad)(float)) {
    for (size_t i = inputs.size(); i-- > 0;) {
      if (isFloat(inputs[i].dtype) && std::ranges::any_of(inputs[i].values<float>(), isBad))
        cause = fmt::format("input '{}' holds {}", listing.inputs[i].name, what);
    }
  };
  // An infinity in an input may be a mask, so a NaN in another takes the blame from it.
  blame("an infinity", [](float x) { return std::isinf(x); });
  blame("a NaN", [](float x) { return std::isnan(x); });
  return makeError("node '{}': int8 cannot hold the NaN or infinity that reaches it; {}",
                   listing.steps[rounding != steps.end() ? *rounding : steps[0]].name, cause);
}

}  // namespace q8c
