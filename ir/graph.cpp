#include "q8c/ir/graph.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

#include <stdexcept>

namespace q8c {
namespace {

/// "conv.2" -> "conv", so that names do not grow with every rewrite.
std::string_view withoutNumber(std::string_view name) {
  const size_t dot = name.find_last_not_of("0123456789");
  return dot != std::string_view::npos && name[dot] == '.' ? name.substr(0, dot) : name;
}

}  // namespace

void Node::linkOperand(unsigned index) {
  auto& uses = operands_[index]->uses_;
  useSlots_[index] = static_cast<unsigned>(uses.size());
  uses.push_back({this, index});
}

void Node::unlinkOperand(unsigned index) {
  auto& uses = operands_[index]->uses_;
  const unsigned slot = useSlots_[index];
  const Use moved = uses.back();
  uses[slot] = moved;
  moved.user->useSlots_[moved.index] = slot;
  uses.pop_back();
}

void Node::setOperand(unsigned index, Node* value) {
  unlinkOperand(index);
  operands_[index] = value;
  linkOperand(index);
}

void Node::replaceAllUsesWith(Node* value) {
  assert(value != this);
  while (!uses_.empty()) uses_.back().user->setOperand(uses_.back().index, value);
}

void Node::addOrigins(llvm::ArrayRef<unsigned> origins) {
  Origins merged;
  std::set_union(origins_.begin(), origins_.end(), origins.begin(), origins.end(),
                 std::back_inserter(merged));
  origins_ = std::move(merged);
}

void Node::continueWorkOf(const Node& original) {
  static_cast<NodeNotes&>(*this) = original;
  addOrigins(original.origins());
}

Graph::~Graph() { nodes_.clearAndDispose(std::default_delete<Node>()); }

void Graph::swap(Graph& other) noexcept {
  symbols.swap(other.symbols);
  conditions.swap(other.conditions);
  writtenInputs.swap(other.writtenInputs);
  sourceOps.swap(other.sourceOps);
  warnings.swap(other.warnings);
  weightsFile.swap(other.weightsFile);
  nodes_.swap(other.nodes_);
  erased_.swap(other.erased_);
  inputs_.swap(other.inputs_);
  outputs_.swap(other.outputs_);
  updates_.swap(other.updates_);
  valuesByName_.swap(other.valuesByName_);
  lastSuffix_.swap(other.lastSuffix_);
}

Graph Graph::clone() const {
  Graph copy;
  copy.symbols = symbols;
  copy.conditions = conditions;
  copy.writtenInputs = writtenInputs;
  copy.sourceOps = sourceOps;
  copy.warnings = warnings;
  copy.weightsFile = weightsFile;
  llvm::DenseMap<const Node*, Node*> copies;
  for (const Node& node : nodes_) {
    auto* twin = new Node(node.kind_, node.type_);
    twin->op_ = node.op_;
    if (node.tensor_) twin->tensor_ = std::make_unique<Tensor>(*node.tensor_);
    twin->continueWorkOf(node);
    llvm::SmallVector<Node*, 3> operands;
    for (const Node* operand : node.operands_) operands.push_back(copies[operand]);
    copies[&node] = copy.insert(twin, node.name_, operands, nullptr);
  }
  return copy;
}

void Graph::assignName(Node* node, std::string_view name) {
  node->name_ = name;
  if (!node->definesValue()) return;
  while (!valuesByName_.try_emplace(node->name_, node).second) {
    const std::string_view stem = withoutNumber(name);
    node->name_ = fmt::format("{}.{}", stem, ++lastSuffix_[stem]);
  }
}

Node* Graph::insert(Node* node, std::string_view name, llvm::ArrayRef<Node*> operands,
                    Node* before) {
  assignName(node, name);
  node->operands_.assign(operands.begin(), operands.end());
  node->useSlots_.resize(operands.size());
  for (unsigned index = 0; index < operands.size(); ++index) node->linkOperand(index);
  nodes_.insert(before ? before->getIterator() : nodes_.end(), *node);
  if (node->kind_ == Node::Kind::Input) inputs_.push_back(node);
  if (node->kind_ == Node::Kind::Output) outputs_.push_back(node);
  if (node->kind_ == Node::Kind::Update) updates_.push_back(node);
  return node;
}

Node* Graph::addInput(std::string_view name, TensorType type) {
  return insert(new Node(Node::Kind::Input, std::move(type)), name, {}, nullptr);
}

Node* Graph::addConstant(std::string_view name, Tensor value, Node* before) {
  auto* node = new Node(Node::Kind::Constant, value.type());
  node->tensor_ = std::make_unique<Tensor>(std::move(value));
  return insert(node, name, {}, before);
}

Result<Node*> Graph::addOp(std::string_view name, const Op& op, llvm::ArrayRef<Node*> operands,
                           Node* before) {
  if (llvm::is_contained(operands, nullptr)) return makeError("an operand is null");
  TensorType type = Q8C_TRY(op.infer(typesOf(operands)));
  auto* node = new Node(Node::Kind::Op, std::move(type));
  node->op_ = op;
  return insert(node, name, operands, before);
}

Node* Graph::addOutput(std::string_view name, Node* value) {
  return insert(new Node(Node::Kind::Output, value->type()), name, {value}, nullptr);
}

Node* Graph::addState(std::string_view name, Tensor initialValue) {
  Node* node = addConstant(name, std::move(initialValue));
  node->kind_ = Node::Kind::State;
  return node;
}

Node* Graph::addUpdate(Node* state, Node* value) {
  return insert(new Node(Node::Kind::Update, state->type()), state->name(), {state, value},
                nullptr);
}

void Graph::erase(Node* node) {
  if (node->formerNeighbours_)
    throw std::logic_error(fmt::format("'{}' is erased twice", node->name_));
  if (!node->uses_.empty() || node->kind_ == Node::Kind::Input)
    throw std::logic_error(
        fmt::format("'{}' cannot be erased, as it is in use or an input", node->name_));
  for (unsigned index = 0; index < node->operands_.size(); ++index) node->unlinkOperand(index);
  if (node->definesValue()) {
    valuesByName_.erase(node->name_);
  } else {
    std::erase(node->kind_ == Node::Kind::Output ? outputs_ : updates_, node);
  }
  node->formerNeighbours_ = {std::prev(node->getIterator()), std::next(node->getIterator())};
  nodes_.remove(*node);
  node->op_.reset();
  node->tensor_.reset();
  node->operands_.clear();
  static_cast<NodeNotes&>(*node) = {};
  erased_.emplace_back(node);
}

void Graph::shareElements(Node* constant, const Tensor& equal) {
  const auto owner = std::make_shared<Tensor>(equal);
  *constant->tensor_ =
      Tensor({constant->tensor_->dtype, constant->tensor_->dims, equal.data}, owner);
}

void Graph::moveAfter(Node* node, Node* other) {
  nodes_.remove(*node);
  nodes_.insert(std::next(other->getIterator()), *node);
}

void Graph::rename(Node* node, std::string_view name) {
  const std::string wanted(name);  // `name` may point into the node.
  if (node->definesValue()) valuesByName_.erase(node->name_);
  assignName(node, wanted);
}

Node* Graph::find(std::string_view name) const { return valuesByName_.lookup(name); }

Signature Graph::signature() const {
  Signature signature{symbols, {}, {}, conditions};
  for (const Node* input : inputs_) signature.inputs.push_back({input->name(), input->type()});
  for (const Node* output : outputs_) {
    if (const auto written = writtenInputs.find(output->name()); written != writtenInputs.end()) {
      const size_t input = llvm::find(inputs_, find(written->second)) - inputs_.begin();
      signature.writtenInputs.push_back({input, signature.outputs.size()});
    }
    signature.outputs.push_back({output->name(), output->type()});
  }
  return signature;
}

std::vector<Node*> Graph::snapshot() {
  std::vector<Node*> nodes;
  for (Node& node : nodes_) nodes.push_back(&node);
  return nodes;
}

std::vector<TensorType> typesOf(llvm::ArrayRef<Node*> values) {
  std::vector<TensorType> types;
  types.reserve(values.size());
  for (const Node* value : values) types.push_back(value->type());
  return types;
}

}  // namespace q8c
