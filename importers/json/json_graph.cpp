#include "importers/json/json_graph.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include <cmath>
#include <filesystem>

#include "importers/data/formats/tensor_files.h"
#include "support/json/reader.h"
#include "support/text.h"

namespace q8c::importer {
namespace {

using Kind = Json::Kind;

constexpr int64_t kNewestVersion = 2;

std::string readName(const Json& json) {
  std::string name = json.text();
  if (name.empty()) json.reject("a name cannot be empty");
  return name;
}

DType readDType(const Json& json) {
  const std::optional<DType> dtype = parseEnum<DType>(json.textOr("float32"));
  if (!dtype) json.reject("expected one of " + joinWithCommas(enumNames(DType{})));
  return dtype.value_or(DType::Float32);
}

float readFloat(const Json& json) {
  const double wide = json.real();
  const auto narrow = static_cast<float>(wide);
  if (std::isinf(narrow) && !std::isinf(wide)) json.reject("is too large for float32");
  return narrow;
}

template <class Read>
auto readList(const Json& json, Read read) {
  if (!json) json.reject("missing; expected an array");
  std::vector<decltype(read(json))> list;
  for (const Json& item : json.items()) list.push_back(read(item));
  return list;
}

Ints readInts(const Json& json) {
  return readList(json, [](const Json& item) { return item.integer(); });
}

SourceOp readCall(const Json& json) {
  SourceOp call{"", json["op"].text(), json["module"].textOr("")};
  for (const Json& type : json["module_types"].items()) call.moduleTypes.push_back(type.text());
  return call;
}

Argument readArgument(const Json& json) {
  switch (json.kind()) {
    case Kind::Null:
      break;
    case Kind::Bool:
      return {json.flag()};
    case Kind::Integer:
      return {json.integer()};
    case Kind::Real:
      return {json.real()};
    case Kind::String:
      return {json.text()};
    case Kind::Array:
      return {readList(json, readArgument)};
    case Kind::Object:
      json.reject("an argument cannot be an object");
  }
  return {};
}

/// Appends the elements of `data`, whose arrays must nest as `sizes` says.
template <class T>
void readElements(const Json& data, llvm::ArrayRef<int64_t> sizes, DType dtype,
                  std::vector<T>& elements) {
  if (!sizes.empty()) {
    if (static_cast<int64_t>(data.size()) != sizes[0]) data.reject("the rows differ in length");
    for (size_t i = 0; i < data.size(); ++i) {
      readElements(data.at(i), sizes.drop_front(), dtype, elements);
    }
  } else if constexpr (std::is_floating_point_v<T>) {
    elements.push_back(readFloat(data));
  } else {
    const int64_t value = data.kind() == Kind::Bool ? data.flag() : data.integer();
    if (!std::in_range<T>(value) || (dtype == DType::Bool && value > 1)) {
      data.reject(fmt::format("{} does not fit {}", value, nameOf(dtype)));
    }
    elements.push_back(static_cast<T>(value));
  }
}

Result<Tensor> readInlineTensor(const Json& constant) {
  const DType dtype = readDType(constant["dtype"]);
  Ints nesting;
  for (Json level = constant["data"]; level.kind() == Kind::Array; level = level.at(0)) {
    nesting.push_back(static_cast<int64_t>(level.size()));
  }
  const Ints sizes = constant["shape"] ? readInts(constant["shape"]) : nesting;
  const TensorType type{dtype, {sizes.begin(), sizes.end()}};
  Q8C_TRY(type.check());
  return withStorageType(dtype, [&]<class T>(T) -> Result<Tensor> {
    std::vector<T> elements;
    readElements(constant["data"], nesting, dtype, elements);
    Q8C_TRY(constant.status());
    if (std::ssize(elements) != Dims(sizes).elements() ||
        (nesting.size() > 1 && nesting != sizes)) {
      return makeError("data of shape {} does not fill {}",
                       toString({nesting.begin(), nesting.end()}), type.str());
    }
    return Tensor::copyOf({dtype, Dims(sizes), elements.data()});
  });
}

bool staysIn(const std::filesystem::path& folder, const std::filesystem::path& relative) {
  if (relative.has_root_path() || llvm::is_contained(relative, "..")) return false;
  // A path that cannot be resolved cannot be opened either, and that gives the better error.
  std::error_code unresolved;
  const auto file = std::filesystem::canonical(folder / "." / relative, unresolved);
  if (unresolved) return true;
  const auto top = std::filesystem::canonical(folder / ".", unresolved);
  return !unresolved && *file.lexically_relative(top).begin() != "..";
}

class JsonGraphReader {
 public:
  explicit JsonGraphReader(Json root) : root_(std::move(root)) {}

