#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/simple_ilist.h>

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "q8c/runtime/ops/op.h"
#include "q8c/runtime/signature.h"
#include "q8c/runtime/tensor.h"

#pragma GCC visibility push(default)

namespace q8c {

class Node;

/// An op node of the user's model. The report has an entry for each.
struct SourceOp {
  std::string name;
  /// As in "aten.matmul.default".
  std::string op;
  /// The path of the module that called it, as in "layer1.0.conv1".
  std::string module;
  /// The classes of the modules around it, outermost first, as in "torch.nn.modules.conv.Conv2d".
  std::vector<std::string> moduleTypes{};
  /// The function that it is in. The driver sets it, for recipes.
  std::string method{};
};

/// Indices into Graph::sourceOps, ascending.
using Origins = llvm::SmallVector<unsigned, 2>;

/// Operand `index` of `user`.
struct Use {
  Node* user;
  unsigned index;
};

/// What the compiler has noted of a node, which passes on to the nodes that continue its work.
struct NodeNotes {
  /// One of the ops that an attention was made of.
  struct Part {
    std::string name;
    Origins origins;
    bool staysFloat;
    std::string floatReason;
  };

  /// No pass may fuse it into an int8 op.
  bool staysFloat = false;
  /// For the report: why it does, and what to change.
  std::string floatReason{};
  /// Equalizing gave each channel of its value a scale and a shift that the model's value lacks.
  bool isRescaled = false;
  /// For a state: whichever function writes its rows rounds them as PackRowsOp does, and only
  /// attention reads them.
  bool holdsRoundedRows = false;
  /// Whether a loop or a cond decides how often it runs, which may be never.
  bool isInBody = false;
  /// How often a call runs it at the example sizes. A loop with a condition counts as one
  /// iteration, and a branch as taken.
  int64_t runs = 1;
  /// For attention, one for each of stepsOf(), if they are known.
  std::vector<Part> parts{};

  void keepInFloat(std::string reason) {
    staysFloat = true;
    floatReason = std::move(reason);
  }
};

/// A node and, as in FX, the one value that it defines.
class Node : public llvm::ilist_node<Node>, public NodeNotes {
 public:
  /// A state keeps its value from one call to the next. Its update, whose operands are the state
  /// and a value, takes effect when the call ends. Outputs and updates define no value.
  enum class Kind : uint8_t { Input, Constant, State, Op, Output, Update };

  [[nodiscard]] Kind kind() const { return kind_; }
  /// Unique in the graph. Outputs have names of their own, so one may equal a value's.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const TensorType& type() const { return type_; }
  [[nodiscard]] DType dtype() const { return type_.dtype; }
  [[nodiscard]] const Shape& shape() const { return type_.shape; }
  [[nodiscard]] int rank() const { return type_.rank(); }

  /// Null unless this is a constant.
  [[nodiscard]] const Tensor* constant() const {
    return kind_ == Kind::Constant ? tensor_.get() : nullptr;
  }
  /// Null unless this is a state.
  [[nodiscard]] const Tensor* initialValue() const {
    return kind_ == Kind::State ? tensor_.get() : nullptr;
  }
  [[nodiscard]] bool definesValue() const { return kind_ != Kind::Output && kind_ != Kind::Update; }
  /// Null unless this is an op.
  [[nodiscard]] const Op* op() const { return op_ ? &*op_ : nullptr; }
  /// Null unless this is that op.
  template <class T>
  [[nodiscard]] const T* as() const {
    return op_ ? op_->as<T>() : nullptr;
  }
  template <class... Ts>
  [[nodiscard]] bool is() const {
    return ((as<Ts>() != nullptr) || ...);
  }

