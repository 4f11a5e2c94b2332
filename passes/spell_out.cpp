#include "passes/spell_out.h"

#include <numbers>

#include "passes/passes.h"
#include "q8c/ir/rewriter.h"

namespace q8c {
namespace {

/// A longer transform is made of two shorter ones, if its length has factors.
constexpr int64_t kLongestByMatrix = 512;

class Speller {
 public:
  explicit Speller(Rewriter& rewriter) : rewriter_(rewriter) {}

  Node* fft(FftKind kind, Node* x, const Shape& result) {
    const int axis = static_cast<int>(result.size()) - 2;
    const Size length = x->shape()[axis];
    const Size rows = elementCount(std::span(result).first(axis));
    direction_ = kind == FftKind::Inverse ? 1 : -1;
    return reshape(
        transform(reshape(x, {rows, length, kind == FftKind::Real ? 1 : 2}), result[axis]), result);
  }

  /// Each true element puts its position at its rank. The others go to one more place.
  Node* nonzero(Node* mask, const Size& count) {
    Node* ranks =
        apply(BinaryFn::Sub, create(ScanOp{ReduceFn::Sum, 0}, create(CastOp{DType::Int64}, mask)),
              integer(1));
    Node* spare = integer(count);
    Node* places = create(WhereOp{}, {mask, apply(BinaryFn::Min, ranks, spare), spare});
    Node* none = create(ExpandOp{{count + 1}}, integer(-1));
    return create(SliceOp{0, 0, count},
                  create(ScatterOp{}, {none, places, iota(mask->shape()[0])}));
  }

  /// Each iteration lets one box, if it is still kept, suppress the later ones.
  Node* nms(Node* boxes, float threshold) {
    using enum BinaryFn;
    const Size count = boxes->shape()[0];
    const auto corner = [&](Node* of, int64_t first) { return create(SliceOp{1, first, 2}, of); };
    const auto areaOf = [&](Node* sides) {
      Node* width = create(SliceOp{1, 0, 1}, sides);
      return reshape(apply(Mul, width, create(SliceOp{1, 1, 1}, sides)), {count});
    };
    Node* lows = corner(boxes, 0);
    Node* highs = corner(boxes, 2);
    Node* areas = areaOf(apply(Sub, highs, lows));
    Node* all = create(ExpandOp{{count}}, rewriter_.constant(Tensor::filled(DType::Bool, {}, 1)));
    Node* loop = create(LoopOp{count}, boxes);
    const auto own = [&](Node* x) { return create(GatherOp{}, {x, loop}); };
    Node* isKept = create(CarryOp{}, {all, loop});
    Node* innerLows = apply(Max, lows, own(lows));
    Node* shared = areaOf(create(ClampOp{0}, apply(Sub, apply(Min, highs, own(highs)), innerLows)));
    Node* ratio = apply(Div, shared, apply(Sub, apply(Add, own(areas), areas), shared));
    Node* overlaps = create(CompareOp{CompareFn::Less}, {number(threshold), ratio});
    overlaps = apply(And, overlaps, create(CompareOp{CompareFn::Less}, {loop, iota(count)}));
    Node* survives = create(UnaryOp{UnaryFn::Not}, apply(And, overlaps, own(isKept)));
    return create(NextOp{}, {apply(And, isKept, survives), isKept});
  }

 private:
  Node* create(const Op& op, llvm::ArrayRef<Node*> operands = {}) {
    return rewriter_.create(op, operands);
  }
  Node* apply(BinaryFn fn, Node* a, Node* b) { return create(BinaryOp{fn}, {a, b}); }
  Node* reshape(Node* x, const Shape& shape) {
    return x->shape() == shape ? x : create(ReshapeOp{shape}, x);
  }
  Node* iota(const Size& count) { return create(IotaOp{0, count}); }
  Node* integer(const Size& size) { return reshape(create(IotaOp{size, 1}), {}); }
  Node* number(double value) {
    return rewriter_.constant(Tensor::filled(DType::Float32, {}, value));
  }

