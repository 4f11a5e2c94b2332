#include "compiler/evaluation/float_ports.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

#include "support/messages/suggestions.h"

namespace q8c {
namespace {

/// Visits each place that refers to a value.
void forEachUse(Listing& listing, llvm::function_ref<void(ValueId&)> visit) {
  for (Listing::Step& step : listing.steps) llvm::for_each(step.operands, visit);
  for (Listing::Output& output : listing.outputs) visit(output.value);
  for (Listing::State& state : listing.states) visit(state.next);
}

size_t countUses(Listing& listing, ValueId value) {
  size_t count = 0;
  forEachUse(listing, [&](ValueId id) { count += id == value ? 1 : 0; });
  return count;
}

template <class T>
Result<size_t> findPort(const std::vector<T>& ports, const std::string& name,
                        std::string_view noun) {
  std::vector<std::string> names;
  for (const T& port : ports) {
    if (port.name == name) return names.size();
    names.push_back(port.name);
  }
  return makeError("there is no {} '{}'{}", noun, name, suggestNames(name, std::move(names)));
}

// These two add the steps that they bypass to `conversions`.

Status convertInput(Listing& listing, ValueId input, std::set<ValueId>& conversions) {
  Port& port = listing.inputs[input];
  if (port.type.quantization) return {};
  if (!isFloat(port.type.dtype)) return makeError("it is {}, not a float", port.type.str());
  if (llvm::any_of(listing.outputs,
                   [&](const auto& output) { return output.writtenInput == input; }))
    return makeError("the model writes to it; let it clone() the input, or drop inplace=True");
  std::set<ValueId> readers;
  for (size_t i = 0; i < listing.steps.size(); ++i) {
    const Listing::Step& step = listing.steps[i];
    if (!llvm::is_contained(step.operands, input)) continue;
    const auto* quantize = step.op.as<QuantizeOp>();
    if (!quantize) return makeError("node '{}' reads it as a float", step.name);
    const PortQuantization wanted{quantize->scale, static_cast<int32_t>(quantize->zeroPoint)};
    if (port.type.quantization.value_or(wanted) != wanted)
      return makeError("it is quantized in more than one way");
    port.type.quantization = wanted;
    readers.insert(static_cast<ValueId>(listing.firstResult() + i));
  }
  if (countUses(listing, input) != readers.size())
    return makeError("an output or a state takes it as a float");
  port.type.dtype = DType::Int8;
  if (!port.type.quantization) port.type.quantization.emplace();
  forEachUse(listing, [&](ValueId& id) { id = readers.contains(id) ? input : id; });
  conversions.merge(readers);
  return {};
}

Status convertOutput(Listing& listing, Listing::Output& output, std::set<ValueId>& conversions) {
  if (output.quantization) return {};
  if (output.writtenInput) return makeError("it is the next value of an input");
  if (output.value < listing.firstResult()) return makeError("it is an input or a constant");
  const Listing::Step& step = listing.steps[output.value - listing.firstResult()];
  const auto* dequantize = step.op.as<DequantizeOp>();
  if (!dequantize) return makeError("node '{}' does not compute it from int8", step.name);
  if (!dequantize->isPerTensor()) return makeError("it has a scale per channel");
  conversions.insert(std::exchange(output.value, step.operands[0]));
  output.quantization = {dequantize->scales[0], static_cast<int32_t>(dequantize->zeroPoint)};
  return {};
}

void eraseUnused(Listing& listing, const std::set<ValueId>& candidates) {
  // From the last, so that the numbers of the others stay valid.
  for (const ValueId result : llvm::reverse(candidates)) {
    if (countUses(listing, result) > 0) continue;
    listing.steps.erase(listing.steps.begin() +
                        static_cast<ptrdiff_t>(result - listing.firstResult()));
    forEachUse(listing, [&](ValueId& id) { id -= id > result ? 1 : 0; });
  }
}

}  // namespace

Status useInt8Ports(Listing& listing, const std::vector<std::string>& inputs,
                    const std::vector<std::string>& outputs) {
  Listing changed = listing;
  std::set<ValueId> conversions;
  for (const std::string& name : inputs) {
    const auto input = static_cast<ValueId>(Q8C_TRY(findPort(changed.inputs, name, "input")));
    Q8C_TRY(convertInput(changed, input, conversions)
                .within(fmt::format("input '{}' cannot be int8", name)));
  }
  for (const std::string& name : outputs) {
    const size_t index = Q8C_TRY(findPort(changed.outputs, name, "output"));
    Q8C_TRY(convertOutput(changed, changed.outputs[index], conversions)
                .within(fmt::format("output '{}' cannot be int8", name)));
  }
  eraseUnused(changed, conversions);
  listing = std::move(changed);
  return {};
}

bool hasInt8Ports(const Signature& signature) {
  const auto isInt8 = [](const Port& port) { return port.type.quantization.has_value(); };
  return llvm::any_of(signature.inputs, isInt8) || llvm::any_of(signature.outputs, isInt8);
}

Listing withFloatPorts(Listing listing) {
  const auto first = static_cast<ValueId>(listing.firstResult());
  for (ValueId input = 0; input < listing.inputs.size(); ++input) {
    Port& port = listing.inputs[input];
    const std::optional<PortQuantization> quantization = std::exchange(port.type.quantization, {});
    if (!quantization) continue;
    port.type.dtype = DType::Float32;
    forEachUse(listing, [&](ValueId& id) { id = id == input ? first : id >= first ? id + 1 : id; });
    listing.steps.insert(
        listing.steps.begin(),
        {port.name + ".q", QuantizeOp{quantization->scale, quantization->zeroPoint}, {input}});
  }
  for (Listing::Output& output : listing.outputs) {
    const std::optional<PortQuantization> quantization = std::exchange(output.quantization, {});
    if (!quantization) continue;
    listing.steps.push_back({output.name + ".dq",
                             DequantizeOp{{quantization->scale}, quantization->zeroPoint},
                             {output.value}});
    output.value = static_cast<ValueId>(first + listing.steps.size() - 1);
  }
  return listing;
}

}  // namespace q8c
