#include "importers/data/calls/sampling.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

#include "q8c/ir/op_kinds.h"

namespace q8c {
namespace {

/// How a value relates to the samples of a batch.
struct Flow {
  enum class Kind : uint8_t {
    /// The same whatever the batch.
    Shared,
    /// A part for each sample.
    Separate,
    /// Each sample's index, as in x[arange(n), i].
    Indices,
    /// Positions within each sample's own part of a tensor, computed from those indices.
    Positions,
    Mixed,
  };

  Kind kind = Kind::Shared;
  /// The axis of the parts, whose size is outer * samples * inner.
  int64_t axis = 0;
  int64_t outer = 1;
  int64_t inner = 1;

  [[nodiscard]] bool isShared() const { return kind == Kind::Shared; }
  [[nodiscard]] bool isNumbering() const {
    return kind == Kind::Indices || kind == Kind::Positions;
  }
  [[nodiscard]] Flow on(int64_t other) const { return {kind, other, outer, inner}; }
  [[nodiscard]] Flow as(Kind other) const { return {other, axis, outer, inner}; }

  bool operator==(const Flow& other) const = default;
};

using enum Flow::Kind;
constexpr Flow kMixed{Mixed};

/// Where the batch is fixed, a class token or the like has been repeated for it.
bool isSameAlong(const Node& value, int64_t axis) {
  if (value.shape()[axis] == 1) return true;
  if (value.is<ExpandOp>()) {
    const int64_t source = axis - value.rank() + value.operand(0)->rank();
    return source < 0 || value.operand(0)->shape()[source] == 1;
  }
  const Tensor* constant = value.constant();
  if (!constant || axis != 0 || constant->elements() == 0) return false;
  const std::string_view bytes(static_cast<const char*>(constant->data), constant->bytes());
  return bytes.starts_with(bytes.substr(bytes.size() / constant->dims[0]));
}

/// Follows the inputs' first axis through a graph. What it has no rule for counts as mixed.
class BatchTracer {
 public:
  /// The sizes are one constant, or symbols that all stand for the batch.
  BatchTracer(const Graph& graph, std::vector<Size> sizes)
      : graph_(graph), batch_{true, std::move(sizes)} {
    // A prime, which no other size matches by chance. A size of 1 would hide an axis.
    constexpr int64_t kSamples = 10007;
    for (const Symbol& symbol : graph.symbols) {
      const bool isBatch = batch_.isBatch(Size(symbol));
      sizes_[symbol.name] = isBatch ? kSamples : std::max<int64_t>(symbol.example, 2);
      if (isBatch) ofBatch_[symbol.name] = kSamples;
    }
    samples_ = valueOf(batch_.independentBatch[0]);
  }

  bool keepsSamplesApart() {
    const std::vector<Size>& sizes = batch_.independentBatch;
    if (!sizes[0].isConstant() && (ofBatch_.size() != sizes.size() || !admitsSmallBatches()))
      return false;
    for (size_t known = SIZE_MAX; std::exchange(known, ofCarries_.size()) != ofCarries_.size();) {
      if (!trace()) return false;
    }
    return llvm::all_of(graph_.outputs(), [&](const Node* output) {
      const Flow flow = of(*output, 0);
      return flow.isShared() || flow.kind == Separate;
    });
  }

 private:
  /// False if the samples together decide what runs. It may learn more of a carry, and must then
  /// be run again.
  bool trace() {
    for (const Node& node : graph_) {
      if (!node.definesValue()) continue;
      const Flow flow = flows_[&node] = checked(node, flowOf(node));
      if (flow.kind == Mixed && node.op() && node.op()->isControl()) return false;
      if (!node.is<NextOp>() || flow == of(node, 1)) continue;
      const Node& carry = *node.operand(1);
      // A first value that is the same for each sample is as good as each one's own.
      if (!of(carry, 0).isShared() || flow.kind != Separate ||
          !isSameAlong(*carry.operand(0), flow.axis) ||
          !ofCarries_.try_emplace(&carry, flow).second)
        return false;
    }
    return true;
  }

