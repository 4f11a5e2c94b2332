#pragma once

#include "q8c/ir/graph.h"
#include "serializers/xnnpack/method.h"

// Calls of ExecuTorch's portable kernels, for the ops that XNNPACK declines. They need no other
// library of kernels.
namespace q8c::xnnpack {

/// Calls whose results' types follow from their operands.
class Portable {
 public:
  explicit Portable(Method& method) : method_(method) {}

  /// Fails for an op that no kernels can express.
  Result<Slot> add(const Node& node, llvm::ArrayRef<Slot> operands);
  /// Fails each call whose inputs have sizes that the model was not exported for.
  void checkInputs(const Graph& graph, llvm::ArrayRef<Slot> inputs);

  Method& method() { return method_; }

  Slot scalar(DType dtype, double value) {
    return method_.constant(Tensor::filled(dtype, {}, value));
  }
  Slot full(const TensorType& type, const Argument& value);
  Slot unary(std::string_view kernel, const Slot& x) { return method_.call(kernel, {x}, x); }
  Slot binary(BinaryFn fn, const Slot& a, const Slot& b);
  Slot compare(CompareFn fn, const Slot& a, const Slot& b);
  Slot where(const Slot& condition, const Slot& a, const Slot& b);
  Slot clamp(const Slot& x, float min, float max);
  Slot cast(const Slot& x, DType dtype);
  Slot dequantize(const Slot& levels, const Slot& scales, int64_t zeroPoint);

  Slot flatten(const Slot& x) { return method_.view(x, {elementCount(x.shape)}); }
  Slot permute(const Slot& x, const Ints& order);
  Slot expand(const Slot& x, const Shape& shape);
  Slot slice(const Slot& x, const SliceOp& op);
  Slot concat(const std::vector<Slot>& parts, int64_t axis);
  Slot pad(const Slot& x, const PadOp& op, const Argument& value);
  Slot gather(const Slot& x, const Slot& indices, int64_t axis);
  /// Fails the call unless all these integers are 0.
  void requireZeros(const Slot& integers);

 private:
  Result<Slot> compute(const Node& node, llvm::ArrayRef<Slot> operands);
  Slot findSize(const Size& symbol, const Slot& number);

  Method& method_;
};

/// A number as a kernel for that dtype takes it.
Argument scalarArgument(const Tensor& tensor);

// Each gives nothing for an op of another kind.
using Emitted = std::optional<Result<Slot>>;
Emitted emitElementwise(Portable& portable, const Node& node, llvm::ArrayRef<Slot> operands);
Emitted emitMovement(Portable& portable, const Node& node, llvm::ArrayRef<Slot> operands);
Emitted emitReduction(Portable& portable, const Node& node, llvm::ArrayRef<Slot> operands);
/// Products, pools, norms and softmax.
Emitted emitLayer(Portable& portable, const Node& node, llvm::ArrayRef<Slot> operands);

}  // namespace q8c::xnnpack
