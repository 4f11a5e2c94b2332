#include "quantizer/methods/shared_weights.h"

#include <set>

#include "ir/shared_constants.h"
#include "quantizer/methods/weight_matrix.h"

namespace q8c {

SharedWeights::SharedWeights(llvm::ArrayRef<Graph*> graphs) {
  if (graphs.size() < 2) return;
  shareConstants(graphs);
  for (const Graph* graph : graphs) {
    std::set<const void*> counted;
    for (const Node& node : *graph) {
      if (!node.constant()) continue;
      const Tensor& tensor = *node.constant();
      Weight& weight = weights_.try_emplace(tensor.data, Weight{tensor}).first->second;
      weight.functions += counted.insert(tensor.data).second ? 1 : 0;
      for (const auto& [user, index] : node.uses())
        weight.isOnlyWeight = weight.isOnlyWeight && index == 1 && hasWeightMatrix(*user);
    }
  }
  std::erase_if(weights_, [](const auto& entry) { return entry.second.functions < 2; });
}

SharedWeights::Weight* SharedWeights::find(const void* elements) {
  const auto found = weights_.find(elements);
  return found == weights_.end() ? nullptr : &found->second;
}

}  // namespace q8c
