// How a Builder keeps track of bodies, and of the sizes that the data decides.

#include "importers/aten/expressions.h"
#include "support/limits.h"

namespace q8c::importer {
namespace {

/// Sums and products of numbers deeper than this get a symbol of their own.
constexpr int kMostSpelledDepth = 8;

bool dividesIntegers(const Op& op, llvm::ArrayRef<Node*> operands) {
  using enum BinaryFn;
  const auto* binary = op.as<BinaryOp>();
  return binary && !isFloat(operands[0]->dtype()) && !operands[1]->constant() &&
         llvm::is_contained(std::array{FloorDiv, TruncDiv, Remainder, Fmod}, binary->fn);
}

std::optional<Size> applyToSizes(BinaryFn fn, const Size& a, const Size& b) {
  if (fn == BinaryFn::Add) return a + b;
  if (fn == BinaryFn::Sub) return a - b;
  if (fn == BinaryFn::Mul) return a * b;
  return std::nullopt;
}

}  // namespace

Node* Builder::outerOf(const Node* inner) const {
  return !inner || inner->operands().empty() ? nullptr : bodyOf(inner->operand(0));
}

bool Builder::encloses(const Node* outer, const Node* inner) const {
  while (inner && inner != outer) inner = outerOf(inner);
  return inner == outer;
}

Node* Builder::bodyFor(const Op& op, llvm::ArrayRef<Node*> operands) const {
  if (op.is<NextOp, StackOp>()) return outerOf(bodyOf(operands[1]));
  if (op.is<MergeOp>()) return bodyOf(operands[2]);
  if (op.is<CarryOp>()) return operands[1];
  Node* deepest = nullptr;
  const auto include = [&](const Node* value) {
    if (encloses(deepest, bodyOf(value))) deepest = bodyOf(value);
  };
  llvm::for_each(operands, include);
  if (finders_.empty() || bodies_.empty()) return deepest;
  for (const std::string& symbol : op.symbols()) include(finders_.lookup(symbol));
  return deepest;
}

Status Builder::confine(const Op& op, llvm::SmallVectorImpl<Node*>& operands) {
  if (operands.empty() || op.is<LoopOp, CarryOp, NextOp, StackOp, EnterOp, MergeOp>()) return {};
  const bool mayFail = op.is<IndexOp, AssertOp, SizeOp, CondOp>() || dividesIntegers(op, operands);
  Node* wanted = body;
  while (!mayFail && wanted && wanted->is<LoopOp>()) wanted = outerOf(wanted);
  // A weight stays a constant, whatever a branch does to it first.
  auto* operand = mayFail ? operands.end() - 1 : llvm::find_if(operands, [&](const Node* x) {
    return !x->constant() && !ofConstants_.contains(x);
  });
  // A cond names its body outright, as its own bodies lie in that whatever passes do.
  if (operand == operands.end() || (!op.is<CondOp>() && encloses(wanted, bodyFor(op, operands))))
    return {};
  const auto* branch = wanted->as<EnterOp>();
  *operand =
      Q8C_TRY(add(branch ? *branch : EnterOp{}, {*operand, branch ? wanted->operand(1) : wanted}));
  bodies_[*operand] = wanted;
  return {};
}

std::optional<Size> Builder::knownSizeOf(const Node* value) const {
  for (const auto& entry : llvm::make_range(sizes_.equal_range(value))) {
    if (encloses(entry.second.second, body)) return entry.second.first;
  }
  return std::nullopt;
}

Status Builder::find(const Symbol& symbol, const Value& number) {
  const Value found = emit(SizeOp{Size(symbol)}, {number});
  if (found.error()) return *found.error();
  finders_[symbol.name] = found.node();
  return {};
}

/// Sees through arithmetic, so that the end of a slice is known to be its start plus four.
Result<Size> Builder::spelledSizeOf(Node* number, int depth) {
  if (const std::optional<Size> known = knownSizeOf(number)) return *known;
  if (number->constant()) return Size(number->constant()->values<int64_t>()[0]);
  if (number->is<ReshapeOp>() && number->operand(0)->is<IotaOp>())
    return number->operand(0)->as<IotaOp>()->start;
  const auto* binary = number->as<BinaryOp>();
  if (binary && applyToSizes(binary->fn, 0, 0) && ranges_.count(number) == 0 &&
      depth < kMostSpelledDepth) {
    const Size first = Q8C_TRY(spelledSizeOf(number->operand(0), depth + 1));
    return *applyToSizes(binary->fn, first, Q8C_TRY(spelledSizeOf(number->operand(1), depth + 1)));
  }
  const auto promised = ranges_.find(number);
  const Size::Range range =
      promised != ranges_.end() ? promised->second : Size::Range{-kUnbounded, kUnbounded};
  return newSizeOf(number, range, 1);
}

Result<Size> Builder::newSizeOf(Node* number, Size::Range range, int64_t example) {
  if (graph_.symbols.size() >= kMaxSymbols)
    return makeError("it has more than {} dynamic sizes", kMaxSymbols);
  const Symbol symbol{fmt::format("found{}", finders_.size()), range.min, range.max,
                      std::clamp(example, range.min, range.max), true};
  graph_.symbols.push_back(symbol);
  Q8C_TRY(find(symbol, {*this, number}));
  return sizes_.emplace(number, std::pair(Size(symbol), body))->second.first;
}

Result<Size> Builder::sizeOf(const Value& number) {
  if (number.integer()) return *number.integer();
  const Value tensor = convert(number, DType::Int64);
  return tensor.error() ? *tensor.error() : spelledSizeOf(tensor.node(), 0);
}

Result<Size> Builder::sizeWithin(const Value& number, Size::Range range, int64_t example) {
  const Value tensor = reshape(convert(number, DType::Int64), {});
  return tensor.error() ? *tensor.error() : newSizeOf(tensor.node(), range, example);
}

Result<Size> Builder::countOf(const Value& mask) {
  if (mask.error()) return *mask.error();
  if (const std::optional<Size> known = knownSizeOf(mask.node())) return *known;
  const Tensor* fixed = mask.node()->constant();
  if (fixed) return Size(fixed->elements() - llvm::count(fixed->values<uint8_t>(), 0));
  const Size most = elementCount(mask.shape());
  const Value sum = reduce(ReduceFn::Sum, flatten(cast(mask, DType::Int64)), {0});
  Size count =
      Q8C_TRY(sizeWithin(sum, {0, std::max<int64_t>(most.range().max, 0)}, most.example()));
  sizes_.emplace(mask.node(), std::pair(count, body));
  return count;
}

}  // namespace q8c::importer
