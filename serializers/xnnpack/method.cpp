#include "serializers/xnnpack/method.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>

#include <numeric>

#include "runtime/core/real.h"
#include "serializers/diagnostics.h"
#include "support/memory.h"
#include "support/messages/option_names.h"

namespace q8c::xnnpack {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

/// The last step of inputs and outputs. Inputs last too, so that a caller may run twice on them.
constexpr size_t kForever = std::numeric_limits<int32_t>::max();
constexpr uint32_t kArena = 1;

template <class... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};
template <class... Visitors>
Overloaded(Visitors...) -> Overloaded<Visitors...>;

pte::ScalarType toScalarType(DType dtype) {
  switch (dtype) {
    case DType::Bool:
      return pte::ScalarType::Bool;
    case DType::Uint8:
      return pte::ScalarType::Uint8;
    case DType::Int8:
      return pte::ScalarType::Int8;
    case DType::Int16:
      return pte::ScalarType::Int16;
    case DType::Int32:
      return pte::ScalarType::Int32;
    case DType::Int64:
      return pte::ScalarType::Int64;
    case DType::Float32:
      break;
  }
  return pte::ScalarType::Float32;
}

/// Null where ExecuTorch has none.
const char* primitiveFor(Size::Operation::Kind kind) {
  using enum Size::Operation::Kind;
  return kind == Add        ? "add"
         : kind == Mul      ? "mul"
         : kind == FloorDiv ? "floordiv"
         : kind == Min      ? "sym_min"
         : kind == Max      ? "sym_max"
                            : nullptr;
}

const char* primitiveFor(RealFn fn) {
  using enum RealFn;
  return fn == Add   ? "add"
         : fn == Sub ? "sub"
         : fn == Mul ? "mul"
         : fn == Div ? "truediv"
                     : nullptr;
}

template <class Table>
Offset<pte::Value> wrap(FlatBufferBuilder& builder, pte::Content kind, Offset<Table> content) {
  return pte::CreateValue(builder, kind, content.Union());
}

/// A TreeSpec, as torch's treespec_dumps() writes it.
std::string treeOf(std::string_view type, std::string_view context,
                   const std::vector<std::string>& children) {
  return fmt::format(R"({{"type": "builtins.{}", "context": "{}", "children_spec": [{}]}})", type,
                     context, llvm::join(children, ", "));
}

/// Positional arguments and no keywords, and a tuple of results.
Offset<pte::Nesting> writeNesting(FlatBufferBuilder& builder, size_t inputs, size_t outputs) {
  const auto tuple = [](size_t count) {
    const std::string leaf = R"({"type": null, "context": null, "children_spec": []})";
    return treeOf("tuple", "null", std::vector(count, leaf));
  };
  const auto versioned = [](const std::string& tree) { return fmt::format("[1, {}]", tree); };
  const std::string call = treeOf("tuple", "null", {tuple(inputs), treeOf("dict", "[]", {})});
  return pte::CreateNestingDirect(builder, versioned(call).c_str(),
                                  versioned(tuple(outputs)).c_str());
}

}  // namespace

Size scalarTypeOf(DType dtype) { return static_cast<int64_t>(toScalarType(dtype)); }

Slot Method::addTensor(const TensorType& type, uint32_t constant, size_t buffer) {
  TensorValue value{type.dtype, {}, type.isStatic(), constant, buffer};
  uint64_t elements = 1;
  for (const Size& size : type.shape) {
    const auto largest = static_cast<uint64_t>(bounds_.largest(size));
    value.sizes.push_back(static_cast<int32_t>(largest));
    elements = llvm::SaturatingMultiply(elements, largest);
  }
  // ExecuTorch's sizes and strides are int32.
  if (elements > INT32_MAX) {
    status_ =
        makeError("{} may have more than 2^31 elements, which ExecuTorch cannot hold{}", type.str(),
                  type.isStatic() ? ""
                                  : withOptions("; export it with smaller maxima, as in "
                                                "torch.export.Dim(max=...), or pass `max_shape`"));
  } else if (constant == 0) {
    buffers_[buffer].bytes =
        std::max<uint64_t>(buffers_[buffer].bytes, elements * byteWidth(type.dtype));
  }
  return {type, add(std::move(value))};
}

Slot Method::allocate(const TensorType& type) {
  buffers_.push_back({0, instructions_.size(), instructions_.size()});
  return addTensor(type, 0, buffers_.size() - 1);
}

Slot Method::addInput(const TensorType& type) {
  inputs_.push_back(allocate(type));
  buffers_.back().first = 0;
  buffers_.back().last = kForever;
  return inputs_.back();
}

