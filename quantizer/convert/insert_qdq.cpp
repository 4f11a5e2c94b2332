#include "quantizer/convert/insert_qdq.h"

#include <cmath>

#include "ir/op_traits.h"
#include "quantizer/annotation/claims.h"
#include "quantizer/convert/parameters.h"
#include "quantizer/methods/bias_correction.h"

namespace q8c {
namespace {

using GroupId = ObserverGroups::GroupId;

/// Rounds to levels that int8 cannot hold, and gives what they stand for.
Tensor roundInFloat(const Tensor& tensor, const Parameters& parameters) {
  Tensor result = Tensor::copyOf(tensor);
  const std::span<float> values = result.mutableValues<float>();
  const size_t run = tensor.dims.product(parameters.axis + 1, tensor.dims.rank());
  for (size_t i = 0; i < values.size(); ++i) {
    const QuantizeOp& op = parameters.channels[i / run % parameters.channels.size()];
    const double level = std::clamp<double>(std::nearbyint(values[i] * (1 / op.scale)),
                                            static_cast<double>(op.min - op.zeroPoint),
                                            static_cast<double>(op.max - op.zeroPoint));
    values[i] = static_cast<float>(level * op.scale);
  }
  return result;
}

Tensor roundToInt16(const Tensor& tensor, const QuantizeOp& op) {
  Tensor levels(DType::Int16, tensor.dims);
  llvm::transform(tensor.values<float>(), levels.mutableValues<int16_t>().begin(),
                  [&](float x) { return op.levelOf(x); });
  return levels;
}

class Inserter {
 public:
  Inserter(Graph& graph, const Annotations& annotations, const ObserverGroups& groups,
           QuantizerContext& context, SharedWeights& shared)
      : graph_(graph),
        annotations_(annotations),
        groups_(groups),
        context_(context),
        shared_(shared) {}

