#include "importers/pt2/reader.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include "importers/pt2/archive.h"
#include "importers/pt2/names.h"
#include "importers/pt2/sympy.h"

namespace q8c::importer {
namespace {

/// The schema writes a union as an object whose one key, unless null, says what it holds.
Json chosenMember(const Json& choice) {
  for (const Json& member : choice.members()) {
    if (member) return member;
  }
  choice.reject("expected an object with one member");
  return choice[""];
}

std::string nameOfCode(const Json& code, std::initializer_list<std::string_view> names) {
  const auto index = static_cast<size_t>(code.integer());
  return std::string(index < names.size() ? names.begin()[index] : "unknown");
}

/// PyTorch traces with sizes of at least 2, and then lets a program that records this minimum
/// take a size of 1 too.
int64_t admittedMinimum(int64_t recorded) { return recorded == 2 ? 1 : recorded; }

class ProgramReader {
 public:
  explicit ProgramReader(const Pt2Archive& archive)
      : archive_(archive), module_(archive.program["graph_module"]), json_(module_["graph"]) {}

  Result<SourceGraph> read() {
    const Status status = readParts();
    // A mistake in the document is the cause of whatever else went wrong.
    Q8C_TRY(json_.status().within("the exported program is damaged"));
    if (!status.ok()) return status.error();
    return std::move(graph_);
  }

 private:
  Status readParts() {
    for (const Json& meta : json_["tensor_values"].members()) metas_.try_emplace(meta.key(), meta);
    Q8C_TRY(readInputs());
    for (const auto& meta : metas_) {
      // Records only serve as checks. What cannot be read, no lowering produces.
      Result<RecordedTensor> record = readRecord(meta.second);
      if (record.ok()) graph_.recorded.try_emplace(meta.first(), record.take());
    }
    for (const Json& node : json_["nodes"].items()) readNode(node);
    readOutputs();
    return {};
  }

  Result<Json> metaOf(const std::string& name) const {
    const auto found = metas_.find(name);
    if (found == metas_.end()) return makeError("the archive records no type for '{}'", name);
    return found->second;
  }

  Result<Size> readSize(const Json& json) const {
    if (json["as_int"]) return Size(json["as_int"].integer());
    return parseSympy(json["as_expr"]["expr_str"].text(), graph_.symbols);
  }

  Result<RecordedTensor> readRecord(const Json& meta) const {
    RecordedTensor record{{loadedType(Q8C_TRY(storedTypeOfCode(meta["dtype"].integer()))), {}}, {}};
    for (const Json& size : meta["sizes"].items()) {
      record.type.shape.push_back(Q8C_TRY(readSize(size)));
    }
    Q8C_TRY(record.type.check());
    if (meta["strides"].size() != record.type.shape.size()) {
      return makeError("it has no strides; make it a dense tensor");
    }
    for (const Json& stride : meta["strides"].items()) {
      record.strides.append(Q8C_TRY(readSize(stride)).example());
    }
    return record;
  }

  /// Declares the symbols that first appear in a size of an input. The archive gives an example
  /// only for the whole size, which is linear in its symbol.
  void declareSymbols(const Json& expression) {
    const std::string text = expression["expr_str"].text();
    for (std::string& name : symbolsInSympy(text)) {
      if (llvm::any_of(graph_.symbols, [&](const Symbol& s) { return s.name == name; })) continue;
      Symbol& symbol = graph_.symbols.emplace_back(Symbol{std::move(name)});
      for (const Json& range : archive_.program["range_constraints"].members()) {
        // The ranges of derived sizes, such as "2*s0 + 1", follow from their symbols'.
        if (range.key() != symbol.name) continue;
        symbol.min = admittedMinimum(range["min_val"].integerOr(0));
        symbol.max = range["max_val"].integerOr(kUnbounded);
      }
      symbol.example = std::max<int64_t>(symbol.min, 1);
      const Result<Size> size = parseSympy(text, graph_.symbols);
      const std::optional<Size::Linear> linear = size.ok() ? size->asLinear() : std::nullopt;
      if (const Json hint = expression["hint"]["as_int"]; hint && linear) {
        symbol.example =
            floorDiv(Size(hint.integer()) - linear->offset, linear->coefficient).value();
      }
    }
  }

  Status readUserInput(const Json& argument) {
    const Json chosen = chosenMember(argument);
    if (chosen.key().starts_with("as_sym_")) {
      return makeError("an input is a dynamic Python number; pass it as a tensor");
    }
    // Other Python values are fixed, and inlined where they are used.
    if (chosen.key() != "as_tensor") return {};
    const std::string name = chosen["name"].text();
    const Json meta = Q8C_TRY(metaOf(name));
    for (const Json& size : meta["sizes"].items()) {
      if (size["as_expr"]) declareSymbols(size["as_expr"]);
    }
    RecordedTensor record = Q8C_TRY(readRecord(meta).within(fmt::format("input '{}'", name)));
    graph_.inputs.push_back({name, std::move(record.type)});
    return {};
  }

