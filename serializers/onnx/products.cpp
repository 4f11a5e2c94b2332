#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "serializers/block_rows.h"
#include "serializers/onnx/translation.h"

namespace q8c::onnx {
namespace {

/// The frame in which a matmul's second operand is [..., k, n].
Frame secondFrame(const MatmulOp& matmul, const Node& b) {
  Frame frame = plainFrame(b.rank());
  if (matmul.transposeB) std::swap(frame[b.rank() - 1], frame[b.rank() - 2]);
  return frame;
}

/// vpmaddubsw adds the products of two neighbouring weights with bytes up to 255, in an int16.
bool keepsPairBound(const Tensor& weights, int64_t depth, int64_t step) {
  const std::span<const int8_t> levels = weights.values<int8_t>();
  for (int64_t i = 0; i < std::ssize(levels); ++i) {
    const int64_t place = i / step % depth;
    if (place % 2 == 1 && std::abs(levels[i] + levels[i - step]) > 128) return false;
  }
  return true;
}

bool reachesQuantize(const Node& value) {
  return reaches(
      value, [](const Node& user) { return onlyMovesData(user) || user.is<ClampOp>(); },
      [](const Node& user) { return user.is<QuantizeOp>(); }, /*ifFar=*/true);
}

Attributes convAttributes(const ConvOp& op) {
  Attributes attributes = slidingAttributes(op.sliding);
  attributes.push_back({"group", op.groups});
  return attributes;
}

Value conv(Translation& out, const ConvOp& op, llvm::ArrayRef<Value> operands) {
  return out.op("Conv", operands, convAttributes(op));
}

Value withBias(Translation& out, const Node& product, const Value& x) {
  return product.operands().size() > 2 ? out.op("Add", {x, out.get(*product.operand(2))}) : x;
}

class Q8Product {
 public:
  Q8Product(Translation& out, const Node& node, Q8Parts parts)
      : out_(out),
        node_(node),
        a_(*node.operand(0)),
        b_(*node.operand(1)),
        parts_(std::move(parts)),
        matmul_(parts_.op.as<MatmulOp>()),
        first_{parts_.params.aScale, parts_.params.aZeroPoint, a_.dtype()} {}

  Held run() {
    if (!matmul_) return parts_.firstRounding ? asConvInteger() : asConv();
    const bool isMatrix = b_.constant() && b_.rank() == 2;
    const bool hasBias = node_.operands().size() > 2;
    const auto bias =
        hasBias && isMatrix && !parts_.firstRounding ? integerBiasOf(node_) : std::nullopt;
    const bool isPlain =
        (isMatrix || parts_.params.bScales.size() == 1) && hasBias == bias.has_value();
    if (parts_.firstRounding ||
        (!out_.dialect.wrapsMovement && (!isPlain || mayStayFloat(hasBias))))
      return asMatMulInteger();
    return bias ? asGemm(*bias) : finish(withBias(out_, node_, asMatMul()));
  }

 private:
  /// ONNX Runtime fuses a float result only if it mistakes nothing after it for part of the
  /// product: a quantize, a clamp, or an addend that would turn a MatMul into a float Gemm.
  [[nodiscard]] bool mayStayFloat(bool isGemm) const {
    const auto joins = [&](Use use) {
      const auto* binary = use.user->as<BinaryOp>();
      return use.user->is<ClampOp>() ||
             (!isGemm && b_.rank() == 2 && binary && binary->fn == BinaryFn::Add);
    };
    return isFloat(node_.dtype()) &&
           (parts_.clamps() || reachesQuantize(node_) || llvm::any_of(node_.uses(), joins));
  }

  [[nodiscard]] bool hasSignedWeights() const {
    using enum Dialect::SignedWeights;
    const Dialect::SignedWeights rule = out_.dialect.signedWeights;
    if (!b_.constant() || b_.dtype() != DType::Int8) return false;
    if (rule != WithinPairBound) return rule == All;
    const Dims& dims = b_.constant()->dims;
    if (!matmul_) {
      // Depthwise kernels widen their operands first.
      const bool isDepthwise =
          dims[3] == 1 && parts_.op.as<ConvOp>()->groups == dims[0] && dims[0] > 1;
      return isDepthwise || keepsPairBound(*b_.constant(), dims.product(1, 4), 1);
    }
    return matmul_->transposeB ? keepsPairBound(*b_.constant(), dims.back(), 1)
                               : keepsPairBound(*b_.constant(), dims[dims.rank() - 2], dims.back());
  }

