#include "quantizer/insert_qdq.h"

namespace q8c {
namespace {

using GroupId = ObserverGroups::GroupId;

Tensor quantizeConstant(const Tensor& tensor, const std::vector<QuantizeOp>& channels, int axis) {
  Tensor quantized(DType::Int8, tensor.dims);
  const std::span<const float> values = tensor.values<float>();
  const std::span<int8_t> levels = quantized.mutableValues<int8_t>();
  const size_t run = tensor.dims.product(axis + 1, tensor.dims.rank());
  for (size_t first = 0, channel = 0; first < values.size(); first += run, ++channel) {
    const QuantizeOp& quantize = channels[channel % channels.size()];
    for (size_t i = first; i < first + run; ++i) levels[i] = quantize.apply(values[i]);
  }
  return quantized;
}

class Inserter {
 public:
  Inserter(Graph& graph, const ObserverGroups& groups) : graph_(graph), groups_(groups) {}

  Status run() {
    for (GroupId group = 0; group < groups_.size(); ++group) {
      chosen_.push_back(Q8C_TRY(groups_.choose(group)));
    }
    const std::vector<Node*> nodes = graph_.snapshot();
    for (Node* node : nodes) {
      for (unsigned index = 0; index < node->operands().size(); ++index) {
        Node* value = node->operand(index);
        // Every reader of a quantized result sees the rounded values, float readers too.
        for (const auto& group : {groups_.ofResult(*value), groups_.ofOperand(*node, index)}) {
          if (group) node->setOperand(index, Q8C_TRY(rounded(*value, *group, *node, index)));
        }
      }
    }
    for (Node* node : nodes) {
      if (node->constant() && node->uses().empty()) graph_.erase(node);
    }
    return {};
  }

 private:
  /// The dequantize that gives `value` as `group` rounds it, made before its first reader.
  Result<Node*> rounded(const Node& value, GroupId group, Node& reader, unsigned index) {
    if (Node* known = dequantized_.lookup({&value, group})) return known;
    const std::vector<QuantizeOp>& channels = chosen_[group];
    const int axis = channels.size() > 1 ? *groups_.spec(group).channelAxis : -1;
    const std::string name = value.name() + ".q";
    Node* quantized =
        value.constant()
            ? graph_.addConstant(name, quantizeConstant(*value.constant(), channels, axis), &reader)
            : Q8C_TRY(graph_.addOp(name, channels[0], reader.operand(index), &reader));

    DequantizeOp dequantize{
        .scales = {}, .zeroPoint = channels[0].zeroPoint, .axis = std::max(axis, 0)};
    for (const QuantizeOp& channel : channels) dequantize.scales.push_back(channel.scale);
    Node* result = Q8C_TRY(graph_.addOp(value.name() + ".dq", dequantize, quantized, &reader));
    return dequantized_[{&value, group}] = result;
  }

  Graph& graph_;
  const ObserverGroups& groups_;
  std::vector<std::vector<QuantizeOp>> chosen_;
  llvm::DenseMap<std::pair<const Node*, GroupId>, Node*> dequantized_;
};

}  // namespace

Status insertQdq(Graph& graph, const ObserverGroups& groups) {
  return Inserter(graph, groups).run();
}

}  // namespace q8c
