#include "quantizer/annotation/roles.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "q8c/ir/op_kinds.h"
#include "quantizer/annotation/claims.h"

namespace q8c {
namespace {

bool isPool(const Node& node) { return node.is<MaxPoolOp, AvgPoolOp, AdaptiveAvgPoolOp>(); }

/// Such an op is worth quantizing its operands for; the others only follow their neighbours.
bool startsInt8(const Node& node) {
  const auto* binary = node.as<BinaryOp>();
  return binary ? hasQ8Form(binary->fn) : isProduct(node) || isPool(node);
}

/// Whether it combines two tensors that other ops have worked on since the last product. In int8
/// each such step rounds again, and only a product after it would make that worth the time saved.
bool combinesDerivedValues(const Node& node) {
  return node.is<BinaryOp>() &&
         llvm::all_of(node.operands(), [](const Node* x) { return x->op() && !isProduct(*x); });
}

}  // namespace

Roles::Roles(Graph& graph, const QuantizerContext& context)
    : context_(context), target_(context.target), hazards_(graph, context.statistics) {
  std::vector<Node*> nodes = graph.snapshot();
  std::erase_if(nodes, [](const Node* node) { return !computesInFloat(*node); });
  for (const Node* node : llvm::reverse(nodes)) traceDemand(*node);
  for (Node* node : nodes) {
    std::variant<Role, std::string> choice = roleOrReason(*node);
    if (const Role* role = std::get_if<Role>(&choice)) {
      if (*role == Role::Table) tableArguments_[node] = soleArgument(*node);
      roles_[node] = *role;
    } else {
      node->keepInFloat(std::get<std::string>(std::move(choice)));
    }
  }
  for (Node* node : llvm::reverse(nodes)) {
    followUsers(*node);
    if (of(*node) == Role::None) continue;
    node->staysFloat = false;
    node->floatReason.clear();
  }
}

const Annotation* Roles::claimOf(const Node& node) const {
  const Annotation* claim = context_.claims.of(node);
  return claim && !claim->staysFloat ? claim : nullptr;
}

bool Roles::isKeptInFloat(const Node& node) const {
  return context_.settings.isExcluded(node) || (context_.claims.of(node) && !claimOf(node));
}

/// Whether a quantized op makes the value, reshapes aside.
bool Roles::comesFromLevels(const Node* value) const {
  value =
      &lookBack(*value, [&](const Node& node) { return node.is<ReshapeOp>() && !claimOf(node); });
  if (claimOf(*value)) return isStatic(claimOf(*value)->result);
  return !llvm::is_contained(
      std::array{Role::None, Role::Dynamic, Role::Embedding, Role::Blocks, Role::CacheWrite},
      of(*value));
}

/// Whether it rounds for itself, or the recipe or equalizing keeps it in float. A back end that can
/// write float does so between 16-bit ops.
bool Roles::needsExactOperands(const Node& node) const {
  const bool roundsAlone = context_.settings.of(node).isWide() && target_.writesFloat(node);
  return context_.isDynamic(node) || context_.isSetApart(node) || roundsAlone ||
         isKeptInFloat(node) || context_.balancingOps.contains(node.name());
}

bool Roles::readsFloat(const Node& node) const {
  return needsExactOperands(node) || whyForbidden(node);
}

void Roles::traceDemand(const Node& node) {
  const bool passesOn = (isElementwise(node) || onlyMovesData(node)) && !node.is<MaxPoolOp>();
  if (context_.settings.of(node).mode == Mode::Auto && combinesDerivedValues(node) &&
      llvm::none_of(node.operands(), [&](const Node* x) { return claimOf(*x); }))
    demands_[&node] = std::max(demands_[&node], Demand::Float);
  const Demand demand = claimOf(node)      ? Demand::Levels
                        : readsFloat(node) ? Demand::Float
                        : passesOn         ? demands_.lookup(&node)
                                           : Demand::Levels;
  for (const Node* operand : node.operands())
    demands_[operand] = std::max(demands_[operand], demand);
}

bool Roles::hasExactReader(const Node& value) const {
  return reaches(
      value, [&](const Node& user) { return onlyMovesData(user) && of(user) == Role::None; },
      [&](const Node& user) { return user.op() && needsExactOperands(user); });
}

/// The one tensor of which an elementwise node is a function, or null.
const Node* Roles::soleArgument(const Node& node) const {
  if (!node.is<UnaryOp, BinaryOp, ClampOp>()) return nullptr;
  const Node* argument = nullptr;
  for (const Node* operand : node.operands()) {
    if (scalarValue(*operand)) continue;
    const Node* source = of(*operand) == Role::Table ? tableArguments_.lookup(operand) : operand;
    if (argument && source != argument) return nullptr;
    argument = source;
  }
  return argument;
}

bool Roles::isFusedActivation(const Node& node) const {
  if (!node.is<ClampOp>()) return false;
  const Node& producer = *node.operand(0);
  const Annotation* claim = claimOf(producer);
  return (of(producer) == Role::Arithmetic || of(producer) == Role::Dynamic ||
          (claim && !isStatic(claim->result))) &&
         producer.soleUser() && target_.fusesClamp(producer);
}

/// What the user or the back end says against it.
Roles::Reason Roles::whyForbidden(const Node& node) const {
  if (const Annotation* claim = context_.claims.of(node)) return claim->floatReason;
  if (context_.settings.isExcluded(node)) return context_.settings.whyExcluded(node);
  if (context_.balancingOps.contains(node.name()))
    return "it evens out channels where they are rounded; nothing to change";
  if (context_.cacheReaders.contains(node.name()))
    return "it is attention on a cache, which takes its time reading the filled positions; nothing "
           "to change";
  return target_.whyNotInt8(node);
}

Roles::Reason Roles::whyNoStaticScale(const Node& node) const {
  const Settings& settings = context_.settings.of(node);
  if (!context_.isCalibrated())
    return "it needs a scale from typical inputs; compile with `calibration`";
  if (settings.mode == Mode::Dynamic) {
    return isProduct(node) ? "the back end cannot quantize this product dynamically; compile with "
                             "`mode=auto`, and no rule for another mode"
                           : "dynamic quantization covers only products; compile with `mode=auto`, "
                             "and no rule for another mode";
  }
  if (settings.isWide() && !target_.hasInt16(node))
    return fmt::format("the {} back end does it sooner in float than in 16 bits; nothing to change",
                       target_.name());
  if (context_.meetsWhatNeverRan(node))
    return "it never ran in calibration, as in a branch that was not taken; add samples that reach "
           "it";
  if (settings.mode == Mode::Auto && context_.readsUnseen(node))
    return "its operand never varied in calibration; add samples that vary it";
  return std::nullopt;
}

Roles::Reason Roles::whyNotWorthwhile(const Node& node) const {
  const auto moves = [](const Node& each) { return onlyMovesData(each); };
  const bool feedsFloat = !isProduct(node) && !isPool(node) &&
                          context_.settings.of(node).mode == Mode::Auto &&
                          demands_.lookup(&node) == Demand::Float;
  const bool movesToFloat = moves(node) && reaches(node, moves, [&](const Node& user) {
                              return user.op() && isKeptInFloat(user);
                            });
  const bool wouldStart =
      llvm::none_of(dataOperands(node), [&](const Node* x) { return comesFromLevels(x); });
  if (feedsFloat || movesToFloat || (wouldStart && (!startsInt8(node) || soleArgument(node))))
    return "it lies between float ops, where int8 would add error and save no time; nothing to "
           "change";
  if (!target_.hasTables() && node.is<UnaryOp, ClampOp>()) {
    return fmt::format(
        "the {} back end has int8 clamps only as part of the op before; nothing to change",
        target_.name());
  }
  return std::nullopt;
}

std::variant<Role, std::string> Roles::roleOrReason(const Node& node) const {
  if (claimOf(node)) return Role::Claimed;
  if (context_.cacheWrites.contains(node.name())) return Role::CacheWrite;
  if (Reason reason = whyForbidden(node)) return *reason;
  if (isFusedActivation(node)) return Role::Activation;
  if (Reason reason = hazards_.whyNotInt8(node)) return *reason;
  if (context_.blockBits.count(node.name()) > 0) return Role::Blocks;
  if (isEmbedding(node) && node.operand(0)->constant()) return Role::Embedding;
  if (context_.isDynamic(node)) return Role::Dynamic;
  if (Reason reason = whyNoStaticScale(node)) return *reason;
  if (Reason reason = whyNotWorthwhile(node)) return *reason;
  if (onlyMovesData(node)) return Role::Movement;
  return target_.hasTables() && soleArgument(node) ? Role::Table : Role::Arithmetic;
}

bool Roles::readsLevels(const Node& node, unsigned index) const {
  const Node& operand = *node.operand(index);
  switch (of(node)) {
    case Role::Arithmetic:
      return index < 2;  // The third is a bias.
    case Role::Dynamic:
      return index == 1 && operand.constant();
    case Role::Table:
      return &operand == tableArguments_.lookup(&node);
    case Role::Embedding:
    case Role::Movement:
      return isFloat(operand.dtype());
    case Role::Claimed:
      return index < claimOf(node)->operands.size() && isStatic(claimOf(node)->operands[index]);
    default:
      return false;
  }
}

bool Roles::hasLevelReader(const Node& node) const {
  return llvm::any_of(node.uses(), [&](Use use) { return readsLevels(*use.user, use.index); });
}

bool Roles::writesLevels(const Node& node) const {
  const Node* user = node.soleUser();
  if (user && of(*user) == Role::Activation) return false;
  const Node& writer = of(node) == Role::Activation ? *node.operand(0) : node;
  if (of(writer) != Role::Dynamic && !target_.writesFloat(writer)) return true;
  if (hazards_.mustStayExact(node) || hasExactReader(node) || context_.neverRan(node)) return false;
  // Each reader of a table gets a table of its own, already quantized for it.
  const bool isRead = of(node) != Role::Table && hasLevelReader(node);
  return isRead || (context_.settings.of(node).roundResults && of(node) != Role::Embedding &&
                    context_.isCalibrated());
}

void Roles::followUsers(const Node& node) {
  if (context_.claims.of(node)) return;
  if (node.is<ReshapeOp>() && !hasLevelReader(node)) {
    // A reshape is free in float too, and is no reason to round.
    roles_.erase(&node);
    return;
  }
  const auto readsNarrow = [&](Use use) {
    return readsLevels(*use.user, use.index) &&
           (!context_.settings.of(*use.user).isWide() || target_.hasInt16(node));
  };
  // Quantizing first moves a quarter of the bytes.
  if (of(node) == Role::None && onlyMovesData(node) && !readsFloat(node) &&
      !hazards_.whyNotInt8(node) && !context_.meetsWhatNeverRan(node) &&
      llvm::all_of(node.uses(), readsNarrow))
    roles_[&node] = Role::Movement;
}

}  // namespace q8c