  Result<SourceGraph> read(const std::string& folder) {
    Q8C_TRY(root_.checkFormat("graph", kNewestVersion));
    root_.allowKeys({"format", "version", "symbols", "conditions", "inputs", "weights", "constants",
                     "source_ops", "nodes", "outputs"});
    for (const Json& symbol : root_["symbols"].members()) readSymbol(symbol);
    Q8C_TRY(root_.status());
    Q8C_TRY(detail::checkSymbols(graph_.symbols));
    if (root_["weights"]) Q8C_TRY(readWeights(root_["weights"], folder));
    Q8C_TRY(readEach("conditions", "condition", &JsonGraphReader::readCondition));
    Q8C_TRY(readEach("inputs", "input", &JsonGraphReader::readInput));
    Q8C_TRY(readEach("constants", "constant", &JsonGraphReader::readConstant));
    Q8C_TRY(readEach("source_ops", "source op", &JsonGraphReader::readSourceOp));
    Q8C_TRY(readEach("nodes", "node", &JsonGraphReader::readNode));
    Q8C_TRY(readEach("outputs", "output", &JsonGraphReader::readOutput));
    offerUnlistedWeights();
    return std::move(graph_);
  }

 private:
  Status readEach(std::string_view key, std::string_view noun,
                  Status (JsonGraphReader::*readItem)(const Json&)) {
    const std::vector<Json> items = root_[key].items();
    Q8C_TRY(root_.status());
    for (const Json& item : items) {
      const Status status = (this->*readItem)(item);
      if (status.ok() && root_.status().ok()) continue;
      // A mistake in the document is the cause of whatever else went wrong.
      const Error error = root_.status().ok() ? status.error() : root_.status().error();
      const Json name = item["name"];
      if (name.kind() != Kind::String) return error;
      return error.within(fmt::format("{} '{}'", noun, name.text()));
    }
    return {};
  }

  void readSymbol(const Json& json) {
    json.allowKeys({"min", "max", "example", "depends_on_data"});
    const int64_t min = json["min"].integerOr(1);
    graph_.symbols.push_back({std::string(json.key()), min, json["max"].integerOr(kUnbounded),
                              json["example"].integerOr(min),
                              json["depends_on_data"] && json["depends_on_data"].flag()});
  }

  Size readSize(const Json& json) const {
    if (json.kind() != Kind::String) return json.integer();
    const Result<Size> size = Size::parse(json.text(), graph_.symbols);
    if (!size.ok()) json.reject(size.error().message);
    return size.ok() ? *size : 0;
  }

  Shape readShape(const Json& json) const {
    return readList(json, [&](const Json& size) { return readSize(size); });
  }

  std::string defineName(const Json& json) {
    std::string name = readName(json);
    names_.insert(name);
    return name;
  }

  Status readWeights(const Json& json, const std::string& folder) {
    const std::filesystem::path relative = readName(json);
    if (!staysIn(folder, relative))
      json.reject("the file must lie in the graph's folder or below it, and be no link out of it");
    Q8C_TRY(json.status());
    graph_.weightsFile = (folder / relative).string();
    weights_ = Q8C_TRY(copyTensors(graph_.weightsFile));
    for (const NamedTensor& weight : weights_) weightsByName_[weight.name] = &weight.tensor;
    return {};
  }

  Status readCondition(const Json& json) {
    json.allowKeys({"margin", "text"});
    const Size margin = readSize(json["margin"]);
    graph_.conditions.push_back({margin, json["text"].textOr(margin.str() + " >= 0")});
    return {};
  }

  Status readInput(const Json& json) {
    json.allowKeys({"name", "dtype", "shape"});
    std::string name = defineName(json["name"]);
    graph_.inputs.push_back(
        {std::move(name), {readDType(json["dtype"]), readShape(json["shape"])}});
    return {};
  }

  Result<Tensor> findWeight(const Json& json, const std::string& name) const {
    const Tensor* tensor = weightsByName_.lookup(name);
    if (!tensor) return makeError("give it \"data\", or an array of its name in the weights file");
    const TensorType stated{json["dtype"] ? readDType(json["dtype"]) : tensor->dtype,
                            json["shape"] ? readShape(json["shape"]) : tensor->type().shape};
    if (stated == tensor->type()) return *tensor;
    return makeError("it is listed as {}, but the weights file holds {}", stated.str(),
                     tensor->type().str());
  }

  Status readConstant(const Json& json) {
    json.allowKeys({"name", "dtype", "shape", "data", "update"});
    const std::string name = defineName(json["name"]);
    Tensor tensor = Q8C_TRY(json["data"] ? readInlineTensor(json) : findWeight(json, name));
    graph_.constants.push_back(
        {name, std::move(tensor), "constant '" + name + "'", true, json["update"].textOr("")});
    return {};
  }

