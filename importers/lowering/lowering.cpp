#include "importers/lowering/lowering.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include "importers/aten/complex.h"
#include "importers/aten/indices.h"
#include "importers/aten/table.h"
#include "importers/lowering/checks.h"
#include "importers/lowering/control_flow.h"
#include "importers/lowering/environment.h"
#include "importers/lowering/float64.h"
#include "importers/lowering/storages.h"
#include "ir/bodies.h"
#include "support/json/reader.h"
#include "support/limits.h"

namespace q8c::importer {
namespace {

/// A call whose arguments fit an overload.
struct Call {
  const Overload* overload;
  Args args;
};

class Lowering {
 public:
  explicit Lowering(const SourceGraph& source) : source_(source), live_(Liveness::of(source)) {}

  Result<Graph> run() {
    if (source_.nodes.size() > kMaxNodes) return makeError("it has more than {} nodes", kMaxNodes);
    Q8C_TRY(checkNames(source_));
    Q8C_TRY(checkSupported(source_, live_));
    graph_.symbols = source_.symbols;

    graph_.sourceOps = source_.earlierOps;
    graph_.weightsFile = source_.weightsFile;
    graph_.warnings = source_.warnings;
    for (const Port& input : source_.inputs) {
      Q8C_TRY(input.type.check().within(fmt::format("input '{}'", input.name)));
      graph_.addInput(input.name, input.type);
    }
    for (Node* input : graph_.inputs()) Q8C_TRY(defineInput(input));
    for (const SizeCondition& condition : source_.conditions) builder_.require(condition);
    storages_ = Q8C_TRY(findSharedStorages(source_, live_));
    for (const SharedStorage& storage : storages_) Q8C_TRY(addStorage(storage));
    for (const SourceConstant& constant : source_.constants) Q8C_TRY(addConstant(constant));
    for (size_t i = 0; i < source_.nodes.size(); ++i) Q8C_TRY(addNode(i));

    for (const SourceOutput& output : source_.outputs) {
      Q8C_TRY(addOutput(output).within(fmt::format("output '{}'", output.name)));
    }
    Q8C_TRY(addWrittenInputs());
    // A method may be there only to change the state for the others.
    const auto isShared = [](const auto& state) { return state.first->isShared; };
    if (graph_.outputs().empty() && llvm::none_of(states_, isShared))
      return makeError("the graph has no outputs; it must return a tensor");
    Q8C_TRY(updateViewsOfStorages());
    for (const auto& [constant, state] : states_)
      Q8C_TRY(addUpdate(*constant, state).within(constant->description));
    eraseScaffolding();
    nameStates();
    return std::move(graph_);
  }

 private:
  /// The tensor with the strides that the archive recorded, or else those that it seems to have.
  Value withStrides(const std::string& name, const Value& value, bool isView) const {
    if (!value.node()) return value;
    const auto record = source_.recorded.find(name);
    if (record != source_.recorded.end() && record->second.strides.rank() == value.rank()) {
      return value.withLayout({record->second.strides});
    }
    if (isView && value.layout().strides) return value;
    return value.withLayout({contiguousStrides(value.node()->type().exampleDims())});
  }

  bool isRecordedAsComplex(const std::string& name) const {
    return source_.recorded.lookup(name).isComplex;
  }

  /// For what is done to an input, a constant or an output, which no node of the model does.
  void addSourceOp(const std::string& name, std::string op) {
    builder_.source = {name, static_cast<unsigned>(graph_.sourceOps.size())};
    graph_.sourceOps.push_back({name, std::move(op), ""});
  }

  void defineNode(Node* node) {
    Value value(builder_, node);
    if (isRecordedAsComplex(node->name())) {
      addSourceOp(node->name(), "aten.view_as_complex.default");
      value = fromPairs(value);
    }
    names_.define(node->name(), withStrides(node->name(), value, false));
    float64_.define(node->name(), *node);
  }

  void warnOfComplexPort(std::string_view kind, const std::string& name) {
    builder_.warn(fmt::format(
        "{} '{}' is complex, and so float32 with a last axis of 2 as in torch.view_as_real()", kind,
        name));
  }

