#include "serializers/xnnpack/pte_writer.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/MathExtras.h>
#include <set>

#include "serializers/diagnostics.h"
#include "serializers/xnnpack/control.h"
#include "serializers/xnnpack/delegate.h"
#include "serializers/xnnpack/portable.h"
#include "support/files.h"
#include "support/method_names.h"

namespace q8c::xnnpack {
namespace {

/// XNNPACK turns elementwise ops between int8 values into a table, and then tries to fuse the table
/// with its sole reader, which corrupts the heap. An output counts as a second reader.
bool mayEndTableBeforeElementwise(const Node& node) {
  const Node* user = node.soleUser();
  return node.dtype() == DType::Int8 && node.is<QuantizeOp, Q8<BinaryOp>, ClampOp>() && user &&
         user->is<DequantizeOp, Q8<BinaryOp>, ClampOp>();
}

/// Turns each partition into a call of a delegate, or into calls of kernels.
class Emitter final : public BodyEmitter {
 public:
  Emitter(const Graph& graph, Method& method) : graph_(graph), method_(method), portable_(method) {}

  Status run(const Partitioning& partitioning, const Signature& signature) {
    std::vector<Slot> inputs;
    for (const auto& [input, port] : llvm::zip(graph_.inputs(), signature.inputs)) {
      inputs.push_back(slots_[input] = method_.addInput(port.type));
      if (port.type.quantization) skipQuantizing(*input, inputs.back());
      Q8C_TRY(method_.status().within(fmt::format("input '{}'", input->name())));
    }
    for (const Node* update : graph_.updates())
      slots_[update->operand(0)] = method_.addState(*update->operand(0)->initialValue());
    portable_.checkInputs(graph_, inputs);
    Q8C_TRY(method_.status());
    std::vector<const Node*> results;
    for (const auto& [output, port] : llvm::zip(graph_.outputs(), signature.outputs))
      results.push_back(port.type.quantization ? skipDequantizing(*output) : output->operand(0));
    for (const Partition& partition : partitioning.partitions) {
      for (const Node* node : partition.nodes) partitions_[node] = &partition;
    }
    Q8C_TRY(emitBody(Q8C_TRY(findBodies(graph_))));
    for (const Node* result : results) addOutput(*result);
    // Last, so that a call that fails changes nothing.
    std::vector<Slot> nexts;
    for (const Node* update : graph_.updates())
      nexts.push_back(method_.apartFromStates(slotOf(*update->operand(1))));
    for (const auto& [update, next] : llvm::zip(graph_.updates(), nexts))
      method_.overwrite(slotOf(*update->operand(0)), next);
    return method_.status();
  }

  Slot slotOf(const Node& value) override {
    const auto [entry, isNew] = slots_.try_emplace(&value);
    // A state that nothing updates is a constant too.
    if (isNew)
      entry->second =
          method_.constant(value.constant() ? *value.constant() : *value.initialValue());
    return entry->second;
  }

  void define(const Node& value, const Slot& slot) override { slots_[&value] = slot; }

  Status emitBody(const Body& body) override {
    std::set<const Partition*> pending;
    for (const Statement& statement : body) {
      if (statement.hasBodies()) {
        Q8C_TRY(emitPartitions(std::exchange(pending, {})));
        Q8C_TRY(emitControl(statement, portable_, *this));
      } else {
        pending.insert(partitions_.lookup(statement.node));
      }
    }
    return emitPartitions(pending);
  }

 private:
  void skipQuantizing(const Node& input, const Slot& levels) {
    for (const Use use : input.uses()) {
      slots_[use.user] = levels;
      skipped_.insert(use.user);
    }
  }

  /// Gives the levels, which are the output then.
  const Node* skipDequantizing(const Node& output) {
    const Node& floats = *output.operand(0);
    skipped_.insert(&output);
    if (llvm::all_of(floats.uses(), [&](Use use) { return skipped_.contains(use.user); }))
      skipped_.insert(&floats);
    int8Outputs_.insert(floats.operand(0));
    return floats.operand(0);
  }

