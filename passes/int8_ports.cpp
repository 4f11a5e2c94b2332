#include "passes/int8_ports.h"

#include <llvm/ADT/STLExtras.h>

#include "support/messages/suggestions.h"

namespace q8c {
namespace {

Result<size_t> findPort(llvm::ArrayRef<Node*> ports, const std::string& name,
                        std::string_view noun) {
  std::vector<std::string> names;
  for (const Node* port : ports) {
    if (port->name() == name) return names.size();
    names.push_back(port->name());
  }
  return makeError("there is no {} '{}'{}", noun, name, suggestNames(name, std::move(names)));
}

Result<PortQuantization> convertInput(Graph& graph, Node& input) {
  if (!isFloat(input.dtype())) return makeError("it is {}, not a float", input.type().str());
  if (llvm::is_contained(llvm::make_second_range(graph.writtenInputs), input.name()))
    return makeError("the model writes to it; let it clone() the input, or drop inplace=True");
  std::optional<PortQuantization> found;
  const std::vector<Use> uses = input.uses().vec();
  for (const Use use : uses) {
    if (!use.user->op()) return makeError("an output or a state takes it as a float");
    const auto* quantize = use.user->as<QuantizeOp>();
    if (!quantize) return makeError("node '{}' reads it as a float", use.user->name());
    if (quantize->dtype() != DType::Int8) return makeError("it is quantized to 16 bits");
    const PortQuantization wanted{quantize->scale, static_cast<int32_t>(quantize->zeroPoint)};
    if (found.value_or(wanted) != wanted) return makeError("it is quantized in more than one way");
    found = wanted;
  }
  Graph::retypePort(&input, DType::Int8);
  for (const Use use : uses) {
    use.user->replaceAllUsesWith(&input);
    graph.erase(use.user);
  }
  return found.value_or(PortQuantization());
}

Result<PortQuantization> convertOutput(Graph& graph, Node& output) {
  if (graph.writtenInputs.contains(output.name()))
    return makeError("it is the next value of an input");
  Node* value = output.operand(0);
  if (!value->op()) return makeError("it is an input or a constant");
  const auto* dequantize = value->as<DequantizeOp>();
  if (!dequantize || value->operand(0)->dtype() != DType::Int8)
    return makeError("node '{}' does not compute it from int8", value->name());
  if (!dequantize->isPerTensor()) return makeError("it has a scale per channel");
  const PortQuantization found{dequantize->scales[0], static_cast<int32_t>(dequantize->zeroPoint)};
  Graph::retypePort(&output, DType::Int8);
  output.setOperand(0, value->operand(0));
  if (value->isDead()) graph.erase(value);
  return found;
}

}  // namespace

Result<Signature> useInt8Ports(Graph& graph, llvm::ArrayRef<std::string> inputs,
                               llvm::ArrayRef<std::string> outputs) {
  Signature signature = graph.signature();
  const auto convert = [&](llvm::ArrayRef<std::string> names, llvm::ArrayRef<Node*> nodes,
                           std::vector<Port>& ports, std::string_view noun,
                           auto convertPort) -> Status {
    for (const std::string& name : names) {
      const size_t index = Q8C_TRY(findPort(nodes, name, noun));
      PortType& type = ports[index].type;
      if (type.quantization) continue;
      type.quantization = Q8C_TRY(convertPort(graph, *nodes[index])
                                      .within(fmt::format("{} '{}' cannot be int8", noun, name)));
      type.dtype = DType::Int8;
    }
    return {};
  };
  Q8C_TRY(convert(inputs, graph.inputs(), signature.inputs, "input", convertInput));
  Q8C_TRY(convert(outputs, graph.outputs(), signature.outputs, "output", convertOutput));
  return signature;
}

}  // namespace q8c
