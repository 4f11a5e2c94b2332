#include "quantizer/annotation/annotator.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "q8c/ir/op_kinds.h"
#include "quantizer/annotation/claims.h"
#include "quantizer/annotation/roles.h"

namespace q8c {
namespace {

/// The specs that the patterns are made of.
class Specs {
 public:
  Specs(const Graph& graph, const Roles& chosen, const QuantizerContext& shared)
      : roles(chosen), context(shared) {
    for (const Node& node : llvm::reverse(graph)) traceLimits(node);
  }

  [[nodiscard]] QuantSpec ofActivation(const Node& value, const Node& reader) const {
    QuantSpec spec = context.settings.of(reader).activationSpec();
    spec.symmetric =
        spec.symmetric || symmetric_.contains(&value) ||
        (context.settings.of(reader).isWide() && context.target.favorsSymmetricInt16());
    // Every element of a constant is used in every call, so none is an outlier to clip.
    const bool isOwn = value.constant() && roles.of(reader) != Role::Movement;
    if (isOwn || (spec.observer == nameOf(ObserverKind::Histogram) && unclipped_.contains(&value)))
      spec.observer = nameOf(ObserverKind::MinMax);
    return spec;
  }

  /// That of the user's quantizers, if they have rounded the value already.
  [[nodiscard]] Spec ofOperand(const Node& node, unsigned index) const {
    const Node& operand = *node.operand(index);
    const std::optional<Site> source = claimedSourceOf(operand);
    if (source && !symmetric_.contains(&operand)) return SharedSpec{*source};
    return ofActivation(operand, node);
  }

  [[nodiscard]] QuantSpec ofWeight(const Node& weight, const Node& reader,
                                   std::optional<int> channelAxis) const {
    const Settings& settings = context.settings.of(reader);
    QuantSpec spec = settings.weightSpec();
    spec.symmetric = spec.symmetric || symmetric_.contains(&weight);
    if (settings.granularity == Granularity::PerChannel) spec.channelAxis = channelAxis;
    return spec;
  }

  /// That of the first quantized reader, so that the value is rounded once.
  [[nodiscard]] Spec forReaders(const Node& value) const {
    const auto* use = llvm::find_if(
        value.uses(), [&](Use each) { return roles.readsLevels(*each.user, each.index); });
    if (use == value.uses().end()) return ofActivation(value, value);
    // Other readers would be bound to a range that was not chosen for them.
    if (roles.claimOf(*use->user) && value.soleUser()) return SharedSpec{{use->user, use->index}};
    return ofActivation(value, *use->user);
  }

  [[nodiscard]] Spec ofResult(const Node& node) const {
    if (!roles.writesLevels(node)) return {};
    const Node& writer = roles.of(node) == Role::Activation ? *node.operand(0) : node;
    // An op that must write levels writes them as wide as it reads them.
    const auto differs = [&](const Node& other) {
      return context.settings.of(other).isWide() != context.settings.of(writer).isWide();
    };
    const bool keepsWidth =
        !context.target.writesFloat(writer) &&
        (differs(node) || llvm::any_of(node.uses(), [&](Use use) { return differs(*use.user); }));
    return keepsWidth ? ofActivation(node, writer) : forReaders(node);
  }

  /// The site whose parameters the user's quantizers have already rounded the value with.
  [[nodiscard]] std::optional<Site> claimedSourceOf(const Node& value) const {
    const Node& source = lookBack(value, [&](const Node& node) {
      return roles.of(node) == Role::Movement && dataOperands(node).size() == 1;
    });
    const Annotation* claim = roles.claimOf(source);
    return claim && isStatic(claim->result) ? std::optional(Site{&source}) : std::nullopt;
  }

  const Roles& roles;
  const QuantizerContext& context;

 private:
  /// What a product's kernel asks of a value holds from where that starts to move, which saves a
  /// second rounding.
  void traceLimits(const Node& node) {
    if (roles.of(node) == Role::Movement) {
      for (auto* set : {&symmetric_, &unclipped_}) {
        if (set->contains(&node)) set->insert(node.operands().begin(), node.operands().end());
      }
    }
    if (roles.of(node) == Role::None || !isProduct(node)) return;
    const Target::WeightLimits limits = context.target.weightLimits(node);
    if (limits.needsSymmetry) symmetric_.insert(node.operand(1));
    // In attention the rare large values decide, so clipping costs more than its squared error
    // says.
    if (limits.keepsExtremes && roles.of(node) == Role::Arithmetic) {
      for (const Node* value : std::array<const Node*, 3>{&node, node.operand(0), node.operand(1)})
        unclipped_.insert(value);
    }
  }