void Method::addOutput(const Slot& tensor) {
  // Callers may write to what they are given, and constants are mapped read-only.
  const bool isConstant = std::get<TensorValue>(values_[tensor.index]).constant != 0;
  outputs_.push_back(isConstant ? call("clone.out", {tensor, kNone}, tensor).index : tensor.index);
  buffers_[std::get<TensorValue>(values_[outputs_.back()]).buffer].last = kForever;
}

Slot Method::constant(const Tensor& tensor) {
  if (tensor.elements() == 0) return allocate(tensor.type());
  return addTensor(tensor.type(), segments_.addConstant(tensor), 0);
}

Slot Method::addState(const Tensor& initial) {
  const Slot state = allocate(initial.type());
  buffers_.back().first = 0;
  buffers_.back().last = kForever;
  states_.push_back(buffers_.size() - 1);
  if (initial.elements() > 0)
    std::get<TensorValue>(values_[state.index]).initial = segments_.addFirstValue(initial);
  return state;
}

Slot Method::apartFromStates(const Slot& tensor) {
  const TensorValue& value = std::get<TensorValue>(values_[tensor.index]);
  const bool isInState = value.constant == 0 && llvm::is_contained(states_, value.buffer);
  return isInState ? call("clone.out", {tensor, kNone}, tensor) : tensor;
}

void Method::overwrite(const Slot& tensor, const Slot& value) {
  addKernelCall("aten::clone.out", {use(value), indexOf(kNone), use(tensor), tensor.index});
}

bool Method::shareMemory(const Slot& a, const Slot& b) const {
  const auto& first = std::get<TensorValue>(values_[a.index]);
  const auto& second = std::get<TensorValue>(values_[b.index]);
  return first.constant == 0 && second.constant == 0 && first.buffer == second.buffer;
}

void Method::defineSymbol(const Size& symbol, const Slot& number) {
  sizes_[symbol.str()] = add(int64_t{0});
  addKernelCall("aten::_local_scalar_dense", {use(number), sizes_[symbol.str()]});
}

void Method::increment(IntSlot counter) {
  addKernelCall("executorch_prim::add.Scalar", {counter.index, indexOfSize(1), counter.index});
}

Slot Method::allocateStack(const TensorType& type) {
  Slot stack = call("full.out", {type.shape, false}, type);
  std::get<TensorValue>(values_[stack.index]).isStatic = false;
  return stack;
}

void Method::append(const Slot& stack, const Slot& entry, IntSlot index) {
  addKernelCall("executorch_prim::et_copy_index.tensor", {use(stack), use(entry), index.index});
}

void Method::leaveUnless(Stretch& stretch, const Argument& condition) {
  const int32_t index = indexOf(condition);
  stretch.exits.push_back(instructions_.size());
  instructions_.push_back({pte::Action::JumpUnless, 0, {index}});
}

void Method::endStretch(Stretch stretch, bool repeats) {
  if (repeats) {
    // What it reads from before its start is read again.
    for (Lifetime& buffer : buffers_) {
      if (buffer.first < stretch.start && buffer.last >= stretch.start)
        buffer.last = std::max(buffer.last, instructions_.size());
    }
    instructions_.push_back(
        {pte::Action::JumpUnless, static_cast<int32_t>(stretch.start), {add(false)}});
  }
  for (const size_t exit : stretch.exits)
    instructions_[exit].callee = static_cast<int32_t>(instructions_.size());
  sizes_ = std::move(stretch.sizes);
}

Slot Method::view(const Slot& tensor, const Shape& shape) {
  if (shape == tensor.shape) return tensor;
  const TensorType type{tensor.dtype, shape};
  const TensorValue base = std::get<TensorValue>(values_[tensor.index]);
  if (type.isStatic() && base.isStatic) return addTensor(type, base.constant, base.buffer);
  if (base.constant != 0) return call("view_copy.out", {tensor, shape}, type);
  Slot result = addTensor(type, 0, base.buffer);
  const int32_t sizes = indexOf(shape);
  addKernelCall("executorch_prim::et_view.default", {use(tensor), sizes, result.index});
  return result;
}

int32_t Method::use(const Slot& tensor) {
  const auto& value = std::get<TensorValue>(values_[tensor.index]);
  if (value.constant == 0)
    buffers_[value.buffer].last = std::max(buffers_[value.buffer].last, instructions_.size());
  return tensor.index;
}

