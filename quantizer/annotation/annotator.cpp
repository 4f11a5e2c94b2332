#include "quantizer/annotation/annotator.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "quantizer/annotation/claims.h"
#include "quantizer/annotation/hazards.h"

namespace q8c {
namespace {

/// How a node takes part in the int8 program.
enum class Role : uint8_t {
  None,
  /// Reads int8 operands and computes: a product, a sum, an average.
  Arithmetic,
  /// A product that quantizes its float operands in each call.
  Dynamic,
  /// A clamp that the arithmetic before it applies, with no rounding in between.
  Activation,
  /// Part of a function of one int8 tensor, which needs no rounding inside.
  Table,
  /// Gathers rows of a constant that has a scale for each.
  Embedding,
  /// Moves int8 values, so its operands and result share their parameters.
  Movement,
  /// One of the user's quantizers gave it specs.
  Claimed,
};

/// The form in which the ops after a value, elementwise ones and movement aside, take it.
enum class Demand : uint8_t { None, Float, Int8 };

/// Such an op is worth quantizing its operands for; the others only follow their neighbours.
bool startsInt8(const Node& node) {
  const auto* binary = node.as<BinaryOp>();
  if (binary) return hasQ8Form(binary->fn);
  return isProduct(node) || node.is<MaxPoolOp, AvgPoolOp, AdaptiveAvgPoolOp>();
}

class Annotator {
 public:
  Annotator(const Graph& graph, const QuantizerContext& context)
      : context_(context), target_(context.target), hazards_(graph, context.statistics) {}

  Annotations run(Graph& graph) {
    std::vector<Node*> nodes = graph.snapshot();
    std::erase_if(nodes, [](const Node* node) { return !computesInFloat(*node); });
    for (const Node* node : llvm::reverse(nodes)) traceDemand(*node);
    for (Node* node : nodes) followOperands(*node);
    for (Node* node : llvm::reverse(nodes)) followUsers(*node);
    for (const Node* node : llvm::reverse(nodes)) traceSymmetry(*node);
    for (const Node* node : llvm::reverse(nodes)) traceExtremes(*node);
    Annotations annotations = context_.claims;
    for (Node* node : nodes) {
      if (roleOf(*node) == Role::None) continue;
      node->staysFloat = false;
      node->floatReason.clear();
      if (roleOf(*node) != Role::Claimed) annotations.add(*node, annotationOf(*node));
    }
    for (const Node& node : graph) {
      const bool isInput = node.kind() == Node::Kind::Input;
      if (!context_.settings.isInt8Port(node)) continue;
      annotations.add(node, isInput ? Annotation{.result = specOfReader(node)}
                                    : Annotation{.operands = {specOfPort(*node.operand(0))}});
    }
    return annotations;
  }

 private:
  [[nodiscard]] Role roleOf(const Node& node) const { return roles_.lookup(&node); }

  /// Null unless one of the user's quantizers has the node quantized.
  [[nodiscard]] const Annotation* claimOf(const Node& node) const {
    const Annotation* claim = context_.claims.of(node);
    return claim && !claim->staysFloat ? claim : nullptr;
  }

  [[nodiscard]] bool isKeptInFloat(const Node& node) const {
    return context_.settings.isExcluded(node) || (context_.claims.of(node) && !claimOf(node));
  }

  /// The site whose parameters the user's quantizers have already rounded the value with.
  [[nodiscard]] std::optional<Site> claimedSourceOf(const Node* value) const {
    value = &lookBack(*value, [&](const Node& node) {
      return roleOf(node) == Role::Movement && dataOperands(node).size() == 1;
    });
    const Annotation* claim = claimOf(*value);
    return claim && isStatic(claim->result) ? std::optional(Site{value}) : std::nullopt;
  }

  /// Whether an int8 op makes the value, reshapes aside.
  [[nodiscard]] bool comesFromInt8(const Node* value) const {
    value =
        &lookBack(*value, [&](const Node& node) { return node.is<ReshapeOp>() && !claimOf(node); });
    if (claimOf(*value)) return isStatic(claimOf(*value)->result);
    return roleOf(*value) != Role::None && roleOf(*value) != Role::Dynamic &&
           roleOf(*value) != Role::Embedding;
  }

