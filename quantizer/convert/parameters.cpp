#include "quantizer/convert/parameters.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "ir/user_code.h"
#include "quantizer/annotation/claims.h"
#include "quantizer/calibration/ranges.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

/// What a state holds after the first call. Any other value stands for itself.
const Node& laterValueOf(const Node& value) {
  const Node* later = &value;
  // States may pass a value along, or round in a circle.
  std::vector<const Node*> visited;
  while (later->initialValue() && !llvm::is_contained(visited, later)) {
    visited.push_back(later);
    for (const auto& [user, index] : visited.back()->uses()) {
      if (user->kind() == Node::Kind::Update && index == 0) later = user->operand(1);
    }
  }
  return *later;
}

Result<Parameters> observedParameters(llvm::ArrayRef<const Node*> values, const QuantSpec& spec,
                                      const QuantizerContext& context) {
  std::vector<ValueRange> ranges(1);
  std::vector<const ValueStatistics*> observed;
  for (const Node* value : values) {
    const Tensor* tensor = value->constant() ? value->constant() : value->initialValue();
    if (value->constant() && (spec.channelAxis || values.size() == 1)) {
      ranges = Q8C_TRY(chooseRangesOfConstant(*tensor, spec, context.observers));
    } else if (tensor) {
      ranges[0].include(rangesOfConstant(*tensor, std::nullopt)[0]);
    }
    const ValueStatistics* seen =
        value->constant() ? nullptr : context.statistics.ofElements(laterValueOf(*value));
    if (seen && !llvm::is_contained(observed, seen)) observed.push_back(seen);
    // Probabilities grow as fewer tokens share them, which calibration may never show.
    const Node* softmax = softmaxBehind(*value);
    if (softmax && !softmax->shape()[softmax->as<SoftmaxOp>()->axis].isConstant())
      ranges[0].include(ValueRange{0, 1});
  }
  const Node& first = *values[0];
  if (observed.empty() && ranges[0].isEmpty() && !first.constant() &&
      elementCount(first.shape()) != 0) {
    return makeError(
        "calibration never saw '{}', so it has no scale; {}", first.name(),
        context.isCalibrated() ? "add samples that reach it" : withOptions("pass `calibration`"));
  }
  ranges[0].include(Q8C_TRY(chooseRange(observed, spec, context.observers)));
  Parameters chosen{.axis = ranges.size() > 1 ? *spec.channelAxis : -1};
  for (const ValueRange& range : ranges) {
    if (!range.isBounded()) {
      return makeError(
          "'{}' held an infinity or a NaN, which no scale covers; check the calibration data and "
          "the weights",
          first.name());
    }
    chosen.channels.push_back(chooseQuantization(range, spec));
  }
  return chosen;
}

Result<Parameters> fixedParameters(llvm::ArrayRef<const Node*> values, const FixedSpec& spec) {
  for (const Node* value : values)
    Q8C_TRY(checkParameters(spec, *value).within(fmt::format("the spec of '{}'", value->name())));
  Parameters fixed{.axis = spec.scales.size() > 1 ? *spec.channelAxis : -1};
  for (const float scale : spec.scales)
    fixed.channels.push_back({scale, spec.zeroPoint, spec.min, spec.max});
  return fixed;
}

FixedSpec toSpec(const Parameters& parameters) {
  const QuantizeOp& first = parameters.channels[0];
  FixedSpec spec{{}, first.zeroPoint, first.min, first.max};
  for (const QuantizeOp& channel : parameters.channels) spec.scales.push_back(channel.scale);
  if (parameters.axis >= 0) spec.channelAxis = parameters.axis;
  return spec;
}

}  // namespace

Result<std::vector<Parameters>> chooseParameters(const ObserverGroups& groups,
                                                 const QuantizerContext& context) {
  std::vector<Parameters> parameters(groups.size());
  for (ObserverGroups::GroupId id = 0; id < groups.size(); ++id) {
    const ObserverGroups::Group& group = groups[id];
    if (const auto* spec = std::get_if<QuantSpec>(group.spec))
      parameters[id] = Q8C_TRY(observedParameters(group.values, *spec, context));
    if (const auto* spec = std::get_if<FixedSpec>(group.spec))
      parameters[id] = Q8C_TRY(fixedParameters(group.values, *spec));
  }
  Q8C_TRY(deriveParameters(groups, parameters));
  return parameters;
}

Status deriveParameters(const ObserverGroups& groups, std::vector<Parameters>& parameters) {
  std::vector<ObserverGroups::GroupId> pending;
  for (ObserverGroups::GroupId id = 0; id < groups.size(); ++id) {
    if (!std::holds_alternative<DerivedSpec>(*groups[id].spec)) continue;
    parameters[id] = {};
    pending.push_back(id);
  }
  const auto isKnown = [&](ObserverGroups::GroupId id) { return !parameters[id].channels.empty(); };
  while (!pending.empty()) {
    for (const ObserverGroups::GroupId id : pending) {
      const ObserverGroups::Group& group = groups[id];
      if (!llvm::all_of(group.sources, isKnown)) continue;
      std::vector<FixedSpec> sources;
      sources.reserve(group.sources.size());
      for (const ObserverGroups::GroupId source : group.sources)
        sources.push_back(toSpec(parameters[source]));
      const auto derive = [&]() -> Result<FixedSpec> {
        return std::get<DerivedSpec>(*group.spec).derive(sources);
      };
      const FixedSpec spec = Q8C_TRY(callUserCode(derive).within(
          fmt::format("deriving the spec of '{}'", group.values[0]->name())));
      parameters[id] = Q8C_TRY(fixedParameters(group.values, spec));
    }
    if (std::erase_if(pending, isKnown) == 0)
      return makeError("the spec of '{}' is derived in a circle",
                       groups[pending[0]].values[0]->name());
  }
  return {};
}

}  // namespace q8c
