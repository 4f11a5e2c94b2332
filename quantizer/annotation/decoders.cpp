#include "quantizer/annotation/decoders.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/caches.h"
#include "ir/op_traits.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

bool isLeftToUs(const Node& node, const QuantizerContext& context) {
  const Settings& settings = context.settings.of(node);
  return settings.mode == Mode::Auto && !settings.isWide() && !context.claims.of(node);
}

/// Empty unless the state can hold packed rows, as far as this function is concerned.
std::optional<std::vector<Node*>> roundableWrites(const Node& state,
                                                  const llvm::DenseSet<const Node*>& readers,
                                                  const QuantizerContext& context) {
  if (!isFloat(state.dtype()) || state.rank() != 4 || !PackRowsOp::takes(state.shape().back()))
    return std::nullopt;
  const std::optional<std::vector<Node*>> writes = writesOfCache(state, readers);
  if (!writes || !llvm::all_of(*writes, [&](const Node* x) { return isLeftToUs(*x, context); }))
    return std::nullopt;
  return llvm::all_of(state.initialValue()->values<float>(), [](float x) { return x == 0; })
             ? writes
             : std::nullopt;
}

bool mayHaveBlocks(const Node& node, const QuantizerContext& context) {
  const Settings& settings = context.settings.of(node);
  return matrixOf(node) && (settings.mode == Mode::Auto || settings.mode == Mode::Dynamic) &&
         !settings.isWide() && settings.granularity == Granularity::PerChannel &&
         !context.claims.of(node);
}

/// Whether the weight should be in blocks for this reader's sake.
bool wantsBlocks(const Node& node, const QuantizerContext& context, bool isDecoder) {
  if (!mayHaveBlocks(node, context)) return false;
  const Settings& settings = context.settings.of(node);
  return settings.weightBits != 0 ||
         (isDecoder && settings.mode == Mode::Auto && context.target.favorsDynamic());
}

}  // namespace

const Tensor* matrixOf(const Node& node) {
  if (!node.is<MatmulOp>() && !isEmbedding(node)) return nullptr;
  const Tensor* weight = node.operand(node.is<MatmulOp>() ? 1 : 0)->constant();
  if (!weight || !isFloat(weight->dtype) || weight->dims.rank() != 2 || weight->elements() == 0)
    return nullptr;
  // Less than half a block would be mostly padding.
  const Size depth = (node.is<MatmulOp>() ? *node.operand(0) : node).shape().back();
  return depth.example() >= kBlockLength / 2 ? weight : nullptr;
}

void chooseCaches(std::span<QuantizerContext> contexts) {
  struct Sighting {
    QuantizerContext* context;
    Node* state;
    std::optional<std::vector<Node*>> writes;
    bool isRead;
  };
  std::map<std::string, std::vector<Sighting>> byName;
  for (QuantizerContext& context : contexts) {
    llvm::DenseSet<const Node*> readers;
    const std::vector<CacheAttention> attentions = findCacheAttentions(context.graph);
    for (const CacheAttention& found : attentions) {
      if (!llvm::all_of(found.nodes, [&](const Node* x) { return isLeftToUs(*x, context); }))
        continue;
      readers.insert(found.nodes.begin(), found.nodes.end());
      for (const Node* node : found.nodes) context.cacheReaders.insert(node->name());
    }
    if (attentions.empty() && context.target.packsCaches() && attendsToOwnWrites(context.graph)) {
      context.graph.warnings.emplace_back(
          "attention has steps that q8c does not fuse, such as a cap on its scores, so each call "
          "reads the whole cache; a shorter cache is faster");
    }
    for (Node& state : context.graph) {
      if (!state.initialValue() || !context.target.packsCaches()) continue;
      byName[state.name()].push_back(
          {&context, &state, roundableWrites(state, readers, context), !readers.empty()});
    }
  }
  for (const auto& [name, sightings] : byName) {
    if (llvm::none_of(sightings, [](const Sighting& x) { return x.isRead; }) ||
        llvm::any_of(sightings, [](const Sighting& x) { return !x.writes; }))
      continue;
    for (const Sighting& sighting : sightings) {
      sighting.state->holdsRoundedRows = true;
      for (const Node* write : *sighting.writes)
        sighting.context->cacheWrites.insert(write->name());
    }
  }
}

Status chooseBlocks(std::span<QuantizerContext> contexts) {
  // By their elements, so that all readers of a weight share one form of it.
  llvm::DenseSet<const void*> wanted;
  llvm::DenseSet<const void*> tables;
  bool hasWeights = false;
  for (const QuantizerContext& context : contexts) {
    const bool isDecoder = !context.cacheReaders.empty() || keepsCache(context.graph);
    for (const Node& node : context.graph) {
      hasWeights = hasWeights || (node.is<MatmulOp>() && matrixOf(node));
      if (wantsBlocks(node, context, isDecoder)) wanted.insert(matrixOf(node)->data);
      if (isEmbedding(node) && matrixOf(node)) tables.insert(matrixOf(node)->data);
    }
  }
  if (!hasWeights && !contexts.empty() && contexts[0].settings.global().weightBits == 4)
    return optionError("`weight_bits` is for matmuls with a float weight, and the model has none");
  for (QuantizerContext& context : contexts) {
    for (const Node& node : context.graph) {
      if (!mayHaveBlocks(node, context) || !wanted.contains(matrixOf(node)->data)) continue;
      // Nothing makes up for the errors of a row that is looked up, so only a rule narrows it.
      const bool isNarrow =
          context.settings.of(node).weightBits == 4 &&
          (!tables.contains(matrixOf(node)->data) || context.settings.global().weightBits != 4);
      const int64_t bits = isNarrow ? 4 : 8;
      const std::optional<Target::BlockForm> form = context.target.blockForm(bits);
      if (form && (isEmbedding(node)
                       ? form->hasTables
                       : form->padsRows || mod(node.operand(0)->shape().back(), kBlockLength) == 0))
        context.blockBits[node.name()] = bits;
      if (!form && isNarrow)
        return optionError("the {} back end has no 4-bit weights; drop `weight_bits`",
                           context.target.name());
    }
  }
  return {};
}

}  // namespace q8c
