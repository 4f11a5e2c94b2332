#include "quantizer/annotator.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "quantizer/hazards.h"

namespace q8c {
namespace {

/// How a node takes part in the int8 program.
enum class Role : uint8_t {
  None,
  /// Reads int8 operands and computes: a product, a sum, an average.
  Arithmetic,
  /// A clamp that the arithmetic before it applies, with no rounding in between.
  Activation,
  /// Part of a function of one int8 tensor, which needs no rounding inside.
  Table,
  /// Gathers rows of a constant that has a scale for each.
  Embedding,
  /// Moves int8 values, so its operands and result share their parameters.
  Movement,
};

/// Such an op is worth quantizing its operands for; the others only follow their neighbours.
bool startsInt8(const Node& node) {
  const auto* binary = node.as<BinaryOp>();
  if (binary) return hasQ8Form(binary->fn);
  return isProduct(node) || node.is<MaxPoolOp, AvgPoolOp, AdaptiveAvgPoolOp>();
}

class Annotator {
 public:
  Annotator(const Target& target, const QuantizationConfig& config, const Hazards& hazards)
      : target_(target), config_(config), hazards_(hazards) {}

  Annotations run(Graph& graph) {
    std::vector<Node*> nodes = graph.snapshot();
    std::erase_if(nodes, [](const Node* node) { return !computesInFloat(*node); });
    for (Node* node : nodes) followOperands(*node);
    for (Node* node : llvm::reverse(nodes)) followUsers(*node);
    Annotations annotations;
    for (Node* node : nodes) {
      if (roleOf(*node) == Role::None) continue;
      node->floatReason.clear();
      annotations[node] = annotationOf(*node);
    }
    return annotations;
  }

 private:
  [[nodiscard]] Role roleOf(const Node& node) const { return roles_.lookup(&node); }

  /// Whether an int8 op makes the value, reshapes aside.
  [[nodiscard]] bool comesFromInt8(const Node* value) const {
    while (value->is<ReshapeOp>()) value = value->operand(0);
    return roleOf(*value) != Role::None;
  }

  [[nodiscard]] bool followsInt8(const Node& node) const {
    return llvm::any_of(dataOperands(node), [&](const Node* x) { return comesFromInt8(x); });
  }

  /// The one tensor of which an elementwise node is a function, or null.
  [[nodiscard]] const Node* soleArgument(const Node& node) const {
    if (!node.is<UnaryOp, BinaryOp, ClampOp>()) return nullptr;
    const Node* argument = nullptr;
    for (const Node* operand : node.operands()) {
      if (scalarValue(*operand)) continue;
      const Node* source =
          roleOf(*operand) == Role::Table ? tableArguments_.lookup(operand) : operand;
      if (argument && source != argument) return nullptr;
      argument = source;
    }
    return argument;
  }

  [[nodiscard]] bool isFusedActivation(const Node& node) const {
    if (!node.is<ClampOp>()) return false;
    const Node& producer = *node.operand(0);
    return roleOf(producer) == Role::Arithmetic && producer.soleUser() &&
           target_.fusesClamp(producer);
  }

  void followOperands(Node& node) {
    if (std::optional<std::string> reason = target_.whyNotInt8(node)) {
      node.floatReason = std::move(*reason);
    } else if (isFusedActivation(node)) {
      roles_[&node] = Role::Activation;
    } else if (std::optional<std::string> hazard = hazards_.whyNotInt8(node)) {
      node.floatReason = std::move(*hazard);
    } else if (isEmbedding(node) && node.operand(0)->constant()) {
      roles_[&node] = Role::Embedding;
    } else if ((!startsInt8(node) || soleArgument(node)) && !followsInt8(node)) {
      node.floatReason =
          "it lies between float ops, where int8 would add error and save no time; nothing to "
          "change";
    } else if (onlyMovesData(node)) {
      roles_[&node] = Role::Movement;
    } else if (const Node* argument = soleArgument(node)) {
      roles_[&node] = Role::Table;
      tableArguments_[&node] = argument;
    } else {
      roles_[&node] = Role::Arithmetic;
    }
  }

  [[nodiscard]] bool readsInt8(Use use) const {
    const Node& operand = *use.user->operand(use.index);
    switch (roleOf(*use.user)) {
      case Role::Arithmetic:
        return use.index < 2;  // The third is a bias.
      case Role::Table:
        return &operand == tableArguments_.lookup(use.user);
      case Role::Embedding:
      case Role::Movement:
        return isFloat(operand.dtype());
      default:
        return false;
    }
  }

  [[nodiscard]] bool hasInt8Reader(const Node& node) const {
    return llvm::any_of(node.uses(), [&](Use use) { return readsInt8(use); });
  }

  void followUsers(const Node& node) {
    if (node.is<ReshapeOp>() && !hasInt8Reader(node)) {
      // A reshape is free in float too, and is no reason to round.
      roles_.erase(&node);
    } else if (roleOf(node) == Role::None && onlyMovesData(node) && !target_.whyNotInt8(node) &&
               !hazards_.whyNotInt8(node) &&
               llvm::all_of(node.uses(), [&](Use use) { return readsInt8(use); })) {
      // Quantizing first moves a quarter of the bytes.
      roles_[&node] = Role::Movement;
    }
  }

  [[nodiscard]] QuantSpec operandSpec(const Node& node, unsigned index) const {
    if (!node.operand(index)->constant() || roleOf(node) == Role::Movement)
      return config_.activations;
    if (isProduct(node) ? index == 1 : roleOf(node) == Role::Embedding) {
      QuantSpec spec = config_.weights;
      if (config_.perChannelWeights)
        spec.channelAxis = isProduct(node) ? channelAxisOfWeight(node) : 0;
      return spec;
    }
    // Every element of a constant is used in every call, so none is an outlier to clip.
    QuantSpec spec = config_.activations;
    spec.observer = ObserverKind::MinMax;
    return spec;
  }

  [[nodiscard]] Spec resultSpec(const Node& node) const {
    const Role role = roleOf(node);
    if (role == Role::Movement) return SharedSpec{};
    const Node* user = node.soleUser();
    if (user && roleOf(*user) == Role::Activation) return {};
    // Each reader of a table gets a table of its own, already quantized for it.
    const bool isRead = role != Role::Table && hasInt8Reader(node) && !hazards_.mustStayExact(node);
    const Node& writer = role == Role::Activation ? *node.operand(0) : node;
    return isRead || !target_.writesFloat(writer) ? Spec(config_.activations) : Spec();
  }

  [[nodiscard]] Annotation annotationOf(Node& node) const {
    Annotation annotation{.result = resultSpec(node)};
    for (unsigned index = 0; index < node.operands().size(); ++index) {
      Spec& spec = annotation.operands.emplace_back();
      if (!readsInt8({&node, index})) continue;
      const bool shares = roleOf(node) == Role::Movement && index > 0;
      spec = shares ? Spec(SharedSpec{}) : Spec(operandSpec(node, index));
    }
    return annotation;
  }

  const Target& target_;
  const QuantizationConfig& config_;
  const Hazards& hazards_;
  llvm::DenseMap<const Node*, Role> roles_;
  llvm::DenseMap<const Node*, const Node*> tableArguments_;
};

}  // namespace

Annotations annotate(Graph& graph, const Target& target, const QuantizationConfig& config,
                     const Survey& survey) {
  return Annotator(target, config, Hazards(graph, survey)).run(graph);
}

}  // namespace q8c