  /// For 1 and i, the parts of their product with each rotation by j * k / length of a turn. Each
  /// is [rows, columns, 2].
  std::array<Node*, 2> rotations(const Size& rows, const Size& columns, const Size& length) {
    Node* down = reshape(iota(rows), {rows, 1, 1});
    Node* steps = apply(BinaryFn::Mul, down, reshape(iota(columns), {columns, 1}));
    Node* whole = integer(length);
    Node* rest = create(CastOp{}, apply(BinaryFn::Remainder, steps, whole));
    Node* turns = apply(BinaryFn::Div, rest, create(CastOp{}, whole));
    Node* angles = apply(BinaryFn::Mul, turns, number(2 * std::numbers::pi * direction_));
    Node* cos = create(UnaryOp{UnaryFn::Cos}, angles);
    Node* sin = create(UnaryOp{UnaryFn::Sin}, angles);
    return {create(ConcatOp{2}, {cos, sin}),
            create(ConcatOp{2}, {create(UnaryOp{UnaryFn::Neg}, sin), cos})};
  }

  /// From [rows, length, 1 or 2 parts] to [rows, bins, 2].
  Node* transform(Node* x, const Size& bins) {
    const Size rows = x->shape()[0];
    const Size length = x->shape()[1];
    const Size parts = x->shape()[2];
    int64_t factor = 1;
    for (int64_t d = 2;
         length.isConstant() && length.value() > kLongestByMatrix && d * d <= length.value(); ++d)
      factor = length.value() % d == 0 ? d : factor;
    if (factor > 1)
      return create(SliceOp{1, 0, bins}, byHalves(x, factor, length.value() / factor));
    const auto [ofReal, ofImag] = rotations(length, bins, length);
    Node* matrix = reshape(parts == 1 ? ofReal : create(ConcatOp{1}, {ofReal, ofImag}),
                           {length * parts, bins * 2});
    return reshape(create(MatmulOp{}, {reshape(x, {rows, length * parts}), matrix}),
                   {rows, bins, 2});
  }

  /// Cooley and Tukey's step.
  Node* byHalves(Node* x, int64_t first, int64_t second) {
    const Size rows = x->shape()[0];
    const auto transposed = [&](Node* z, int64_t height, int64_t width) {
      const Size parts = z->shape().back();
      return reshape(create(PermuteOp{{0, 2, 1, 3}}, reshape(z, {rows, height, width, parts})),
                     {rows * width, height, parts});
    };
    Node* inner = reshape(transform(transposed(x, first, second), first), {rows, second, first, 2});
    const auto [ofReal, ofImag] = rotations(second, first, first * second);
    Node* fromReal = apply(BinaryFn::Mul, create(SliceOp{3, 0, 1}, inner), ofReal);
    Node* turned = apply(BinaryFn::Add, fromReal,
                         apply(BinaryFn::Mul, create(SliceOp{3, 1, 1}, inner), ofImag));
    return reshape(transposed(transform(transposed(turned, second, first), second), first, second),
                   {rows, first * second, 2});
  }

  Rewriter& rewriter_;
  double direction_ = -1;
};

}  // namespace

Status spellOut(Graph& graph, const PassContext& context, FunctionRef<bool(const Node&)> wanted) {
  if (llvm::none_of(graph, wanted)) return {};
  const Pattern spell = [&](Node& root, Rewriter& rewriter) -> Node* {
    if (!wanted(root)) return nullptr;
    Speller speller(rewriter);
    if (const auto* fft = root.as<FftOp>())
      return speller.fft(fft->kind, root.operand(0), root.shape());
    if (const auto* nonzero = root.as<NonzeroOp>())
      return speller.nonzero(root.operand(0), nonzero->count);
    return root.is<NmsOp>() ? speller.nms(root.operand(0), root.as<NmsOp>()->threshold) : nullptr;
  };
  Q8C_TRY(applyPatternsOnce(graph, spell));
  return runPasses(graph, {"fold-constants"}, context);
}

}  // namespace q8c
