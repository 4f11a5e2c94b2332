#include "importers/aten/value.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "importers/size_text.h"
#include "support/limits.h"

namespace q8c::importer {
namespace {

Tensor integerTensor(int64_t value, DType dtype) {
  Tensor tensor(dtype, {});
  withStorageType(dtype, [&]<class T>(T) { tensor.mutableValues<T>()[0] = static_cast<T>(value); });
  return tensor;
}

Result<Tensor> literalTensor(const Value& number, DType dtype) {
  const double real = *number.literal();
  if (dtype == DType::Bool) return integerTensor(real != 0 ? 1 : 0, dtype);
  if (number.integer()) return integerTensor(number.integer()->value(), dtype);
  if (isFloat(dtype)) return Tensor::filled(dtype, {}, real);
  if (!(std::abs(real) < 0x1p63)) return makeError("{} does not fit {}", real, nameOf(dtype));
  return integerTensor(static_cast<int64_t>(real), dtype);
}

}  // namespace

Node* Value::node() const {
  Node* const* node = std::get_if<Node*>(&state_);
  return node ? *node : nullptr;
}

std::optional<double> Value::literal() const {
  if (const bool* flag = std::get_if<bool>(number())) return *flag ? 1 : 0;
  if (const double* real = std::get_if<double>(number())) return *real;
  if (integer() && integer()->isConstant()) return static_cast<double>(integer()->value());
  return std::nullopt;
}

std::optional<Ratio> Value::ratio() const {
  if (const auto* exact = std::get_if<Ratio>(number())) return *exact;
  if (integer()) return Ratio{*integer()};
  constexpr int64_t kFinestDenominator = 1 << 16;
  const double real = literal().value_or(NAN);
  if (!(std::abs(real) < 0x1p32)) return std::nullopt;
  for (int64_t denominator = 1; denominator <= kFinestDenominator; denominator *= 2) {
    const double numerator = real * static_cast<double>(denominator);
    if (numerator == std::floor(numerator))
      return Ratio{static_cast<int64_t>(numerator), denominator};
  }
  return std::nullopt;
}

std::optional<PythonNumber> Value::ofSizes() const {
  if (integer()) return *integer();
  if (const double* real = std::get_if<double>(number())) return Real(*real);
  if (const auto* quotient = std::get_if<Ratio>(number())) return quotient->real;
  const auto* computed = std::get_if<Computed>(number());
  return computed && computed->real ? std::optional<PythonNumber>(*computed->real) : std::nullopt;
}

DType Value::dtype() const {
  if (node()) return node()->dtype();
  if (const auto* computed = std::get_if<Computed>(number())) return computed->node->dtype();
  if (std::get_if<bool>(number())) return DType::Bool;
  return integer() ? DType::Int64 : DType::Float32;
}

Size Value::size(int64_t axis) const {
  if (axis < 0) axis += rank();
  return axis >= 0 && axis < rank() ? node()->shape()[axis] : 1;
}

Value Value::withLayout(const Layout& layout) const {
  Value value = *this;
  value.layout_ = layout;
  return value;
}

Value Value::complex(const Value& real, const Value& imag) {
  if (real.error() || imag.error()) return real.error() ? real : imag;
  Builder& builder = real.builder() ? *real.builder() : *imag.builder();
  Value value = builder.convert(real, DType::Float32);
  Value second = builder.convert(imag, DType::Float32);
  if (second.shape() != value.shape()) second = builder.emit(ExpandOp{value.shape()}, {second});
  value.imag_ = second.node();
  return second.error() ? second : value;
}

Value Value::real() const {
  Value value = *this;
  value.imag_ = nullptr;
  return value;
}

Value Value::imag() const {
  if (isComplex()) return {*builder_, imag_, layout_};
  if (!node())
    return error() || isNone() ? *this : builder_ ? Value(*builder_, Number(0.0)) : Value(0.0);
  const Value zero = builder_->convert(0, DType::Float32);
  return (rank() == 0 ? zero : builder_->emit(ExpandOp{shape()}, {zero})).withLayout(layout_);
}

Result<Node*> Builder::add(const Op& op, llvm::ArrayRef<Node*> operands) {
  if (++emitted_ > kMaxNodes) return makeError("the model comes to more than {} ops", kMaxNodes);
  Node* node = Q8C_TRY(graph_.addOp(fmt::format("{}.{}", source.name, op.name()), op, operands));
  node->addOrigins({source.index});
  const auto isOfConstants = [&](const Node* x) {
    return x->constant() || ofConstants_.contains(x);
  };
  if (!op.isControl() && llvm::all_of(operands, isOfConstants)) ofConstants_.insert(node);
  // The value that stands for a body is a loop, or a cond as it enters one of its own.
  const bool opens = op.is<LoopOp>() ||
                     (op.is<EnterOp>() && operands[0] == operands[1] && operands[0]->is<CondOp>());
  if (Node* own = opens ? node : bodyFor(op, operands)) bodies_[node] = own;
  return node;
}

Value Builder::emit(const Op& op, const Values& operands) {
  llvm::SmallVector<Node*, 3> nodes;
  for (const Value& operand : operands) {
    const Value tensor = convert(operand, operand.dtype());
    if (tensor.error()) return *tensor.error();
    if (tensor.isComplex()) return makeError("it cannot take complex numbers here");
    if (tensor.node()) nodes.push_back(tensor.node());
  }
  if (body) Q8C_TRY(confine(op, nodes));
  Node* node = Q8C_TRY(add(op, nodes));
  if (nodes.empty()) return {*this, node};
  return {*this, node,
          layoutAfter(op, nodes[0]->type().exampleDims(), operands[0].layout(),
                      node->type().exampleDims())};
}

Value Builder::constant(Tensor tensor) {
  return {*this, graph_.addConstant(source.name + ".constant", std::move(tensor))};
}

Value Builder::convert(const Value& value, DType dtype) {
  if (value.literal()) {
    Tensor tensor = Q8C_TRY(literalTensor(value, dtype));
    return {*this, graph_.addConstant(source.name + ".scalar", std::move(tensor))};
  }
  if (value.integer()) {
    return convert(emit(ReshapeOp{}, {emit(IotaOp{*value.integer(), 1}, {})}), dtype);
  }
  if (const auto* ratio = std::get_if<Ratio>(value.number())) {
    const Values terms{convert(ratio->numerator, DType::Float32),
                       convert(ratio->denominator, DType::Float32)};
    return convert(emit(BinaryOp{BinaryFn::Div}, terms), dtype);
  }
  if (const auto* computed = std::get_if<Computed>(value.number())) {
    return convert({*this, computed->node}, dtype);
  }
  return value.node() && value.dtype() != dtype ? emit(CastOp{dtype}, {value}) : value;
}

void Builder::require(const SizeCondition& condition) {
  const auto isSame = [&](const SizeCondition& other) { return other.margin == condition.margin; };
  if (condition.margin.range().min >= 0 || llvm::any_of(graph_.conditions, isSame)) return;
  if (condition.margin.dependsOnData()) {
    const Values sides{convert(0, DType::Int64), condition.margin};
    std::ignore = check(emit(CompareOp{CompareFn::LessEqual}, sides),
                        "the model was exported for values with " + condition.text);
    return;
  }
  graph_.conditions.push_back(condition);
}

Status Builder::check(const Value& holds, std::string message) {
  const Value checked = emit(AssertOp{std::move(message)}, {convert(holds, DType::Bool)});
  return checked.error() ? *checked.error() : Status();
}

std::string Builder::describe(const Size& size) const {
  return inTermsOfInputs(size, graph_.signature().inputs);
}

void Builder::warn(std::string warning) {
  if (!llvm::is_contained(graph_.warnings, warning)) graph_.warnings.push_back(std::move(warning));
}

}  // namespace q8c::importer