  void offerUnlistedWeights() {
    for (const auto& [name, tensor] : weights_) {
      if (names_.insert(name).second) {
        graph_.constants.push_back({name, tensor, "weight '" + name + "'"});
      }
    }
  }

  Status readSourceOp(const Json& json) {
    json.allowKeys({"name", "op", "module", "module_types"});
    graph_.earlierOps.emplace_back(readCall(json)).name = json["name"].text();
    return {};
  }

  /// Reads a value of the same type as `like`.
  Attribute::Value readAttribute(const Json& json, const Attribute::Value& like) const {
    if (std::holds_alternative<bool>(like)) return json.flag();
    if (std::holds_alternative<int64_t>(like)) return json.integer();
    if (std::holds_alternative<float>(like)) return readFloat(json);
    if (std::holds_alternative<Ints>(like)) return readInts(json);
    if (std::holds_alternative<Floats>(like)) return readList(json, readFloat);
    if (std::holds_alternative<Size>(like)) return readSize(json);
    if (std::holds_alternative<Shape>(like)) return readShape(json);
    return json.text();
  }

  Result<Op> readOp(const Op& plain, const Json& attrs) const {
    const std::vector<Attribute> known = plain.attributes();
    std::vector<Attribute> given;
    for (const Json& json : attrs.members()) {
      const auto like = llvm::find_if(known, [&](const auto& a) { return a.name == json.key(); });
      // Op::create() words the error for an unknown attribute.
      given.push_back({std::string(json.key()), like == known.end()
                                                    ? Attribute::Value()
                                                    : readAttribute(json, like->value)});
    }
    return Op::create(plain.name(), given);
  }

  Origins readOrigins(const Json& json) const {
    Origins origins;
    for (const int64_t index : readInts(json)) {
      if (index < 0 || index >= std::ssize(graph_.earlierOps)) {
        json.reject(fmt::format("\"source_ops\" has no entry {}", index));
      }
      origins.push_back(static_cast<unsigned>(index));
    }
    llvm::sort(origins);
    origins.erase(std::unique(origins.begin(), origins.end()), origins.end());
    return origins;
  }

  Status readNode(const Json& json) {
    SourceNode& node = graph_.nodes.emplace_back();
    node.call = readCall(json);
    for (const Json& argument : json["args"].items()) {
      node.arguments.push_back(readArgument(argument));
    }
    if (const Result<Op> plain = Op::create(node.call.op); plain.ok()) {
      json.allowKeys({"name", "op", "args", "attrs", "module", "module_types", "origins",
                      "float_reason", "rescaled"});
      node.results = {defineName(json["name"])};
      node.irOp = Q8C_TRY(readOp(*plain, json["attrs"]));
      if (json["origins"]) node.origins = readOrigins(json["origins"]);
      if (const std::string reason = json["float_reason"].textOr(""); !reason.empty())
        node.notes.keepInFloat(reason);
      node.notes.isRescaled = json["rescaled"] && json["rescaled"].flag();
    } else if (node.call.op.find('.') == std::string::npos || node.call.op.starts_with("q8.")) {
      return makeError(
          "there is no op '{}'; PyTorch's are named as in \"aten.relu\", and q8c's are {}",
          node.call.op, joinWithCommas(Op::allNames()));
    } else {
      readAtenNode(json, node);
    }
    node.call.name = node.results.empty() ? node.call.op : node.results[0];
    return {};
  }

  void readAtenNode(const Json& json, SourceNode& node) {
    json.allowKeys({"name", "op", "args", "kwargs", "module", "module_types"});
    const Json names = json["name"];
    for (const Json& name : names.kind() == Kind::Array ? names.items() : std::vector{names}) {
      node.results.push_back(defineName(name));
    }
    for (const Json& argument : json["kwargs"].members()) {
      node.arguments.push_back({readArgument(argument).value, std::string(argument.key())});
    }
  }

  Status readOutput(const Json& json) {
    std::string name = fmt::format("output_{}", graph_.outputs.size());
    const bool isBare = json.kind() != Kind::Object;
    if (!isBare) {
      json.allowKeys({"name", "value", "input"});
      name = readName(json["name"]);
    }
    graph_.outputs.push_back({std::move(name),
                              {readName(isBare ? json : json["value"])},
                              isBare ? "" : json["input"].textOr("")});
    return {};
  }

  Json root_;
  SourceGraph graph_;
  std::vector<NamedTensor> weights_;
  llvm::StringMap<const Tensor*> weightsByName_;
  llvm::StringSet<> names_;
};

}  // namespace

Result<SourceGraph> readJsonGraph(std::string_view text, const std::string& folder) {
  return JsonGraphReader(Q8C_TRY(Json::parse(text))).read(folder);
}

}  // namespace q8c::importer
