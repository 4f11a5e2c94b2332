#include "compiler/report/html/layer_methods.h"

#include <bit>

#include "ir/op_traits.h"

namespace q8c {
namespace {

/// How one operand of a layer, or its result, gets its levels.
struct Levels {
  int bits;
  /// Empty for a static scale.
  std::optional<ScaleSpan> span{};
};

Levels levelsOf(const DynamicRoundOp& rounding) {
  const auto steps = static_cast<uint64_t>(rounding.max - rounding.min);
  return {static_cast<int>(std::bit_width(steps)), rounding.span};
}

/// Attention has an entry for each product that is quantized.
std::vector<Levels> activationLevelsOf(const Node& node, Precision precision) {
  if (const auto* matmul = node.as<DynamicQ8<MatmulOp>>()) return {levelsOf(matmul->rounding())};
  if (const auto* conv = node.as<DynamicQ8<ConvOp>>()) return {levelsOf(conv->rounding())};
  if (const auto* blocks = node.as<BlockMatmulOp>()) return {levelsOf(blocks->rounding)};
  if (const auto* rounding = node.as<DynamicRoundOp>()) return {levelsOf(*rounding)};
  if (const auto* attention = node.as<AttentionOp>()) {
    std::vector<Levels> all;
    for (const AttentionProduct* product : {&attention->scoring, &attention->mixing}) {
      if (product->mode == ProductMode::Static) all.push_back({8});
      if (product->mode == ProductMode::Dynamic)
        all.push_back(levelsOf(product->matmul.rounding()));
    }
    return all;
  }
  const bool readsPackedRows =
      node.is<CachedAttentionOp>() &&
      !(isFloat(node.operand(1)->dtype()) && isFloat(node.operand(2)->dtype()));
  if (readsPackedRows || node.is<PackRowsOp>()) return {levelsOf(PackRowsOp::rounding())};
  const bool hasOnlyWeights = node.is<Q8EmbeddingOp, BlockEmbeddingOp, BlockDequantizeOp>() ||
                              (node.is<DequantizeOp>() && node.operand(0)->constant());
  if (hasOnlyWeights || (precision != Precision::Int8 && precision != Precision::Int16)) return {};
  // A product may read 8 bits and write 16, for the layer after it.
  const bool isWide =
      isProduct(node) ? node.operand(0)->dtype() == DType::Int16 : precision == Precision::Int16;
  return {{isWide ? 16 : 8}};
}

const BlockMatrix* blocksOf(const Node& node) {
  if (const auto* product = node.as<BlockMatmulOp>()) return &product->matrix;
  const auto* table = node.as<BlockEmbeddingOp>();
  return table ? &table->matrix : nullptr;
}

}  // namespace

std::vector<json::Member> encodeMethods(const Node& node, Precision precision,
                                        const MethodsByProduct& applied) {
  std::vector<std::string> levels;
  for (const auto& [bits, span] : activationLevelsOf(node, precision)) {
    levels.push_back(json::object(
        {{"bits", std::to_string(bits)}, {"span", span ? json::quoted(nameOf(*span)) : "null"}}));
  }
  const AppliedMethods done = applied.lookup(node.name());
  const BlockMatrix* blocks = blocksOf(node);
  std::vector<std::string> methods;
  if (done.equalizedOperand) methods.emplace_back("equalization");
  if (done.evenedResult) methods.emplace_back("even_result");
  if (blocks) methods.emplace_back(blocks->isMixed ? "mixed_blocks" : "blocks");
  if (done.rounding.isCompensated) methods.emplace_back("compensation");
  if (done.correctedBias) methods.emplace_back("bias_correction");
  if (done.rounding.weightsPerLane > 0) methods.emplace_back("lanes");
  return {{"levels", json::array(levels)},
          {"weightBits", std::to_string(weightBitsOf(node))},
          {"methods", json::list(methods)},
          {"lane", std::to_string(done.rounding.weightsPerLane)}};
}

}  // namespace q8c
