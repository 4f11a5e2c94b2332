// Ops are proposed blindly. One is kept if type inference accepts it and it runs on the example.

#include "tests/random/random_graph.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numeric>

#include "compiler/cpu_evaluator.h"
#include "tests/support/dice.h"
#include "tests/support/example_bindings.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

constexpr int64_t kMostElements = 6000;

Tensor smallValues(DType dtype, const Dims& dims, unsigned seed) {
  Tensor tensor = randomTensor(dtype, dims, seed);
  withStorageType(dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      for (T& element : tensor.mutableValues<T>()) element = static_cast<T>(element % 9);
    }
  });
  return tensor;
}

bool isTame(const Tensor& tensor) {
  return !isFloat(tensor.dtype) ||
         llvm::all_of(tensor.values<float>(), [](float x) { return std::abs(x) < 1e4F; });
}

/// Every method passes a null operand on, so that a refused op ends its whole proposal.
class Generator : Dice {
 public:
  explicit Generator(unsigned seed) : Dice(seed), allowsWildValues_(below(8) == 0) {}

  Graph generate() {
    graph_.symbols = {{"n", 1, 64, pick({2, 3, 5})}};
    bindings_ = exampleBindings(graph_.symbols);
    for (int64_t inputs = 1 + below(2); inputs > 0; --inputs) live_.push_back(input());
    for (int64_t steps = 3 + below(14); steps > 0; --steps) {
      Node* x = below(4) > 0 ? live_.back() : any();
      if (Node* y = propose(x)) live_.push_back(y);
    }
    for (Node* value : live_) {
      if (value == live_.back() || below(4) == 0)
        graph_.addOutput(fmt::format("y{}", graph_.outputs().size()), value);
    }
    return std::move(graph_);
  }

 private:
  using Operands = std::vector<Node*>;

  Node* any() { return live_[below(std::ssize(live_))]; }
  int64_t axisOf(const Node* x) { return below(std::max(x->rank(), 1)); }
  static Size sizeOf(const Node* x, int64_t axis) {
    return axis >= 0 && axis < x->rank() ? x->shape()[axis] : 1;
  }
  static int64_t widthOf(const Node* x) { return sizeOf(x, x->rank() - 1).example(); }
  template <class Enum>
  Enum anyOf() {
    return static_cast<Enum>(below(std::ssize(enumNames(Enum{}))));
  }

  Node* input() {
    Shape shape;
    for (int64_t rank = pick({2, 3, 4, 4}); rank > 0; --rank)
      shape.emplace_back(pick({1, 2, 3, 4, 6, 8, 17}));
    shape[below(2)] = Size(graph_.symbols[0]);
    const TensorType type{live_.empty() || below(2) == 0 ? kFloat : anyOf<DType>(), shape};
    Node* node = graph_.addInput("x", type);
    values_[node] = smallValues(type.dtype, type.exampleDims(), seed());
    return node;
  }

  Node* constant(const Tensor& value) {
    Node* node = graph_.addConstant("c", value);
    values_[node] = value;
    return node;
  }
  Node* constant(DType dtype, const Dims& dims) {
    return constant(smallValues(dtype, dims, seed()));
  }
  Node* scalar(DType dtype, double value) { return constant(Tensor::filled(dtype, {}, value)); }

  Node* add(const Op& op, const Operands& operands) {
    if (llvm::is_contained(operands, nullptr)) return nullptr;
    const Result<TensorType> type = op.infer(typesOf(operands));
    if (!type.ok() || type->exampleDims().elements() > kMostElements) return nullptr;
    std::vector<Tensor> tensors;
    for (const Node* operand : operands) tensors.push_back(values_[operand]);
    const Result<Tensor> value = evaluator_.evaluate(op.bind(bindings_), tensors);
    if (!value.ok() || !(allowsWildValues_ || isTame(*value))) return nullptr;
    Node* node = must(graph_.addOp("v", op, operands));
    values_[node] = *value;
    return node;
  }