int32_t Method::indexOf(const Argument& argument) {
  return std::visit(Overloaded{[&](const Size& size) { return indexOfSize(size); },
                               [&](const IntSlot& slot) { return slot.index; },
                               [&](const Slot& tensor) { return use(tensor); },
                               [&](const Shape& sizes) {
                                 std::vector<int64_t> items;
                                 for (const Size& size : sizes) items.push_back(indexOfSize(size));
                                 return add(std::move(items));
                               },
                               [&](const std::vector<Slot>& tensors) {
                                 std::vector<int32_t> items;
                                 items.reserve(tensors.size());
                                 for (const Slot& tensor : tensors) items.push_back(use(tensor));
                                 return add(std::move(items));
                               },
                               [&](const auto& scalar) { return add(scalar); }},
                    argument);
}

int32_t Method::indexOfSize(const Size& size) {
  std::string text = size.str();
  if (const auto known = sizes_.find(text); known != sizes_.end()) return known->second;
  const int32_t index = size.isConstant() ? add(size.value()) : evaluate(size).index;
  return sizes_[std::move(text)] = index;
}

IntSlot Method::evaluate(const Size& size) {
  if (const std::optional<Size::Operation> step = size.lastOperation()) {
    if (step->kind == Size::Operation::Kind::Round) return convert("round", evaluate(*step->real));
    if (step->real) {
      const IntSlot ceiling = convert("ceil", evaluate(Real(RealFn::Sub, 0, *step->real)));
      return compute("sub", Size(0), ceiling);
    }
    const char* primitive = primitiveFor(step->kind);
    return primitive ? compute(primitive, step->lhs, step->rhs) : refuse(size.str());
  }
  for (const Slot& input : inputs_) {
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      const std::optional<Size::Linear> linear = input.shape[axis].asLinear();
      if (!linear || linear->symbol != size.str()) continue;
      const IntSlot measured = measure(input, axis);
      if (input.shape[axis] == size) return measured;
      return compute("floordiv", compute("sub", measured, Size(linear->offset)),
                     Size(linear->coefficient));
    }
  }
  llvm::report_fatal_error("no input decides a symbol");
}

Argument Method::evaluate(const Real& real) {
  if (const double* constant = real.constant()) return *constant;
  if (const Size* integer = real.integer()) return convert("sym_float", *integer);
  const Real::Call& step = *real.call();
  const char* primitive = primitiveFor(step.fn);
  if (!primitive) return refuse(real.str());
  const Argument lhs = evaluate(step.lhs);
  return compute(primitive, lhs, evaluate(step.rhs));
}

IntSlot Method::refuse(const std::string& size) {
  status_ = uncomputableSize("ExecuTorch", size);
  return {add(int64_t{0})};
}

IntSlot Method::convert(std::string_view primitive, const Argument& x) {
  const IntSlot result{add(int64_t{0})};
  addKernelCall(fmt::format("executorch_prim::{}.Scalar", primitive), {indexOf(x), result.index});
  return result;
}

IntSlot Method::compute(std::string_view primitive, const Argument& a, const Argument& b) {
  const IntSlot result{add(int64_t{0})};
  addKernelCall(fmt::format("executorch_prim::{}.Scalar", primitive),
                {indexOf(a), indexOf(b), result.index});
  return result;
}

IntSlot Method::measure(const Slot& tensor, int64_t axis) {
  const IntSlot result{add(int64_t{0})};
  addKernelCall("aten::sym_size.int", {tensor.index, indexOfSize(axis), result.index});
  return result;
}

void Method::addKernelCall(const std::string& kernel, std::vector<int32_t> arguments) {
  const auto callee = static_cast<int32_t>(llvm::find(kernels_, kernel) - kernels_.begin());
  if (callee == std::ssize(kernels_)) kernels_.push_back(kernel);
  instructions_.push_back({pte::Action::KernelCall, callee, std::move(arguments)});
}

Slot Method::call(std::string_view kernel, llvm::ArrayRef<Argument> arguments,
                  const TensorType& result) {
  return callForSeveral(kernel, arguments, result)[0];
}

std::vector<Slot> Method::callForSeveral(std::string_view kernel,
                                         llvm::ArrayRef<Argument> arguments,
                                         llvm::ArrayRef<TensorType> results) {
  // Sizes take instructions of their own, which must come before the tensors' uses are noted.
  for (const Argument& argument : arguments) {
    if (const auto* size = std::get_if<Size>(&argument)) indexOfSize(*size);
    if (const auto* shape = std::get_if<Shape>(&argument)) {
      for (const Size& size : *shape) indexOfSize(size);
    }
  }
  std::vector<int32_t> indices;
  for (const Argument& argument : arguments) indices.push_back(indexOf(argument));
  std::vector<Slot> slots;
  for (const TensorType& type : results)
    indices.push_back(slots.emplace_back(allocate(type)).index);
  // What the kernel returns comes last.
  indices.push_back(slots.size() == 1 ? slots[0].index : indexOf(slots));
  addKernelCall(fmt::format("aten::{}", kernel), std::move(indices));
  return slots;
}

