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

Values Builder::defuse(const Op& op, Values operands) {
  using enum BinaryFn;
  const auto* binary = op.as<BinaryOp>();
  const bool divides =
      binary && !isFloat(operands[0].dtype()) &&
      llvm::is_contained(std::array{FloorDiv, TruncDiv, Remainder, Fmod}, binary->fn);
  if (divides || op.is<IndexOp, AssertOp>()) {
    Value& risky = operands.back();
    risky = emit(WhereOp{}, {isTaken, risky, convert(op.is<IndexOp>() ? 0 : 1, risky.dtype())});
  }
  return operands;
}

Value Builder::emit(const Op& op, const Values& operands) {
  if (++emitted_ > kMaxNodes) return makeError("the model comes to more than {} ops", kMaxNodes);
  llvm::SmallVector<Node*, 3> nodes;
  for (const Value& operand : isTaken.isNone() ? operands : defuse(op, operands)) {
    const Value tensor = convert(operand, operand.dtype());
    if (tensor.error()) return *tensor.error();
    if (tensor.node()) nodes.push_back(tensor.node());
  }
  Node* node = Q8C_TRY(graph_.addOp(fmt::format("{}.{}", source.name, op.name()), op, nodes));
  node->addOrigins({source.index});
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
