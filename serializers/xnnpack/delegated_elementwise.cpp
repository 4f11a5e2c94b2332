#include "ir/op_traits.h"
#include "serializers/xnnpack/delegate.h"

namespace q8c::xnnpack {
namespace {

using xnn::Operation;

std::optional<Operation> operationFor(UnaryFn fn) {
  static const std::map<UnaryFn, Operation> operations{{UnaryFn::Abs, Operation::Abs},
                                                       {UnaryFn::Neg, Operation::Negate},
                                                       {UnaryFn::Floor, Operation::Floor},
                                                       {UnaryFn::Ceil, Operation::Ceil},
                                                       {UnaryFn::Sqrt, Operation::Sqrt},
                                                       {UnaryFn::Exp, Operation::Exp},
                                                       {UnaryFn::Log, Operation::Log},
                                                       {UnaryFn::Tanh, Operation::Tanh},
                                                       {UnaryFn::Gelu, Operation::Gelu},
                                                       {UnaryFn::Sigmoid, Operation::Sigmoid},
                                                       {UnaryFn::Hardswish, Operation::Hardswish}};
  const auto found = operations.find(fn);
  return found == operations.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Operation> operationFor(BinaryFn fn) {
  static const std::map<BinaryFn, Operation> operations{
      {BinaryFn::Add, Operation::Add},      {BinaryFn::Sub, Operation::Subtract},
      {BinaryFn::Mul, Operation::Multiply}, {BinaryFn::Div, Operation::Divide},
      {BinaryFn::Min, Operation::Minimum},  {BinaryFn::Max, Operation::Maximum}};
  const auto found = operations.find(fn);
  return found == operations.end() ? std::nullopt : std::optional(found->second);
}

Result<Wire> delegateUnary(Delegate& delegate, const Node& node, UnaryFn fn) {
  Subgraph& graph = delegate.subgraph();
  const Wire x = Q8C_TRY(delegate.read(*node.operand(0)));
  if (const std::optional<Operation> operation = operationFor(fn))
    return graph.unary(*operation, x);
  if (fn == UnaryFn::Reciprocal) return graph.binary(Operation::Divide, delegate.scalar(1), x);
  // XNNPACK's own rsqrt gives NaN for 0.
  if (fn == UnaryFn::Rsqrt)
    return graph.binary(Operation::Divide, delegate.scalar(1), graph.unary(Operation::Sqrt, x));
  if (fn != UnaryFn::Elu) return lacks(node);
  Wire result = graph.declare(x.shape);
  graph.addNode(Operation::Elu, xnn::CreateElu(graph.builder(), 1, x.id, result.id));
  return result;
}

Result<Wire> delegateBinary(Delegate& delegate, const Node& node, BinaryFn fn) {
  Subgraph& graph = delegate.subgraph();
  const Wire a = Q8C_TRY(delegate.read(*node.operand(0)));
  if (fn == BinaryFn::Pow) {
    const std::optional<float> power = scalarValue(*node.operand(1));
    if (power != 2 && power != 3) return lacks(node);
    const Wire square = graph.unary(Operation::Square, a);
    return power == 2 ? square : graph.binary(Operation::Multiply, square, a);
  }
  const std::optional<Operation> operation = operationFor(fn);
  if (!operation) return lacks(node);
  return graph.binary(*operation, a, Q8C_TRY(delegate.read(*node.operand(1))));
}

Result<Wire> delegateQ8Binary(Delegate& delegate, const Node& node, const Q8<BinaryOp>& q8) {
  const Q8Params& params = q8.params;
  if (isFloat(params.dtype))
    return makeError("XNNPACK's int8 {} cannot write float", nameOf(q8.op.fn));
  const double a = params.aScale;
  const double b = params.bScales[0];
  if (q8.op.fn == BinaryFn::Mul) {
    Q8C_TRY(checkScaleRatio(a * b / params.scale, -16, 8));
  } else {
    Q8C_TRY(checkScaleRatio(a / params.scale, -10, 8));
    Q8C_TRY(checkScaleRatio(b / params.scale, -10, 8));
  }
  const Wire first =
      Q8C_TRY(delegate.read(*node.operand(0), Levels{params.aScale, params.aZeroPoint}));
  const Wire second =
      Q8C_TRY(delegate.read(*node.operand(1), Levels{params.bScales[0], params.bZeroPoint}));
  return delegate.subgraph().binary(*operationFor(q8.op.fn), first, second, resultLevelsOf(params),
                                    boundsOf(params));
}

}  // namespace

Result<Wire> delegateElementwise(Delegate& delegate, const Node& node) {
  if (const auto* unary = node.as<UnaryOp>()) return delegateUnary(delegate, node, unary->fn);
  if (const auto* binary = node.as<BinaryOp>()) return delegateBinary(delegate, node, binary->fn);
  if (const auto* q8 = node.as<Q8<BinaryOp>>()) return delegateQ8Binary(delegate, node, *q8);
  Subgraph& graph = delegate.subgraph();
  if (const auto* dequantize = node.as<DequantizeOp>()) {
    if (!dequantize->isPerTensor()) return makeError("XNNPACK has one scale for each activation");
    const Levels levels{dequantize->scales[0], dequantize->zeroPoint};
    return graph.convert(Q8C_TRY(delegate.read(*node.operand(0), levels)), std::nullopt);
  }
  const Wire x = Q8C_TRY(delegate.read(*node.operand(0)));
  if (const auto* clamp = node.as<ClampOp>()) return graph.clamp(x, {clamp->min, clamp->max});
  const QuantizeOp& quantize = *node.as<QuantizeOp>();
  const Levels levels{quantize.scale, quantize.zeroPoint};
  return graph.clamp(graph.convert(x, levels),
                     {quantize.min > INT8_MIN ? levels.real(quantize.min) : -kInfinity,
                      quantize.max < INT8_MAX ? levels.real(quantize.max) : kInfinity});
}

}  // namespace q8c::xnnpack