void Method::callDelegate(std::string blob, llvm::ArrayRef<Slot> inputsThenOutputs) {
  Instruction instruction{pte::Action::DelegateCall, static_cast<int32_t>(delegates_.size()), {}};
  for (const Slot& tensor : inputsThenOutputs) instruction.arguments.push_back(use(tensor));
  delegates_.push_back(segments_.addBlob(std::move(blob)));
  instructions_.push_back(std::move(instruction));
}

Offset<pte::Method> Method::serialize(FlatBufferBuilder& builder) const {
  using pte::Content;
  const ArenaPlan arena = planArena(buffers_);
  const auto writeTensor = [&](const TensorValue& tensor) {
    Offset<pte::Allocation> allocation;
    if (tensor.constant == 0) {
      const uint64_t offset = arena.offsets[tensor.buffer];
      allocation = pte::CreateAllocation(builder, kArena, llvm::Lo_32(offset), llvm::Hi_32(offset));
    }
    std::vector<uint8_t> order(tensor.sizes.size());
    std::iota(order.begin(), order.end(), 0);
    const pte::Dynamism dynamism = tensor.isStatic ? pte::Dynamism::Static : pte::Dynamism::Bounded;
    return wrap(builder, Content::Tensor,
                pte::CreateTensorDirect(builder, toScalarType(tensor.dtype), &tensor.sizes, &order,
                                        tensor.constant + tensor.initial, allocation, dynamism));
  };
  const Overloaded writeValue{
      writeTensor,
      [&](std::monostate) { return wrap(builder, Content::Null, pte::CreateNull(builder)); },
      [&](int64_t x) { return wrap(builder, Content::Int, pte::CreateInt(builder, x)); },
      [&](bool x) { return wrap(builder, Content::Bool, pte::CreateBool(builder, x)); },
      [&](double x) { return wrap(builder, Content::Double, pte::CreateDouble(builder, x)); },
      [&](const std::string& x) {
        return wrap(builder, Content::String, pte::CreateStringDirect(builder, x.c_str()));
      },
      [&](const std::vector<int64_t>& x) {
        return wrap(builder, Content::IntList, pte::CreateIntListDirect(builder, &x));
      },
      [&](const std::vector<int32_t>& x) {
        return wrap(builder, Content::TensorList, pte::CreateTensorListDirect(builder, &x));
      }};
  std::vector<Offset<pte::Value>> values;
  values.reserve(values_.size());
  for (const Value& value : values_) values.push_back(std::visit(writeValue, value));

  std::vector<Offset<pte::Instruction>> instructions;
  for (const auto& [action, callee, arguments] : instructions_) {
    const Offset<void> table = action == pte::Action::JumpUnless
                                   ? pte::CreateJump(builder, arguments[0], callee).Union()
                                   : pte::CreateCallDirect(builder, callee, &arguments).Union();
    instructions.push_back(pte::CreateInstruction(builder, action, table));
  }
  std::vector<Offset<pte::Kernel>> kernels;
  for (const llvm::StringRef kernel : kernels_) {
    const auto [name, overload] = kernel.split('.');
    kernels.push_back(pte::CreateKernelDirect(builder, name.str().c_str(), overload.str().c_str()));
  }
  std::vector<Offset<pte::Delegate>> delegates;
  const std::vector<Offset<pte::CompileSpec>> noSpecs;
  for (const uint32_t segment : delegates_) {
    const auto blob = pte::CreateBlobReference(builder, pte::Location::Segment, segment);
    delegates.push_back(pte::CreateDelegateDirect(builder, "XnnpackBackend", blob, &noSpecs));
  }
  std::vector<int32_t> inputs;
  inputs.reserve(inputs_.size());
  for (const Slot& input : inputs_) inputs.push_back(input.index);
  const std::vector chains{pte::CreateChainDirect(builder, &inputs, &outputs_, &instructions)};
  // XNNPACK may read a little past the end of a tensor.
  const std::vector<int64_t> arenas{0, static_cast<int64_t>(arena.bytes + kAlignment)};
  const auto nesting = writeNesting(builder, inputs.size(), outputs_.size());
  return pte::CreateMethodDirect(builder, name_.c_str(), nesting, &values, &inputs, &outputs_,
                                 &chains, &kernels, &delegates, &arenas);
}

}  // namespace q8c::xnnpack