  [[nodiscard]] llvm::ArrayRef<Node*> operands() const { return operands_; }
  [[nodiscard]] Node* operand(size_t index) const { return operands_[index]; }
  [[nodiscard]] llvm::ArrayRef<Use> uses() const { return uses_; }
  /// An op or constant that has no use, and no effect either: as an assertion, or on a loop or a
  /// symbol.
  [[nodiscard]] bool isDead() const {
    return uses_.empty() && (op_ ? !is<AssertOp, NextOp, SizeOp>() : kind_ == Kind::Constant);
  }
  /// Whether a call may compute no element of it, whatever the sizes of its inputs.
  [[nodiscard]] bool mayGoUnseen() const { return isInBody || type_.dependsOnData(); }
  /// Null unless the value has exactly one use.
  [[nodiscard]] Node* soleUser() const { return uses_.size() == 1 ? uses_[0].user : nullptr; }

  /// The new operand must have the old one's type and precede this node.
  void setOperand(unsigned index, Node* value);
  void replaceAllUsesWith(Node* value);

  /// The source ops whose work this node does.
  [[nodiscard]] const Origins& origins() const { return origins_; }
  void addOrigins(llvm::ArrayRef<unsigned> origins);

  /// Takes over the notes and the origins of a node whose work it does.
  void continueWorkOf(const Node& original);

 private:
  friend class Graph;
  Node(Kind kind, TensorType type) : kind_(kind), type_(std::move(type)) {}

  void linkOperand(unsigned index);
  void unlinkOperand(unsigned index);

  Kind kind_;
  std::string name_;
  TensorType type_;
  std::optional<Op> op_;
  std::unique_ptr<Tensor> tensor_;
  llvm::SmallVector<Node*, 3> operands_;
  /// Where each operand lists this use, so that unlinking takes constant time.
  llvm::SmallVector<unsigned, 3> useSlots_;
  llvm::SmallVector<Use, 2> uses_;
  Origins origins_;
  /// Once it is erased, the nodes that were before and after it, for loops that stand on it.
  std::optional<std::array<llvm::simple_ilist<Node>::iterator, 2>> formerNeighbours_;
};

/// A function of tensors: nodes in an order in which they can run. All are pure but assertions.
class Graph {
 public:
  /// It stays usable whatever nodes are added or erased meanwhile, its own too.
  template <class Value, bool IsForward>
  class Iterator {
   public:
    // NOLINTBEGIN(readability-identifier-naming): the standard's names.
    using iterator_category = std::bidirectional_iterator_tag;
    using value_type = Node;
    using difference_type = ptrdiff_t;
    using pointer = Value*;
    using reference = Value&;
    // NOLINTEND(readability-identifier-naming)

    Iterator() = default;
    Iterator(const Graph& graph, llvm::simple_ilist<Node>::iterator place)
        : graph_(&graph), place_(place) {}

    Value& operator*() const { return *place_; }
    Value* operator->() const { return &*place_; }
    Iterator& operator++() { return step(IsForward); }
    Iterator& operator--() { return step(!IsForward); }
    Iterator operator++(int) { return std::exchange(*this, std::next(*this)); }
    Iterator operator--(int) { return std::exchange(*this, std::prev(*this)); }
    bool operator==(const Iterator& other) const { return place_ == other.place_; }

   private:
    Iterator& step(bool forward) {
      place_ = graph_->beside(place_, forward);
      return *this;
    }

    const Graph* graph_ = nullptr;
    llvm::simple_ilist<Node>::iterator place_;
  };