  Value weightLevels(const Frame& frame) {
    return hasSignedWeights() ? out_.get(b_, frame) : out_.getShifted(b_, frame);
  }

  Value weights(const Frame& frame, int64_t channelAxis) {
    return out_.dequantize(weightLevels(frame), parts_.params.bScales, parts_.params.bZeroPoint,
                           channelAxis);
  }

  /// What one step of the sums stands for in each channel.
  [[nodiscard]] Floats sumScales() const {
    Floats scales = parts_.params.bScales;
    for (float& scale : scales) scale *= first_.scale;
    return scales;
  }

  Value dequantizedBias(const std::vector<int32_t>& bias) {
    return out_.dequantize(out_.constant(Tensor::fromValues({std::ssize(bias)}, bias)), sumScales(),
                           0, 0);
  }

  Held finish(const Value& x) { return out_.finishQ8(x, plainFrame(node_.rank()), parts_.params); }

  Held asConv() {
    const Frame frame = imageFrame();
    std::vector<Value> operands{out_.dequantize(out_.getShifted(a_, frame), first_),
                                weights(frame, 0)};
    if (node_.operands().size() > 2) operands.push_back(dequantizedBias(*integerBiasOf(node_)));
    return out_.finishQ8(conv(out_, *parts_.op.as<ConvOp>(), operands), frame, parts_.params);
  }

  Held asConvInteger() {
    const Frame frame = imageFrame();
    const auto& conv = *parts_.op.as<ConvOp>();
    const std::vector<Value> rounded = roundDynamically(frame);
    const Value b = out_.getShifted(b_, frame);
    const Value bZero = out_.scalarLike(static_cast<double>(parts_.params.bZeroPoint + 128), b);
    const Value sums = out_.opAs(Type::Int32, "ConvInteger", {rounded[0], b, rounded[2], bZero},
                                 convAttributes(conv));
    const Floats& scales = parts_.params.bScales;
    const Value scale = out_.op(
        "Mul", {rounded[1], out_.constant(Tensor::fromValues({std::ssize(scales), 1, 1}, scales))});
    Value result = out_.op("Mul", {out_.cast(sums, Type::Float), scale});
    if (node_.operands().size() > 2)
      result = out_.op("Add", {result, out_.get(*node_.operand(2), frame)});
    return out_.finishQ8(result, frame, parts_.params);
  }

  /// The levels, the scale and the zero point of the first operand.
  std::vector<Value> roundDynamically(const Frame& frame) {
    return out_.opWithResults({Type::Uint8, Type::Float, Type::Uint8}, "DynamicQuantizeLinear",
                              out_.get(a_, frame));
  }

  Value asMatMul() {
    const Value a = out_.dequantize(out_.getShifted(a_, plainFrame(a_.rank())), first_);
    return out_.op("MatMul", {a, weights(secondFrame(*matmul_, b_), b_.rank() - 1)});
  }

  /// Only a Gemm takes its bias into the integer kernel, and it multiplies matrices alone.
  Held asGemm(const std::vector<int32_t>& bias) {
    const auto reshaped = [&](const Value& x, const std::optional<Scaling>& scaling,
                              const Shape& shape) {
      if (a_.rank() == 2) return x;
      return out_.move(x, scaling, [&](auto moved) { return out_.reshape(moved[0], shape); });
    };
    const Size rows = elementCount(std::span(a_.shape()).first(a_.rank() - 1));
    const Value a =
        reshaped(out_.getShifted(a_, plainFrame(a_.rank())), first_, {rows, a_.shape().back()});
    Held result =
        finish(out_.op("Gemm",
                       {out_.dequantize(a, first_), weights(plainFrame(2), matmul_->columnAxis(2)),
                        dequantizedBias(bias)},
                       {{"transB", matmul_->transposeB}}));
    result.value = reshaped(result.value, result.scaling, node_.shape());
    return result;
  }

