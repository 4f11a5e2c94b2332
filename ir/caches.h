#pragma once

#include <llvm/ADT/DenseSet.h>

#include "q8c/ir/graph.h"

// Recognizing a decoder's cache of keys and values, whether it lies in buffers, in inputs that the
// model writes to, or in inputs that it grows.
namespace q8c {

/// Float ops that one cached_attention can stand for.
struct CacheAttention {
  CachedAttentionOp op;
  /// The op's. The keys and values are those of the cache, before any head is repeated.
  std::vector<Node*> operands;
  /// From the repetitions to the product that gives the result, which is the last.
  std::vector<Node*> nodes;
};

std::vector<CacheAttention> findCacheAttentions(Graph& graph);
bool attendsToCache(const Graph& graph);
/// Whether it has a softmax and writes rows of a state of 4 axes, however it attends to them.
bool keepsCache(const Graph& graph);
/// Whether a softmax depends on those rows. An encoder only fills the cache, for its decoder.
bool attendsToOwnWrites(const Graph& graph);
/// Replaces each with a cached_attention of the same name.
Status composeCacheAttentions(Graph& graph);

/// For a scatter that replaces whole rows of the last axis: the gather that chooses their
/// positions from a numbering of all elements. Otherwise null.
const Node* rowChoiceOf(const Node& scatter);

/// The scatters that write a state, if they write whole rows, and only the nodes of
/// `attentions` read it.
std::optional<std::vector<Node*>> writesOfCache(const Node& state,
                                                const llvm::DenseSet<const Node*>& attentions);

}  // namespace q8c
