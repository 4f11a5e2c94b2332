#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <variant>

#include "pte_generated.h"
#include "q8c/runtime/ops/fields.h"
#include "serializers/xnnpack/segments.h"
#include "serializers/xnnpack/sizes.h"
#include "support/arena_planner.h"

namespace q8c::xnnpack {

/// A tensor among a method's values.
struct Slot : TensorType {
  int32_t index = -1;
};

/// An integer among a method's values, which may differ from call to call.
struct IntSlot {
  int32_t index = -1;
};

/// An argument of a kernel. Integers are sizes, lists of them shapes, and None is kNone.
using Argument = std::variant<std::monostate, bool, double, Size, Shape, std::string, IntSlot, Slot,
                              std::vector<Slot>>;
constexpr std::monostate kNone;

/// The ScalarType argument for a dtype.
Size scalarTypeOf(DType dtype);

/// Builds an ExecuTorch method: values, the calls that compute them, and a plan for their memory.
class Method {
 public:
  Method(std::string name, SizeBounds bounds, Segments& segments)
      : name_(std::move(name)), bounds_(std::move(bounds)), segments_(segments) {}

  Segments& segments() { return segments_; }
  [[nodiscard]] const SizeBounds& bounds() const { return bounds_; }

  Slot addInput(const TensorType& type);
  void addOutput(const Slot& tensor);
  /// An output that is a plain number.
  void addOutput(int64_t number) { outputs_.push_back(add(number)); }
  void addOutput(double number) { outputs_.push_back(add(number)); }
  Slot constant(const Tensor& tensor);
  /// A tensor that lasts from call to call.
  Slot addState(const Tensor& initial);
  /// The tensor, or a copy if it lies in a state that an update may overwrite.
  Slot apartFromStates(const Slot& tensor);
  void overwrite(const Slot& tensor, const Slot& value);
  [[nodiscard]] bool shareMemory(const Slot& a, const Slot& b) const;
  /// A tensor for a call to write.
  Slot allocate(const TensorType& type);
  /// The same memory under another shape.
  Slot view(const Slot& tensor, const Shape& shape);

  /// Calls an out variant, as in "add.out", with all its parameters but the results.
  Slot call(std::string_view kernel, llvm::ArrayRef<Argument> arguments, const TensorType& result);
  std::vector<Slot> callForSeveral(std::string_view kernel, llvm::ArrayRef<Argument> arguments,
                                   llvm::ArrayRef<TensorType> results);
  void callDelegate(std::string blob, llvm::ArrayRef<Slot> inputsThenOutputs);

  /// Calls a primitive of two integers, as in "add".
  IntSlot compute(std::string_view primitive, const Argument& a, const Argument& b);
  /// The size that an axis has in this call, whatever its type says.
  IntSlot measure(const Slot& tensor, int64_t axis);

  /// Gives a symbol that depends on the data the value of an int64 tensor without axes.
  void defineSymbol(const Size& symbol, const Slot& number);
  void increment(IntSlot counter);
  /// A tensor whose first axis grows as append() fills it.
  Slot allocateStack(const TensorType& type);
  void append(const Slot& stack, const Slot& entry, IntSlot index);

  /// Where instructions begin that may be skipped, or run again.
  struct Stretch {
    size_t start;
    /// Those that were computed before it.
    std::map<std::string, int32_t> sizes;
    std::vector<size_t> exits{};
  };
  [[nodiscard]] Stretch beginStretch() const { return {instructions_.size(), sizes_}; }
  /// Skips the rest of the stretch if the condition is false.
  void leaveUnless(Stretch& stretch, const Argument& condition);
  void endStretch(Stretch stretch, bool repeats);

  /// Fails if a tensor so far is too large for ExecuTorch, or it cannot compute a size.
  [[nodiscard]] Status status() const { return status_; }
  flatbuffers::Offset<pte::Method> serialize(flatbuffers::FlatBufferBuilder& builder) const;

 private:
  struct TensorValue {
    DType dtype;
    std::vector<int32_t> sizes;
    bool isStatic;
    /// An index from Segments::addConstant(), or else 0 and an index into `buffers_`.
    uint32_t constant = 0;
    size_t buffer = 0;
    /// For a state: an index from Segments::addFirstValue().
    uint32_t initial = 0;
  };
  using Value = std::variant<std::monostate, int64_t, bool, double, std::string, TensorValue,
                             std::vector<int64_t>, std::vector<int32_t>>;
  struct Instruction {
    pte::Action action;
    /// For a jump, its destination. Its one argument is the condition.
    int32_t callee;
    std::vector<int32_t> arguments;
  };

  template <class T>
  int32_t add(T value) {
    values_.emplace_back(std::in_place_type<T>, std::move(value));
    return static_cast<int32_t>(values_.size()) - 1;
  }
  Slot addTensor(const TensorType& type, uint32_t constant, size_t buffer);
  /// Keeps a tensor's memory until the instruction that comes next has run.
  int32_t use(const Slot& tensor);
  int32_t indexOf(const Argument& argument);
  int32_t indexOfSize(const Size& size);
  IntSlot evaluate(const Size& size);
  /// A slot takes on the type of what a primitive puts there, so it may hold a double too.
  Argument evaluate(const Real& real);
  IntSlot convert(std::string_view primitive, const Argument& x);
  IntSlot refuse(const std::string& size);
  void addKernelCall(const std::string& kernel, std::vector<int32_t> arguments);

  std::string name_;
  SizeBounds bounds_;
  Segments& segments_;
  /// Indices into `buffers_`.
  std::vector<size_t> states_;
  Status status_;
  std::vector<Value> values_;
  std::vector<Lifetime> buffers_;
  std::vector<Slot> inputs_;
  std::vector<int32_t> outputs_;
  std::vector<std::string> kernels_;
  /// The segment of each delegate's blob.
  std::vector<uint32_t> delegates_;
  std::vector<Instruction> instructions_;
  /// By their text.
  std::map<std::string, int32_t> sizes_;
};

}  // namespace q8c::xnnpack
