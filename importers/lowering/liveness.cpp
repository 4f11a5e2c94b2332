#include "importers/lowering/liveness.h"

#include <llvm/ADT/STLExtras.h>

#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

using Names = std::vector<llvm::StringRef>;

void appendNames(const Argument& argument, Names& names) {
  if (const auto* name = argument.as<std::string>()) names.emplace_back(*name);
  if (const auto* list = argument.as<Argument::List>()) {
    for (const Argument& item : *list) appendNames(item, names);
  }
}

/// What a node may do to the memory of its arguments.
struct Access {
  /// For each result, the argument whose memory it may share, or an empty name.
  Names shared{};
  Names written{};
};

/// Without a schema, PyTorch's conventions have to serve. Erring on the side of writes can only
/// add a dead op to the list of unsupported ones.
Access guessAccess(const SourceNode& node) {
  const auto [space, rest] = llvm::StringRef(shortOpName(node.call.op)).split('.');
  const llvm::ArrayRef<Argument> arguments = node.arguments;
  const Names first = namesIn(arguments.take_front());
  Access access{Names(node.results.size(), first.empty() ? "" : first[0])};
  const bool hasOut = llvm::any_of(arguments, [](const Argument& a) { return a.keyword == "out"; });
  if (node.results.empty() || hasOut || space == "higher_order") {
    access.written = namesIn(arguments);
  } else if (std::string_view(rest.split('.').first).ends_with('_')) {
    access.written = first;
  }
  return access;
}

Access accessOf(const SourceNode& node) {
  if (node.irOp || node.marker != Marker::None) return {};
  const llvm::ArrayRef<Overload> overloads = findOverloads(node.call.op);
  if (overloads.empty()) return guessAccess(node);
  const Schema& schema = overloads[0].schema;
  Access access;
  for (size_t result = 0; result < node.results.size(); ++result) {
    const std::string* base = baseNameOf(node, schema, result);
    access.shared.push_back(base ? llvm::StringRef(*base) : "");
  }
  const std::string* self = selfNameOf(node, schema);
  if (self && schema.effect == Schema::Effect::Writes) access.written = {*self};
  return access;
}

/// Notes what the bodies write to, and gives the first markers of those that write or assert.
std::set<size_t> findEffectsOfBodies(const SourceGraph& graph, llvm::ArrayRef<Access> accesses,
                                     Liveness& live) {
  std::set<size_t> effective;
  std::vector<size_t> open;
  llvm::StringMap<llvm::StringRef> bases;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const SourceNode& node = graph.nodes[i];
    if (node.marker == Marker::If || node.marker == Marker::Loop) open.push_back(i);
    if (node.marker == Marker::EndIf || node.marker == Marker::EndLoop) open.pop_back();
    for (const auto& [result, shared] : llvm::zip(node.results, accesses[i].shared)) {
      if (bases.count(result) == 0 && result != shared) bases[result] = shared;
    }
    if (open.empty() || (accesses[i].written.empty() && !assertsOfValue(node))) continue;
    effective.insert(open.begin(), open.end());
    for (const size_t body : open) {
      for (llvm::StringRef name : accesses[i].written) {
        while (!name.empty() && live.writtenInBodies[body].insert(name.str()).second)
          name = bases.lookup(name);
      }
    }
  }
  return effective;
}

}  // namespace

const Argument* argumentAt(const SourceNode& node, const Schema& schema, size_t position) {
  size_t positional = 0;
  for (const Argument& argument : node.arguments) {
    const std::optional<size_t> index =
        argument.keyword.empty() ? positional++ : schema.find(argument.keyword);
    if (index == position) return &argument;
  }
  return nullptr;
}

bool assertsOfValue(const SourceNode& node) {
  const llvm::ArrayRef<Overload> overloads = findOverloads(node.call.op);
  if (node.irOp || overloads.empty() || !overloads[0].entry->isAssertion()) return false;
  const Argument* checked = argumentAt(node, overloads[0].schema, 0);
  return checked && !(checked->as<bool>() && *checked->as<bool>());
}

void settle(SourceNode& assertion) { assertion.arguments = {Argument{true}}; }

Names namesIn(llvm::ArrayRef<Argument> arguments) {
  Names names;
  for (const Argument& argument : arguments) appendNames(argument, names);
  return names;
}

const std::string* selfNameOf(const SourceNode& node, const Schema& schema) {
  const Argument* self = argumentAt(node, schema, 0);
  return self ? self->as<std::string>() : nullptr;
}

const std::string* baseNameOf(const SourceNode& node, const Schema& schema, size_t result) {
  if (schema.effect != Schema::Effect::Reads) return selfNameOf(node, schema);
  const Argument* argument =
      schema.viewedList ? argumentAt(node, schema, *schema.viewedList) : nullptr;
  const auto* list = argument ? argument->as<Argument::List>() : nullptr;
  return list && list->size() == node.results.size() ? (*list)[result].as<std::string>() : nullptr;
}

Liveness Liveness::of(const SourceGraph& graph) {
  llvm::StringMap<llvm::StringRef> owners;
  const auto ownerOf = [&](llvm::StringRef name) {
    const auto found = owners.find(name);
    return found == owners.end() ? name : found->second;
  };
  std::vector<Access> accesses;
  for (const SourceNode& node : graph.nodes) {
    const Access& access = accesses.emplace_back(accessOf(node));
    for (const auto& [result, shared] : llvm::zip(node.results, access.shared)) {
      if (!shared.empty()) owners[result] = ownerOf(shared);
    }
  }

  Liveness live{std::vector<bool>(graph.nodes.size()), {}, {}, {}};
  const std::set<size_t> effective = findEffectsOfBodies(graph, accesses, live);
  llvm::StringSet<> readLater;
  const auto markRead = [&](llvm::ArrayRef<Argument> arguments) {
    for (const llvm::StringRef name : namesIn(arguments)) {
      live.values.insert(name);
      readLater.insert(ownerOf(name));
    }
  };
  for (const SourceConstant& constant : graph.constants) {
    readLater.insert(constant.name);
    if (!constant.update.empty())
      markRead(std::array{Argument{constant.name}, Argument{constant.update}});
  }
  for (const Port& input : graph.inputs) readLater.insert(input.name);
  for (const SourceOutput& output : graph.outputs) markRead(output.value);
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const SourceNode& node = graph.nodes[i];
    const bool endsEffects =
        node.marker != Marker::None && node.partOf && effective.contains(*node.partOf);
    live.nodes[i] =
        node.irOp || assertsOfValue(node) || endsEffects ||
        llvm::any_of(node.results, [&](const auto& name) { return live.values.contains(name); }) ||
        llvm::any_of(accesses[i].written,
                     [&](auto name) { return readLater.contains(ownerOf(name)); });
    if (!live.nodes[i]) continue;
    markRead(node.arguments);

    for (const llvm::StringRef name : accesses[i].written) live.written.insert(ownerOf(name));
    const llvm::ArrayRef<Overload> overloads = findOverloads(node.call.op);
    if (node.irOp || overloads.empty() || !restrides(overloads[0].schema)) continue;
    if (const std::string* self = selfNameOf(node, overloads[0].schema))
      live.restrided.insert(ownerOf(*self));
  }
  return live;
}

}  // namespace q8c::importer