  /// A method without inputs states facts, which ExecuTorch's runners read as plain numbers.
  void addOutput(const Node& value) {
    if (graph_.inputs().empty() && value.constant() && value.type() == TensorType{DType::Int64, {}})
      return method_.addOutput(value.constant()->values<int64_t>()[0]);
    method_.addOutput(method_.apartFromStates(slotOf(value)));
  }

  /// The partitions lie in an order in which they can run.
  Status emitPartitions(const std::set<const Partition*>& partitions) {
    for (const Partition* partition : partitions) {
      std::vector<const Node*> nodes(partition->nodes.begin(), partition->nodes.end());
      std::erase_if(nodes, [&](const Node* node) { return skipped_.contains(node); });
      Q8C_TRY(partition->isDelegated ? emitDelegated(nodes) : emitPortable(nodes));
    }
    return {};
  }

  Status emitPortable(llvm::ArrayRef<const Node*> nodes) {
    for (const Node* node : nodes) {
      std::vector<Slot> operands;
      for (const Node* operand : node->operands()) operands.push_back(slotOf(*operand));
      const std::string origin = describeOrigin(graph_, *node);
      slots_[node] = Q8C_TRY(portable_.add(*node, operands).within(origin));
      Q8C_TRY(method_.status().within(origin));
    }
    return {};
  }

  /// The runtime limits the arguments of a call, so a huge partition takes several.
  Status emitDelegated(llvm::ArrayRef<const Node*> nodes) {
    while (!nodes.empty()) nodes = nodes.drop_front(Q8C_TRY(emitDelegateCall(nodes)));
    return {};
  }

  /// Gives the number of nodes that the call covers.
  Result<size_t> emitDelegateCall(llvm::ArrayRef<const Node*> nodes) {
    constexpr size_t kEnoughArguments = 3072;
    Delegate delegate;
    size_t count = 0;
    // Any node may turn out to be an output.
    while (count < nodes.size() && delegate.inputs().size() + count < kEnoughArguments) {
      const Node& node = *nodes[count++];
      Q8C_TRY(delegate.add(node).within(describeOrigin(graph_, node)));
    }
    std::vector<Slot> arguments;
    for (const Delegate::Source& source : delegate.inputs()) {
      const auto* tensor = std::get_if<Tensor>(&source);
      arguments.push_back(tensor ? method_.constant(*tensor)
                                 : slotOf(*std::get<const Node*>(source)));
    }
    for (const Node* node : nodes.take_front(count)) {
      const auto isInside = [&](Use use) {
        return delegate.has(*use.user) || skipped_.contains(use.user);
      };
      if (llvm::all_of(node->uses(), isInside) && !int8Outputs_.contains(node) &&
          !mayEndTableBeforeElementwise(*node))
        continue;
      delegate.addOutput(*node);
      arguments.push_back(slots_[node] = method_.allocate(node->type()));
      Q8C_TRY(method_.status().within(describeOrigin(graph_, *node)));
    }
    method_.callDelegate(delegate.subgraph().finish(method_.segments()), arguments);
    return count;
  }