  /// Whether it rounds for itself, or the recipe or equalizing keeps it in float.
  [[nodiscard]] bool needsExactOperands(const Node& node) const {
    return context_.isDynamic(node) || isKeptInFloat(node) ||
           context_.balancingOps.contains(node.name());
  }

  [[nodiscard]] bool readsFloat(const Node& node) const {
    return needsExactOperands(node) || target_.whyNotInt8(node);
  }

  void traceDemand(const Node& node) {
    const bool passesOn = (isElementwise(node) || onlyMovesData(node)) && !node.is<MaxPoolOp>();
    const Demand demand = claimOf(node)      ? Demand::Int8
                          : readsFloat(node) ? Demand::Float
                          : passesOn         ? demands_.lookup(&node)
                                             : Demand::Int8;
    for (const Node* operand : node.operands())
      demands_[operand] = std::max(demands_[operand], demand);
  }

  [[nodiscard]] bool hasExactReader(const Node& value) const {
    return reaches(
        value, [&](const Node& user) { return onlyMovesData(user) && roleOf(user) == Role::None; },
        [&](const Node& user) { return user.op() && needsExactOperands(user); });
  }

  /// Whether the node only moves data on its way to an op that the recipe keeps in float.
  [[nodiscard]] bool movesToExcluded(const Node& node) const {
    const auto moves = [](const Node& each) { return onlyMovesData(each); };
    return moves(node) &&
           reaches(node, moves, [&](const Node& user) { return user.op() && isKeptInFloat(user); });
  }

  /// Why an op that could run in int8 is better off in float, if it is.
  [[nodiscard]] std::optional<std::string> whyNotWorthInt8(const Node& node) const {
    const Settings& settings = context_.settings.of(node);
    if (!context_.isCalibrated())
      return "it needs a scale from typical inputs; give calibration data";
    if (settings.mode == Mode::Dynamic) {
      return isProduct(node)
                 ? "the back end cannot quantize this product dynamically; use the mode auto or "
                   "static"
                 : "dynamic quantization covers only products; use the mode auto or static";
    }
    const bool isElemental =
        !isProduct(node) && !node.is<MaxPoolOp, AvgPoolOp, AdaptiveAvgPoolOp>();
    const bool feedsFloat =
        isElemental && settings.mode == Mode::Auto && demands_.lookup(&node) == Demand::Float;
    if (feedsFloat || movesToExcluded(node) ||
        ((!startsInt8(node) || soleArgument(node)) && !followsInt8(node))) {
      return "it lies between float ops, where int8 would add error and save no time; nothing to "
             "change";
    }
    return std::nullopt;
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
    const Annotation* claim = claimOf(producer);
    return (roleOf(producer) == Role::Arithmetic || roleOf(producer) == Role::Dynamic ||
            (claim && !isStatic(claim->result))) &&
           producer.soleUser() && target_.fusesClamp(producer);
  }

