#include "quantizer/annotation/claims.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "ir/user_code.h"
#include "support/text.h"

namespace q8c {
namespace {

/// Int16 would hold these, but nobody who writes them means that.
bool isUint8(int64_t min, int64_t max) { return min >= 0 && max > INT8_MAX && max <= UINT8_MAX; }

Status checkChannelAxis(int axis, const Node& value) {
  if (!value.constant()) return makeError("only a constant may have a scale for each channel");
  if (axis >= 0 && axis < value.rank()) return {};
  return makeError("{} has no axis {}", value.type().str(), axis);
}

Status checkObserved(const QuantSpec& spec, const Node& value, llvm::ArrayRef<Observer> observers) {
  if (spec.channelAxis && !fitsInt8(spec.min, spec.max))
    return makeError("a scale for each channel needs levels within int8");
  if (!fitsInt16(spec.min, spec.max) || spec.min >= spec.max) {
    return makeError("the levels {} to {} are not a range of int8 or int16", spec.min, spec.max);
  }
  if (isUint8(spec.min, spec.max))
    return makeError("the levels {} to {} are not a range of int8; for uint8, subtract 128",
                     spec.min, spec.max);
  if (spec.symmetric && (spec.min >= 0 || spec.max <= 0))
    return makeError("symmetric levels must lie on both sides of 0");
  if (!std::isnormal(spec.eps) || spec.eps < 0) return makeError("eps must be positive");
  if (!(spec.percentile > 50 && spec.percentile <= 100))
    return makeError("the percentile must be above 50 and at most 100");
  if (spec.channelAxis && !spec.symmetric)
    return makeError("a scale for each channel needs a symmetric spec");
  if (spec.channelAxis) Q8C_TRY(checkChannelAxis(*spec.channelAxis, value));
  return checkObserver(spec.observer, observers);
}

Status checkSpec(const Spec& spec, const Node& value, llvm::ArrayRef<Observer> observers) {
  if (std::holds_alternative<std::monostate>(spec)) return {};
  if (!isFloat(value.dtype())) return makeError("it is {}, not a float", value.type().str());
  if (const auto* observed = std::get_if<QuantSpec>(&spec))
    return checkObserved(*observed, value, observers);
  if (const auto* fixed = std::get_if<FixedSpec>(&spec)) return checkParameters(*fixed, value);
  if (const auto* dynamic = std::get_if<DynamicSpec>(&spec))
    Q8C_TRY(dynamic->rounding.infer({&value.type(), 1}));
  const auto* derived = std::get_if<DerivedSpec>(&spec);
  return derived && !derived->derive ? makeError("its derived spec has no function") : Status();
}

Status checkAnnotation(const Annotation& annotation, const Node& node,
                       llvm::ArrayRef<Observer> observers) {
  if (node.constant())
    return makeError("a constant has no annotation; annotate the nodes that read it");
  if (node.kind() == Node::Kind::Update && !annotation.operands.empty() &&
      isStatic(annotation.operands[0]))
    return makeError("operand 0 only names the state; the new value is operand 1");
  if (annotation.operands.size() > node.operands().size()) {
    return makeError("it has {} operands, but specs for {}", node.operands().size(),
                     annotation.operands.size());
  }
  for (size_t i = 0; i < annotation.operands.size(); ++i) {
    Q8C_TRY(checkSpec(annotation.operands[i], *node.operand(i), observers)
                .within(fmt::format("operand {}", i)));
  }
  if (std::holds_alternative<std::monostate>(annotation.result)) return {};
  if (!node.definesValue() || !isStatic(annotation.result))
    return makeError("its result cannot have this spec; give it to the operands that read it");
  return checkSpec(annotation.result, node, observers).within("its result");
}

using Claims = llvm::MapVector<const Node*, Annotation>;

/// Later steps may replace the nodes that nobody claimed. So the result of one is referred to as
/// the operand of a claimed reader instead.
Result<Site> anchor(Site site, const Claims& claims) {
  if (claims.count(site.node) != 0) return site;
  for (const Use use : site.node && !site.operand ? site.node->uses() : llvm::ArrayRef<Use>()) {
    const auto reader = claims.find(use.user);
    if (reader != claims.end() && use.index < reader->second.operands.size() &&
        isStatic(reader->second.operands[use.index]))
      return Site{use.user, use.index};
  }
  return makeError("its spec refers to a site that no quantizer gave a static spec");
}

Result<Annotation> anchorSites(const Node& node, const Claims& claims,
                               const NodeSettings& settings) {
  Annotation annotation = claims.find(&node)->second;
  for (unsigned index = 0; index <= annotation.operands.size(); ++index) {
    Spec& spec =
        index < annotation.operands.size() ? annotation.operands[index] : annotation.result;
    if (auto* derived = std::get_if<DerivedSpec>(&spec)) {
      for (Site& site : derived->from) site = Q8C_TRY(anchor(site, claims));
    }
    auto* shared = std::get_if<SharedSpec>(&spec);
    if (!shared || claims.count(shared->with.node) != 0) continue;
    shared->with = Q8C_TRY(anchor(shared->with, claims));
    // As in PT2E's pools: the operand is to be whatever the node before it would make of it.
    if (shared->with.node == &node && shared->with.operand == index)
      spec = settings.of(node).activationSpec();
  }
  return annotation;
}

}  // namespace

Status checkObserver(const std::string& name, llvm::ArrayRef<Observer> observers) {
  const std::vector<std::string> known = observerNames({observers.data(), observers.size()});
  if (llvm::is_contained(known, name)) return {};
  return makeError("there is no observer '{}'; there are {}", name, joinWithCommas(known));
}

Status checkParameters(const FixedSpec& parameters, const Node& value) {
  const auto& [scales, zeroPoint, min, max, axis] = parameters;
  if (min >= max || min < INT32_MIN || max > INT32_MAX || zeroPoint < min || zeroPoint > max)
    return makeError("the levels {} to {} must be within int32 and hold the zero point {}", min,
                     max, zeroPoint);
  if ((!fitsInt16(min, max) || isUint8(min, max)) && !value.constant())
    return makeError(
        "only a constant may have levels beyond int8 or int16; for uint8, subtract 128");
  if (axis) Q8C_TRY(checkChannelAxis(*axis, value));
  const int64_t channels = axis ? value.shape()[*axis].value() : 1;
  if (std::ssize(scales) != channels)
    return makeError("it needs {} scales, not {}", channels, scales.size());
  return detail::checkQuantization(scales, 0);
}

Result<Annotations> collectClaims(const Graph& graph, const NodeSettings& settings,
                                  llvm::ArrayRef<Quantizer> quantizers,
                                  llvm::ArrayRef<Observer> observers) {
  Annotations wishes;
  Claims claims;
  for (const Quantizer& quantizer : quantizers) {
    const std::string place = fmt::format("quantizer '{}'", quantizer.name);
    Q8C_TRY(callUserCode([&] { return quantizer.annotate(graph, wishes); }).within(place));
    for (const Node& node : graph) {
      if (!wishes.of(node) || claims.count(&node) != 0) continue;
      Annotation claim = *wishes.of(node);
      Q8C_TRY(checkAnnotation(claim, node, observers)
                  .within(fmt::format("{}: node '{}'", place, node.name())));
      const bool isExcluded = node.op() && settings.isExcluded(node);
      if (isExcluded) claim.floatReason = settings.whyExcluded(node);
      const bool isBlank = std::holds_alternative<std::monostate>(claim.result) &&
                           llvm::all_of(claim.operands, [](const Spec& spec) {
                             return std::holds_alternative<std::monostate>(spec);
                           });
      claim.staysFloat = claim.staysFloat || isExcluded || isBlank;
      if (claim.staysFloat && claim.floatReason.empty())
        claim.floatReason = fmt::format("the {} gives it no spec; change that quantizer", place);
      claims[&node] = std::move(claim);
    }
  }
  Annotations anchored;
  for (const auto& [node, claim] : claims)
    anchored.add(
        *node,
        Q8C_TRY(
            anchorSites(*node, claims, settings).within(fmt::format("node '{}'", node->name()))));
  return anchored;
}

}  // namespace q8c