  Status defineInput(Node* input) {
    const auto number = source_.numberInputs.find(input->name());
    if (number == source_.numberInputs.end()) {
      if (isRecordedAsComplex(input->name())) warnOfComplexPort("input", input->name());
      defineNode(input);
      return {};
    }
    const std::optional<Size>& size = number->second;
    names_.define(input->name(),
                  {builder_, size ? Value::Number(*size) : Value::Number(Computed{input})});
    if (!size) return {};
    addSourceOp(input->name(), "aten.item.default");
    for (const Symbol& symbol : graph_.symbols) {
      if (symbol.dependsOnData && Size(symbol) == *size && foundSymbols_.insert(symbol.name).second)
        return builder_.find(symbol, {builder_, input});
    }
    return builder_.check(
        equal({builder_, input}, *size),
        fmt::format("input '{}' must be {}", input->name(), builder_.describe(*size)));
  }

  Status checkRecord(const std::string& name, const Value& value) const {
    const auto record = source_.recorded.find(name);
    if (record == source_.recorded.end()) return {};
    if (value.error()) return *value.error();
    if (value.isComplex() != record->second.isComplex)
      return makeError("it cannot take complex numbers in this form");
    const Node& node = *value.node();
    const TensorType& expected = record->second.type;
    if (mayBeEqual(node.type(), expected) && node.type().exampleDims() == expected.exampleDims()) {
      return {};
    }
    return makeError(
        "q8c makes '{}' {}, but the archive says {}; unless the file is damaged, "
        "please report this",
        name, node.type().str(), expected.str());
  }

  /// The report lists each view as the as_strided() that it is.
  Status addStorage(const SharedStorage& storage) {
    for (const SourceConstant* view : storage.views) {
      if (!view->isShared) continue;
      return makeError("methods share {}, which is a view of a larger tensor; clone() it",
                       view->description);
    }
    const std::string& whole = storage.whole.name;
    live_.values.insert(whole);
    if (storage.isWritten) live_.written.insert(whole);
    Q8C_TRY(addConstant(storage.whole));
    for (const SourceConstant* constant : storage.views) {
      const StoredTensor& stored = *constant->stored;
      const Environment::View view = [&stored](const Value& vector) {
        return strided(vector, {stored.sizes.begin(), stored.sizes.end()},
                       {stored.strides->begin(), stored.strides->end()}, stored.offset);
      };
      if (isRecordedAsComplex(constant->name))
        return makeError("{} is complex and shares memory that is written to; clone() it",
                         constant->description);
      addSourceOp(constant->name, "aten.as_strided.default");
      const Value value = view(names_.read(whole));
      if (value.error()) return value.error()->within(constant->description);
      names_.defineView(constant->name, withStrides(constant->name, value, false), whole, view);
      float64_.define(constant->name, *value.node());
    }
    return {};
  }

  Status addConstant(const SourceConstant& constant) {
    if (names_.contains(constant.name)) return {};
    if (!constant.keepIfUnused && !live_.values.contains(constant.name)) return {};
    if (!constant.value.ok()) return constant.value.error().within(constant.description);
    const bool changes =
        constant.isShared || !constant.update.empty() || live_.written.contains(constant.name);
    Node* node = changes ? graph_.addState(constant.name, *constant.value)
                         : graph_.addConstant(constant.name, *constant.value);
    if (changes) states_.emplace_back(&constant, node);
    if (constant.keepIfUnused) verbatim_.insert(node);
    defineNode(node);
    return checkRecord(constant.name, names_.read(constant.name)).within(constant.description);
  }

  Value resolve(const std::string& word) {
    if (names_.contains(word)) return names_.read(word);
    if (const std::optional<double> real = parseNonFinite(word)) {
      return {builder_, Value::Number(*real)};
    }
    if (const Result<Size> size = Size::parse(word, graph_.symbols); size.ok()) {
      return {builder_, *size};
    }
    return makeError("nothing before this defines '{}'", word);
  }

  /// None stays None.
  Value resolveArgument(const Argument& argument) {
    if (const auto* name = argument.as<std::string>()) return resolve(*name);
    if (const auto* flag = argument.as<bool>()) return {builder_, Value::Number(*flag)};
    if (const auto* integer = argument.as<int64_t>()) return {builder_, Size(*integer)};
    if (const auto* real = argument.as<double>()) return {builder_, Value::Number(*real)};
    return {};
  }

  /// As a port or a state holds it.
  Result<Node*> resolveTensor(const Argument& argument) {
    const auto* name = argument.as<std::string>();
    Value value = name ? resolve(*name) : Value();
    if (value.isComplex()) value = asPairs(value);
    if (value.error()) return *value.error();
    if (!value.node()) return makeError("expected the name of a tensor");
    return value.node();
  }

