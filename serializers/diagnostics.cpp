#include "serializers/diagnostics.h"

#include "support/messages/option_names.h"

namespace q8c {

std::string describeOrigin(const Graph& graph, const Node& node) {
  if (node.origins().empty()) return fmt::format("node '{}'", node.name());
  const SourceOp& source = graph.sourceOps[node.origins().front()];
  return fmt::format("node '{}' ({})", source.name, source.op);
}

Status checkStateless(const Graph& graph, const Target& target) {
  if (graph.updates().empty()) return {};
  return optionError(
      "the model changes its buffer '{}' from call to call, and the {} back end keeps no state; "
      "make the buffer an input and an output, or use `backend=cpu`",
      graph.updates()[0]->operand(0)->name(), target.name());
}

Error uncomputableSize(std::string_view runtime, std::string_view size) {
  return optionError(
      "{} cannot compute {}, which a size or a condition of the export needs; fix the sizes with "
      "`shape`, or use `backend=cpu`",
      runtime, size);
}

}  // namespace q8c