  /// Integer whatever ONNX Runtime makes of it. It fuses the dynamic form into one kernel.
  Held asMatMulInteger() {
    const Floats scales = parts_.firstRounding ? parts_.params.bScales : sumScales();
    const Dims channels = scales.size() == 1 ? Dims{} : Dims{std::ssize(scales)};
    Value scale = out_.constant(Tensor::fromValues(channels, scales));
    Value a;
    Value aZero;
    if (parts_.firstRounding) {
      const std::vector<Value> rounded = roundDynamically(plainFrame(a_.rank()));
      a = rounded[0];
      scale = out_.op("Mul", {rounded[1], scale});
      aZero = rounded[2];
    } else {
      a = out_.getShifted(a_, plainFrame(a_.rank()));
      aZero = out_.scalarLike(static_cast<double>(first_.zeroPoint + 128), a);
    }
    const Value b = weightLevels(secondFrame(*matmul_, b_));
    const int64_t bZero = parts_.params.bZeroPoint + (b.type == Type::Uint8 ? 128 : 0);
    const Value sums = out_.opAs(Type::Int32, "MatMulInteger",
                                 {a, b, aZero, out_.scalarLike(static_cast<double>(bZero), b)});
    return finish(withBias(out_, node_, out_.op("Mul", {out_.cast(sums, Type::Float), scale})));
  }

  Translation& out_;
  const Node& node_;
  const Node& a_;
  const Node& b_;
  Q8Parts parts_;
  const MatmulOp* matmul_;
  Scaling first_;
};

/// Two uint8 operands are exact on every CPU.
Value intMatmul(Translation& out, const IntMatmulOp& op, const Node& node) {
  const Node& a = *node.operand(0);
  const Node& b = *node.operand(1);
  const Value zero = out.scalar(128, Type::Uint8);
  return out.opAs(Type::Int32, "MatMulInteger",
                  {out.getShifted(a, plainFrame(a.rank())),
                   out.getShifted(b, secondFrame(op.op, b)), zero, zero});
}

Value blockMatmul(Translation& out, const BlockMatrix& matrix, const Node& node) {
  // At this level ONNX Runtime rounds the activations to int8 by blocks, as q8c does.
  constexpr int64_t kInt8Level = 4;
  const BlocksByRow rows = BlocksByRow::of(matrix, *node.operand(1)->constant());
  const std::array operands{out.get(*node.operand(0)), out.constant(rows.levels),
                            out.constant(rows.scales)};
  return withBias(out, node,
                  out.contributedOp("MatMulNBits", operands,
                                    {{"K", matrix.depth},
                                     {"N", matrix.rows},
                                     {"bits", matrix.bits},
                                     {"block_size", kBlockLength},
                                     {"accuracy_level", kInt8Level}}));
}

}  // namespace

std::optional<Held> translateProduct(Translation& out, const Node& node) {
  if (const auto* op = node.as<BlockMatmulOp>())
    return Held{blockMatmul(out, op->matrix, node), plainFrame(node.rank())};
  if (!isProduct(node)) return std::nullopt;
  const Frame plain = plainFrame(node.rank());
  if (std::optional<Q8Parts> parts = partsOf(node))
    return Q8Product(out, node, std::move(*parts)).run();
  if (const auto* op = node.as<IntMatmulOp>()) return Held{intMatmul(out, *op, node), plain};
  const Node& a = *node.operand(0);
  const Node& b = *node.operand(1);
  if (const auto* op = node.as<MatmulOp>())
    return Held{
        withBias(out, node, out.op("MatMul", {out.get(a), out.get(b, secondFrame(*op, b))})),
        plain};
  std::vector<Value> operands{out.get(a, imageFrame()), out.get(b, imageFrame())};
  if (node.operands().size() > 2) operands.push_back(out.get(*node.operand(2)));
  return Held{conv(out, *node.as<ConvOp>(), operands), imageFrame()};
}

}  // namespace q8c::onnx