  /// Another value of the same type, or a constant that broadcasts with it.
  Node* partner(const Node* x, DType dtype) {
    if (Node* y = any(); y->type() == TensorType{dtype, x->shape()}) return y;
    if (below(5) == 0) return scalar(dtype, pick({0, 1}));
    Dims dims;
    for (int64_t axis = pick<int64_t>({x->rank() - 1, axisOf(x)}); axis < x->rank(); ++axis) {
      const Size size = sizeOf(x, axis);
      dims.append(size == 1                           ? pick({1, 1, 3})
                  : size.isConstant() && below(4) > 0 ? size.value()
                                                      : 1);
    }
    return constant(dtype, dims);
  }

  Node* propose(Node* x) {
    if (!isFloat(x->dtype()) && below(3) == 0) return add(CastOp{kFloat}, {x});
    switch (below(15)) {
      case 12:
        return flip() ? loop(x) : branch(x);
      case 13:
        return flip() ? select(x) : detect(x);
      case 14:
        return add(FftOp{flip() ? FftKind::Real : FftKind::Inverse},
                   {flip() ? x : add(FftOp{FftKind::Real}, {x})});
      case 0:
      case 1:
        return elementwise(x);
      case 2:
      case 3:
        return move(x);
      case 4:
        return reduce(x);
      case 5:
        return index(x);
      case 6:
        return pool(x);
      case 7:
      case 8:
        return finish(convolve(x));
      case 9:
        return betweenPermutes(x);
      default:
        return finish(multiply(x));
    }
  }

  /// An op that cannot run by itself. `like` stands in for its value.
  Node* control(const Op& op, const Operands& operands, const Tensor& like) {
    Node* node = must(graph_.addOp("flow", op, operands));
    values_[node] = like;
    return node;
  }

  /// A few ops on x, whose values nothing later reads.
  Node* fill(Node* body, Node* x) {
    const size_t outer = live_.size();
    body = std::exchange(body_, body);
    ++depth_;
    live_.push_back(x);
    for (int64_t steps = 1 + below(3); steps > 0; --steps) {
      if (Node* y = propose(live_.back())) live_.push_back(y);
    }
    Node* last = live_.back();
    live_.resize(outer);
    body_ = body;
    --depth_;
    return last;
  }

  Node* loop(Node* x) {
    if (depth_ == 2) return nullptr;
    const bool isWhile = below(3) == 0;
    const Size count =
        isWhile ? Size(kUnbounded) : pick<Size>({0, 1, 3, Size(graph_.symbols[0]) - 1});
    Node* index = control(LoopOp{count}, body_ ? Operands{body_} : Operands(),
                          Tensor::filled(DType::Int64, {}, 0));
    Node* carry = control(CarryOp{}, {x, index}, values_[x]);
    Node* y = fill(index, carry);
    Node* next = y->type() == x->type()
                     ? y
                     : add(BinaryOp{BinaryFn::Max}, {carry, add(CastOp{x->dtype()}, {index})});
    Node* last = control(NextOp{}, {next ? next : carry, carry}, values_[x]);
    if (isWhile) {
      Node* holds = scalar(DType::Bool, pick({0, 1, 1}));
      Node* again = add(CompareOp{CompareFn::Less}, {index, scalar(DType::Int64, 2)});
      control(NextOp{}, {again, control(CarryOp{true}, {holds, index}, values_[holds])},
              values_[holds]);
    }
    const Result<TensorType> all = Op(StackOp{count}).infer(typesOf({y, index}));
    if (isWhile || flip() || !all.ok() || all->exampleDims().elements() > kMostElements)
      return last;
    return control(StackOp{count}, {y, index}, smallValues(all->dtype, all->exampleDims(), seed()));
  }

  Node* flattened(Node* x) { return x ? add(ReshapeOp{{elementCount(x->shape())}}, {x}) : x; }
  Node* isPositive(Node* x) {
    return x ? add(CompareOp{CompareFn::Less}, {scalar(x->dtype(), 0), x}) : x;
  }