  [[nodiscard]] Flow ofControl(const Node& node) const {
    if (node.is<LoopOp>()) return {};
    if (ofCarries_.count(&node) != 0) return ofCarries_.lookup(&node);
    const Flow flow = of(node, 0);
    if (node.is<MergeOp>()) return flow == of(node, 1) ? flow : kMixed;
    return node.is<StackOp>() && !flow.isShared() ? flow.on(flow.axis + 1) : flow;
  }

  [[nodiscard]] int64_t valueOf(const Size& size) const { return size.bind(sizes_).example(); }
  [[nodiscard]] bool varies(const Size& size) const { return size.bind(ofBatch_) != size; }
  [[nodiscard]] Flow of(const Node& node, size_t operand) const {
    return flows_.lookup(node.operand(operand));
  }

  [[nodiscard]] int64_t elementsBefore(const Node& node, int64_t axis) const {
    Size count = 1;
    for (int64_t other = 0; other < axis; ++other) count = count * valueOf(node.shape()[other]);
    return count.value();
  }

  [[nodiscard]] bool admitsSmallBatches() const {
    const Size::Range range = batch_.independentBatch[0].range();
    Bindings small = ofBatch_;
    for (int64_t rows = std::max<int64_t>(range.min, 1); rows <= std::min(range.max, kDefaultBatch);
         ++rows) {
      for (auto& [symbol, value] : small) value = rows;
      for (const SizeCondition& condition : graph_.conditions) {
        if (condition.margin.bind(small).example() < 0) return false;
      }
    }
    return true;
  }

  /// The parts must fill their axis, and no other size may depend on the batch.
  [[nodiscard]] Flow checked(const Node& node, const Flow& flow) const {
    if (flow.kind == Mixed || (!flow.isShared() && (flow.axis < 0 || flow.axis >= node.rank())))
      return kMixed;
    for (int64_t axis = 0; axis < node.rank(); ++axis) {
      const Size& size = node.shape()[axis];
      const bool holdsParts = !flow.isShared() && axis == flow.axis;
      if (holdsParts ? Size(flow.outer) * samples_ * flow.inner != valueOf(size) : varies(size))
        return kMixed;
    }
    return flow;
  }

  /// For a value that is made at the batch's size, and not from its data.
  [[nodiscard]] Flow madeFor(const Node& node, Flow::Kind kind) const {
    for (int64_t axis = 0; axis < node.rank(); ++axis) {
      const Size& size = node.shape()[axis];
      if (varies(size)) return {kind, axis, 1, std::max<int64_t>(valueOf(size) / samples_, 1)};
    }
    return {};
  }

  [[nodiscard]] Flow flowOf(const Node& node) const {
    if (node.kind() == Node::Kind::Input)
      return node.rank() > 0 && batch_.isBatch(node.shape()[0]) ? Flow{Separate} : Flow();
    if (!node.op()) return {};
    if (const auto* iota = node.as<IotaOp>()) {
      if (varies(iota->start) || (varies(iota->count) && iota->start != 0)) return kMixed;
      return madeFor(node, batch_.isBatch(iota->count) ? Indices : Positions);
    }
    const auto anyOperand = [&](auto test) {
      return llvm::any_of(node.operands(),
                          [&](const Node* operand) { return test(flows_.lookup(operand)); });
    };
    if (anyOperand([](const Flow& flow) { return flow.kind == Mixed; })) return kMixed;
    if (node.is<ReshapeOp, ExpandOp, PermuteOp, SliceOp>()) return moved(node, of(node, 0));
    if (node.is<GatherOp>()) return gathered(node, of(node, 0), of(node, 1));
    if (node.is<ScatterOp>()) return scattered(node);
    if (node.is<LoopOp>() && varies(node.as<LoopOp>()->count)) return kMixed;
    if (node.op()->isControl()) return ofControl(node);
    if (anyOperand([](const Flow& flow) { return flow.isNumbering(); })) return numbered(node);
    if (node.op()->bind(ofBatch_) != *node.op()) return kMixed;
    if (!anyOperand([](const Flow& flow) { return !flow.isShared(); })) return {};
    if (isElementwise(node) || node.is<ConcatOp>()) return broadcast(node, node.operands());
    if (node.is<MatmulOp>()) return multiplied(node);
    for (size_t i = 1; i < node.operands().size(); ++i) {
      if (!of(node, i).isShared()) return kMixed;
    }
    return leavesAxisAlone(node, of(node, 0).axis) ? of(node, 0) : kMixed;
  }