  Status run() {
    chosen_ = Q8C_TRY(chooseParameters(groups_, context_));
    for (const Node& node : graph_) makeRoomForBias(node);
    for (GroupId group = 0; group < groups_.size(); ++group) {
      if (isObserved(group)) roundConstants(group);
    }
    // Rounding may have widened the scales that these derive from.
    Q8C_TRY(deriveParameters(groups_, chosen_));
    for (GroupId group = 0; group < groups_.size(); ++group) {
      if (!isObserved(group) && hasLevels(group)) roundConstants(group);
    }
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
  [[nodiscard]] bool isObserved(GroupId group) const {
    return std::holds_alternative<QuantSpec>(*groups_[group].spec);
  }

  /// Otherwise it is a constant such as a bias, which is rounded but stays float.
  [[nodiscard]] bool hasLevels(GroupId group) const {
    return fitsInt8(chosen_[group].channels[0].min, chosen_[group].channels[0].max) ||
           isObserved(group) || llvm::any_of(groups_[group].values, [](const Node* value) {
             return !value->constant();
           });
  }

  /// Widens the scales of tiny weights until the bias fits in int32. Beside such a bias, they
  /// hardly matter.
  void makeRoomForBias(const Node& product) {
    // Half of int32 is left for the sum and for corrections.
    constexpr float kLargestBias = 0x1p30F;
    if (!isProduct(product) || product.operands().size() < 3) return;
    const std::optional<GroupId> first = groups_.ofOperand(product, 0);
    const std::optional<GroupId> second = groups_.ofOperand(product, 1);
    if (!first || !second || !isObserved(*second) || !product.operand(1)->constant() ||
        !product.operand(2)->constant() || !context_.target.weightLimits(product).hasIntegerBias)
      return;
    const std::span<const float> bias = product.operand(2)->constant()->values<float>();
    std::vector<QuantizeOp>& channels = chosen_[*second].channels;
    for (size_t i = 0; i < bias.size(); ++i) {
      const float least = std::abs(bias[i]) / chosen_[*first].channels[0].scale / kLargestBias;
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
    return group ? histogram.errorOf(chosen_[*group].channels[0])
                 : dynamicErrorOf(seen->spanWidths, histogram);
  }

  /// Rounds for the products if there are any, or as another function has done already.
  RoundedConstant roundOnce(const Tensor& constant, const Parameters& chosen,
                            llvm::ArrayRef<Node*> products) {
    SharedWeights::Weight* shared = shared_.find(constant.data);
    const auto isSame = [&](const SharedWeights::Rounding& earlier) {
      return earlier.dims == constant.dims && earlier.axis == chosen.axis &&
             earlier.wanted == chosen.channels;
    };
    if (shared) {
      const auto earlier = llvm::find_if(shared->roundings, isSame);
      if (earlier != shared->roundings.end())
        return {earlier->levels, earlier->channels, earlier->method};
    }
    RoundedConstant rounded = !products.empty() && (!shared || shared->isOnlyWeight)
                                  ? roundWeight({products.data(), products.size()}, chosen.channels,
                                                activationErrorOf(*products[0]), context_)
                                  : roundToNearest(constant, chosen.channels, chosen.axis);
    if (shared) {
      shared->roundings.push_back({constant.dims, chosen.axis, chosen.channels, rounded.levels,
                                   rounded.channels, rounded.method});
    }
    return rounded;
  }

  void roundConstants(GroupId group) {
    Parameters& chosen = chosen_[group];
    for (const Node* value : groups_[group].values) {
      if (!value->constant()) continue;
      if (chosen.channels[0].dtype() == DType::Int16) {
        levels_[{value, group}] = roundToInt16(*value->constant(), chosen.channels[0]);
        continue;
      }
      std::vector<Node*> products;
      bool isOnlyWeight = groups_[group].values.size() == 1 && isObserved(group);
      for (const auto& [user, index] : value->uses()) {
        if (groups_.ofOperand(*user, index) != group) continue;
        const bool isWeight = index == 1 && hasWeightMatrix(*user);
        if (isWeight) products.push_back(user);
        // Making up for errors helps only readers that sum the same weights.
        isOnlyWeight = isOnlyWeight && isWeight &&
                       (chosen.axis < 0 || chosen.axis == channelAxisOfWeight(*user)) &&
                       WeightMatrix(*user).sumsLike(WeightMatrix(*products[0]));
      }
      const RoundedConstant rounded =
          roundOnce(*value->constant(), chosen, isOnlyWeight ? products : std::vector<Node*>());
      levels_[{value, group}] = rounded.levels;
      chosen.channels = rounded.channels;
      for (Node* product : products) {
        const RowSample* rows = context_.statistics.rowsOf(*product);
        AppliedMethods& applied = context_.applied[product->name()];
        applied.rounding = rounded.method;
        applied.correctedBias =
            rows && context_.settings.of(*product).correctBias && !context_.claims.of(*product);
        if (applied.correctedBias)
          biasTerms_.emplace_back(product, meanErrorOf(WeightMatrix(*product), rounded, *rows));
      }
    }
  }

  Status roundOperand(Node& node, unsigned index) {
    Node* value = node.operand(index);
    if (node.kind() == Node::Kind::Update && index == 0) return {};
    // Every reader of a quantized result sees the rounded values, unless the recipe overrules that.
    const bool isSpared =
        context_.claims.of(*value) && node.op() && context_.settings.isExcluded(node);
    for (const auto& group :
         {isSpared ? std::nullopt : groups_.ofResult(*value), groups_.ofOperand(node, index)}) {
      if (group) node.setOperand(index, Q8C_TRY(rounded(*value, *group, node, index)));
    }
    const Annotation* annotation = annotations_.of(node);
    if (!annotation || index >= annotation->operands.size() || annotation->staysFloat) return {};
    if (const auto* dynamic = std::get_if<DynamicSpec>(&annotation->operands[index])) {
      node.setOperand(index, Q8C_TRY(graph_.addOp(value->name() + ".round", dynamic->rounding,
                                                  node.operand(index), &node)));
    }
    return {};
  }

  /// The dequantize that gives `value` as `group` rounds it, made before its first reader.
  Result<Node*> rounded(const Node& value, GroupId group, Node& reader, unsigned index) {
    if (Node* known = dequantized_.lookup({&value, group})) return known;
    const auto& [channels, axis] = chosen_[group];
    const std::string name = value.name() + ".q";
    if (!hasLevels(group)) {
      return dequantized_[{&value, group}] =
                 graph_.addConstant(name, roundInFloat(*value.constant(), chosen_[group]), &reader);
    }
    Node* quantized =
        value.constant() ? graph_.addConstant(name, levels_[{&value, group}], &reader)
                         : Q8C_TRY(graph_.addOp(name, channels[0], reader.operand(index), &reader));

    DequantizeOp dequantize{
        .scales = {}, .zeroPoint = channels[0].zeroPoint, .axis = std::max(axis, 0)};
    for (const QuantizeOp& channel : channels) dequantize.scales.push_back(channel.scale);
    Node* result = Q8C_TRY(graph_.addOp(value.name() + ".dq", dequantize, quantized, &reader));
    return dequantized_[{&value, group}] = result;
  }

  Graph& graph_;
  const Annotations& annotations_;
  const ObserverGroups& groups_;
  QuantizerContext& context_;
  SharedWeights& shared_;
  std::vector<Parameters> chosen_;
  std::map<std::pair<const Node*, GroupId>, Tensor> levels_;
  std::vector<std::pair<Node*, std::vector<double>>> biasTerms_;
  llvm::DenseMap<std::pair<const Node*, GroupId>, Node*> dequantized_;
};

}  // namespace

Status insertQdq(Graph& graph, const Annotations& annotations, QuantizerContext& context,
                 SharedWeights& shared) {
  return Inserter(graph, annotations, Q8C_TRY(ObserverGroups::create(graph, annotations)), context,
                  shared)
      .run();
}

}  // namespace q8c