  Node* branch(Node* x) {
    Node* holds = depth_ < 2
                      ? isPositive(add(ReshapeOp{}, {add(SliceOp{0, 0, 1}, {flattened(any())})}))
                      : nullptr;
    if (!holds) return nullptr;
    // What makes a value one of the body around this: its loop, or the cond that it belongs to.
    const auto enter = [&](Node* value, Node* owner, bool otherwise) {
      return control(EnterOp{otherwise}, {value, owner}, values_[value]);
    };
    if (body_)
      holds = body_->is<LoopOp>()
                  ? enter(holds, body_, false)
                  : enter(holds, body_->operand(1), body_->as<EnterOp>()->otherwise);
    Node* cond = control(CondOp{}, {holds}, values_[holds]);
    const bool otherwise = flip();
    Node* token = enter(cond, cond, otherwise);
    Node* y = fill(token, enter(x, cond, otherwise));
    Node* other = y->type() == x->type() ? x : add(ExpandOp{y->shape()}, {scalar(y->dtype(), 1)});
    return other ? control(MergeOp{y->shape()},
                           {otherwise ? other : y, otherwise ? y : other, cond}, values_[y])
                 : nullptr;
  }

  /// The entries of an axis where a mask holds.
  Node* select(Node* x) {
    const int64_t axis = axisOf(x);
    Node* mask = add(SliceOp{0, 0, sizeOf(x, axis)}, {flattened(isPositive(x))});
    Node* count =
        add(ReshapeOp{}, {add(ReduceOp{ReduceFn::Sum, {0}}, {add(CastOp{DType::Int64}, {mask})})});
    if (!count || body_) return nullptr;
    const Symbol symbol{fmt::format("found{}", graph_.symbols.size()), 0,
                        sizeOf(x, axis).range().max, values_[count].values<int64_t>()[0], true};
    graph_.symbols.push_back(symbol);
    bindings_[symbol.name] = symbol.example;
    control(SizeOp{Size(symbol)}, {count}, values_[count]);
    return add(GatherOp{axis}, {x, add(NonzeroOp{Size(symbol)}, {mask})});
  }

  Node* detect(Node* x) {
    Node* boxes = add(ReshapeOp{{3, 4}}, {add(SliceOp{0, 0, 12}, {flattened(any())})});
    if (x->rank() != 4) return add(NmsOp{pick({0.0F, 0.1F})}, {boxes});
    const RoiAlignOp op{pick({1, 2}), pick({1, 3}), pick({1.0F, 3.0F}), pick({1, 2}), flip()};
    return add(op, {x, boxes, constant(Tensor::filled(DType::Int64, {3}, 0))});
  }

  /// Asserts what always holds of these bools.
  Node* asserted(Node* flags) {
    if (flags == nullptr) return nullptr;
    Node* same = must(graph_.addOp("same", CompareOp{CompareFn::Equal}, {flags, flags}));
    must(graph_.addOp("check", AssertOp{"a bool differs from itself"}, same));
    return flags;
  }

  Node* elementwise(Node* x) {
    using enum BinaryFn;
    switch (below(9)) {
      case 0:
        return add(CastOp{anyOf<DType>()}, {x});
      case 1:
        return asserted(add(CompareOp{anyOf<CompareFn>()}, {x, partner(x, x->dtype())}));
      case 2:
        return add(WhereOp{}, {partner(x, DType::Bool), x, partner(x, x->dtype())});
      case 3:
        return clamp(x);
      case 4:
      case 5:
        return add(UnaryOp{anyOf<UnaryFn>()}, {x});
      default:
        Operands operands{x, partner(x, x->dtype())};
        if (below(3) == 0) std::swap(operands[0], operands[1]);
        return add(BinaryOp{pick({Add, Sub, Mul, anyOf<BinaryFn>()})}, operands);
    }
  }

  Node* clamp(Node* x) {
    return add(ClampOp{pick({0.0F, 0.0F, -0.5F, 0.25F, -kInfinity}),
                       pick({kInfinity, kInfinity, 6.0F, 0.3F, -0.1F})},
               {x});
  }

  /// What follows a product in a network: scales, shifts and an activation.
  Node* finish(Node* x) {
    for (int64_t steps = below(3); x && steps > 0; --steps) {
      if (below(4) == 0) x = reshape(x);
      if (x) x = add(BinaryOp{static_cast<BinaryFn>(below(4))}, {x, partner(x, x->dtype())});
    }
    return below(2) == 0 ? clamp(x) : x;
  }

