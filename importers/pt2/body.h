#pragma once

#include "importers/source_graph.h"
#include "support/json/reader.h"

namespace q8c::importer {

/// The schema writes a union as an object whose one key, unless null, says what it holds.
Json chosenMember(const Json& choice);

Result<RecordedTensor> readRecord(const Json& meta, std::span<const Symbol> symbols);

/// Reads the nodes and records of one graph of an archive, and inlines its subgraphs.
class BodyReader {
 public:
  /// The graph's symbols must be declared before anything is read. `guards` receives what the
  /// nodes assert of the inputs' sizes.
  BodyReader(SourceGraph& graph, std::vector<std::string>& guards)
      : graph_(graph), guards_(guards) {}

  /// Makes a name of the archive stand for something else.
  void bind(const std::string& name, Argument meaning) { meanings_[name] = std::move(meaning); }
  void read(const Json& graph);
  [[nodiscard]] Argument readArgument(const Json& choice) const;
  [[nodiscard]] Argument meaningOf(const std::string& name) const;

 private:
  [[nodiscard]] Argument readPayload(std::string_view kind, const Json& json) const;
  std::string inventName(const SourceNode& node);
  void takeAssertionOfSizes(const Json& node, const Json& graph);
  void answerLayoutQuery(const Json& node, const Json& graph);
  void readNode(const Json& json);
  /// Gives the subgraph's results.
  Argument::List inlineGraph(const Json& choice, const Argument::List& operands,
                             const std::string& prefix, const std::string& isTaken);
  void inlineWrapper(SourceNode node, const Json& inputs, size_t graphAt);
  void bindInnerTensor(const SourceNode& node, const Json& json);
  void inlineCond(SourceNode node, const Json& inputs);
  void addPart(size_t whole, std::string op, Argument::List arguments, const std::string& result);

  SourceGraph& graph_;
  std::vector<std::string>& guards_;
  std::vector<std::string> layoutSymbols_;
  llvm::StringMap<Argument> meanings_;
  llvm::StringMap<unsigned> inventedNames_;
  /// Keeps the names of a subgraph apart from those around it.
  std::string prefix_;
  std::string isTaken_;
};

}  // namespace q8c::importer
