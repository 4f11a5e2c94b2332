#include "serializers/xnnpack/xnnpack_backend.h"

#include "ir/op_traits.h"
#include "serializers/diagnostics.h"
#include "serializers/xnnpack/delegate.h"
#include "serializers/xnnpack/legalize.h"
#include "serializers/xnnpack/pte_writer.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

bool hasInt8Form(const Node& node) {
  if (const auto* binary = node.as<BinaryOp>()) return hasQ8Form(binary->fn);
  if (const auto* pool = node.as<AdaptiveAvgPoolOp>()) return pool->height == 1 && pool->width == 1;
  return isProduct(node);
}

/// Also one that is quantized already.
bool isConstant(const Node& value) {
  return value.constant() || (value.is<DequantizeOp>() && value.operand(0)->constant());
}

/// Whether XNNPACK packs the second operand as it loads, with a scale for each channel.
bool hasPackedWeight(const Node& product) {
  const Node& weight = *product.operand(1);
  return isConstant(weight) && (product.is<ConvOp>() || weight.rank() == 2);
}

/// A transform becomes products with matrices, the widest of which has so many rows.
int64_t widestMatrixOf(const Node& fft) {
  const Size& length = fft.operand(0)->shape()[fft.rank() - 2];
  int64_t rest = length.range().max;
  for (int64_t factor = 2; length.isConstant() && factor * factor <= rest; ++factor) {
    while (rest % factor == 0 && rest > factor) rest /= factor;
  }
  return rest;
}

Status checkExpressible(const Node& node) {
  constexpr int64_t kWidestMatrix = 2048;
  if (node.is<FftOp>() && widestMatrixOf(node) > kWidestMatrix)
    return optionError(
        "ExecuTorch has no Fourier transform, and one of this length would take too much memory as "
        "a product; fix the length with `shape` at one without a prime factor above {}, or use "
        "`backend=cpu`",
        kWidestMatrix);
  const auto* scatter = node.as<ScatterOp>();
  if (scatter && scatter->fn != ScatterFn::Replace && scatter->fn != ScatterFn::Add &&
      elementCount(node.operand(1)->shape()) != 0)
    return optionError("ExecuTorch has no scatter that reduces by {}; use `backend=cpu`",
                       nameOf(scatter->fn));
  if (node.is<RoiAlignOp>())
    return optionError(
        "ExecuTorch has no roi_align; cut the model before it with `outputs`, or use "
        "`backend=cpu`");
  if (node.type().dependsOnData() && elementCount(node.shape()).range().max > INT32_MAX) {
    return optionError(
        "its size depends on the data, and ExecuTorch needs a bound to plan memory; give one with "
        "torch._check(n <= ...) and "
        "torch.export.Dim(max=...), or use `backend=cpu`");
  }
  return {};
}

class XnnpackBackend final : public Backend {
 public:
  [[nodiscard]] std::string_view name() const override { return "xnnpack"; }
  [[nodiscard]] std::string_view suffix() const override { return ".pte"; }
  [[nodiscard]] std::string_view fallback() const override { return "portable"; }

  [[nodiscard]] std::optional<std::string> whyNotInt8(const Node& node) const override {
    if (node.is<ConvOp>() && !hasPackedWeight(node))
      return "XNNPACK's convolutions need constant weights; make the weight a parameter";
    if (node.is<MatmulOp>() && dataMayEmpty(node.operand(0)->shape().back()))
      return "its depth may be 0, for which XNNPACK has no int8 kernel; promise more with "
             "torch._check(n > 0)";
    if (hasInt8Form(node) || onlyMovesData(node) || node.is<ClampOp>()) return std::nullopt;
    return fmt::format("XNNPACK has no int8 {}; nothing to change, as it does no MACs",
                       functionName(node));
  }

  [[nodiscard]] bool fusesClamp(const Node& node) const override { return hasInt8Form(node); }

  /// XNNPACK's static ops write int8 only. A global average that only float ops read goes back to
  /// float, which costs little, while a range for so few elements would often clip them.
  [[nodiscard]] bool writesFloat(const Node& node) const override {
    return isEmbedding(node) || node.is<AdaptiveAvgPoolOp>();
  }

  [[nodiscard]] std::optional<ScaleSpan> dynamicSpan(const Node& product) const override {
    if (!hasPackedWeight(product)) return std::nullopt;
    const auto* conv = product.as<ConvOp>();
    if (!conv) return ScaleSpan::Row;
    const bool isDepthwise = conv->groups > 1 && product.operand(1)->shape().back() == 1;
    return isDepthwise ? std::nullopt : std::optional(ScaleSpan::Image);
  }

  [[nodiscard]] WeightLimits weightLimits(const Node& product) const override {
    return {.needsSymmetry = true,
            .hasIntegerBias = true,
            .needsOneScale = !hasPackedWeight(product),
            .keepsExtremes = !isConstant(*product.operand(1))};
  }

  [[nodiscard]] std::optional<std::string> whyNotFused(const Node& q8) const override {
    const std::optional<std::string> reason = xnnpack::whyNotDelegated(q8);
    if (!reason) return std::nullopt;
    return *reason + "; the cpu back end runs it in int8";
  }

  [[nodiscard]] std::optional<std::string> whyDeclined(const Node& node) const override {
    return xnnpack::whyNotDelegated(node);
  }

  [[nodiscard]] std::optional<BlockForm> blockForm(int64_t bits) const override {
    if (bits != 4) return std::nullopt;
    return BlockForm{
        .rounding = {.span = ScaleSpan::Row}, .hasNegativeScales = false, .padsRows = false};
  }

  [[nodiscard]] Capabilities capabilities() const override {
    return {.hasInt8Ports = true,
            .hasMethods = true,
            .plansMemory = true,
            .needsFiniteInputs = true,
            .hasControlFlow = true};
  }

  [[nodiscard]] Status check(const Graph& graph) const override {
    for (const Node& node : graph) {
      if (node.op()) Q8C_TRY(checkExpressible(node).within(describeOrigin(graph, node)));
    }
    return {};
  }

  [[nodiscard]] bool wantsSpelledOut(const Node& node) const override {
    return node.is<FftOp, NonzeroOp, NmsOp>();
  }

  [[nodiscard]] Status legalize(Graph& graph, const Evaluator& evaluator) const override {
    return xnnpack::legalize(graph, evaluator);
  }

  [[nodiscard]] Result<size_t> write(const std::string& path, const Input& input) const override {
    return xnnpack::writePte(path, input.all);
  }
};

}  // namespace

std::unique_ptr<Backend> makeXnnpackBackend() { return std::make_unique<XnnpackBackend>(); }

}  // namespace q8c