  PermuteOp anyOrder(int rank) {
    PermuteOp permute{Ints(rank)};
    std::iota(permute.order.begin(), permute.order.end(), 0);
    for (int i = 1; i < rank; ++i) std::swap(permute.order[i], permute.order[below(i + 1)]);
    return permute;
  }

  /// As importers wrap an op on images.
  Node* betweenPermutes(Node* x) {
    const PermuteOp permute = x->rank() == 4 ? PermuteOp{{0, 2, 3, 1}} : anyOrder(x->rank());
    Node* y = add(permute, {x});
    y = y ? propose(y) : nullptr;
    return add(permute.inverse(), {y});
  }

  Node* reshape(Node* x) {
    Shape shape = x->shape();
    const int64_t axis = axisOf(x);
    const Size size = sizeOf(x, axis);
    if (axis > 0 && below(2) == 0) {
      shape[axis - 1] = shape[axis - 1] * size;
      shape.erase(shape.begin() + axis);
    } else if (x->rank() < 5) {
      const int64_t part = size.isConstant() && size.value() % 2 == 0 ? 2 : 1;
      if (part > 1) shape[axis] = size.value() / part;
      shape.insert(shape.begin() + axis, part);
    }
    return add(ReshapeOp{shape}, {x});
  }

  Node* move(Node* x) {
    const int64_t axis = axisOf(x);
    const Size size = sizeOf(x, axis);
    Shape shape = x->shape();
    switch (below(8)) {
      case 0:
        return add(SliceOp{axis, size - 1, size, -1}, {x});
      case 1:
        return add(SliceOp{axis, below(2), floorDiv(size + below(2), 2), 1 + below(2)}, {x});
      case 2:
        std::replace(shape.begin(), shape.end(), Size(1), Size(pick({1, 3})));
        return add(ExpandOp{shape}, {x});
      case 3:
        return add(ConcatOp{axis}, {x, below(2) == 0 ? any() : elementwise(x)});
      case 4:
        return pad(x);
      case 5:
        return reshape(x);
      default:
        return add(anyOrder(x->rank()), {x});
    }
  }

  Node* pad(Node* x) {
    PadOp op;
    for (int axis = 0; axis < x->rank(); ++axis) {
      const bool isPadded = axis == 1 || axis == 2 || below(8) == 0;
      op.before.emplace_back(isPadded ? below(2) : 0);
      op.after.emplace_back(isPadded ? below(3) : 0);
    }
    return add(op, {x, scalar(x->dtype(), pick({0, 0, 1}))});
  }

  Node* reduce(Node* x) {
    const int64_t axis = axisOf(x);
    Ints axes;
    for (int each = 0; each < x->rank(); ++each) {
      if (below(3) == 0) axes.push_back(each);
    }
    Operands normed{x, constant(kFloat, {widthOf(x)}), constant(kFloat, {widthOf(x)})};
    normed.resize(1 + below(3));
    switch (below(7)) {
      case 0:
        return add(ReduceOp{anyOf<ReduceFn>(), axes}, {x});
      case 1:
        return add(ReduceOp{ReduceFn::Mean, {1, 2}}, {x});
      case 2:
        return add(ScanOp{anyOf<ReduceFn>(), axis}, {x});
      case 3:
        return add(ArgExtremeOp{axis, flip()}, {x});
      case 4:
        return add(ArgSortOp{axis, flip()}, {x});
      case 5:
        return add(LayerNormOp{.centers = flip()}, normed);
      default:
        return add(SoftmaxOp{axis, below(4) == 0, below(4) == 0}, {x});
    }
  }

  /// Positions below `size`, from the elements of x or from nothing.
  Node* positions(Node* x, const Size& size) {
    Node* numbers = pick({add(IotaOp{below(5), sizeOf(x, 0)}, {}), constant(DType::Int64, {2, 2}),
                          add(CastOp{DType::Int64}, {x})});
    Node* wrapped = add(BinaryOp{BinaryFn::Fmod}, {numbers, add(IotaOp{size, 1}, {})});
    return add(IndexOp{size, true}, {wrapped});
  }