  const Graph& graph_;
  Method& method_;
  Portable portable_;
  llvm::DenseMap<const Node*, Slot> slots_;
  llvm::DenseMap<const Node*, const Partition*> partitions_;
  /// The float side of int8 ports.
  llvm::DenseSet<const Node*> skipped_;
  llvm::DenseSet<const Node*> int8Outputs_;
};

/// The methods by which ExecuTorch's QuantizeInputs and QuantizeOutputs describe an int8 port.
void addScales(std::vector<Method>& methods, const std::string& stem, llvm::ArrayRef<Port> ports,
               Segments& segments) {
  for (size_t index = 0; index < ports.size(); ++index) {
    const std::optional<PortQuantization>& quantization = ports[index].type.quantization;
    if (!quantization) continue;
    const auto add = [&](std::string_view key, auto number) {
      methods.emplace_back(fmt::format("{}{}_{}", stem, index, key), SizeBounds({}), segments)
          .addOutput(number);
    };
    add("scale", double{quantization->scale});
    add("zp", int64_t{quantization->zeroPoint});
    add("quant_min", int64_t{INT8_MIN});
    add("quant_max", int64_t{INT8_MAX});
    add("dtype", scalarTypeOf(DType::Int8).value());
  }
}

std::string serialize(llvm::ArrayRef<Method> all, const Segments::Layout& layout) {
  flatbuffers::FlatBufferBuilder builder;
  std::vector<flatbuffers::Offset<pte::Method>> methods;
  for (const Method& method : all) methods.push_back(method.serialize(builder));
  std::vector<flatbuffers::Offset<pte::Segment>> segments;
  segments.reserve(layout.segments.size());
  for (const auto& [offset, size] : layout.segments)
    segments.push_back(pte::CreateSegment(builder, offset, size));
  std::vector<flatbuffers::Offset<pte::NamedData>> named;
  named.reserve(layout.namedSegments.size());
  for (const auto& [key, segment] : layout.namedSegments)
    named.push_back(pte::CreateNamedDataDirect(builder, key.c_str(), segment));
  const auto constants =
      pte::CreateConstantsDirect(builder, Segments::kConstants, &layout.constantOffsets);
  const std::vector firstValues{
      pte::CreateConstantsDirect(builder, Segments::kFirstValues, &layout.firstValueOffsets)};
  const std::vector<flatbuffers::Offset<pte::InlineData>> none;
  pte::FinishProgramBuffer(
      builder, pte::CreateProgramDirect(builder, 0, &methods, &none, &none, &segments, constants,
                                        &firstValues, &named));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

/// Splices in the header that says where the segments are, and pads the program up to them.
void addHeader(std::string& program, uint64_t segmentBytes) {
  // It follows the FlatBuffer's root offset and identifier.
  constexpr size_t kStart = 8;
  constexpr uint32_t kLength = 32;
  namespace endian = llvm::support::endian;
  program.insert(kStart, kLength, '\0');
  endian::write32le(program.data(), endian::read32le(program.data()) + kLength);
  program.replace(kStart, 4, "eh00");
  endian::write32le(&program[kStart + 4], kLength);
  endian::write64le(&program[kStart + 8], program.size());
  program.resize(llvm::alignTo(program.size(), Segments::kSegmentAlignment));
  endian::write64le(&program[kStart + 16], program.size());
  endian::write64le(&program[kStart + 24], segmentBytes);
}

}  // namespace

Result<size_t> writePte(const std::string& path, llvm::ArrayRef<Backend::Method> methods) {
  Segments segments;
  std::vector<Method> all;
  for (const auto& [name, graph, partitioning, bounds, signature] : methods) {
    // ExecuTorch's tools call "forward", whatever the archive called its only program.
    Method& method =
        all.emplace_back(methods.size() > 1 ? name : "forward", SizeBounds(bounds), segments);
    Q8C_TRY(
        withinMethod(Emitter(*graph, method).run(*partitioning, signature), name, methods.size()));
  }
  for (const Backend::Method& method : methods) {
    const std::string prefix = methods.size() > 1 ? method.name + "_" : "";
    addScales(all, prefix + "input", method.signature.inputs, segments);
    addScales(all, prefix + "output", method.signature.outputs, segments);
  }
  Segments::Layout layout = segments.layOut();
  std::string program = serialize(all, layout);
  addHeader(program, layout.bytes);
  layout.pieces.insert(layout.pieces.begin(), program);
  Q8C_TRY(writeFile(path, layout.pieces));
  return program.size() + layout.bytes;
}

}  // namespace q8c::xnnpack
