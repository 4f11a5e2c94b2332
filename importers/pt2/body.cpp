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

void appendResults(const Argument& result, std::vector<std::string>& names) {
  if (const auto* list = result.as<Argument::List>()) {
    for (const Argument& item : *list) appendResults(item, names);
  } else {
    names.push_back(result.as<std::string>() ? *result.as<std::string>() : "");
  }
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

Json chosenMember(const Json& choice) {
  for (const Json& member : choice.members()) {
    if (member) return member;
  }
  choice.reject("expected an object with one member");
  return choice[""];
}

Result<RecordedTensor> readRecord(const Json& meta, std::span<const Symbol> symbols) {
  const StoredType stored = Q8C_TRY(storedTypeOfCode(meta["dtype"].integer()));
  RecordedTensor record{{loadedType(stored), {}}, {}, stored};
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
    if (!isTaken_.empty()) return;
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
    if (type.ok()) return {nameOf(*type)};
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
  node.isTaken = isTaken_;
  node.call.op = json["target"].text();
  const std::string stack = json["metadata"]["nn_module_stack"].textOr("");
  node.call.module = modulePathOf(stack);
  node.call.moduleTypes = moduleTypesOf(stack);
  for (const Json& input : json["inputs"].items()) {
    node.arguments.push_back({readArgument(input["arg"]).value, input["name"].text()});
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
    inlineCond(std::move(node), json["inputs"]);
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

Argument::List BodyReader::inlineGraph(const Json& choice, const Argument::List& operands,
                                       const std::string& prefix, const std::string& isTaken) {
  const Json graph = choice["arg"]["as_graph"]["graph"];
  BodyReader inner(graph_, guards_);
  inner.prefix_ = prefix;
  inner.isTaken_ = isTaken;
  std::vector<std::string> parameters;
  for (const Json& input : graph["inputs"].items())
    appendResults(inner.readArgument(input), parameters);
  if (parameters.size() != operands.size())
    choice.reject("the operands do not match the subgraph's inputs");
  for (const auto& [parameter, operand] : llvm::zip(parameters, operands))
    inner.bind(parameter, {operand.value});
  inner.read(graph);
  Argument::List results;
  for (const Json& output : graph["outputs"].items()) results.push_back(inner.readArgument(output));
  return results;
}

/// Neither gradients nor a lower precision concern a program.
void BodyReader::inlineWrapper(SourceNode node, const Json& inputs, size_t graphAt) {
  Argument::List operands = std::exchange(node.arguments, {});
  operands.erase(operands.begin(),
                 operands.begin() + std::min<ptrdiff_t>(std::ssize(operands),
                                                        static_cast<ptrdiff_t>(graphAt) + 1));
  const std::vector<std::string> names = std::exchange(node.results, {});
  graph_.nodes.push_back(node);
  const Argument::List results =
      inlineGraph(inputs.at(graphAt), operands, node.call.name + ".", isTaken_);
  for (const auto& [name, result] : llvm::zip(names, results)) bind(name, result);
}

void BodyReader::addPart(size_t whole, std::string op, Argument::List arguments,
                         const std::string& result) {
  SourceNode& part = graph_.nodes.emplace_back();
  part.call = graph_.nodes[whole].call;
  part.call.op = std::move(op);
  part.arguments = std::move(arguments);
  part.results = {result};
  part.partOf = whole;
}

void BodyReader::inlineCond(SourceNode node, const Json& inputs) {
  const auto* list = node.arguments.size() == 4 ? node.arguments[3].as<Argument::List>() : nullptr;
  if (!list) return inputs.reject("expected a predicate, two graphs and a list of operands");
  const Argument::List operands = *list;
  const std::vector<std::string> taken{node.call.name + ".true", node.call.name + ".false"};
  const std::vector<std::string> names = std::exchange(node.results, taken);
  node.arguments = {Argument{node.arguments[0].value},
                    isTaken_.empty() ? Argument() : Argument{isTaken_}};
  const size_t whole = graph_.nodes.size();
  graph_.nodes.push_back(std::move(node));

  std::array<Argument::List, 2> results;
  for (size_t branch = 0; branch < 2; ++branch) {
    Argument::List own = operands;
    for (size_t i = 0; i < own.size(); ++i) {
      const Json given = chosenMember(inputs.at(3)["arg"]);
      const bool isTensor = given.key() == "as_tensors" || given.at(i)["as_tensor"];
      if (!isTensor || !own[i].as<std::string>()) continue;
      const std::string name = fmt::format("{}.operand_{}", taken[branch], i);
      addPart(whole, "higher_order.cond_operand", {std::exchange(own[i], {name}), {taken[branch]}},
              name);
    }
    results[branch] = inlineGraph(inputs.at(1 + branch), own, taken[branch] + ".", taken[branch]);
  }
  for (const auto& [name, ifTrue, ifFalse] : llvm::zip(names, results[0], results[1])) {
    addPart(whole, "higher_order.cond_result", {{taken[0]}, ifTrue, ifFalse}, name);
  }
}

}  // namespace q8c::importer