  static bool leavesAxisAlone(const Node& node, int64_t axis) {
    if (const auto* op = node.as<ReduceOp>()) return !llvm::is_contained(op->axes, axis);
    if (const auto* op = node.as<ScanOp>()) return op->axis != axis;
    if (const auto* op = node.as<ArgExtremeOp>()) return op->axis != axis;
    if (const auto* op = node.as<ArgSortOp>()) return op->axis != axis;
    if (const auto* op = node.as<SoftmaxOp>()) return op->axis != axis;
    if (const auto* op = node.as<PadOp>()) return op->before[axis] == 0 && op->after[axis] == 0;
    if (const auto* op = node.as<DequantizeOp>()) return op->isPerTensor();
    if (node.is<LayerNormOp>()) return axis != node.rank() - 1;
    if (node.is<FftOp>()) return axis < node.rank() - 2;
    if (node.is<ConvOp, MaxPoolOp, AvgPoolOp, AdaptiveAvgPoolOp>()) return axis == 0;
    return node.is<IndexOp, QuantizeOp>();
  }

  [[nodiscard]] Flow moved(const Node& node, const Flow& flow) const {
    if (const auto* slice = node.as<SliceOp>()) {
      const bool shifts =
          !flow.isShared() && slice->axis == flow.axis && (slice->start != 0 || slice->step != 1);
      return shifts || varies(slice->start) ? kMixed : flow;
    }
    if (flow.isShared()) return node.is<ExpandOp>() ? madeFor(node, Separate) : flow;
    if (const auto* permute = node.as<PermuteOp>())
      return flow.on(permute->inverse().order[flow.axis]);
    if (node.is<ExpandOp>()) return flow.on(flow.axis + node.rank() - node.operand(0)->rank());
    // A reshape keeps the number of times that the elements run through the samples.
    const Size runs = Size(elementsBefore(*node.operand(0), flow.axis)) * flow.outer;
    for (int64_t axis = 0; axis < node.rank(); ++axis) {
      const int64_t before = elementsBefore(node, axis);
      if (before <= 0 || runs.value() <= 0 || runs.value() % before != 0) break;
      const int64_t outer = runs.value() / before;
      const int64_t size = valueOf(node.shape()[axis]);
      if (size % samples_ == 0 && size / samples_ % outer == 0)
        return {flow.kind, axis, outer, size / samples_ / outer};
    }
    return kMixed;
  }

  /// Operands that are aligned at their last axes must have their parts in one place, or be the
  /// same all along it.
  [[nodiscard]] Flow broadcast(const Node& node, llvm::ArrayRef<Node*> operands) const {
    Flow result;
    for (const Node* operand : operands) {
      const Flow flow = flows_.lookup(operand);
      if (flow.isShared()) continue;
      const Flow placed = flow.on(flow.axis + node.rank() - operand->rank()).as(Separate);
      if (!result.isShared() && placed != result) return kMixed;
      result = placed;
    }
    for (const Node* operand : operands) {
      const int64_t axis = result.axis - node.rank() + operand->rank();
      if (flows_.lookup(operand).isShared() && axis >= 0 && !isSameAlong(*operand, axis))
        return kMixed;
    }
    return result;
  }

