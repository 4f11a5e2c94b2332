#include "quantizer/insert_qdq.h"

#include <cmath>

#include "ir/op_traits.h"
#include "quantizer/bias_correction.h"
#include "quantizer/observer_groups.h"

namespace q8c {
namespace {

using GroupId = ObserverGroups::GroupId;

class Inserter {
 public:
  Inserter(Graph& graph, const Annotations& annotations, const QuantizerContext& context)
      : graph_(graph), annotations_(annotations), context_(context), groups_(graph, annotations) {}

  Status run() {
    for (GroupId group = 0; group < groups_.size(); ++group) {
      chosen_.push_back(Q8C_TRY(groups_.choose(group, context_.statistics)));
    }
    for (const Node& node : graph_) makeRoomForBias(node);
    for (GroupId group = 0; group < groups_.size(); ++group) roundConstants(group);
    const std::vector<Node*> nodes = graph_.snapshot();
    for (Node* node : nodes) {
      for (unsigned index = 0; index < node->operands().size(); ++index)
        Q8C_TRY(roundOperand(*node, index));
    }
    for (Node* node : nodes) {
      if (node->constant() && node->uses().empty()) graph_.erase(node);
    }
    for (const auto& [product, terms] : biasTerms_) addToBias(graph_, *product, terms);
    return {};
  }

 private:
  [[nodiscard]] int axisOf(GroupId group) const {
    return chosen_[group].size() > 1 ? *groups_.spec(group).channelAxis : -1;
  }

  /// Widens the scales of tiny weights until the bias fits in int32. Beside such a bias, they
  /// hardly matter.
  void makeRoomForBias(const Node& product) {
    // Half of int32 is left for the sum and for corrections.
    constexpr float kLargestBias = 0x1p30F;
    if (!isProduct(product) || product.operands().size() < 3) return;
    const std::optional<GroupId> first = groups_.ofOperand(product, 0);
    const std::optional<GroupId> second = groups_.ofOperand(product, 1);
    if (!first || !second || !product.operand(1)->constant() || !product.operand(2)->constant() ||
        !context_.target.weightLimits(product).hasIntegerBias)
      return;
    const std::span<const float> bias = product.operand(2)->constant()->values<float>();
    std::vector<QuantizeOp>& channels = chosen_[*second];
    for (size_t i = 0; i < bias.size(); ++i) {
      const float least = std::abs(bias[i]) / chosen_[*first][0].scale / kLargestBias;
      float& scale = channels[i % channels.size()].scale;
      if (std::isfinite(least)) scale = std::max(scale, least);
    }
  }

  /// The mean squared error of a product's first operand.
  [[nodiscard]] double activationErrorOf(const Node& product) const {
    const ValueStatistics* seen = context_.statistics.of(*product.operand(0));
    if (!seen) return 0;
    const Histogram& histogram = context_.statistics.ofElements(*product.operand(0))->histogram;
    const std::optional<GroupId> group = groups_.ofOperand(product, 0);
    return group ? histogram.errorOf(chosen_[*group][0])
                 : dynamicErrorOf(seen->spanWidths, histogram);
  }

  void roundConstants(GroupId group) {
    for (const Node* value : groups_.values(group)) {
      if (!value->constant()) continue;
      std::vector<Node*> products;
      bool isOnlyWeight = groups_.values(group).size() == 1;
      for (const auto& [user, index] : value->uses()) {
        if (groups_.ofOperand(*user, index) != group) continue;
        const bool isWeight = index == 1 && hasWeightMatrix(*user);
        if (isWeight) products.push_back(user);
        // Making up for errors helps only readers that sum the same weights.
        isOnlyWeight =
            isOnlyWeight && isWeight && WeightMatrix(*user).sumsLike(WeightMatrix(*products[0]));
      }
      RoundedConstant& rounded = constants_[{value, group}];
      rounded = isOnlyWeight ? roundWeight({products.data(), products.size()}, chosen_[group],
                                           activationErrorOf(*products[0]), context_)
                             : roundToNearest(*value->constant(), chosen_[group], axisOf(group));
      for (Node* product : products) {
        const RowSample* rows = context_.statistics.rowsOf(*product);
        if (rows && context_.settings.of(*product).correctBias)
          biasTerms_.emplace_back(product, meanErrorOf(WeightMatrix(*product), rounded, *rows));
      }
    }
  }

  Status roundOperand(Node& node, unsigned index) {
    Node* value = node.operand(index);
    // Every reader of a quantized result sees the rounded values, float readers too.
    for (const auto& group : {groups_.ofResult(*value), groups_.ofOperand(node, index)}) {
      if (group) node.setOperand(index, Q8C_TRY(rounded(*value, *group, node, index)));
    }
    const auto annotation = annotations_.find(&node);
    if (annotation == annotations_.end() || index >= annotation->second.operands.size()) return {};
    if (const auto* dynamic = std::get_if<DynamicSpec>(&annotation->second.operands[index])) {
      node.setOperand(index, Q8C_TRY(graph_.addOp(value->name() + ".round", dynamic->rounding,
                                                  node.operand(index), &node)));
    }
    return {};
  }

  /// The dequantize that gives `value` as `group` rounds it, made before its first reader.
  Result<Node*> rounded(const Node& value, GroupId group, Node& reader, unsigned index) {
    if (Node* known = dequantized_.lookup({&value, group})) return known;
    const std::vector<QuantizeOp>& channels =
        value.constant() ? constants_[{&value, group}].channels : chosen_[group];
    const std::string name = value.name() + ".q";
    Node* quantized =
        value.constant() ? graph_.addConstant(name, constants_[{&value, group}].levels, &reader)
                         : Q8C_TRY(graph_.addOp(name, channels[0], reader.operand(index), &reader));

    DequantizeOp dequantize{
        .scales = {}, .zeroPoint = channels[0].zeroPoint, .axis = std::max(axisOf(group), 0)};
    for (const QuantizeOp& channel : channels) dequantize.scales.push_back(channel.scale);
    Node* result = Q8C_TRY(graph_.addOp(value.name() + ".dq", dequantize, quantized, &reader));
    return dequantized_[{&value, group}] = result;
  }

  Graph& graph_;
  const Annotations& annotations_;
  const QuantizerContext& context_;
  ObserverGroups groups_;
  std::vector<std::vector<QuantizeOp>> chosen_;
  std::map<std::pair<const Node*, GroupId>, RoundedConstant> constants_;
  std::vector<std::pair<Node*, std::vector<double>>> biasTerms_;
  llvm::DenseMap<std::pair<const Node*, GroupId>, Node*> dequantized_;
};

}  // namespace

Status insertQdq(Graph& graph, const Annotations& annotations, const QuantizerContext& context) {
  return Inserter(graph, annotations, context).run();
}

}  // namespace q8c
