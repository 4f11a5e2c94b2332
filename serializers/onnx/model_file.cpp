#include <llvm/ADT/STLExtras.h>

#include <deque>
#include <filesystem>
#include <protozero/pbf_writer.hpp>

#include "serializers/onnx/model.h"
#include "support/messages/option_names.h"
#include "support/write_files.h"

// Field numbers are those of onnx.proto.
namespace q8c::onnx {
namespace {

using protozero::pbf_writer;

constexpr int64_t kIrVersion = 9;
/// Smaller tensors stay in the model, where shape inference can read them.
constexpr size_t kLeastExternalBytes = 1024;
/// Lets a runtime map each tensor.
constexpr size_t kExternalAlignment = 4096;

constexpr const char* kContributedDomain = "com.microsoft";

// NOLINTBEGIN(performance-enum-size): protozero takes tags of 32 bits.
namespace model_field {
enum : uint32_t {
  IrVersion = 1,
  Producer = 2,
  Description = 6,
  Graph = 7,
  Opset = 8,
  Metadata = 14
};
}
namespace graph_field {
enum : uint32_t { Node = 1, Name = 2, Initializer = 5, Input = 11, Output = 12 };
}
namespace node_field {
enum : uint32_t { Input = 1, Output = 2, Name = 3, Op = 4, Attribute = 5, Domain = 7 };
}
namespace attribute_field {
enum : uint32_t { Name = 1, Float = 2, Int = 3, String = 4, Graph = 6, Ints = 8, Kind = 20 };
}
namespace tensor_field {
enum : uint32_t { Dims = 1, Type = 2, Name = 8, Bytes = 9, External = 13, Location = 14 };
}
// NOLINTEND(performance-enum-size)

/// A file's contents, in which weights are referred to and not copied.
class Pieces {
 public:
  void add(std::string text) { refer(owned_.emplace_back(std::move(text))); }
  void refer(std::string_view bytes) {
    views_.push_back(bytes);
    size_ += bytes.size();
  }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] const std::vector<std::string_view>& views() const { return views_; }