  [[nodiscard]] Flow multiplied(const Node& node) const {
    const auto isInMatrix = [&](size_t i) {
      return !of(node, i).isShared() && of(node, i).axis >= node.operand(i)->rank() - 2;
    };
    if (isInMatrix(1) || (node.operands().size() > 2 && !of(node, 2).isShared())) return kMixed;
    if (!isInMatrix(0)) return broadcast(node, node.operands().take_front(2));
    const bool isRows = of(node, 0).axis == node.operand(0)->rank() - 2;
    return isRows && of(node, 1).isShared() ? of(node, 0).on(node.rank() - 2) : kMixed;
  }

  /// The arithmetic by which the importer turns several indices into one position.
  [[nodiscard]] Flow numbered(const Node& node) const {
    const Flow first = of(node, 0);
    if (node.is<CastOp>())
      return isFloat(node.dtype()) || node.dtype() == DType::Bool ? kMixed : first;
    if (const auto* index = node.as<IndexOp>())
      return first.kind == Indices && batch_.isBatch(index->size) ? first.as(Positions) : kMixed;
    const auto* binary = node.as<BinaryOp>();
    if (!binary) return kMixed;
    const Flow second = of(node, 1);
    const bool scales = binary->fn == BinaryFn::Mul && (first.isShared() || second.isShared());
    const bool offsets = binary->fn == BinaryFn::Add && first.kind != Indices &&
                         second.kind != Indices && first.kind != second.kind;
    const Flow flow = broadcast(node, node.operands());
    return (scales || offsets) && flow.kind != Mixed ? flow.as(Positions) : kMixed;
  }

  [[nodiscard]] Flow gathered(const Node& node, const Flow& table, const Flow& indices) const {
    const int64_t axis = node.as<GatherOp>()->axis;
    const Flow placed = indices.on(axis + indices.axis);
    if (table.isShared())
      return indices.isNumbering() ? kMixed : indices.isShared() ? Flow() : placed;
    if (table.axis == axis) return indices.isNumbering() ? placed.as(table.kind) : kMixed;
    if (!indices.isShared()) return kMixed;
    return table.axis < axis ? table : table.on(table.axis + node.operand(1)->rank() - 1);
  }

  [[nodiscard]] Flow scattered(const Node& node) const {
    const Flow base = of(node, 0);
    const Flow positions = of(node, 1);
    const Flow values = of(node, 2);
    if (base.isShared() && positions.isShared() && values.isShared()) return {};
    const bool staysInPart = positions.isNumbering() && values == positions.as(Separate);
    return base.kind == Separate && staysInPart ? base : kMixed;
  }

  const Graph& graph_;
  Sampling batch_;

  /// Every symbol's value for the trace, and the batch's alone.
  Bindings sizes_;
  Bindings ofBatch_;
  int64_t samples_;
  llvm::DenseMap<const Node*, Flow> flows_;
  llvm::DenseMap<const Node*, Flow> ofCarries_;
};

}  // namespace

Sampling samplingFor(const Graph& graph) {
  if (!graph.updates().empty()) return {};
  // The first axis that can hold a batch, and the other symbols that were exported at its size.
  std::vector<Size> sizes;
  for (const Node* input : graph.inputs()) {
    if (input->rank() == 0 || input->shape()[0].range().max < 2) continue;
    const Size& size = input->shape()[0];
    const bool isAlike = !sizes.empty() && !sizes[0].isConstant() && !size.isConstant() &&
                         size.example() == sizes[0].example();
    if (sizes.empty() || (isAlike && !llvm::is_contained(sizes, size))) sizes.push_back(size);
  }
  if (sizes.empty()) return {.spreads = true};
  if (BatchTracer(graph, {sizes[0]}).keepsSamplesApart()) return {true, {sizes[0]}};
  if (sizes.size() > 1 && BatchTracer(graph, sizes).keepsSamplesApart()) return {true, sizes};
  return {.spreads = true};
}

}  // namespace q8c
