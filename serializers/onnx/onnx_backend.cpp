#include "serializers/onnx/onnx_backend.h"

#include "ir/op_traits.h"
#include "serializers/masks.h"
#include "serializers/onnx/qdq_backend.h"

namespace q8c {
namespace onnx {
namespace {

class RuntimeBackend final : public QdqBackend {
 public:
  using QdqBackend::QdqBackend;

  [[nodiscard]] std::string_view name() const override { return "onnx"; }
  [[nodiscard]] Capabilities capabilities() const override {
    return {.hasInt8Ports = true, .needsFiniteInputs = true, .hasControlFlow = true};
  }

  /// For a short signal, a product is both faster and closer than ONNX Runtime's transform.
  [[nodiscard]] bool wantsSpelledOut(const Node& node) const override {
    constexpr int64_t kLongestShort = 512;
    if (node.is<FftOp>())
      return node.operand(0)->shape()[node.rank() - 2].isConstant() &&
             node.operand(0)->shape()[node.rank() - 2].value() <= kLongestShort;
    return QdqBackend::wantsSpelledOut(node);
  }

  [[nodiscard]] bool writesFloat(const Node& node) const override {
    return node.is<MatmulOp, Q8<MatmulOp>>() || isEmbedding(node);
  }

  [[nodiscard]] std::optional<ScaleSpan> dynamicSpan(const Node& product) const override {
    return product.operand(1)->constant() ? std::optional(ScaleSpan::Tensor) : std::nullopt;
  }
  [[nodiscard]] bool repaysDynamic(const Node& product) const override {
    return product.is<MatmulOp>();
  }

  [[nodiscard]] std::optional<BlockForm> blockForm(int64_t /*bits*/) const override {
    return BlockForm();
  }

  [[nodiscard]] WeightLimits weightLimits(const Node& product) const override {
    const auto* conv = product.as<ConvOp>();
    const Shape& weight = product.operand(1)->shape();
    const bool isDepthwise =
        conv && conv->groups > 1 && weight[0] == conv->groups && weight[3] == 1;
    const bool bounds =
        dialect_.signedWeights == Dialect::SignedWeights::WithinPairBound && !isDepthwise;
    return {.weightsPerLane = bounds ? 2 : 0, .needsLanes = bounds, .hasIntegerBias = true};
  }

  [[nodiscard]] Status legalize(Graph& graph, const Evaluator& evaluator) const override {
    return hoistMasks(graph, evaluator);
  }

 private:
  [[nodiscard]] bool hasInt8(BinaryFn fn) const override {
    return fn == BinaryFn::Add || fn == BinaryFn::Mul;
  }
};

}  // namespace
}  // namespace onnx

std::unique_ptr<Backend> makeOnnxBackend(bool boundsPairs) {
  using enum onnx::Dialect::SignedWeights;
  return std::make_unique<onnx::RuntimeBackend>(
      onnx::Dialect{.signedWeights = boundsPairs ? WithinPairBound : None});
}

}  // namespace q8c