  Node* index(Node* x) {
    const int64_t axis = axisOf(x);
    switch (below(3)) {
      case 0:
        return add(GatherOp{axis}, {x, positions(any(), sizeOf(x, axis))});
      case 1:
        return add(GatherOp{0}, {constant(kFloat, {70, pick({8, 64})}), positions(x, 70)});
      default:
        Node* places = positions(any(), elementCount(x->shape()));
        Node* values = places ? add(ExpandOp{places->shape()}, {partner(places, x->dtype())}) : x;
        return add(ScatterOp{anyOf<ScatterFn>()}, {x, places, values});
    }
  }

  Sliding anySliding() {
    return {{pick({1, 1, 2}), pick({1, 1, 2})},
            {pick({1, 1, 1, 2}), 1},
            below(2) == 0 ? Ints(4, below(2)) : Ints{below(2), below(2), below(2), below(2)}};
  }

  Node* pool(Node* x) {
    if (below(2) == 0) x = convolve(x);
    const PoolWindow window{{pick({2, 3}), pick({1, 2, 3})}, anySliding(), flip()};
    // Few averages meet the conditions of their int8 form, so they come twice as often.
    const AvgPoolOp average{window, flip(), pick({0, 0, 3})};
    return add(pick<Op>({average, MaxPoolOp{window}, average,
                         AdaptiveAvgPoolOp{pick({1, 2}), pick({1, 3})}}),
               {x});
  }

  Node* convolve(Node* x) {
    if (below(6) == 0) x = pad(x);
    if (!x || widthOf(x) == 0) return nullptr;
    const int64_t groups = pick<int64_t>({1, 1, 1, 2, widthOf(x)});
    const int64_t channels = groups * pick({1, 1, 2, 5});
    const int64_t taps = pick({1, 2, 3, 3});
    Operands operands{x, constant(kFloat, {channels, taps, taps, widthOf(x) / groups})};
    if (flip()) operands.push_back(constant(kFloat, {channels}));
    return add(ConvOp{anySliding(), groups}, operands);
  }

  Node* attend(Node* x) {
    Node* scores = add(MatmulOp{true}, {x, x});
    if (scores && flip()) scores = add(BinaryOp{BinaryFn::Mul}, {scores, scalar(kFloat, 2)});
    if (!scores) return nullptr;
    return add(MatmulOp{}, {add(SoftmaxOp{scores->rank() - 1, false, flip()}, {scores}), x});
  }

  Node* multiply(Node* x) {
    const MatmulOp op{flip()};
    const int64_t columns = pick({1, 4, 9, 20});
    Dims weight = op.transposeB ? Dims{columns, widthOf(x)} : Dims{widthOf(x), columns};
    if (below(6) == 0) weight = {sizeOf(x, x->rank() - 3).example(), weight[0], weight[1]};
    switch (below(8)) {
      case 0:
        return add(IntMatmulOp{op}, {add(CastOp{DType::Int8}, {x}), constant(DType::Int8, weight)});
      case 1:
        return flip() ? attend(x) : add(MatmulOp{true}, {x, flip() ? x : elementwise(x)});
      case 2:
        return add(op, {constant(kFloat, {columns, sizeOf(x, x->rank() - 2).example()}), x});
      case 3:
        return add(op, {x, move(flip() ? x : constant(kFloat, weight))});
      default:
        Operands operands{x, constant(kFloat, weight)};
        if (flip()) operands.push_back(constant(kFloat, {columns}));
        return add(op, operands);
    }
  }

  /// NaN, infinities and numbers that would leave little to compare.
  bool allowsWildValues_;
  CpuEvaluator evaluator_{1, Isa::Scalar};
  Graph graph_;
  Bindings bindings_;
  std::vector<Node*> live_;
  /// A value of the innermost body, and how many there are around it.
  Node* body_ = nullptr;
  int depth_ = 0;
  std::map<const Node*, Tensor> values_;
};

}  // namespace

Graph randomGraph(unsigned seed) { return Generator(seed).generate(); }

Call randomInputs(const Graph& graph, const Bindings& bindings, unsigned seed) {
  Call inputs;
  for (const Node* input : graph.inputs()) {
    inputs.push_back(smallValues(input->dtype(), input->type().bind(bindings).exampleDims(),
                                 100 * seed + static_cast<unsigned>(inputs.size())));
  }
  return inputs;
}

}  // namespace q8c::testing
