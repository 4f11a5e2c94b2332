#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "q8c/ir/q8_ops.h"
#include "serializers/block_rows.h"
#include "serializers/xnnpack/delegate.h"

namespace q8c::xnnpack {
namespace {

using xnn::Operation;

/// Translates a matmul or convolution, be it float, static int8 or dynamic int8.
class Product {
 public:
  Product(Delegate& delegate, const Node& node)
      : delegate_(delegate),
        graph_(delegate.subgraph()),
        node_(node),
        second_(*node.operand(1)),
        bias_(node.operands().size() > 2 ? node.operand(2) : nullptr),
        isInt8_(partsOf(node).has_value()),
        parts_(partsOf(node).value_or(Q8Parts{*node.op(), {}})),
        conv_(parts_.op.as<ConvOp>()) {}

  Result<Wire> translate() {
    if (parts_.secondRounding)
      return makeError("XNNPACK quantizes only the first operand of a product dynamically");
    if (parts_.params.bZeroPoint != 0)
      return makeError("XNNPACK needs a zero point of 0 in a product's second operand");
    const Wire x = Q8C_TRY(delegate_.read(*node_.operand(0), firstLevels()));
    if (second_.constant() && (conv_ || second_.rank() == 2)) return withWeight(x);
    if (conv_) return makeError("XNNPACK's convolutions need constant weights");
    return batchMatmul(x);
  }

 private:
  [[nodiscard]] std::optional<Levels> firstLevels() const {
    if (!isInt8_ || parts_.firstRounding) return std::nullopt;
    return Levels{parts_.params.aScale, parts_.params.aZeroPoint};
  }

  [[nodiscard]] Status checkRequantization(const Levels& result) const {
    for (const float scale : parts_.params.bScales) {
      const float step = parts_.params.aScale * scale;
      Q8C_TRY(checkScaleRatio(std::isnormal(step) ? step / result.scale : 0, -32, 8));
    }
    return {};
  }

  /// Adds what the product itself did not: a bias, then the clamp, then the result's rounding.
  Result<Wire> finishInFloat(Wire sums, const Node* bias) {
    sums = graph_.convert(sums, std::nullopt);
    if (bias) sums = graph_.binary(Operation::Add, sums, Q8C_TRY(delegate_.read(*bias)));
    return graph_.convert(graph_.clamp(sums, boundsOf(parts_.params)),
                          resultLevelsOf(parts_.params));
  }

  Result<Wire> withWeight(const Wire& x) {
    const int64_t channels = node_.shape().back().example();
    Weights weights{*second_.constant(), !conv_ && !parts_.op.as<MatmulOp>()->transposeB};
    if (isInt8_) {
      weights.scales = parts_.params.bScales;
      weights.scales.resize(channels, parts_.params.bScales[0]);
    }
    const std::optional<Levels> result = resultLevelsOf(parts_.params);
    if (x.levels && result && checkRequantization(*result).ok()) {
      if (const std::optional<std::vector<int32_t>> bias = integerBiasOf(node_)) {
        weights.bias = Tensor::fromValues({channels}, *bias);
        return addPacked(x, weights, result, boundsOf(parts_.params));
      }
    }
    // The dynamic kernels write float and have a float bias, so they also serve a static product
    // that is beyond the limits of the static ones.
    Wire input = x;
    if (isInt8_) {
      if (conv_ && conv_->groups > 1 && second_.shape().back() == 1)
        return makeError("XNNPACK's depthwise convolutions need static scales within its limits");
      input = graph_.quantizeDynamically(graph_.convert(x, std::nullopt), conv_ ? 3 : 1);
    }
    const bool packsBias = bias_ && bias_->constant();
    weights.bias = packsBias ? *bias_->constant() : Tensor::filled(DType::Float32, {channels}, 0);
    if (bias_ && !packsBias) return finishInFloat(addPacked(input, weights, {}, {}), bias_);
    return graph_.convert(addPacked(input, weights, {}, boundsOf(parts_.params)), result);
  }

  [[nodiscard]] std::string packingContext(const Weights& weights, bool isStatic) const {
    const Q8Params& params = parts_.params;
    std::string text = fmt::format("{} {} {}", node_.op()->name(), weights.weight.dims.str(),
                                   weights.isTransposed);
    text.append(reinterpret_cast<const char*>(weights.scales.data()),
                weights.scales.size() * sizeof(float));
    if (isStatic) text += fmt::format(" {} {} {}", params.aScale, params.aZeroPoint, params.scale);
    if (!conv_) return text;
    const auto& [stride, dilation, padding] = conv_->sliding;
    return text + fmt::format(" {} {} {} {}", conv_->groups, fmt::join(stride, ","),
                              fmt::join(dilation, ","), fmt::join(padding, ","));
  }