  void addConstant(const Json& spec, const Weights& weights, std::string_view noun,
                   const std::string& qualifiedName) {
    const std::string name = spec["arg"]["name"].text();
    const auto found = weights.find(qualifiedName);
    const Result<Tensor> value =
        found == weights.end() ? makeError("the archive lacks its data") : found->second;
    if (value.ok()) {
      const std::string key = fmt::format("{} {}", value->data, value->type().str());
      const std::string& holder = holders_.try_emplace(key, name).first->second;
      if (holder != name) {
        tiedTo_[name] = holder;
        return;
      }
    }
    graph_.constants.push_back({name, value, fmt::format("{} '{}'", noun, qualifiedName)});
  }

  Status readInputs() {
    for (const Json& choice : module_["signature"]["input_specs"].items()) {
      const Json spec = chosenMember(choice);
      if (spec.key() == "user_input") {
        Q8C_TRY(readUserInput(spec["arg"]));
      } else if (spec.key() == "parameter") {
        addConstant(spec, archive_.weights, "parameter", spec["parameter_name"].text());
      } else if (spec.key() == "buffer") {
        addConstant(spec, spec["persistent"].flag() ? archive_.weights : archive_.constants,
                    "buffer", spec["buffer_name"].text());
      } else if (spec.key() == "tensor_constant") {
        addConstant(spec, archive_.constants, "tensor", spec["tensor_constant_name"].text());
      } else if (spec.key() != "constant_input") {
        return makeError("the model takes a {}, which only PyTorch can run; use plain tensors",
                         spec.key());
      }
    }
    return checkSymbols(graph_.symbols);
  }

  Argument readArgument(const Json& choice) const {
    const Json chosen = chosenMember(choice);
    return readPayload(chosen.key(), chosen);
  }

  Argument readPayload(std::string_view kind, const Json& json) const {
    if (json.kind() == Json::Kind::Array && kind.ends_with('s')) {
      Argument::List list;
      kind.remove_suffix(1);
      for (const Json& item : json.items()) list.push_back(readPayload(kind, item));
      return {std::move(list)};
    }
    if (kind == "as_tensor") {
      const std::string name = json["name"].text();
      return {tiedTo_.count(name) != 0 ? tiedTo_.lookup(name) : name};
    }
    if (kind == "as_none") return {};
    if (kind == "as_bool") return {json.flag()};
    if (kind == "as_int") return {json.integer()};
    if (kind == "as_float") return {json.real()};
    if (kind == "as_string" || kind == "as_name") return {json.text()};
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

  static void appendResults(const Argument& result, std::vector<std::string>& names) {
    if (const auto* list = result.as<Argument::List>()) {
      for (const Argument& item : *list) appendResults(item, names);
    } else {
      names.push_back(result.as<std::string>() ? *result.as<std::string>() : "");
    }
  }

  /// Before nodes had names of their own, a sole result carried the name.
  std::string inventName(const SourceNode& node) {
    if (node.results.size() == 1 && !node.results[0].empty()) return node.results[0];
    llvm::StringRef op = node.call.op;
    op.consume_front("torch.ops.");
    const std::string stem = op.split('.').second.split('.').first.str();
    const unsigned earlier = inventedNames_[stem]++;
    return earlier == 0 ? stem : fmt::format("{}_{}", stem, earlier);
  }

  void readNode(const Json& json) {
    SourceNode& node = graph_.nodes.emplace_back();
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
    node.call.name = json["name"] ? json["name"].text() : inventName(node);
  }

  void readOutputs() {
    const std::vector<std::string> leafNames =
        leafNamesOf(module_["module_call_graph"].at(0)["signature"]["out_spec"].textOr(""));
    llvm::StringSet<> taken;
    size_t leaf = 0;
    for (const Json& choice : module_["signature"]["output_specs"].items()) {
      const Json spec = chosenMember(choice);
      if (spec.key() == "buffer_mutation") {
        graph_.updatedConstants.push_back(fmt::format("buffer '{}'", spec["buffer_name"].text()));
      } else if (spec.key() == "parameter_mutation") {
        graph_.updatedConstants.push_back(
            fmt::format("parameter '{}'", spec["parameter_name"].text()));
      }
      if (spec.key() != "user_output") continue;
      std::string name = leaf < leafNames.size() ? leafNames[leaf] : "";
      ++leaf;
      Argument value = readArgument(spec["arg"]);
      if (value.as<Argument::None>()) continue;
      if (name.empty()) name = fmt::format("output_{}", graph_.outputs.size());
      while (!taken.insert(name).second) name += '_';
      graph_.outputs.push_back({std::move(name), std::move(value)});
    }
  }

  const Pt2Archive& archive_;
  Json module_;
  Json json_;
  SourceGraph graph_;
  llvm::StringMap<Json> metas_;
  /// The first constant with given elements, and for each later one, that first one.
  llvm::StringMap<std::string> holders_;
  llvm::StringMap<std::string> tiedTo_;
  llvm::StringMap<unsigned> inventedNames_;
};

}  // namespace

Result<SourceGraph> readPt2(const SharedBytes& file) {
  const Pt2Archive archive = Q8C_TRY(Pt2Archive::open(file));
  return ProgramReader(archive).read();
}

}  // namespace q8c::importer