  Graph() = default;
  Graph(Graph&& other) noexcept { swap(other); }
  Graph& operator=(Graph&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Graph();

  /// A deep copy, though constants share their elements.
  [[nodiscard]] Graph clone() const;

  std::vector<Symbol> symbols;
  std::vector<SizeCondition> conditions;
  /// By an output's name, that of the input in which the model leaves the output's value.
  std::map<std::string, std::string> writtenInputs;
  std::vector<SourceOp> sourceOps;
  /// What the importer changed that the user should know of.
  std::vector<std::string> warnings;
  /// The file beside the model that its constants came from, if any.
  std::string weightsFile;

  // A name that is taken gets a number appended. A null `before` appends the node.
  Node* addInput(std::string_view name, TensorType type);
  Node* addConstant(std::string_view name, Tensor value, Node* before = nullptr);
  /// Fails if the op's type inference rejects the operands.
  Result<Node*> addOp(std::string_view name, const Op& op, llvm::ArrayRef<Node*> operands,
                      Node* before = nullptr);
  Node* addOutput(std::string_view name, Node* value);
  Node* addState(std::string_view name, Tensor initialValue);
  Node* addUpdate(Node* state, Node* value);

  /// Throws std::logic_error for an input, or for a node that has uses or is erased already. What
  /// is left of the node, its name and type, lasts as long as the graph.
  void erase(Node* node);
  /// Moves a node to just after another.
  void moveAfter(Node* node, Node* other);
  void rename(Node* node, std::string_view name);
  /// For an input or an output. Its readers or its operand must be changed to suit.
  static void retypePort(Node* port, DType dtype) { port->type_.dtype = dtype; }
  /// Lets a constant or a state use other elements, which are equal to its own.
  static void shareElements(Node* constant, const Tensor& equal);
  /// The input, constant or op of that name, or null.
  [[nodiscard]] Node* find(std::string_view name) const;

  [[nodiscard]] llvm::ArrayRef<Node*> inputs() const { return inputs_; }
  [[nodiscard]] llvm::ArrayRef<Node*> outputs() const { return outputs_; }
  [[nodiscard]] llvm::ArrayRef<Node*> updates() const { return updates_; }
  [[nodiscard]] Signature signature() const;

  [[nodiscard]] Iterator<Node, true> begin() { return {*this, beside(edge(), true)}; }
  [[nodiscard]] Iterator<Node, true> end() { return {*this, edge()}; }
  [[nodiscard]] Iterator<const Node, true> begin() const { return {*this, beside(edge(), true)}; }
  [[nodiscard]] Iterator<const Node, true> end() const { return {*this, edge()}; }
  [[nodiscard]] Iterator<Node, false> rbegin() { return {*this, beside(edge(), false)}; }
  [[nodiscard]] Iterator<Node, false> rend() { return {*this, edge()}; }
  [[nodiscard]] Iterator<const Node, false> rbegin() const {
    return {*this, beside(edge(), false)};
  }
  [[nodiscard]] Iterator<const Node, false> rend() const { return {*this, edge()}; }
  /// The nodes as they are now, for loops that should not meet those that they add.
  [[nodiscard]] std::vector<Node*> snapshot();

 private:
  using Place = llvm::simple_ilist<Node>::iterator;

  [[nodiscard]] Place edge() const { return const_cast<Graph*>(this)->nodes_.end(); }
  /// The nearest node in that direction that is not erased, or else the edge.
  [[nodiscard]] Place beside(Place place, bool forward) const {
    do {
      const bool isErased = place != edge() && place->formerNeighbours_;
      place = isErased  ? (*place->formerNeighbours_)[forward ? 1 : 0]
              : forward ? std::next(place)
                        : std::prev(place);
    } while (place != edge() && place->formerNeighbours_);
    return place;
  }
  void swap(Graph& other) noexcept;
  Node* insert(Node* node, std::string_view name, llvm::ArrayRef<Node*> operands, Node* before);
  void assignName(Node* node, std::string_view name);

  llvm::simple_ilist<Node> nodes_;
  std::vector<std::unique_ptr<Node>> erased_;
  std::vector<Node*> inputs_;
  std::vector<Node*> outputs_;
  std::vector<Node*> updates_;
  llvm::StringMap<Node*> valuesByName_;
  llvm::StringMap<unsigned> lastSuffix_;
};

/// The nodes' types, as an op's inference takes them.
std::vector<TensorType> typesOf(llvm::ArrayRef<Node*> values);

}  // namespace q8c

#pragma GCC visibility pop
