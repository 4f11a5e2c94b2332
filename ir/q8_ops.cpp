#include "q8c/ir/q8_ops.h"

#include <cmath>

namespace q8c {
namespace {

template <class T>
std::optional<Q8Parts> takeApart(const T& /*op*/, const Node& /*node*/) {
  return std::nullopt;
}

template <class T>
std::optional<Q8Parts> takeApart(const Q8<T>& q8, const Node& /*node*/) {
  return Q8Parts{q8.op, q8.params};
}

template <class T>
std::optional<Q8Parts> takeApart(const DynamicQ8<T>& q8, const Node& node) {
  Q8Parts parts{q8.product.op, q8.product.params, q8.rounding()};
  if constexpr (std::is_same_v<T, MatmulOp>) {
    if (isFloat(node.operand(1)->dtype())) parts.secondRounding = q8.secondRounding();
  }
  return parts;
}

/// A bound on each channel's sum of products of levels less their zero points.
std::vector<double> largestSums(const Node& product, const Q8Parts& parts, int64_t channels) {
  constexpr double kWidestLevel = 255;
  const Node& second = *product.operand(1);
  const auto* matmul = parts.op.as<MatmulOp>();
  if (!second.constant() || second.dtype() != DType::Int8 || (matmul && second.rank() != 2)) {
    const Size depth = matmul ? product.operand(0)->shape().back()
                              : elementCount(std::span(second.shape()).subspan(1));
    const int64_t deepest = depth.range().max == kUnbounded ? depth.example() : depth.range().max;
    const double each =
        kWidestLevel *
        static_cast<double>(128 + std::min<int64_t>(std::abs(parts.params.bZeroPoint), 128));
    return std::vector(channels, each * static_cast<double>(deepest));
  }
  std::vector<double> sums(channels);
  const std::span<const int8_t> levels = second.constant()->values<int8_t>();
  const int64_t run = matmul && !matmul->transposeB ? 1 : std::ssize(levels) / channels;
  for (int64_t i = 0; i < std::ssize(levels); ++i) {
    sums[i / run % channels] +=
        kWidestLevel * static_cast<double>(std::abs(levels[i] - parts.params.bZeroPoint));
  }
  return sums;
}

}  // namespace

std::optional<Q8Parts> partsOf(const Node& node) {
  if (!node.op()) return std::nullopt;
  return node.op()->visit([&](const auto& op) { return takeApart(op, node); });
}

std::optional<std::vector<int32_t>> integerBiasOf(const Node& product) {
  const Q8Parts parts = *partsOf(product);
  const Tensor* bias = product.operands().size() > 2 ? product.operand(2)->constant() : nullptr;
  if (product.operands().size() > 2 && !bias) return std::nullopt;
  const int64_t channels = product.shape().back().example();
  std::vector<int32_t> levels(channels);
  if (channels == 0) return levels;
  const std::vector<double> sums = largestSums(product, parts, channels);
  const Floats& scales = parts.params.bScales;
  for (int64_t i = 0; i < channels; ++i) {
    const double step = static_cast<double>(parts.params.aScale) * scales[i % std::ssize(scales)];
    const double level = bias ? std::nearbyint(bias->values<float>()[i] / step) : 0;
    if (!(std::abs(level) + sums[i] <= INT32_MAX)) return std::nullopt;
    levels[i] = static_cast<int32_t>(level);
  }
  return levels;
}

}  // namespace q8c