  void followOperands(Node& node) {
    if (claimOf(node)) {
      roles_[&node] = Role::Claimed;
    } else if (const Annotation* claim = context_.claims.of(node)) {
      node.keepInFloat(claim->floatReason);
    } else if (context_.settings.isExcluded(node)) {
      node.keepInFloat(std::string(kExcludedReason));
    } else if (context_.balancingOps.contains(node.name())) {
      node.keepInFloat("it evens out channels before they are rounded; nothing to change");
    } else if (std::optional<std::string> reason = target_.whyNotInt8(node)) {
      node.keepInFloat(std::move(*reason));
    } else if (isFusedActivation(node)) {
      roles_[&node] = Role::Activation;
    } else if (std::optional<std::string> hazard = hazards_.whyNotInt8(node)) {
      node.keepInFloat(std::move(*hazard));
    } else if (isEmbedding(node) && node.operand(0)->constant()) {
      roles_[&node] = Role::Embedding;
    } else if (context_.isDynamic(node)) {
      roles_[&node] = Role::Dynamic;
    } else if (std::optional<std::string> drawback = whyNotWorthInt8(node)) {
      node.keepInFloat(std::move(*drawback));
    } else if (onlyMovesData(node)) {
      roles_[&node] = Role::Movement;
    } else if (!target_.hasTables() && node.is<UnaryOp, ClampOp>()) {
      node.keepInFloat(fmt::format(
          "the {} back end has int8 clamps only as part of the op before; nothing to change",
          target_.name()));
    } else if (const Node* argument = target_.hasTables() ? soleArgument(node) : nullptr) {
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
      case Role::Dynamic:
        return use.index == 1 && operand.constant();
      case Role::Table:
        return &operand == tableArguments_.lookup(use.user);
      case Role::Embedding:
      case Role::Movement:
        return isFloat(operand.dtype());
      case Role::Claimed:
        return use.index < claimOf(*use.user)->operands.size() &&
               isStatic(claimOf(*use.user)->operands[use.index]);
      default:
        return false;
    }
  }

  [[nodiscard]] bool hasInt8Reader(const Node& node) const {
    return llvm::any_of(node.uses(), [&](Use use) { return readsInt8(use); });
  }

  void followUsers(const Node& node) {
    if (context_.claims.of(node)) return;
    if (node.is<ReshapeOp>() && !hasInt8Reader(node)) {
      // A reshape is free in float too, and is no reason to round.
      roles_.erase(&node);
    } else if (roleOf(node) == Role::None && onlyMovesData(node) && !readsFloat(node) &&
               !hazards_.whyNotInt8(node) &&
               llvm::all_of(node.uses(), [&](Use use) { return readsInt8(use); })) {
      // Quantizing first moves a quarter of the bytes.
      roles_[&node] = Role::Movement;
    }
  }

  /// Values that only move on their way to such an operand are symmetric from the start, which
  /// saves a second rounding.
  void traceSymmetry(const Node& node) {
    if (roleOf(node) == Role::Movement && symmetric_.contains(&node)) {
      symmetric_.insert(node.operands().begin(), node.operands().end());
    } else if (roleOf(node) != Role::None && isProduct(node) &&
               target_.weightLimits(node).needsSymmetry) {
      symmetric_.insert(node.operand(1));
    }
  }

  /// In attention, the rare large values are the ones that decide, so clipping costs more than its
  /// squared error says.
  void traceExtremes(const Node& node) {
    if (roleOf(node) == Role::Arithmetic && isProduct(node) &&
        target_.weightLimits(node).keepsExtremes) {
      unclipped_.insert(&node);
      unclipped_.insert(node.operand(0));
      unclipped_.insert(node.operand(1));
    } else if (roleOf(node) == Role::Movement && unclipped_.contains(&node)) {
      unclipped_.insert(node.operands().begin(), node.operands().end());
    }
  }

  [[nodiscard]] QuantSpec activationSpec(const Node& value, const Settings& settings) const {
    QuantSpec spec = settings.activationSpec();
    spec.symmetric = spec.symmetric || symmetric_.contains(&value);
    if (spec.observer == nameOf(ObserverKind::Histogram) && unclipped_.contains(&value))
      spec.observer = nameOf(ObserverKind::MinMax);
    return spec;
  }

  [[nodiscard]] QuantSpec operandSpec(const Node& node, unsigned index) const {
    const Settings& settings = context_.settings.of(node);
    QuantSpec spec = activationSpec(*node.operand(index), settings);
    if (!node.operand(index)->constant() || roleOf(node) == Role::Movement) return spec;
    if (isProduct(node) ? index == 1 : roleOf(node) == Role::Embedding) {
      spec = settings.weightSpec();
      spec.symmetric = spec.symmetric || symmetric_.contains(node.operand(index));
      const bool hasOneScale = isProduct(node) && target_.weightLimits(node).needsOneScale;
      if (settings.granularity == Granularity::PerChannel && !hasOneScale)
        spec.channelAxis = isProduct(node) ? channelAxisOfWeight(node) : 0;
    }
    // Every element of a constant is used in every call, so none is an outlier to clip.
    spec.observer = nameOf(ObserverKind::MinMax);
    return spec;
  }

