#include "serializers/xnnpack/portable.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "support/messages/option_names.h"

namespace q8c::xnnpack {

Result<Slot> Portable::add(const Node& node, llvm::ArrayRef<Slot> operands) {
  // Not every kernel copes with empty tensors.
  if (elementCount(node.shape()) == 0) {
    return node.type().isStatic() ? method_.allocate(node.type()) : full(node.type(), false);
  }
  if (node.is<EnterOp>()) return operands[0];
  if (const auto* size = node.as<SizeOp>()) return findSize(size->symbol, operands[0]);
  if (node.is<AssertOp>()) {
    if (elementCount(operands[0].shape) != 0)
      requireZeros(compare(CompareFn::Equal, operands[0], scalar(DType::Bool, 0)));
    return scalar(DType::Bool, 1);
  }
  const Size count = elementCount(node.shape());
  if (!count.dependsOnData() || count.range().min > 0 || node.is<ReshapeOp>())
    return compute(node, operands);
  Slot result = full(node.type(), false);
  Method::Stretch unlessEmpty = method_.beginStretch();
  method_.leaveUnless(unlessEmpty, method_.compute("lt", Size(0), count));
  method_.overwrite(result, Q8C_TRY(compute(node, operands)));
  method_.endStretch(std::move(unlessEmpty), false);
  return result;
}

Result<Slot> Portable::compute(const Node& node, llvm::ArrayRef<Slot> operands) {
  for (const auto emit : {emitElementwise, emitMovement, emitReduction, emitLayer}) {
    const Emitted result = emit(*this, node, operands);
    if (!result) continue;
    if (!result->ok()) return *result;
    return Slot{node.type(), (*result)->index};
  }
  return optionError("ExecuTorch has no kernel for {}; use `backend=cpu`", functionName(node));
}

Slot Portable::findSize(const Size& symbol, const Slot& number) {
  const Symbol& bound = *std::ranges::find(method_.bounds().symbols(), symbol.str(), &Symbol::name);
  const Slot isBelow =
      compare(CompareFn::Less, number, scalar(DType::Int64, static_cast<double>(bound.min)));
  requireZeros(binary(
      BinaryFn::Or, isBelow,
      compare(CompareFn::Less, scalar(DType::Int64, static_cast<double>(bound.max)), number)));
  method_.defineSymbol(symbol, number);
  return number;
}

void Portable::checkInputs(const Graph& graph, llvm::ArrayRef<Slot> inputs) {
  // ExecuTorch itself checks only that a dynamic input fits its memory.
  if (graph.symbols.empty()) return;
  Argument least = Size(0);
  const auto requireAtLeast = [&](const Argument& a, const Argument& b) {
    least = method_.compute("sym_min", least, method_.compute("sub", a, b));
  };
  for (const Slot& input : inputs) {
    for (int64_t axis = 0; axis < input.rank() && !input.isStatic(); ++axis) {
      const IntSlot size = method_.measure(input, axis);
      requireAtLeast(size, input.shape[axis]);
      requireAtLeast(input.shape[axis], size);
    }
  }
  for (const auto& [symbol, bound] : llvm::zip(graph.symbols, method_.bounds().symbols())) {
    if (symbol.dependsOnData) continue;
    requireAtLeast(Size(symbol), Size(symbol.min));
    requireAtLeast(Size(bound.max), Size(symbol));
  }
  for (const SizeCondition& condition : graph.conditions) requireAtLeast(condition.margin, Size(0));
  requireZeros(full({DType::Int64, {1}}, least));
}

void Portable::requireZeros(const Slot& integers) {
  // There is no assertion, but any other index is out of range.
  gather(method_.constant(Tensor::filled(DType::Bool, {1}, 0)), cast(integers, DType::Int64), 0);
}

Slot Portable::full(const TensorType& type, const Argument& value) {
  return method_.call("full.out", {type.shape, value}, type);
}

Argument scalarArgument(const Tensor& tensor) {
  if (isFloat(tensor.dtype)) return tensor.valueAt(0);
  if (tensor.dtype == DType::Bool) return tensor.valueAt(0) != 0;
  return Size(tensor.dtype == DType::Int64 ? tensor.values<int64_t>()[0]
                                           : static_cast<int64_t>(tensor.valueAt(0)));
}

}  // namespace q8c::xnnpack