 private:
  std::deque<std::string> owned_;
  std::vector<std::string_view> views_;
  size_t size_ = 0;
};

/// What precedes the contents of a field of bytes, or of a message.
std::string headerOf(uint32_t field, size_t bytes) {
  constexpr uint32_t kLengthDelimited = 2;
  std::string header;
  protozero::add_varint_to_buffer(&header, (field << 3U) | kLengthDelimited);
  protozero::add_varint_to_buffer(&header, bytes);
  return header;
}

void encode(pbf_writer out, const Attribute& attribute) {
  constexpr int kFloat = 1;
  constexpr int kInt = 2;
  constexpr int kString = 3;
  constexpr int kInts = 7;
  out.add_string(attribute_field::Name, attribute.name);
  if (const auto* number = std::get_if<float>(&attribute.value)) {
    out.add_float(attribute_field::Float, *number);
    out.add_enum(attribute_field::Kind, kFloat);
  } else if (const auto* text = std::get_if<std::string>(&attribute.value)) {
    out.add_string(attribute_field::String, *text);
    out.add_enum(attribute_field::Kind, kString);
  } else if (const auto* list = std::get_if<Ints>(&attribute.value)) {
    for (const int64_t item : *list) out.add_int64(attribute_field::Ints, item);
    out.add_enum(attribute_field::Kind, kInts);
  } else {
    const bool* flag = std::get_if<bool>(&attribute.value);
    out.add_int64(attribute_field::Int, flag ? int64_t{*flag} : std::get<int64_t>(attribute.value));
    out.add_enum(attribute_field::Kind, kInt);
  }
}

std::string encodeStructure(const std::string& name, llvm::ArrayRef<Model::Call> calls,
                            llvm::ArrayRef<Model::Port> inputs,
                            llvm::ArrayRef<Model::Port> outputs);

void encode(pbf_writer out, const Model::Body& body) {
  constexpr int kGraph = 5;
  out.add_string(attribute_field::Name, body.name);
  out.add_message(attribute_field::Graph,
                  encodeStructure(body.name, body.calls, body.inputs, body.outputs));
  out.add_enum(attribute_field::Kind, kGraph);
}

void encode(pbf_writer out, const Model::Call& call) {
  for (const std::string& name : call.inputs) out.add_string(node_field::Input, name);
  for (const std::string& name : call.outputs) out.add_string(node_field::Output, name);
  out.add_string(node_field::Name, call.outputs[0]);
  out.add_string(node_field::Op, call.op);
  if (call.isContributed) out.add_string(node_field::Domain, kContributedDomain);
  for (const Attribute& attribute : call.attributes)
    encode(pbf_writer(out, node_field::Attribute), attribute);
  for (const Model::Body& body : call.bodies) encode(pbf_writer(out, node_field::Attribute), body);
}

void encode(pbf_writer out, const Model::Port& port) {
  constexpr uint32_t kFirst = 1;
  constexpr uint32_t kSecond = 2;
  std::string axes;
  pbf_writer shape(axes);
  for (const Size& size : port.shape) {
    pbf_writer axis(shape, kFirst);
    if (size.isConstant()) {
      axis.add_int64(kFirst, size.value());
    } else {
      axis.add_string(kSecond, size.str());
    }
  }
  out.add_string(kFirst, port.value.name);
  std::string fields;
  pbf_writer tensor(fields);
  tensor.add_int32(kFirst, static_cast<int32_t>(port.value.type));
  // Written as bytes, so that the empty shape of a scalar is not dropped.
  tensor.add_message(kSecond, axes);
  pbf_writer type(out, kSecond);
  if (!port.isOptional) return type.add_message(kFirst, fields);
  constexpr uint32_t kOptionalField = 9;
  pbf_writer optional(type, kOptionalField);
  pbf_writer(optional, kFirst).add_message(kFirst, fields);
}

std::string encodeStructure(const std::string& name, llvm::ArrayRef<Model::Call> calls,
                            llvm::ArrayRef<Model::Port> inputs,
                            llvm::ArrayRef<Model::Port> outputs) {
  std::string bytes;
  pbf_writer graph(bytes);
  graph.add_string(graph_field::Name, name);
  for (const Model::Call& call : calls) encode(pbf_writer(graph, graph_field::Node), call);
  for (const Model::Port& port : inputs) encode(pbf_writer(graph, graph_field::Input), port);
  for (const Model::Port& port : outputs) encode(pbf_writer(graph, graph_field::Output), port);
  return bytes;
}

void encode(pbf_writer entry, const std::string& key, const std::string& value) {
  entry.add_string(1, key);
  entry.add_string(2, value);
}

struct Encoding {
  Pieces graph;
  Pieces weights;
};

/// With a `weightsFile`, large tensors go there.
void encodeGraph(const Model& model, const std::string& weightsFile, Encoding& out) {
  out.graph.add(encodeStructure("main", model.calls, model.inputs, model.outputs));
  for (const auto& [value, tensor] : model.initializers) {
    std::string head;
    pbf_writer fields(head);
    for (const int64_t size : tensor.dims) fields.add_int64(tensor_field::Dims, size);
    fields.add_int32(tensor_field::Type, static_cast<int32_t>(value.type));
    fields.add_string(tensor_field::Name, value.name);
    std::string_view bytes(static_cast<const char*>(tensor.data), tensor.bytes());
    if (weightsFile.empty() || bytes.size() < kLeastExternalBytes) {
      head += headerOf(tensor_field::Bytes, bytes.size());
    } else {
      out.weights.add(std::string(-out.weights.size() % kExternalAlignment, '\0'));
      encode(pbf_writer(fields, tensor_field::External), "location", weightsFile);
      encode(pbf_writer(fields, tensor_field::External), "offset",
             std::to_string(out.weights.size()));
      encode(pbf_writer(fields, tensor_field::External), "length", std::to_string(bytes.size()));
      fields.add_enum(tensor_field::Location, 1);
      out.weights.refer(std::exchange(bytes, {}));
    }
    out.graph.add(headerOf(graph_field::Initializer, head.size() + bytes.size()) + head);
    out.graph.refer(bytes);
  }
}

bool hasContributed(const std::vector<Model::Call>& calls) {
  return std::ranges::any_of(calls, [](const Model::Call& call) {
    return call.isContributed ||
           std::ranges::any_of(call.bodies, hasContributed, &Model::Body::calls);
  });
}

std::string encodeHead(const Model& model, size_t graphBytes) {
  constexpr uint32_t kVersionField = 2;
  std::string head;
  pbf_writer fields(head);
  const bool hasUint16 = std::ranges::any_of(
      model.initializers,
      [](const Model::Initializer& each) { return each.value.type == Type::Uint16; });
  // That opset came with the next version of the format.
  fields.add_int64(model_field::IrVersion, kIrVersion + (hasUint16 ? 1 : 0));
  fields.add_string(model_field::Producer, "q8c");
  if (hasContributed(model.calls)) {
    pbf_writer opset(fields, model_field::Opset);
    opset.add_string(1, kContributedDomain);
    opset.add_int64(kVersionField, 1);
  }
  if (!model.description.empty()) fields.add_string(model_field::Description, model.description);
  for (const auto& [key, value] : model.metadata)
    encode(pbf_writer(fields, model_field::Metadata), key, value);
  pbf_writer(fields, model_field::Opset)
      .add_int64(kVersionField, hasUint16 ? kOpsetOfUint16 : kOpset);
  return head + headerOf(model_field::Graph, graphBytes);
}

}  // namespace

Result<size_t> writeModel(const std::string& path, const Model& model, size_t maxBytes) {
  const std::string weightsPath = path + ".data";
  for (const std::string& weightsFile :
       {std::string(), std::filesystem::path(weightsPath).filename().string()}) {
    Encoding encoding;
    encodeGraph(model, weightsFile, encoding);
    const std::string head = encodeHead(model, encoding.graph.size());
    if (head.size() + encoding.graph.size() > maxBytes) continue;
    std::vector<FileContents> files;
    if (!weightsFile.empty()) {
      llvm::append_range(files.emplace_back(FileContents{weightsPath, {}}).pieces,
                         encoding.weights.views());
    }
    llvm::append_range(files.emplace_back(FileContents{path, {head}}).pieces,
                       encoding.graph.views());
    Q8C_TRY(writeFiles(files));
    return head.size() + encoding.graph.size() + encoding.weights.size();
  }
  return optionError(
      "{}: even without its weights, the graph is too large for ONNX; cut it with `outputs`", path);
}

}  // namespace q8c::onnx