  [[nodiscard]] DynamicSpec dynamicSpec(const Node& product, unsigned index) const {
    const QuantSpec spec = context_.settings.of(product).activationSpec();
    const auto* matmul = product.as<MatmulOp>();
    if (index == 1)
      return {DynamicQ8<MatmulOp>{.product = {*matmul}, .aEps = spec.eps}.secondRounding()};
    return {{spec.min, spec.max, spec.eps, *target_.dynamicSpan(product), spec.symmetric}};
  }

  /// That of the first int8 reader, so that the value is rounded once.
  [[nodiscard]] Spec specOfReader(const Node& node) const {
    const auto use =
        llvm::find_if(node.uses(), [&](Use candidate) { return readsInt8(candidate); });
    if (use == node.uses().end()) return activationSpec(node, context_.settings.of(node));
    // Other readers would be bound to a range that was not chosen for them.
    if (claimOf(*use->user) && node.soleUser()) return SharedSpec{{use->user, use->index}};
    return activationSpec(node, context_.settings.of(*use->user));
  }

  [[nodiscard]] Spec specOfPort(const Node& value) const {
    const std::optional<Site> source = claimedSourceOf(&value);
    return source ? SharedSpec{*source} : specOfReader(value);
  }

  [[nodiscard]] Spec resultSpec(const Node& node) const {
    const Role role = roleOf(node);
    if (role == Role::Movement) return SharedSpec{{&node, 0}};
    const Node* user = node.soleUser();
    if (user && roleOf(*user) == Role::Activation) return {};
    // Each reader of a table gets a table of its own, already quantized for it.
    const bool isRead = role != Role::Table && hasInt8Reader(node) &&
                        !hazards_.mustStayExact(node) && !hasExactReader(node);
    const bool isAsked = context_.settings.of(node).roundResults && role != Role::Embedding &&
                         context_.isCalibrated() && !hazards_.mustStayExact(node) &&
                         !hasExactReader(node);
    const Node& writer = role == Role::Activation ? *node.operand(0) : node;
    const bool writesFloat = roleOf(writer) == Role::Dynamic || target_.writesFloat(writer);
    return isRead || isAsked || !writesFloat ? specOfReader(node) : Spec();
  }

  [[nodiscard]] Annotation annotationOf(Node& node) const {
    Annotation annotation{.result = resultSpec(node)};
    for (unsigned index = 0; index < node.operands().size(); ++index) {
      Spec& spec = annotation.operands.emplace_back();
      if (!readsInt8({&node, index})) {
        if (roleOf(node) == Role::Dynamic && index < 2) spec = dynamicSpec(node, index);
        continue;
      }
      const Node& operand = *node.operand(index);
      const bool joins = roleOf(node) == Role::Movement && dataOperands(node).size() > 1;
      const std::optional<Site> source = claimedSourceOf(&operand);
      if (joins && index > 0) {
        spec = SharedSpec{{&node, 0}};
      } else if (source && !joins && !symmetric_.contains(&operand)) {
        spec = SharedSpec{*source};
      } else {
        spec = operandSpec(node, index);
      }
    }
    return annotation;
  }

  const QuantizerContext& context_;
  const Target& target_;
  Hazards hazards_;
  llvm::DenseMap<const Node*, Demand> demands_;
  llvm::DenseMap<const Node*, Role> roles_;
  llvm::DenseMap<const Node*, const Node*> tableArguments_;
  llvm::DenseSet<const Node*> symmetric_;
  llvm::DenseSet<const Node*> unclipped_;
};

}  // namespace

Annotations annotate(Graph& graph, const QuantizerContext& context) {
  return Annotator(graph, context).run(graph);
}

}  // namespace q8c
