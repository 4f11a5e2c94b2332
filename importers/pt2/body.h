#pragma once

#include "importers/source_graph.h"
#include "support/json/reader.h"

namespace q8c::importer {

/// The schema writes a union as an object whose one key, unless null, says what it holds.
Json chosenMember(const Json& choice);

/// Appends the names in an argument, and an empty one for what is none.
void appendResults(const Argument& result, std::vector<std::string>& names);

Result<RecordedTensor> readRecord(const Json& meta, std::span<const Symbol> symbols);

/// Reads the nodes and records of one graph of an archive, and inlines its subgraphs.
class BodyReader {
 public:
  /// The graph's symbols must be declared before anything is read. `guards` receives what the
  /// nodes assert of the inputs' sizes.
  BodyReader(SourceGraph& graph, std::vector<std::string>& guards, Json ranges)
      : graph_(graph), guards_(guards), ranges_(std::move(ranges)) {}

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
  void bindInnerTensor(const SourceNode& node, const Json& json);
  /// Gives the name of a value that is that number.
  Argument addComplexNumber(const Json& number);
  void noteRanges(const Json& graph);

  // subgraphs.cpp
  /// Gives the subgraph's results.
  Argument::List inlineGraph(const Json& choice, const Argument::List& operands,
                             const std::string& prefix, bool isBody);
  void inlineWrapper(SourceNode node, const Json& inputs, size_t graphAt);
  void readCond(const SourceNode& node, const Json& inputs);
  void readWhileLoop(const SourceNode& node, const Json& inputs);
  /// map is a scan that carries nothing.
  void readScan(const SourceNode& node, const Json& inputs, bool carries);
  /// Adds the first marker of a loop. Gives what its body sees of the carried and scanned values.
  Argument::List openLoop(const SourceNode& node, Argument holds, const Argument::List& firsts,
                          const Argument::List& scanned);
  void addMarker(const SourceNode& node, Marker marker, std::optional<size_t> first,
                 Argument::List arguments, std::vector<std::string> results);

  SourceGraph& graph_;
  std::vector<std::string>& guards_;
  /// Of the symbols, by name.
  Json ranges_;
  std::vector<std::string> layoutSymbols_;
  std::vector<std::string> keptBoxes_;
  llvm::StringMap<Argument> meanings_;
  llvm::StringMap<unsigned> inventedNames_;
  /// Keeps the names of a subgraph apart from those around it.
  std::string prefix_;
  /// Whether the graph may not run at all.
  bool isBody_ = false;
  int depth_ = 0;
};

}  // namespace q8c::importer
