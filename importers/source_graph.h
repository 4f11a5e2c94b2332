#pragma once

#include <llvm/ADT/StringMap.h>

#include <variant>

#include "importers/data/formats/stored_tensor.h"
#include "q8c/ir/graph.h"
#include "support/method_names.h"

// A model as its file states it. Readers fill this in, and lower() gives it a meaning.
namespace q8c::importer {

/// An argument as it was written. A string is the name of a value, unless the op wants text there.
struct Argument {
  using None = std::monostate;
  using List = std::vector<Argument>;

  std::variant<None, bool, int64_t, double, std::string, List> value{};
  /// Empty for an argument that is bound by position.
  std::string keyword{};

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&value);
  }
};

/// The nodes of a body lie between markers. Each marker but the first is a part of that, and the
/// first argument of each is the first result of the one before.
enum class Marker : uint8_t {
  None,
  /// (holds) -> token
  If,
  /// (token, [the first body's results]) -> token
  Else,
  /// (token, [the second body's results]) -> results
  EndIf,
  /// (holds?, [first values], [scanned tensors]) -> token, carries, entries
  Loop,
  /// (token, holds?, [next values], [values to stack]) -> last values, stacks
  EndLoop,
};

struct SourceNode {
  SourceOp call;
  std::vector<Argument> arguments;
  /// A result that nothing can read has an empty name.
  std::vector<std::string> results;

  /// Set for a node that is in the IR's terms already. It is kept as it is, even if dead.
  std::optional<Op> irOp;
  /// Indices into SourceGraph::earlierOps. A node without them is a source op itself.
  std::optional<Origins> origins;
  NodeNotes notes;

  /// For a node that only helps to spell out an earlier one, the index of that one.
  std::optional<size_t> partOf;
  Marker marker = Marker::None;
};

struct SourceConstant {
  std::string name;
  /// A weight that cannot be read matters only if something uses it.
  Result<Tensor> value;
  /// What its author calls it, as in "buffer 'bn.running_mean'".
  std::string description;
  bool keepIfUnused = false;
  /// The name of the value that it takes when a call ends, if the graph declares one.
  std::string update{};
  /// Where it lies in its storage, which other constants may share. Null if it has one to itself.
  std::shared_ptr<const StoredTensor> stored{};
  /// Whether it is in the model's state_dict.
  bool isPersistent = true;
  /// Its paths in the model; more than one if it is tied.
  std::vector<std::string> paths{};
  /// In a model of several methods, what it is called if it is a state.
  std::string stateName{};
  /// Whether it is a state that another method uses too.
  bool isShared = false;
};

struct SourceOutput {
  std::string name;
  Argument value;
  /// The input in which the model leaves this value, if the graph declares one.
  std::string writtenInput{};
};

inline std::string nameOfNextValue(const std::string& input) { return "next_input." + input; }

/// What PyTorch saw of a tensor while it exported the model.
struct RecordedTensor {
  TensorType type;
  /// At the example's sizes.
  Dims strides;
  StoredType storedType = StoredType::Float32;
  /// In its storage. Empty if the inputs' sizes do not decide it.
  std::optional<Size> offset{};
  /// If so, the rest describes each of its parts.
  bool isComplex = false;
};

struct SourceGraph {
  std::string name{kDefaultMethod};
  std::vector<Symbol> symbols;
  std::vector<SizeCondition> conditions;
  std::vector<Port> inputs;
  std::vector<SourceConstant> constants;
  std::vector<SourceNode> nodes;
  std::vector<SourceOutput> outputs;
  std::string weightsFile;

  /// The source ops of the model from which this graph was compiled, if it was.
  std::vector<SourceOp> earlierOps;
  llvm::StringMap<RecordedTensor> recorded;
  /// The inputs that are Python numbers. An int has a size, mostly a symbol that depends on it.
  llvm::StringMap<std::optional<Size>> numberInputs;
  /// What the export knows of some ints that item() gives.
  llvm::StringMap<Size::Range> numberRanges;
  std::vector<std::string> warnings;
};

}  // namespace q8c::importer
