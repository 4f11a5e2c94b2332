#include "quantizer/annotation/hazards.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "ir/walks.h"

namespace q8c {
namespace {

/// The smallest magnitude that models use to mean "never": BERT's -10000.
constexpr float kMaskMagnitude = 1e4F;
/// No real activation is this large, but a mask of the lowest float is.
constexpr float kUnscalableMagnitude = 1e30F;
/// Beyond this, one step of the operand moves a sine by over a tenth.
constexpr float kLargestAngle = 12;

// Ratios of magnitudes at which the smaller side is left with too few levels.
constexpr float kSliceRatio = 4;
constexpr float kConcatRatio = 8;
constexpr float kChannelRatio = 32;
constexpr float kSumRatio = 64;

bool isFn(const Node& node, std::initializer_list<BinaryFn> fns) {
  const auto* binary = node.as<BinaryOp>();
  return binary && llvm::is_contained(fns, binary->fn);
}

/// Whether what is true of the operands' elements carries over to the result's.
bool passesOn(const Node& node) {
  return isElementwise(node) || onlyMovesData(node) || node.is<ScatterOp, EnterOp>();
}

bool takesPart(const Node& node) { return node.is<SliceOp, GatherOp>(); }

}  // namespace

Hazards::Hazards(const Graph& graph, const Statistics& statistics) : statistics_(statistics) {
  for (const auto& [input, output] : graph.signature().writtenInputs) {
    fedBack_.insert(graph.inputs()[input]);
    fedBack_.insert(graph.outputs()[output]);
  }
  for (const Node& node : graph) {
    if (node.definesValue() && isFloat(node.dtype())) {
      const Kind kind = std::max(inheritedKind(node), ownKind(node));
      content_[&node] = kind;
    }
  }
  for (const Node& node : llvm::reverse(graph)) traceBack(node);
}

std::string Hazards::explain(Kind kind) {
  switch (kind) {
    case Kind::UnevenChannels:
    case Kind::UnevenParts:
      return "parts of a tensor differ too much in range to share a scale; to have it in int8, "
             "rescale the parts or keep them in separate tensors";
    case Kind::Discrete:
      return "it works on positions, counts or masks, which must stay exact; nothing to change";
    case Kind::State:
    case Kind::FedBack:
      return "it works on state, whose range and error would grow from step to step; nothing to "
             "change";
    case Kind::Masked:
      return "it meets infinities, NaN or a mask's huge values, which no scale covers; unless that "
             "is a mask, check the calibration data";
    default:
      return "it or an op after it, such as softmax, log or a comparison, would magnify the "
             "rounding; nothing to change";
  }
}

Hazards::Kind Hazards::inheritedKind(const Node& node) const {
  if (isProduct(node)) return multipliesPositions(node) ? Kind::Discrete : Kind::None;
  if (!passesOn(node) && !node.is<ReduceOp, ScanOp>()) return Kind::None;
  Kind worst = Kind::None;
  bool hasRealData = false;
  for (const Node* operand : dataOperands(node)) {
    if (!isFloat(operand->dtype())) continue;
    const Kind kind = content_.lookup(operand);
    hasRealData = hasRealData || (kind != Kind::Discrete && !operand->constant());
    const bool lasts =
        kind == Kind::UnevenParts ? passesOn(node) && !takesPart(node) : kind > Kind::Discrete;
    if (lasts && (passesOn(node) || kind == Kind::State)) worst = std::max(worst, kind);
  }
  // Moving a constant, as an embedding or an expanded class token does, gives data like any other.
  const bool movesConstants =
      onlyMovesData(node) &&
      llvm::all_of(dataOperands(node), [](const Node* x) { return x->constant() != nullptr; });
  return hasRealData || movesConstants ? worst : std::max(worst, Kind::Discrete);
}

Hazards::Kind Hazards::ownKind(const Node& node) const {
  if (node.initialValue() || node.is<CarryOp>() || fedBack_.contains(&node)) return Kind::State;
  if (statistics_.peak(node) >= kUnscalableMagnitude) return Kind::Masked;
  if (node.constant()) return Kind::None;
  const auto isMaskValue = [&](const Node* x) {
    return x->constant() && statistics_.peak(*x) >= kMaskMagnitude;
  };
  if (node.is<WhereOp, PadOp, ScatterOp>() && llvm::any_of(node.operands(), isMaskValue)) {
    return Kind::Masked;
  }
  if (joinsUnevenParts(node)) return Kind::UnevenParts;
  return statistics_.spread(node) > kChannelRatio ? Kind::UnevenChannels : Kind::None;
}

bool Hazards::joinsUnevenParts(const Node& node) const {
  if (isFn(node, {BinaryFn::Mul})) {
    return node.operand(1)->constant() && statistics_.spread(*node.operand(1)) > kChannelRatio;
  }
  const bool isSum = isFn(node, {BinaryFn::Add, BinaryFn::Sub});
  if (!isSum && !node.is<ConcatOp, PadOp>()) return false;
  float smallest = kInfinity;
  float largest = 0;
  for (const Node* operand : node.operands()) {
    const std::optional<float> peak = statistics_.peak(*operand);
    if (!peak || (isSum && scalarValue(*operand))) continue;
    largest = std::max(largest, *peak);
    // Zero is always exact. But an addend that was zero throughout may be a mask that was not used.
    const bool isFill = node.is<PadOp>() && operand == node.operand(1);
    if (!isFill && (*peak > 0 || (isSum && !operand->constant())))
      smallest = std::min(smallest, *peak);
  }
  return largest > smallest * (isSum ? kSumRatio : kConcatRatio);
}

bool Hazards::magnifies(const Node& node, size_t operand) const {
  if (const auto* unary = node.as<UnaryOp>()) {
    using enum UnaryFn;
    if (unary->fn == Sin || unary->fn == Cos)
      return statistics_.peak(*node.operand(0)) > kLargestAngle;
    return !llvm::is_contained(std::array{Abs, Neg, Atan, Asinh, Tanh, Erf, Sigmoid, Silu, Gelu,
                                          GeluTanh, Hardsigmoid, Hardswish, Softplus, Elu},
                               unary->fn);
  }
  if (const auto* binary = node.as<BinaryOp>()) {
    if (binary->fn == BinaryFn::Div) return operand == 1;
    const std::optional<float> exponent = scalarValue(*node.operand(1));
    if (binary->fn == BinaryFn::Pow) return exponent != 2.0F && exponent != 3.0F;
    return !hasQ8Form(binary->fn) && !isFn(node, {BinaryFn::Min, BinaryFn::Max});
  }
  return node.is<CompareOp, CastOp, SoftmaxOp, FftOp, NmsOp>() ||
         (node.is<RoiAlignOp>() && operand == 1);
}

/// Rotary embeddings multiply positions by frequencies in this way.
bool Hazards::multipliesPositions(const Node& product) const {
  const auto isKnown = [&](const Node* x) {
    x = &lookBack(*x, [&](const Node& node) {
      return node.is<ReshapeOp, PermuteOp, ExpandOp>() && content_.lookup(&node) != Kind::Discrete;
    });
    return x->constant() || content_.lookup(x) == Kind::Discrete;
  };
  return product.is<MatmulOp>() && product.operand(0)->shape().back() == 1 &&
         llvm::all_of(product.operands(), isKnown);
}

void Hazards::traceBack(const Node& node) {
  const auto raise = [](Kind& kind, Kind other) { kind = std::max(kind, other); };
  const Kind inherited = passesOn(node) ? destination_.lookup(&node) : Kind::None;
  for (size_t index = 0; index < node.operands().size(); ++index) {
    const Node* operand = node.operand(index);
    if (!isFloat(operand->dtype()) || operand->constant()) continue;
    raise(destination_[operand], inherited);
    if (node.kind() == Node::Kind::Update || node.is<NextOp>() || fedBack_.contains(&node))
      raise(destination_[operand], Kind::FedBack);
    if (magnifies(node, index)) raise(destination_[operand], Kind::Magnified);

    // A small part of a tensor is lost wherever the whole is rounded, however far back that is.
    const float part = statistics_.peak(node).value_or(0);
    const bool isSmallPart =
        takesPart(node) && part > 0 && statistics_.peak(*operand) > part * kSliceRatio;
    const bool isRearranged = node.is<ReshapeOp, PermuteOp>() &&
                              content_.lookup(&node) != Kind::None &&
                              content_.lookup(&node) <= Kind::UnevenParts;
    if (isSmallPart || isRearranged) raise(content_[operand], Kind::UnevenParts);
  }
}

Hazards::Kind Hazards::kindBarring(const Node& node) const {
  if (isProduct(node)) {
    // Products are what quantizing is for, so only what no scale can cover bars them.
    const auto isUnscalable = [&](const Node* x) {
      return statistics_.peak(*x) >= kUnscalableMagnitude;
    };
    if (llvm::any_of(node.operands().take_front(2), isUnscalable)) return Kind::Masked;
    return multipliesPositions(node) ? Kind::Discrete : Kind::None;
  }
  // A table has a scale for each row, and its result is float.
  const bool isTable = isEmbedding(node) && node.operand(0)->constant();
  Kind worst = isTable ? Kind::None : content_.lookup(&node);
  for (const Node* operand : dataOperands(node)) worst = std::max(worst, content_.lookup(operand));
  if (worst != Kind::None) return worst;
  for (size_t index = 0; index < node.operands().size(); ++index) {
    if (!node.operand(index)->constant() && magnifies(node, index)) return Kind::Magnified;
  }
  return destination_.lookup(&node);
}

std::optional<std::string> Hazards::whyNotInt8(const Node& node) const {
  const Kind kind = kindBarring(node);
  return kind == Kind::None ? std::nullopt : std::optional(explain(kind));
}

bool Hazards::mustStayExact(const Node& value) const {
  return content_.lookup(&value) != Kind::None || destination_.lookup(&value) != Kind::None;
}

}  // namespace q8c