  Status addNode(size_t index) {
    const SourceNode& node = source_.nodes[index];
    SourceOp call = node.call;
    const llvm::ArrayRef<Overload> overloads = findOverloads(call.op);
    call.op =
        overloads.empty() ? std::string(shortOpName(call.op)) : overloads[0].schema.fullName();
    if (node.partOf) {
      builder_.source = sources_[*node.partOf];
    } else if (!node.origins) {
      builder_.source = {call.name, static_cast<unsigned>(graph_.sourceOps.size())};
      graph_.sourceOps.push_back(call);
    }
    sources_.push_back(builder_.source);
    if (!live_.nodes[index]) return {};
    const Status status = node.marker != Marker::None ? addMarker(node, index)
                          : node.irOp                 ? addIrNode(node)
                                                      : addAtenNode(node, overloads);
    if (status.ok()) return {};
    return status.error().within(fmt::format("node '{}' ({}{}{})", call.name,
                                             shortOpName(node.call.op),
                                             call.module.empty() ? "" : " in ", call.module));
  }

  Status addMarker(const SourceNode& marker, size_t index) {
    const Values results = Q8C_TRY(controlFlow_.lower(marker, live_.writtenInBodies[index]));
    for (const auto& [name, result] : llvm::zip(marker.results, results)) {
      if (result.error()) return *result.error();
      if (name.empty() || result.isNone()) continue;
      names_.define(name, withStrides(name, result, false));
      if (result.node()) float64_.define(name, *result.node());
    }
    return {};
  }

  Status addIrNode(const SourceNode& source) {
    std::vector<Node*> operands;
    operands.reserve(source.arguments.size());
    for (const Argument& argument : source.arguments) {
      operands.push_back(Q8C_TRY(resolveTensor(argument)));
    }
    const std::string& name = source.results[0];
    // A name that the file gives wins over one that a lowering made up.
    if (Node* holder = graph_.find(name)) graph_.rename(holder, name + ".lowered");
    Node* node = Q8C_TRY(graph_.addOp(name, *source.irOp, operands));
    node->addOrigins(source.origins.value_or(Origins{builder_.source.index}));
    static_cast<NodeNotes&>(*node) = source.notes;
    verbatim_.insert(node);
    defineNode(node);
    return {};
  }

  Result<Call> bind(const SourceNode& node, llvm::ArrayRef<Overload> overloads) {
    std::string misfits;
    llvm::StringSet<> causes;
    for (const Overload& overload : overloads) {
      Result<Args> args = Args::bind(overload.schema, node, builder_,
                                     [&](const std::string& word) { return resolve(word); });
      if (args.ok()) return Call{&overload, args.take()};
      causes.insert(args.error().message);
      misfits += fmt::format("\n  {}: {}", overload.schema.fullName(), args.error().message);
    }
    if (causes.size() == 1) return Error{causes.begin()->first().str()};
    return makeError("the arguments fit no overload:{}", misfits);
  }

  /// An offset counts from the start of the storage, so the call is one on the memory's owner.
  Result<SourceNode> onOwner(SourceNode node, const Schema& schema) const {
    const std::string* self = selfNameOf(node, schema);
    if (!self || !names_.contains(*self)) return node;
    const std::string owner = names_.ownerOf(*self);
    const auto offsetOf = [&](const std::string& name) {
      return source_.recorded.lookup(name).offset;
    };
    const Argument* offset = argumentAt(node, schema, *schema.find("storage_offset"));
    if (!offset || offset->as<Argument::None>()) {
      const auto isOwner = [&](const SharedStorage& each) { return each.whole.name == owner; };
      if (llvm::none_of(storages_, isOwner)) return node;
      const std::optional<Size> own =
          node.results.empty() ? std::nullopt : offsetOf(node.results[0]);
      if (!own) return makeError("the archive does not say where its tensor starts");
      std::erase_if(node.arguments,
                    [](const Argument& a) { return a.keyword == "storage_offset"; });
      node.arguments.push_back({own->str(), "storage_offset"});
    } else if (const Node* input = graph_.find(owner);
               input && input->kind() == Node::Kind::Input && offsetOf(owner).value_or(0) != 0) {
      return makeError(
          "the example for input '{}' was a slice of another tensor, from whose start the offset "
          "counts; export the model with a clone() of it",
          owner);
    }
    node.arguments[argumentAt(node, schema, 0) - node.arguments.data()].value = owner;
    return node;
  }

  Status addAtenNode(const SourceNode& node, llvm::ArrayRef<Overload> overloads) {
    const Schema& schema = overloads[0].schema;
    if (!restrides(schema)) return addCall(node, overloads);
    return addCall(Q8C_TRY(onOwner(node, schema)), overloads);
  }

