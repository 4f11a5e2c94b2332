#include "importers/lowering/float64.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "importers/aten/expressions.h"
#include "importers/lowering/liveness.h"
#include "ir/op_traits.h"
#include "ir/walks.h"

namespace q8c::importer {
namespace {

constexpr double kFirstInexactInteger = 0x1p24;
/// A sum this much smaller than its terms is still right to a thousandth.
constexpr double kDeepestCancellation = 0x1p-14;
/// A few elements cancel by chance.
constexpr double kCancellingShare = 1.0 / 16;
/// Below this, terms that float32 finds equal differ by too little to matter.
constexpr double kLargeTerm = 0x1p12;
/// Up to here, a sine, an exponential or a fraction is right to a few thousandths.
constexpr double kLargestFine = 0x1p16;
/// Larger numbers are masks.
constexpr double kLargestData = 1e30;

constexpr std::string_view kRemedy =
    "q8c has only float32, so compute this with integers, or outside the model";

template <class Op, class Fn>
bool isFn(const Node& node, std::initializer_list<Fn> fns) {
  return node.is<Op>() && llvm::is_contained(fns, node.as<Op>()->fn);
}

bool isUnary(const Node& node, std::initializer_list<UnaryFn> fns) {
  return isFn<UnaryOp>(node, fns);
}
bool isBinary(const Node& node, std::initializer_list<BinaryFn> fns) {
  return isFn<BinaryOp>(node, fns);
}
bool isFold(const Node& node, std::initializer_list<ReduceFn> fns) {
  return isFn<ReduceOp>(node, fns) || isFn<ScanOp>(node, fns);
}

bool roundsToInteger(const Node& node) {
  using enum UnaryFn;
  return isUnary(node, {Floor, Ceil, Round, Trunc}) ||
         (node.is<CastOp>() && !isFloat(node.dtype()) && node.dtype() != DType::Bool);
}

bool dividesWithRest(const Node& node) {
  using enum BinaryFn;
  return isBinary(node, {FloorDiv, TruncDiv, Remainder, Fmod});
}

/// Each element of the result is one of an operand's, but for its sign.
bool onlyChooses(const Node& node) {
  return onlyMovesData(node) || node.is<WhereOp, ClampOp>() ||
         isUnary(node, {UnaryFn::Abs, UnaryFn::Neg}) ||
         isBinary(node, {BinaryFn::Min, BinaryFn::Max}) ||
         isFold(node, {ReduceFn::Min, ReduceFn::Max}) ||
         isFn<ScatterOp>(node, {ScatterFn::Replace});
}

bool holdsSmallIntegers(const Tensor& constant) {
  return llvm::all_of(constant.values<float>(), [](float x) {
    return x == std::floor(x) && std::abs(x) < kFirstInexactInteger;
  });
}

Value magnitude(const Value& x) { return unary(UnaryFn::Abs, x); }
Value count(const Value& flags) { return reduce(ReduceFn::Sum, flatten(toFloat(flags)), {0}); }
Value isFinite(const Value& x) { return less(magnitude(x), kInfinity); }

Value isLost(const Value& sum, const Value& term) {
  return less(magnitude(sum), mul(magnitude(term), kDeepestCancellation));
}

/// Padding does not count.
Value cancels(const Value& sum, const Value& term) {
  const Value terms = expand(term, sum.shape());
  const Value matters = either(less(0, magnitude(sum)), lessEqual(kLargeTerm, terms));
  return less(mul(count(less(0, magnitude(terms))), kCancellingShare),
              count(both(isLost(sum, terms), matters)));
}

/// Where float32 has no fractions, and skips integers. A number that far below zero is a mask.
Value isCoarse(const Value& x) {
  return both(lessEqual(kFirstInexactInteger, x), less(x, kLargestData));
}

/// Of a product or a quotient. A finite number over zero is infinite in any precision.
Value overflows(const Node& node, const Value& result, const Value& a, const Value& b) {
  Value isBad = unary(UnaryFn::Not, isFinite(result));
  for (const Value* operand : {&a, &b}) {
    if (!operand->node()->constant()) isBad = both(isBad, isFinite(*operand));
  }
  if (!isBinary(node, {BinaryFn::Div})) return isBad;
  return both(isBad, either(isNan(result), less(0, magnitude(b))));
}

bool scalesByPowerOfTwo(const Node& node) {
  return isBinary(node, {BinaryFn::Mul}) && llvm::any_of(node.operands(), [](const Node* operand) {
           int exponent = 0;
           return std::abs(std::frexp(scalarValue(*operand).value_or(0), &exponent)) == 0.5F;
         });
}

}  // namespace

void Float64Checks::define(const std::string& name, const Node& node) {
  const auto record = source_.recorded.find(name);
  if (record == source_.recorded.end() || record->second.storedType != StoredType::Float64) return;
  wideNames_.insert(name);
  fidelities_[&node] = node.constant() ? derive(node) : Fidelity::Rounded;
}

bool Float64Checks::computesInFloat64(const SourceNode& call, const Value& result) {
  if (result.number()) {
    // Python's floats are doubles. Those of sizes alone are exact where it matters.
    if (result.ofSizes()) return false;
    const bool readsData = llvm::any_of(
        namesIn(call.arguments), [&](llvm::StringRef name) { return dataNumbers_.contains(name); });
    const auto* computed = std::get_if<Computed>(result.number());
    if (computed && !computed->margin) dataNumbers_.insert(call.results[0]);
    return readsData;
  }
  bool readsWide = false;
  std::optional<bool> isAsked;
  for (const llvm::StringRef word : namesIn(call.arguments)) {
    readsWide = readsWide || wideNames_.contains(word);
    if (const auto type = parseEnum<StoredType>(word)) isAsked = *type == StoredType::Float64;
  }
  bool givesWide = false;
  for (const std::string& name : call.results) {
    const auto record = source_.recorded.find(name);
    const bool isWide = record != source_.recorded.end()
                            ? record->second.storedType == StoredType::Float64
                            : isFloat(result.dtype()) && isAsked.value_or(readsWide);
    if (isWide) wideNames_.insert(name);
    givesWide = givesWide || isWide;
  }
  return givesWide || (readsWide && !(result.node() && isFloat(result.dtype())));
}

Float64Checks::Fidelity Float64Checks::fidelityOf(const Node& node) const {
  const auto found = fidelities_.find(&node);
  return found != fidelities_.end() ? found->second : Fidelity::Same;
}

Float64Checks::Fidelity Float64Checks::worstOperandOf(const Node& node) const {
  Fidelity worst = Fidelity::Whole;
  for (const Node* operand : node.operands()) {
    if (isFloat(operand->dtype())) worst = std::max(worst, fidelityOf(*operand));
  }
  return worst;
}

Float64Checks::Fidelity Float64Checks::derive(const Node& node) const {
  using enum Fidelity;
  if (node.constant()) return holdsSmallIntegers(*node.constant()) ? Whole : Rounded;
  const Fidelity worst = worstOperandOf(node);
  if (isProduct(node) || worst == Quantized) return Quantized;
  if (onlyChooses(node)) return worst;
  if (node.is<CastOp>() || roundsToInteger(node)) return Whole;
  const auto isWhole = [&](const Node* operand) { return fidelityOf(*operand) == Whole; };
  if (worst != Whole)
    return scalesByPowerOfTwo(node) && llvm::any_of(node.operands(), isWhole) ? Quotient : Rounded;
  const bool staysWhole = isBinary(node, {BinaryFn::Add, BinaryFn::Sub, BinaryFn::Mul}) ||
                          dividesWithRest(node) || isFold(node, {ReduceFn::Sum});
  return staysWhole ? Whole : isBinary(node, {BinaryFn::Div}) ? Quotient : Rounded;
}

Status Float64Checks::forbid(const Value& isBad, std::string_view what) {
  return builder_.check(
      unary(UnaryFn::Not, isBad),
      fmt::format("the model computes this in float64, and {}; {}", what, kRemedy));
}

Status Float64Checks::requireExact(const Node& node) {
  std::vector<Node*> pending = node.operands().vec();
  while (!pending.empty()) {
    Node* value = pending.back();
    pending.pop_back();
    if (!value->op() || fidelities_.count(value) == 0) continue;
    // What a branch asserts holds only if it is taken.
    if (!knownExact_.insert({value, builder_.body}).second) continue;
    if (fidelityOf(*value) == Fidelity::Whole && !onlyChooses(*value) && !roundsToInteger(*value)) {
      Q8C_TRY(forbid(lessEqual(kFirstInexactInteger, magnitude({builder_, value})),
                     "it meets integers from 2^24 on, such as timestamps, which float32 rounds"));
    }
    llvm::append_range(pending, value->operands());
  }
  return {};
}

Status Float64Checks::checkRounding(Node& node) {
  const bool divides = dividesWithRest(node) && isFloat(node.dtype());
  if (!divides && !roundsToInteger(node)) return {};
  if (worstOperandOf(node) <= (divides ? Fidelity::Same : Fidelity::Quotient))
    return requireExact(node);
  // Numbers that were only stored, such as the categories in a table, have met no arithmetic.
  if (!divides && !lookBack(*node.operand(0), &onlyMovesData).op()) {
    return forbid(less(kLargestFine, magnitude({builder_, node.operand(0)})),
                  "it rounds numbers whose fractions float32 has lost");
  }
  return makeError(
      "it rounds or takes the remainder of a float64 that float32 would change, which may give "
      "another integer; {}",
      kRemedy);
}

Status Float64Checks::checkRange(Node& node) {
  using enum UnaryFn;
  constexpr std::string_view kLeaves = "its values leave the range of float32";
  const Value result(builder_, &node);
  const bool grows = isUnary(node, {Exp, Expm1, Sinh, Cosh}) || isBinary(node, {BinaryFn::Pow}) ||
                     isFold(node, {ReduceFn::Product});
  const bool mayMeetUnderflow =
      worstOperandOf(node) == Fidelity::Rounded && isUnary(node, {Log, Log2, Log10});
  if (grows || mayMeetUnderflow) return forbid(equal(magnitude(result), kInfinity), kLeaves);
  if (!isBinary(node, {BinaryFn::Mul, BinaryFn::Div})) return {};
  return forbid(overflows(node, result, {builder_, node.operand(0)}, {builder_, node.operand(1)}),
                kLeaves);
}

Status Float64Checks::checkDigits(Node& node) {
  using enum UnaryFn;
  const Value result(builder_, &node);
  const Value x(builder_, node.operand(0));
  const bool sums = isBinary(node, {BinaryFn::Add, BinaryFn::Sub});
  if (worstOperandOf(node) == Fidelity::Whole &&
      (sums || node.is<CompareOp, ArgExtremeOp, ArgSortOp>()))
    return requireExact(node);
  if (isUnary(node, {Sin, Cos, Tan}))
    return forbid(less(kLargestFine, magnitude(x)), "its angles are too large for float32");

  constexpr std::string_view kCancels = "the difference is too small for float32 beside its terms";
  if (sums) return forbid(cancels(result, x), kCancels);
  if (const auto* norm = node.as<LayerNormOp>(); norm && norm->centers)
    return forbid(cancels(sub(x, reduce(ReduceFn::Mean, x, {x.rank() - 1})), x), kCancels);
  if (isFn<ReduceOp>(node, {ReduceFn::Sum, ReduceFn::Mean}))
    return forbid(both(isCoarse(x), isLost(result, x)), kCancels);

  constexpr std::string_view kTies = "it meets numbers that float32 cannot tell apart";
  if (node.is<SoftmaxOp>()) return forbid(both(less(kLargestFine, x), isFinite(x)), kTies);
  if (node.is<ArgExtremeOp, ArgSortOp>()) return forbid(isCoarse(x), kTies);
  if (isProduct(node)) {
    for (Node* operand : node.operands().take_front(2)) {
      if (!operand->constant()) Q8C_TRY(forbid(isCoarse({builder_, operand}), kTies));
    }
  }
  if (!node.is<CompareOp>() || node.operand(0) == node.operand(1)) return {};
  const Value gap = magnitude(sub(x, {builder_, node.operand(1)}));
  const Value isClose = lessEqual(mul(gap, kFirstInexactInteger / 4), magnitude(x));
  return forbid(both(isClose, isCoarse(x)), kTies);
}

Status Float64Checks::checkValues(Node& node) {
  const Fidelity worst = worstOperandOf(node);
  if (worst == Fidelity::Quantized || node.operands().empty() || !isFloat(node.operand(0)->dtype()))
    return {};
  Q8C_TRY(checkRange(node));
  return worst == Fidelity::Same ? Status() : checkDigits(node);
}

Status Float64Checks::check(const SourceNode& call, llvm::ArrayRef<Node*> made,
                            const Value& result) {
  if (!computesInFloat64(call, result)) return {};
  for (const Node* node : made) {
    if (isFloat(node->dtype())) fidelities_[node] = derive(*node);
  }
  // A lowering's own rounding, such as that of coordinates, is as good in float32.
  const auto* computed = std::get_if<Computed>(result.number());
  Node* last = computed ? computed->node : result.node();
  while (last && llvm::is_contained(made, last)) {
    Q8C_TRY(checkRounding(*last));
    last = last->is<CastOp, ReshapeOp>() ? last->operand(0) : nullptr;
  }
  for (Node* node : made) Q8C_TRY(checkValues(*node));
  return {};
}

}  // namespace q8c::importer
