#pragma once

#include "quantizer/context.h"
#include "quantizer/methods/weight_matrix.h"

namespace q8c {

/// A constant in int8, with one quantization or one per channel.
struct RoundedConstant {
  Tensor levels;
  std::vector<QuantizeOp> channels;
  WeightRounding method{};
};

/// Rounds each element to its nearest level. `axis` is that of the channels, or -1.
RoundedConstant roundToNearest(const Tensor& tensor, std::vector<QuantizeOp> channels, int axis);

/// Rounds the weight that some products share so that their results err least: each weight's
/// error is made up for by those after it, in the manner of GPTQ. Where the target gains from it
/// and the error hardly grows, the scales widen until no lane of weights can saturate.
/// `activationError` is the mean squared error of the products' other operand.
RoundedConstant roundWeight(llvm::ArrayRef<const Node*> products, std::vector<QuantizeOp> channels,
                            double activationError, const QuantizerContext& context);

/// Adds a product's weight, and all else about it that the methods go by.
void addProduct(Digest& digest, const Node& product, const QuantizerContext& context);

/// So many neighbouring weights make two lanes. With u8 activations, vpmaddubsw is exact if a
/// lane's positive weights sum to at most 128, and its negative ones to at least -128.
constexpr int laneSpanOf(int weightsPerLane) { return 2 * weightsPerLane; }
constexpr size_t laneOf(size_t place) { return place % 4 / 2; }

}  // namespace q8c