  llvm::DenseSet<const Node*> symmetric_;
  llvm::DenseSet<const Node*> unclipped_;
};

/// Empty for a node that it is not about.
using Match = std::optional<Annotation>;

QuantSpec weightOf(const Node& product, const Specs& specs) {
  const bool hasOneScale = specs.context.target.weightLimits(product).needsOneScale;
  return specs.ofWeight(*product.operand(1), product,
                        hasOneScale ? std::nullopt : std::optional(channelAxisOfWeight(product)));
}

Match staticProduct(const Node& node, const Specs& specs) {
  if (specs.roles.of(node) != Role::Arithmetic || !isProduct(node)) return {};
  return Annotation{
      {specs.ofOperand(node, 0),
       node.operand(1)->constant() ? weightOf(node, specs) : specs.ofOperand(node, 1)},
      specs.ofResult(node)};
}

Match dynamicProduct(const Node& node, const Specs& specs) {
  if (specs.roles.of(node) != Role::Dynamic) return {};
  QuantSpec spec = specs.context.settings.of(node).activationSpec();
  spec.min = std::max<int>(spec.min, DynamicRoundOp::kFineMin);
  spec.max = std::min<int>(spec.max, DynamicRoundOp::kFineMax);
  const DynamicSpec first{
      {spec.min, spec.max, spec.eps, *specs.context.target.dynamicSpan(node), spec.symmetric}};
  if (node.operand(1)->constant())
    return Annotation{{first, weightOf(node, specs)}, specs.ofResult(node)};
  const DynamicQ8<MatmulOp> fused{
      .product = {*node.as<MatmulOp>()}, .aMin = spec.min, .aMax = spec.max, .aEps = spec.eps};
  return Annotation{{first, DynamicSpec{fused.secondRounding()}}, specs.ofResult(node)};
}

/// Its weight is rounded apart from the others, by roundInBlocks().
Match blockProduct(const Node& node, const Specs& specs) {
  if (specs.roles.of(node) != Role::Blocks || !isProduct(node)) return {};
  const int64_t bits = specs.context.blockBits.lookup(node.name());
  Target::BlockForm form = *specs.context.target.blockForm(bits);
  if (form.mixesRowsOf(node.operand(0)->shape().back())) form.rounding.span = ScaleSpan::MixedBlock;
  return Annotation{{DynamicSpec{form.rounding}}};
}

Match cacheWrite(const Node& node, const Specs& specs) {
  if (specs.roles.of(node) != Role::CacheWrite) return {};
  return Annotation{{Spec(), Spec(), DynamicSpec{PackRowsOp::rounding()}}};
}

Match embedding(const Node& node, const Specs& specs) {
  if (specs.roles.of(node) != Role::Embedding) return {};
  return Annotation{{specs.ofWeight(*node.operand(0), node, 0)}, specs.ofResult(node)};
}

Match fusedClamp(const Node& node, const Specs& specs) {
  return specs.roles.of(node) == Role::Activation ? Annotation{.result = specs.ofResult(node)}
                                                  : Match();
}

/// A sum, a pool, or a step of a table.
Match arithmetic(const Node& node, const Specs& specs) {
  if (specs.roles.of(node) != Role::Arithmetic && specs.roles.of(node) != Role::Table) return {};
  Annotation annotation{std::vector<Spec>(node.operands().size()), specs.ofResult(node)};
  for (unsigned index = 0; index < node.operands().size(); ++index) {
    if (specs.roles.readsLevels(node, index))
      annotation.operands[index] = specs.ofOperand(node, index);
  }
  return annotation;
}

Match movement(const Node& node, const Specs& specs) {
  if (specs.roles.of(node) != Role::Movement) return {};
  const SharedSpec first{{&node, 0}};
  Annotation annotation{std::vector<Spec>(dataOperands(node).size(), first), first};
  // Joining must not widen a range that the user's quantizers chose.
  annotation.operands[0] = annotation.operands.size() > 1
                               ? specs.ofActivation(*node.operand(0), node)
                               : specs.ofOperand(node, 0);
  return annotation;
}

Match int8Port(const Node& node, const Specs& specs) {
  if (!specs.context.settings.isInt8Port(node)) return {};
  const bool isInput = node.kind() == Node::Kind::Input;
  const Node& value = isInput ? node : *node.operand(0);
  const std::optional<Site> source = isInput ? std::nullopt : specs.claimedSourceOf(value);
  Spec spec = source ? SharedSpec{*source} : specs.forReaders(value);
  if (auto* observed = std::get_if<QuantSpec>(&spec))
    std::tie(observed->min, observed->max) = std::pair(INT8_MIN, INT8_MAX);
  return isInput ? Annotation{.result = spec} : Annotation{.operands = {spec}};
}

struct AnnotationPattern {
  const char* name;
  Match (*match)(const Node& node, const Specs& specs);

  [[nodiscard]] Quantizer asQuantizer(const Specs& specs) const {
    return {name, [this, &specs](const Graph& graph, Annotations& annotations) {
              for (const Node& node : graph) {
                if (Match found = annotations.of(node) ? Match() : match(node, specs))
                  annotations.add(node, std::move(*found));
              }
              return Status();
            }};
  }
};

/// A node keeps its first annotation.
constexpr AnnotationPattern kPatterns[] = {{"static product", staticProduct},
                                           {"dynamic product", dynamicProduct},
                                           {"block product", blockProduct},
                                           {"cache write", cacheWrite},
                                           {"embedding", embedding},
                                           {"fused clamp", fusedClamp},
                                           {"arithmetic", arithmetic},
                                           {"movement", movement},
                                           {"int8 port", int8Port}};

}  // namespace

Result<Annotations> annotate(Graph& graph, const QuantizerContext& context) {
  const Roles roles(graph, context);
  const Specs specs(graph, roles, context);
  Annotations annotations = context.claims;
  for (const AnnotationPattern& pattern : kPatterns)
    Q8C_TRY(pattern.asQuantizer(specs).annotate(graph, annotations));
  return annotations;
}

}  // namespace q8c
