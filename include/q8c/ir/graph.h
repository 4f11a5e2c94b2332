#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/simple_ilist.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "q8c/runtime/ops/op.h"
#include "q8c/runtime/signature.h"
#include "q8c/runtime/tensor.h"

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
};

/// Indices into Graph::sourceOps, ascending.
using Origins = llvm::SmallVector<unsigned, 2>;

/// Operand `index` of `user`.
struct Use {
  Node* user;
  unsigned index;
};

/// A node and, as in FX, the one value that it defines.
class Node : public llvm::ilist_node<Node> {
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
  /// An op or constant that has no use, and is no assertion.
  [[nodiscard]] bool isDead() const {
    return uses_.empty() && (op_ ? !is<AssertOp>() : kind_ == Kind::Constant);
  }
  /// Null unless the value has exactly one use.
  [[nodiscard]] Node* soleUser() const { return uses_.size() == 1 ? uses_[0].user : nullptr; }

  /// The new operand must have the old one's type and precede this node.
  void setOperand(unsigned index, Node* value);
  void replaceAllUsesWith(Node* value);

  /// The source ops whose work this node does.
  [[nodiscard]] const Origins& origins() const { return origins_; }
  void addOrigins(llvm::ArrayRef<unsigned> origins);

  /// Why the quantizer left this node in float, and what to change; otherwise empty.
  std::string floatReason;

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
};

/// A function of tensors: nodes in an order in which they can run. All are pure but assertions.
class Graph {
 public:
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

  /// Throws std::logic_error for an input, or for a node that has uses.
  void erase(Node* node);
  /// Moves a node to just after another.
  void moveAfter(Node* node, Node* other);
  void rename(Node* node, std::string_view name);
  /// The input, constant or op of that name, or null.
  [[nodiscard]] Node* find(std::string_view name) const;

  [[nodiscard]] llvm::ArrayRef<Node*> inputs() const { return inputs_; }
  [[nodiscard]] llvm::ArrayRef<Node*> outputs() const { return outputs_; }
  [[nodiscard]] llvm::ArrayRef<Node*> updates() const { return updates_; }
  [[nodiscard]] Signature signature() const;

  [[nodiscard]] auto begin() { return nodes_.begin(); }
  [[nodiscard]] auto end() { return nodes_.end(); }
  [[nodiscard]] auto begin() const { return nodes_.begin(); }
  [[nodiscard]] auto end() const { return nodes_.end(); }
  /// The nodes as they are now, for loops that add or erase some.
  [[nodiscard]] std::vector<Node*> snapshot();

 private:
  void swap(Graph& other) noexcept;
  Node* insert(Node* node, std::string_view name, llvm::ArrayRef<Node*> operands, Node* before);
  void assignName(Node* node, std::string_view name);

  llvm::simple_ilist<Node> nodes_;
  std::vector<Node*> inputs_;
  std::vector<Node*> outputs_;
  std::vector<Node*> updates_;
  llvm::StringMap<Node*> valuesByName_;
  llvm::StringMap<unsigned> lastSuffix_;
};

/// The nodes' types, as an op's inference takes them.
std::vector<TensorType> typesOf(llvm::ArrayRef<Node*> values);

}  // namespace q8c