  Status addCall(const SourceNode& node, llvm::ArrayRef<Overload> overloads) {
    const Node* last = graph_.begin() == graph_.end() ? nullptr : &*std::prev(graph_.end());
    const Call call = Q8C_TRY(bind(node, overloads));
    const Schema& schema = call.overload->schema;
    if (!node.partOf) graph_.sourceOps.back().op = schema.fullName();
    if (schema.effect != Schema::Effect::Reads && !call.args.self().node()) {
      return makeError("the first argument must be a tensor");
    }
    const Values results = Q8C_TRY(call.overload->entry->lower(call.args));
    std::vector<Node*> made;
    for (auto each = graph_.end(); each != graph_.begin() && &*std::prev(each) != last;)
      made.push_back(&*--each);
    std::ranges::reverse(made);
    Q8C_TRY(float64_.check(node, made, results.empty() ? Value() : results[0]));
    if (schema.effect == Schema::Effect::Writes) return addWrite(node, call, results[0]);
    if (results.size() != node.results.size()) {
      return makeError("it has {} results, but {} are named", results.size(), node.results.size());
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (live_.values.contains(node.results[i])) Q8C_TRY(addResult(node, call, i, results[i]));
    }
    return {};
  }

  /// Checks the node that holds a result, and gives it the result's name if this op made it.
  Status adopt(const std::string& name, const Value& result) {
    if (result.error()) return *result.error();
    Node* node = result.node();
    if (node->origins() == Origins{builder_.source.index}) graph_.rename(node, name);
    return checkRecord(name, result);
  }

  /// PyTorch may have proved sizes that depend on the data to be simpler, as those of x[i:i + 4].
  Value withRecordedShape(const std::string& name, const Value& result) const {
    const auto record = source_.recorded.find(name);
    if (!result.node() || !result.node()->type().dependsOnData() ||
        record == source_.recorded.end())
      return result;
    const auto reshaped = [&](const Value& part) {
      return reshape(part, record->second.type.shape);
    };
    return byParts(result, reshaped).withLayout(result.layout());
  }

  /// Whether PyTorch copies to change what the IR does not show: a float's width, or the order of
  /// the elements in memory.
  bool convertsUnseen(const Args& args, const std::string& base, const std::string& result) const {
    const auto from = source_.recorded.find(base);
    const auto to = source_.recorded.find(result);
    if (from == source_.recorded.end() || to == source_.recorded.end()) {
      return args.isGiven("dtype") && !parseEnum<DType>(args.text("dtype"));
    }
    return from->second.storedType != to->second.storedType ||
           (args.takes("dtype") && from->second.isComplex != to->second.isComplex) ||
           (args.isGiven("memory_format") && from->second.strides != to->second.strides);
  }

  Status addResult(const SourceNode& node, const Call& call, size_t index, const Value& lowered) {
    const std::string& name = node.results[index];
    const Schema& schema = call.overload->schema;
    if (schema.returnsNumber && lowered.number()) {
      names_.define(name, {builder_, *lowered.number()});
      const auto* computed = std::get_if<Computed>(lowered.number());
      if (computed && source_.numberRanges.count(name) != 0)
        builder_.noteRange(computed->node, source_.numberRanges.lookup(name));
      return {};
    }
    const Value result = withRecordedShape(name, builder_.convert(lowered, lowered.dtype()));
    Q8C_TRY(adopt(name, result));
    const std::string* base = baseNameOf(node, schema, index);
    if (!base || !call.args.base(index).node() || result.layout().isCopy ||
        convertsUnseen(call.args, *base, name)) {
      names_.define(name, withStrides(name, result, false));
    } else if (result.isSameTensorAs(call.args.base(index))) {
      names_.defineAlias(name, *base);
    } else {
      names_.defineView(
          name, withStrides(name, result, true), *base,
          [call, index](const Value& tensor) -> Value {
            return Q8C_TRY(call.overload->entry->lower(call.args.withBase(index, tensor)))[index];
          });
    }
    return {};
  }

  Status addWrite(const SourceNode& node, const Call& call, const Value& lowered) {
    const TensorType& type = call.args.self().node()->type();
    const bool narrows = resultType({call.args.self(), lowered}) != type.dtype &&
                         (isFloat(lowered.dtype()) || type.dtype == DType::Bool);
    const TensorType written{lowered.dtype(), lowered.shape()};
    if (narrows || !mayBeEqual(type, {type.dtype, written.shape})) {
      return makeError("{} cannot be written to {}", written.str(), type.str());
    }
    if (node.results.size() > 1) return makeError("it has 1 result, but more are named");
    const std::string& target = *selfNameOf(node, call.overload->schema);
    // As in PyTorch, a real tensor takes the real part of what is copied into it.
    const Value result = builder_.convert(call.args.self().isComplex()
                                              ? Value::complex(lowered.real(), lowered.imag())
                                              : lowered.real(),
                                          type.dtype);
    Q8C_TRY(adopt(node.call.name, result));
    Q8C_TRY(names_.write(target, result));
    for (const std::string& name : node.results) names_.defineAlias(name, target);
    return {};
  }

