#include "compiler/evaluation/float_ports.h"

#include <llvm/ADT/STLExtras.h>

namespace q8c {
namespace {

/// Visits each place that refers to a value.
void forEachUse(Listing& listing, llvm::function_ref<void(ValueId&)> visit) {
  for (Listing::Step& step : listing.steps) llvm::for_each(step.operands, visit);
  for (Listing::Output& output : listing.outputs) visit(output.value);
  for (Listing::State& state : listing.states) visit(state.next);
}

}  // namespace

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