  Wire addPacked(const Wire& x, Weights weights, std::optional<Levels> levels, Bounds bounds) {
    weights.context = packingContext(weights, levels.has_value());
    const auto [weight, bias] = graph_.addWeights(weights, x);
    Wire result = graph_.declare(node_.shape(), levels);
    if (!conv_) {
      graph_.addNode(Operation::FullyConnected,
                     xnn::CreateFullyConnected(graph_.builder(), x.id, weight, bias, result.id),
                     bounds);
      return result;
    }
    // XNNPACK finds out by itself that a grouped convolution is depthwise.
    const auto& [stride, dilation, padding] = conv_->sliding;
    const Dims& sizes = weights.weight.dims;
    graph_.addNode(Operation::Convolution,
                   xnn::CreateConvolution(
                       graph_.builder(), padding[0], padding[3], padding[2], padding[1], sizes[1],
                       sizes[2], stride[0], stride[1], dilation[0], dilation[1], sizes[3],
                       sizes[0] / conv_->groups, conv_->groups, x.id, weight, bias, result.id),
                   bounds);
    return result;
  }

  /// Levels for the sums that cover all that the bias could bring into the result's range.
  [[nodiscard]] Result<Levels> levelsBeforeBias(const Levels& result) const {
    if (!bias_) return result;
    if (!bias_->constant())
      return makeError("XNNPACK's int8 product of two activations cannot take a computed bias");
    const auto [least, most] = std::ranges::minmax(bias_->constant()->values<float>());
    const float low = std::min(result.real(INT8_MIN) - most, 0.0F);
    const float high = std::max(result.real(INT8_MAX) - least, 0.0F);
    const float scale = (high - low) / UINT8_MAX;
    if (!std::isnormal(scale)) return makeError("its bias is not finite");
    return Levels{scale, INT8_MIN - std::lrint(low / scale)};
  }

  Result<Wire> batchMatmul(const Wire& a) {
    std::optional<Levels> second;
    std::optional<Levels> sums;
    if (isInt8_) {
      const std::optional<Levels> result = resultLevelsOf(parts_.params);
      if (!a.levels || !result || parts_.params.bScales.size() > 1) {
        return makeError(
            "XNNPACK's int8 batched matmul needs one static scale for each operand and the result");
      }
      second = Levels{parts_.params.bScales[0], 0};
      sums = Q8C_TRY(levelsBeforeBias(*result));
      Q8C_TRY(checkRequantization(*sums));
    }
    const Wire b = Q8C_TRY(delegate_.read(second_, second));
    const Wire product = graph_.declare(node_.shape(), sums);
    const uint32_t flags = parts_.op.as<MatmulOp>()->transposeB ? 1 : 0;
    graph_.addNode(Operation::BatchMatmul,
                   xnn::CreateBinary(graph_.builder(), a.id, b.id, product.id, flags));
    if (bias_) return finishInFloat(product, bias_);
    return graph_.clamp(product, boundsOf(parts_.params));
  }

  Delegate& delegate_;
  Subgraph& graph_;
  const Node& node_;
  const Node& second_;
  const Node* bias_;
  bool isInt8_;
  Q8Parts parts_;
  const ConvOp* conv_;
};

}  // namespace

Result<Wire> delegateBlockProduct(Delegate& delegate, const Node& node) {
  const BlockMatrix& matrix = node.as<BlockMatmulOp>()->matrix;
  if (matrix.depth % kBlockLength != 0) return makeError("XNNPACK needs rows of whole blocks");
  const Node* bias = node.operands().size() > 2 ? node.operand(2) : nullptr;
  const BlocksByRow rows = BlocksByRow::of(matrix, *node.operand(1)->constant());
  Tensor scales(DType::Int16, rows.scales.dims);
  // Those of an imported model may be float32.
  std::ranges::transform(
      rows.scales.values<float>(), scales.mutableValues<int16_t>().begin(), [](float scale) {
        return static_cast<int16_t>((std::bit_cast<uint32_t>(scale) + 0x8000) >> 16);
      });
  if (std::ranges::min(scales.values<int16_t>()) <= 0)
    return makeError("XNNPACK needs positive scales");
  const bool packsBias = bias && bias->constant();
  const Weights weights{
      .weight = rows.levels.reshaped({matrix.rows, matrix.depth / 2}),
      .bias = packsBias ? *bias->constant() : Tensor::filled(DType::Float32, {matrix.rows}, 0),
      .context = std::string(bytesOf(scales)),
      .blockScales = scales};
  Subgraph& graph = delegate.subgraph();
  const Wire x = graph.quantizeDynamically(Q8C_TRY(delegate.read(*node.operand(0))), 1);
  const auto [weightId, biasId] = graph.addWeights(weights, x);
  const Wire result = graph.declare(node.shape());
  graph.addNode(Operation::FullyConnected,
                xnn::CreateFullyConnected(graph.builder(), x.id, weightId, biasId, result.id));
  return bias && !packsBias ? graph.binary(Operation::Add, result, Q8C_TRY(delegate.read(*bias)))
                            : result;
}

Result<Wire> delegateProduct(Delegate& delegate, const Node& node) {
  return Product(delegate, node).translate();
}

}  // namespace q8c::xnnpack
