#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include <concepts>
#include <variant>

#include "importers/aten/layout.h"
#include "importers/python_numbers.h"
#include "q8c/ir/graph.h"

namespace q8c::importer {

class Builder;

/// A Python float that is a quotient of sizes. It becomes a tensor in one division.
struct Ratio {
  Size numerator;
  /// Positive.
  Size denominator = 1;
  /// What Python makes of it, which decides how it rounds to a size.
  Real real{};
};

/// Any other Python number that is not known before a run, held in a tensor without axes.
struct Computed {
  Node* node;
  /// Set for a float that depends on sizes alone.
  std::optional<Real> real{};
  /// Set for a comparison of such numbers, which holds unless this is negative.
  std::optional<Size> margin{};
};

/// What a lowering computes with: a tensor, a Python number, None, or a failure. An expression of
/// a failure is that failure, so a lowering checks nothing between its steps.
class Value {
 public:
  using Number = std::variant<bool, Size, double, Ratio, Computed>;

  /// None.
  Value() = default;
  Value(Error error) : state_(std::move(error)) {}
  template <std::floating_point T>
  Value(T number) : state_(Number(static_cast<double>(number))) {}
  Value(Size number) : state_(Number(std::move(number))) {}
  template <std::integral T>
  Value(T number) : state_(Number(std::conditional_t<std::same_as<T, bool>, bool, Size>(number))) {}
  Value(Builder& builder, Number number) : builder_(&builder), state_(std::move(number)) {}
  Value(Builder& builder, Node* node, const Layout& layout = {})
      : builder_(&builder), state_(node), layout_(layout) {}

  /// Of two tensors or numbers, whose shapes are one or broadcast to that of the first.
  static Value complex(const Value& real, const Value& imag);
  /// Only the lowerings of complex.h meet such a value. All else here is of its real part.
  [[nodiscard]] bool isComplex() const { return imag_ != nullptr; }
  [[nodiscard]] bool isSameTensorAs(const Value& other) const {
    return node() == other.node() && imag_ == other.imag_;
  }
  [[nodiscard]] Value real() const;
  /// Zeros, unless it is complex.
  [[nodiscard]] Value imag() const;

  [[nodiscard]] bool isNone() const { return state_.index() == 0; }
  // Each is null unless the value is one.
  [[nodiscard]] const Error* error() const { return std::get_if<Error>(&state_); }
  [[nodiscard]] const Number* number() const { return std::get_if<Number>(&state_); }
  [[nodiscard]] const Size* integer() const { return std::get_if<Size>(number()); }
  [[nodiscard]] Node* node() const;
  /// A number that depends on no symbol.
  [[nodiscard]] std::optional<double> literal() const;
  /// A number that is exactly a quotient of sizes.
  [[nodiscard]] std::optional<Ratio> ratio() const;
  /// An int or a float that depends on sizes alone.
  [[nodiscard]] std::optional<PythonNumber> ofSizes() const;

  // A number counts as a tensor without axes.
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Shape shape() const { return node() ? node()->shape() : Shape(); }
  [[nodiscard]] int64_t rank() const { return node() ? node()->rank() : 0; }
  /// Counts from the end if negative. As in broadcasting, an axis that is lacking has size 1.
  [[nodiscard]] Size size(int64_t axis) const;

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] Value withLayout(const Layout& layout) const;
  /// The same elements in memory of their own.
  [[nodiscard]] Value copy() const { return withLayout({.isCopy = true}); }

  /// Null for None, for a failure, and for a number that is written in a lowering.
  [[nodiscard]] Builder* builder() const { return builder_; }

 private:
  Builder* builder_ = nullptr;
  std::variant<std::monostate, Node*, Number, Error> state_;
  Layout layout_;
  Node* imag_ = nullptr;
};

using Values = std::vector<Value>;

/// Appends nodes to a graph on behalf of one source op after another.
class Builder {
 public:
  struct Source {
    std::string name;
    unsigned index = 0;
  };

  explicit Builder(Graph& graph) : graph_(graph) {}

  /// New nodes come from this source op, and are named after it.
  Source source;
  /// A value of the body that new nodes are in: a loop, or an `enter` of a cond. Null outside all.
  /// What is the same in every iteration is still computed once, before the loop.
  Node* body = nullptr;

  /// Leaves out operands that are None, and makes tensors of numbers.
  Value emit(const Op& op, const Values& operands);
  Value constant(Tensor tensor);
  /// A tensor or a number, as a tensor of that dtype.
  Value convert(const Value& value, DType dtype);

  /// Makes every call meet the condition, unless it is known to.
  void require(const SizeCondition& condition);
  /// A Python int, such as an item(), as a size.
  Result<Size> sizeOf(const Value& number);
  /// A new symbol for one integer. A call in which that is outside the range fails.
  Result<Size> sizeWithin(const Value& number, Size::Range range, int64_t example);
  /// Gives a symbol of the graph that value.
  Status find(const Symbol& symbol, const Value& number);
  /// How many of the bools are true.
  Result<Size> countOf(const Value& mask);
  /// What the model promises of a number, should that become a size.
  void noteRange(const Node* number, Size::Range range) { ranges_[number] = range; }
  /// Fails each call in which one of these bools is false, unless its body does not run.
  Status check(const Value& holds, std::string message);
  /// A size in terms of the inputs, as in "2*x.shape[1]".
  [[nodiscard]] std::string describe(const Size& size) const;
  void warn(std::string warning);

 private:
  /// As `body`, of the body that computes a value.
  [[nodiscard]] Node* bodyOf(const Node* value) const { return bodies_.lookup(value); }
  [[nodiscard]] Node* outerOf(const Node* inner) const;
  [[nodiscard]] bool encloses(const Node* outer, const Node* inner) const;
  [[nodiscard]] Node* bodyFor(const Op& op, llvm::ArrayRef<Node*> operands) const;
  /// Makes an op part of the branch that it was written in, and one that may fail part of its loop.
  Status confine(const Op& op, llvm::SmallVectorImpl<Node*>& operands);
  Result<Node*> add(const Op& op, llvm::ArrayRef<Node*> operands);
  /// Empty unless the value has a size in a body that encloses `body`.
  [[nodiscard]] std::optional<Size> knownSizeOf(const Node* value) const;
  Result<Size> spelledSizeOf(Node* number, int depth);
  Result<Size> newSizeOf(Node* number, Size::Range range, int64_t example);

  llvm::DenseMap<const Node*, Node*> bodies_;
  /// By their symbols.
  llvm::StringMap<Node*> finders_;
  /// The ops that read nothing but constants and sizes.
  llvm::DenseSet<const Node*> ofConstants_;
  /// Of numbers and masks, each with the body that found it.
  std::multimap<const Node*, std::pair<Size, Node*>> sizes_;
  llvm::DenseMap<const Node*, Size::Range> ranges_;
  Graph& graph_;
  size_t emitted_ = 0;
};

}  // namespace q8c::importer
