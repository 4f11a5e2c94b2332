#include "ir/shared_constants.h"

namespace q8c {

void shareConstants(llvm::ArrayRef<Graph*> graphs) {
  // Different weights part within a few bytes, so ordering them reads little.
  std::map<std::pair<size_t, std::string_view>, const Tensor*> holders;
  for (Graph* graph : graphs) {
    for (Node& node : *graph) {
      const Tensor* tensor = node.constant() ? node.constant() : node.initialValue();
      if (!tensor || tensor->elements() == 0) continue;
      const std::string_view bytes(static_cast<const char*>(tensor->data), tensor->bytes());
      const Tensor& first =
          *holders.try_emplace({byteWidth(tensor->dtype), bytes}, tensor).first->second;
      if (first.data != tensor->data) Graph::shareElements(&node, first);
    }
  }
}

}  // namespace q8c
