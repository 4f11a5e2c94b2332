#include "ir/walks.h"

#include <llvm/ADT/SmallPtrSet.h>

namespace q8c {

const Node& lookBack(const Node& value, NodeTest passes) {
  const Node* source = &value;
  for (int step = 0; step < kMaxLookPast && passes(*source); ++step) source = source->operand(0);
  return *source;
}

bool reaches(const Node& value, NodeTest passes, NodeTest matches, bool ifFar) {
  llvm::SmallPtrSet<const Node*, 8> passed;
  llvm::SmallVector<std::pair<const Node*, int>> pending{{&value, 0}};
  while (!pending.empty()) {
    const auto [node, steps] = pending.pop_back_val();
    if (steps > kMaxLookPast && ifFar) return true;
    for (const Use use : node->uses()) {
      if (matches(*use.user)) return true;
      if (steps <= kMaxLookPast && passes(*use.user) && passed.insert(use.user).second)
        pending.emplace_back(use.user, steps + 1);
    }
  }
  return false;
}

}  // namespace q8c