  Status addWrittenInputs() {
    for (const Port& input : source_.inputs) {
      if (!names_.wasWritten(input.name)) continue;
      const std::string name = nameOfNextValue(input.name);
      const auto isTaken = [&](const Node* output) { return output->name() == name; };
      if (llvm::any_of(graph_.outputs(), isTaken))
        return makeError("two outputs are named '{}'; rename one", name);
      Q8C_TRY(addOutput({name, {input.name}, input.name}));
    }
    return {};
  }

  Status updateViewsOfStorages() {
    std::vector<std::pair<const SourceConstant*, Node*>> updates;
    for (const SharedStorage& storage : storages_) {
      for (const SourceConstant* view : storage.views) {
        if (!view->update.empty())
          updates.emplace_back(view, Q8C_TRY(resolveTensor({view->update})));
      }
    }
    for (const auto& [view, value] : updates)
      Q8C_TRY(names_.write(view->name, {builder_, value}).within(view->description));
    return {};
  }

  Status addUpdate(const SourceConstant& constant, Node* state) {
    Node* value =
        Q8C_TRY(resolveTensor({constant.update.empty() ? constant.name : constant.update}));
    if (value->type() != state->type()) {
      return makeError("it is {}, and cannot be updated with {}", state->type().str(),
                       value->type().str());
    }
    graph_.addUpdate(state, value);
    return {};
  }

  Status addOutput(const SourceOutput& output) {
    Value value = resolveArgument(output.value);
    if (value.isComplex()) {
      warnOfComplexPort("output", output.name);
      addSourceOp(output.name, "aten.view_as_real.default");
      value = asPairs(value);
    }
    if (value.isNone()) return makeError("expected a tensor or a number");
    if (value.number() && !value.literal()) creditSourceOf(output);
    const Value tensor = builder_.convert(value, value.dtype());
    if (tensor.error()) return *tensor.error();
    graph_.addOutput(output.name, tensor.node());
    if (!output.writtenInput.empty()) graph_.writtenInputs[output.name] = output.writtenInput;
    return {};
  }

  /// Lets the ops that turn a dynamic size into an output come from the node that computed it.
  void creditSourceOf(const SourceOutput& output) {
    const std::string& name = *output.value.as<std::string>();
    std::vector<SourceOp>& ops = graph_.sourceOps;
    const auto index = static_cast<unsigned>(
        llvm::find_if(ops, [&](const SourceOp& op) { return op.name == name; }) - ops.begin());
    if (index == ops.size()) ops.push_back({name, std::string(IotaOp::kName), ""});
    builder_.source = {name, index};
  }

  void nameStates() {
    for (const auto& [state, update] : llvm::zip(states_, graph_.updates())) {
      const std::string& name = state.first->stateName;
      if (name.empty()) continue;
      if (Node* holder = graph_.find(name)) graph_.rename(holder, name + ".value");
      graph_.rename(state.second, name);
      graph_.rename(update, name);
    }
  }

  /// Removes what lowerings made in vain, such as unread results and write-backs.
  void eraseScaffolding() {
    eraseDead(graph_,
              [&](const Node& node) { return node.isDead() && !verbatim_.contains(&node); });
  }

  const SourceGraph& source_;
  Liveness live_;
  Graph graph_;
  Builder builder_{graph_};
  Environment names_{builder_};
  Float64Checks float64_{source_, builder_};
  ControlFlow controlFlow_{builder_, names_,
                           [this](const Argument& argument) { return resolveArgument(argument); }};
  llvm::StringSet<> foundSymbols_;
  std::vector<SharedStorage> storages_;
  /// What each node so far counts as in the report.
  std::vector<Builder::Source> sources_;
  std::vector<std::pair<const SourceConstant*, Node*>> states_;
  /// The nodes that the file itself lists.
  llvm::DenseSet<const Node*> verbatim_;
};

}  // namespace

Result<Graph> lower(const SourceGraph& source) { return Lowering(source).run(); }

}  // namespace q8c::importer
