#pragma once

#include <llvm/ADT/DenseMap.h>

#include "q8c/ir/target.h"

#pragma GCC visibility push(default)

namespace q8c {

/// Ops that run one after another, all on the back end or all on its fallback.
struct Partition {
  bool isDelegated = false;
  std::vector<const Node*> nodes{};
  /// The values from outside that the nodes read, constants aside, in the order of first use.
  std::vector<const Node*> inputs{};
  /// The nodes that a later partition, an output or an update reads.
  std::vector<const Node*> outputs{};
};

struct Partitioning {
  /// In an order in which they can run. Delegated ones alternate with the others.
  std::vector<Partition> partitions;
  /// Why each op that is not delegated is not.
  llvm::DenseMap<const Node*, std::string> declined{0};
};

}  // namespace q8c

#pragma GCC visibility pop
