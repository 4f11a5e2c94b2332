#include "importers/pt2/body.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include "importers/lowering/liveness.h"
#include "importers/pt2/names.h"
#include "importers/pt2/sympy.h"
#include "importers/pt2/weights.h"

namespace q8c::importer {
namespace {

std::string nameOfCode(const Json& code, std::initializer_list<std::string_view> names) {
  const auto index = static_cast<size_t>(code.integer());
  return std::string(index < names.size() ? names.begin()[index] : "unknown");
}

Result<Size> readSize(const Json& json, std::span<const Symbol> symbols) {
  if (json["as_int"]) return Size(json["as_int"].integer());
  return parseSympy(json["as_expr"]["expr_str"].text(), symbols);
}

/// PT2E keeps scales in float64, which says nothing about the model's own precision.
llvm::StringSet<> findScales(const Json& graph) {
  llvm::StringSet<> scales;
  for (const Json& node : graph["nodes"].items()) {
    if (node["target"].text().find("quantized_decomposed.") == std::string::npos) continue;
    for (const Json& input : node["inputs"].items()) {
      if (!input["name"].text().starts_with("scale")) continue;
      scales.insert(input["arg"]["as_tensor"]["name"].textOr(""));
    }
  }
  return scales;
}

void warnOfPrecision(const Json& meta, SourceGraph& graph) {
  const Result<StoredType> type = storedTypeOfCode(meta["dtype"].integer());
  if (!type.ok() || *type <= StoredType::Float32) return;
  std::string warning = fmt::format(
      "the model has {} tensors, which are float32 in q8c, inputs and outputs too", nameOf(*type));
  if (!llvm::is_contained(graph.warnings, warning)) graph.warnings.push_back(std::move(warning));
}

}  // namespace

void appendResults(const Argument& result, std::vector<std::string>& names) {
  if (const auto* list = result.as<Argument::List>()) {
    for (const Argument& item : *list) appendResults(item, names);
  } else {
    names.push_back(result.as<std::string>() ? *result.as<std::string>() : "");
  }
}

Json chosenMember(const Json& choice) {
  for (const Json& member : choice.members()) {
    if (member) return member;
  }
  choice.reject("expected an object with one member");
  return choice[""];
}

Result<RecordedTensor> readRecord(const Json& meta, std::span<const Symbol> symbols) {
  const StoredType stored = Q8C_TRY(storedTypeOfCode(meta["dtype"].integer()));
  RecordedTensor record{
      {loadedType(stored), {}}, {}, stored, {}, isComplexCode(meta["dtype"].integer())};
  for (const Json& size : meta["sizes"].items()) {
    record.type.shape.push_back(Q8C_TRY(readSize(size, symbols)));
  }
  Q8C_TRY(record.type.check());
  if (meta["strides"].size() != record.type.shape.size()) {
    return makeError("it has no strides; make it a dense tensor");
  }
  for (const Json& stride : meta["strides"].items()) {
    // A stride may have a symbol of its own, as that of an axis of size 1 does.
    const Result<Size> size = readSize(stride, symbols);
    record.strides.append(size.ok() ? size->example()
                                    : stride["as_expr"]["hint"]["as_int"].integerOr(0));
  }
  if (const Json offset = meta["storage_offset"]) {
    if (Result<Size> size = readSize(offset, symbols); size.ok()) record.offset = size.take();
  }
  return record;
}

void BodyReader::read(const Json& graph) {
  noteRanges(graph);
  const llvm::StringSet<> scales = findScales(graph);
  for (const Json& meta : graph["tensor_values"].members()) {
    const bool isScale = scales.contains(meta.key());
    if (!isScale) warnOfPrecision(meta, graph_);
    // Records mostly serve as checks. What cannot be read, no lowering produces.
    Result<RecordedTensor> record = readRecord(meta, graph_.symbols);
    if (!record.ok()) continue;
    if (isScale) record->storedType = std::min(record->storedType, StoredType::Float32);
    graph_.recorded.try_emplace(prefix_ + std::string(meta.key()), record.take());
  }
  for (const Json& node : graph["nodes"].items()) {
    readNode(node);
    if (node["target"].text().ends_with("torchvision.nms.default")) {
      const Json result =
          graph["tensor_values"][node["outputs"].at(0)["as_tensor"]["name"].textOr("")];
      llvm::append_range(keptBoxes_,
                         symbolsInSympy(result["sizes"].at(0)["as_expr"]["expr_str"].textOr("")));
    }
    answerLayoutQuery(node, graph);
    takeAssertionOfSizes(node, graph);
  }
}

/// The IR has no strides, but the archive records what PyTorch answered, as a size.
void BodyReader::answerLayoutQuery(const Json& node, const Json& graph) {
  const std::string op = node["target"].text();
  if (!op.ends_with("aten.sym_stride.int") && !op.ends_with("aten.sym_storage_offset.default"))
    return;
  const std::string name = node["outputs"].at(0)["as_sym_int"]["as_name"].textOr("");
  const Json answer = graph["sym_int_values"][name];
  if (!answer) return;
  const Result<Size> size = readSize(answer, graph_.symbols);
  if (size.ok()) return bind(prefix_ + name, {size->str()});
  // A view at an item() has a symbol for its offset, of which PyTorch asserts that it is one.
  const std::string text = answer["as_expr"]["expr_str"].textOr("");
  if (text.starts_with("Symbol(")) llvm::append_range(layoutSymbols_, symbolsInSympy(text));
}

/// What the model asserts of sizes alone becomes a guard, which is checked before anything runs.
void BodyReader::takeAssertionOfSizes(const Json& node, const Json& graph) {
  if (!node["target"].text().ends_with("aten._assert_scalar.default")) return;
  const std::string name = node["inputs"].at(0)["arg"]["as_sym_bool"]["as_name"].textOr("");
  std::string guard = graph["sym_bool_values"][name]["as_expr"]["expr_str"].textOr("");
  const std::vector<std::string> symbols = symbolsInSympy(guard);
  // torchvision tells the export that nms keeps two boxes or more, which the model never asked for.
  if (symbols.size() == 1 && llvm::is_contained(keptBoxes_, symbols[0]) &&
      guard.starts_with("GreaterThan(Symbol(") && guard.ends_with(", Integer(2))"))
    return settle(graph_.nodes.back());
  // The symbols of sizes and most strides start with s. Others stand for the values of tensors.
  const auto isOfLayout = [&](const std::string& symbol) {
    return symbol.starts_with('s') || llvm::is_contained(layoutSymbols_, symbol);
  };
  if (symbols.empty() || !llvm::all_of(symbols, isOfLayout)) return;
  const auto isSize = [&](const std::string& symbol) {
    return llvm::any_of(graph_.symbols, [&](const Symbol& size) { return size.name == symbol; });
  };
  if (llvm::all_of(symbols, isSize)) {
    // A branch that is not taken may break its assertions.
    if (isBody_) return;
    guards_.push_back(std::move(guard));
  }
  settle(graph_.nodes.back());
}

Argument BodyReader::meaningOf(const std::string& name) const {
  const auto found = meanings_.find(prefix_ + name);
  return found == meanings_.end() ? Argument{prefix_ + name} : found->second;
}

Argument BodyReader::readArgument(const Json& choice) const {
  const Json chosen = chosenMember(choice);
  return readPayload(chosen.key(), chosen);
}

Argument BodyReader::readPayload(std::string_view kind, const Json& json) const {
  if (json.kind() == Json::Kind::Array && kind.ends_with('s')) {
    Argument::List list;
    kind.remove_suffix(1);
    for (const Json& item : json.items()) list.push_back(readPayload(kind, item));
    return {std::move(list)};
  }
  if (kind == "as_tensor") return meaningOf(json["name"].text());
  if (kind == "as_name") return meaningOf(json.text());
  if (kind == "as_none") return {};
  if (kind == "as_bool") return {json.flag()};
  if (kind == "as_int") return {json.integer()};
  if (kind == "as_float") return {json.real()};
  if (kind == "as_string") return {json.text()};
  if (kind.starts_with("as_sym_") || kind == "as_optional_tensor") return readArgument(json);
  if (kind == "as_device") return {json["type"].text()};
  if (kind == "as_layout") return {json.integer() == 7 ? "strided" : "sparse"};
  if (kind == "as_memory_format") {
    return {nameOfCode(json, {"unknown", "contiguous_format", "channels_last", "channels_last_3d",
                              "preserve_format"})};
  }
  if (kind == "as_scalar_type") {
    const Result<StoredType> type = storedTypeOfCode(json.integer());
    if (type.ok())
      return {isComplexCode(json.integer()) ? "complex of " + nameOf(*type) : nameOf(*type)};
  }
  // No parameter accepts this, but the op may be dead, or unsupported in any case.
  return {fmt::format("<{}>", kind.starts_with("as_") ? kind.substr(3) : kind)};
}

/// Before nodes had names of their own, a sole result carried the name.
std::string BodyReader::inventName(const SourceNode& node) {
  if (node.results.size() == 1 && !node.results[0].empty()) return node.results[0];
  llvm::StringRef op = node.call.op;
  op.consume_front("torch.ops.");
  const std::string stem = op.split('.').second.split('.').first.str();
  const unsigned earlier = inventedNames_[stem]++;
  return prefix_ + (earlier == 0 ? stem : fmt::format("{}_{}", stem, earlier));
}

void BodyReader::readNode(const Json& json) {
  SourceNode node;

  node.call.op = json["target"].text();
  const std::string stack = json["metadata"]["nn_module_stack"].textOr("");
  node.call.module = modulePathOf(stack);
  node.call.moduleTypes = moduleTypesOf(stack);
  for (const Json& input : json["inputs"].items()) {
    const Json complex = input["arg"]["as_complex"];
    node.arguments.push_back(
        {(complex ? addComplexNumber(complex) : readArgument(input["arg"])).value,
         input["name"].text()});
  }
  for (const Json& output : json["outputs"].items()) {
    appendResults(readArgument(output), node.results);
  }
  if (node.results.size() == 1 && node.results[0].empty()) node.results.clear();
  node.call.name = json["name"] ? prefix_ + json["name"].text() : inventName(node);

  const std::string op = node.call.op;
  if (op.ends_with("higher_order.wrap_with_set_grad_enabled")) {
    inlineWrapper(std::move(node), json["inputs"], 1);
  } else if (op.ends_with("higher_order.wrap_with_autocast")) {
    inlineWrapper(std::move(node), json["inputs"], 4);
  } else if (op.ends_with("higher_order.cond")) {
    readCond(node, json["inputs"]);
  } else if (op.ends_with("higher_order.while_loop")) {
    readWhileLoop(node, json["inputs"]);
  } else if (op.ends_with("higher_order.scan") || op.ends_with("higher_order.map_impl")) {
    readScan(node, json["inputs"], op.ends_with("scan"));
  } else if (op.ends_with("export.access_subclass_inner_tensor.default")) {
    bindInnerTensor(node, json);
  } else {
    graph_.nodes.push_back(std::move(node));
  }
}

void BodyReader::bindInnerTensor(const SourceNode& node, const Json& json) {
  const auto isText = [](const Argument& argument) {
    return argument.as<std::string>() != nullptr;
  };
  if (node.arguments.size() != 2 || node.results.size() != 1 ||
      !llvm::all_of(node.arguments, isText))
    return json.reject("expected a tensor and the name of its attribute");
  bind(node.results[0], {nameOfInnerTensor(*node.arguments[0].as<std::string>(),
                                           *node.arguments[1].as<std::string>())});
}

Argument BodyReader::addComplexNumber(const Json& number) {
  SourceNode& node = graph_.nodes.emplace_back();
  node.call = {fmt::format("{}complex_number_{}", prefix_, graph_.nodes.size()),
               "aten.complex.default", ""};
  node.arguments = {Argument{number["real"].real()}, Argument{number["imag"].real()}};
  node.results = {node.call.name};
  return {node.call.name};
}

void BodyReader::noteRanges(const Json& graph) {
  for (const Json& number : graph["sym_int_values"].members()) {
    const std::string text = number["as_expr"]["expr_str"].textOr("");
    const std::vector<std::string> symbols = symbolsInSympy(text);
    if (!text.starts_with("Symbol(") || symbols.empty() || !ranges_[symbols[0]]) continue;
    const Json range = ranges_[symbols[0]];
    const Size::Range known{std::max(range["min_val"].integerOr(-kUnbounded), -kUnbounded),
                            range["max_val"].integerOr(kUnbounded)};
    if (known.min <= known.max) graph_.numberRanges[prefix_ + std::string(number.key())] = known;
  }
}

}  // namespace q8c::importer
