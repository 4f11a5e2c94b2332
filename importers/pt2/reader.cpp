#include "importers/pt2/reader.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include "importers/pt2/archive.h"
#include "importers/pt2/body.h"
#include "importers/pt2/guards.h"
#include "importers/pt2/names.h"
#include "importers/pt2/sympy.h"
#include "support/limits.h"

namespace q8c::importer {
namespace {

/// PyTorch traces with sizes of at least 2, and then lets a program that records this minimum
/// take a size of 1 too.
int64_t admittedMinimum(int64_t recorded) { return recorded == 2 ? 1 : recorded; }

class ProgramReader {
 public:
  ProgramReader(const Pt2Program& archive, const ImportOptions& options)
      : archive_(archive),
        options_(options),
        module_(archive.program["graph_module"]),
        json_(module_["graph"]) {}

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
    graph_.warnings = archive_.warnings;
    Q8C_TRY(readInputs());
    body_.read(json_);
    readOutputs();
    return readGuards();
  }

  Result<Json> metaOf(const std::string& name) const {
    const auto found = metas_.find(name);
    if (found == metas_.end()) return makeError("the archive records no type for '{}'", name);
    return found->second;
  }

  /// Declares the symbols that first appear in a size of an input. The archive gives an example
  /// only for the whole size, which is linear in its symbol.
  void declareSymbols(const Json& expression, bool admitsOne) {
    const std::string text = expression["expr_str"].text();
    for (std::string& name : symbolsInSympy(text)) {
      if (llvm::any_of(graph_.symbols, [&](const Symbol& s) { return s.name == name; })) continue;
      if (graph_.symbols.size() > kMaxSymbols) return;
      Symbol& symbol = graph_.symbols.emplace_back(Symbol{std::move(name)});
      for (const Json& range : archive_.program["range_constraints"].members()) {
        // The ranges of derived sizes, such as "2*s0 + 1", follow from their symbols'.
        if (range.key() != symbol.name) continue;
        symbol.min = admittedMinimum(range["min_val"].integerOr(0));
        symbol.max = range["max_val"].integerOr(kUnbounded);
      }
      if (!admitsOne) symbol.min = std::max<int64_t>(symbol.min, 2);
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
    if (chosen.key().starts_with("as_sym_") && chosen["as_name"]) {
      const std::string name = chosen["as_name"].text();
      const DType dtype = chosen.key() == "as_sym_int"    ? DType::Int64
                          : chosen.key() == "as_sym_bool" ? DType::Bool
                                                          : DType::Float32;
      graph_.inputs.push_back({name, {dtype, {}}});
      graph_.numberInputs[name] = std::nullopt;
      return {};
    }
    // Other Python values are fixed, and inlined where they are used.
    if (chosen.key() != "as_tensor") return {};
    const std::string name = chosen["name"].text();
    const Json meta = Q8C_TRY(metaOf(name));
    for (size_t axis = 0; axis < meta["sizes"].size(); ++axis) {
      const Json expression = meta["sizes"].at(axis)["as_expr"];
      const std::pair place(graph_.inputs.size(), axis);
      if (expression) declareSymbols(expression, !llvm::is_contained(options_.axesAboveOne, place));
    }
    RecordedTensor record =
        Q8C_TRY(readRecord(meta, graph_.symbols).within(fmt::format("input '{}'", name)));
    if (record.isComplex) record.type.shape.emplace_back(2);
    graph_.inputs.push_back({name, std::move(record.type)});
    return {};
  }

  /// The records and guards call an int by a symbol, which is its own unless a tensor has that
  /// size.
  Status readIntegerInputs() {
    for (const Port& input : graph_.inputs) {
      if (input.type.dtype != DType::Int64 || graph_.numberInputs.count(input.name) == 0) continue;
      const Json expression = json_["sym_int_values"][input.name]["as_expr"];
      if (!expression) continue;
      const size_t known = graph_.symbols.size();
      declareSymbols(expression, true);
      for (Symbol& symbol : llvm::drop_begin(graph_.symbols, known)) {
        symbol.dependsOnData = true;
        symbol.min = std::min(symbol.min, symbol.example);
      }
      graph_.numberInputs[input.name] =
          Q8C_TRY(parseSympy(expression["expr_str"].text(), graph_.symbols));
    }
    return {};
  }

  void addConstant(const Json& spec, const Weights& weights, std::string_view noun,
                   const std::string& qualifiedName) {
    const std::string name = spec["arg"]["name"].text();
    const auto found = weights.find(qualifiedName);
    const Result<Tensor> value =
        found == weights.end() ? makeError("the archive lacks its data") : found->second.value;
    const std::string description = fmt::format("{} '{}'", noun, qualifiedName);
    std::string& holder = holderOfDescription_[description] = name;
    if (value.ok())
      holder = holders_.try_emplace(fmt::format("{} {}", value->data, value->type().str()), name)
                   .first->second;
    if (holder == name) {
      graph_.constants.push_back({.name = name,
                                  .value = value,
                                  .description = description,
                                  .stored = value.ok() ? found->second.stored : nullptr,
                                  .isPersistent = &weights == &archive_.weights});
    } else {
      body_.bind(name, {holder});
    }
    std::ranges::find(graph_.constants.rbegin(), graph_.constants.rend(), holder,
                      &SourceConstant::name)
        ->paths.push_back(qualifiedName);
    const std::string prefix = nameOfInnerTensor(qualifiedName, "");
    for (auto inner = weights.lower_bound(prefix);
         !value.ok() && inner != weights.end() && inner->first.starts_with(prefix); ++inner) {
      graph_.constants.push_back(
          {.name = nameOfInnerTensor(name, inner->first.substr(prefix.size())),
           .value = inner->second.value,
           .description = fmt::format("{} '{}'", noun, inner->first),
           .paths = {inner->first}});
    }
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
    Q8C_TRY(readIntegerInputs());
    return detail::checkSymbols(graph_.symbols);
  }

  void declareUpdate(const Json& spec, std::string_view noun) {
    const std::string description = fmt::format(
        "{} '{}'", noun, spec[noun == "buffer" ? "buffer_name" : "parameter_name"].text());
    const Argument value = body_.meaningOf(spec["arg"]["name"].text());
    const std::string holder = holderOfDescription_.lookup(description);
    const auto constant =
        llvm::find_if(graph_.constants, [&](const SourceConstant& c) { return c.name == holder; });
    if (constant == graph_.constants.end() || !value.as<std::string>())
      return spec.reject("it updates no input of the graph");
    constant->update = *value.as<std::string>();
  }

  void readOutputs() {
    const std::vector<std::string> leafNames =
        leafNamesOf(module_["module_call_graph"].at(0)["signature"]["out_spec"].textOr(""));
    llvm::StringSet<> taken;
    std::vector<SourceOutput> writes;
    size_t leaf = 0;
    for (const Json& choice : module_["signature"]["output_specs"].items()) {
      const Json spec = chosenMember(choice);
      if (spec.key() == "buffer_mutation") declareUpdate(spec, "buffer");
      if (spec.key() == "parameter_mutation") declareUpdate(spec, "parameter");
      if (spec.key() == "user_input_mutation") {
        const std::string input = spec["user_input_name"].text();
        writes.push_back(
            {nameOfNextValue(input), body_.meaningOf(spec["arg"]["name"].text()), input});
      }
      if (spec.key() != "user_output") continue;
      std::string name = leaf < leafNames.size() ? leafNames[leaf] : "";
      ++leaf;
      Argument value = body_.readArgument(spec["arg"]);
      if (value.as<Argument::None>()) continue;
      if (name.empty()) name = fmt::format("output_{}", graph_.outputs.size());
      while (!taken.insert(name).second) name += '_';
      graph_.outputs.push_back({std::move(name), std::move(value)});
    }
    llvm::append_range(graph_.outputs, writes);
  }

  Status readGuards() {
    for (const Json& guard : archive_.program["guards_code"].items())
      guards_.push_back(guard.text());
    const Json call = module_["module_call_graph"].at(0)["signature"];
    std::vector<std::string> parameters;
    for (const Json& name : call["forward_arg_names"].items()) parameters.push_back(name.text());
    const std::vector<std::string> paths = argumentPathsOf(call["in_spec"].textOr(""), parameters);
    std::vector<CallLeaf> leaves;
    for (const Json& choice : module_["signature"]["input_specs"].items()) {
      const Json spec = chosenMember(choice);
      if (spec.key() != "user_input" && spec.key() != "constant_input") continue;
      leaves.push_back({leaves.size() < paths.size() ? paths[leaves.size()] : "",
                        spec["arg"]["as_tensor"]["name"].textOr(
                            spec["arg"]["as_sym_int"]["as_name"].textOr(""))});
    }
    return addGuards(graph_, guards_, leaves);
  }

  const Pt2Program& archive_;
  const ImportOptions& options_;
  Json module_;
  Json json_;
  SourceGraph graph_;
  llvm::StringMap<Json> metas_;
  std::vector<std::string> guards_;
  BodyReader body_{graph_, guards_, archive_.program["range_constraints"]};
  /// The first constant with given elements, which stands for all that are tied to it.
  llvm::StringMap<std::string> holders_;
  llvm::StringMap<std::string> holderOfDescription_;
};

}  // namespace

Result<std::vector<SourceGraph>> readPt2(const SharedBytes& file, const ImportOptions& options) {
  const std::vector<Pt2Program> programs = Q8C_TRY(openPt2(file));
  std::vector<SourceGraph> graphs;
  graphs.reserve(programs.size());
  for (const Pt2Program& program : programs) {
    graphs.push_back(Q8C_TRY(
        withinMethod(ProgramReader(program, options).read(), program.name, programs.size())));
    graphs.back().name = program.name;
  }
  return graphs;
}

}  // namespace q8c::importer
