// Attention of any precision. A row of the result needs only its own row of scores, so the result
// is cut into blocks of rows, and each block goes through the kernels of the ops that define
// attention. The scores of one block are all that exist at a time.

#include "runtime/kernels/factories.h"
#include "runtime/kernels/work.h"
#include "runtime/platform/serial_pool.h"
#include "support/memory.h"

namespace q8c::kernels {
namespace {

/// Each block packs its keys and values again, which fewer rows would not repay.
constexpr int64_t kLeastBlockRows = 192;
constexpr int64_t kWatchedBlockBytes = int64_t{2} << 20;

Dims broadcastDims(Dims a, Dims b) {
  if (a.rank() < b.rank()) std::swap(a, b);
  for (int back = 1; back <= b.rank(); ++back) {
    if (a[a.rank() - back] == 1) a[a.rank() - back] = b[b.rank() - back];
  }
  return a;
}

/// Cuts a result along one axis, and takes the axes before that entry by entry. A block is thus
/// dense in the result and in every operand.
class RowBlocks {
 public:
  RowBlocks(const Dims& result, int64_t mostRows) : result_(result), axis_(result.rank() - 2) {
    int64_t rows = 1;
    for (; axis_ > 0 && rows * result[axis_] <= mostRows; --axis_) rows *= result[axis_];
    parts_ = divideUp(result[axis_], std::max<int64_t>(mostRows / rows, 1));
    step_ = divideUp(result[axis_], parts_);
    parts_ = divideUp(result[axis_], step_);
  }

  [[nodiscard]] int64_t count() const { return result_.product(0, axis_) * parts_; }

  /// The part of a tensor that a block reads or writes. Keys and values have no rows to cut.
  [[nodiscard]] TensorView cut(TensorView tensor, int64_t block, bool hasRows) const {
    const Dims whole = tensor.dims;
    int64_t first = 0;
    for (int axis = axis_; axis >= 0; --axis) {
      const int64_t entries = axis == axis_ ? parts_ : result_[axis];
      const int64_t length = axis == axis_ ? step_ : 1;
      const int64_t start = block % entries * length;
      block /= entries;
      const int own = axis - (result_.rank() - whole.rank());
      if (own < 0 || whole[own] == 1 || (!hasRows && own == whole.rank() - 2)) continue;
      first += start * whole.product(own + 1, whole.rank());
      tensor.dims[own] = std::min(length, whole[own] - start);
    }
    if (tensor.data != nullptr) tensor.data = bytesOf(tensor) + first * widthOf(tensor.dtype);
    return tensor;
  }

 private:
  Dims result_;
  int axis_;
  int64_t parts_;
  int64_t step_;
};

class BlockedAttentionKernel final : public Kernel {
 public:
  BlockedAttentionKernel(const AttentionOp& op, const Request& request)
      : transposesKeys_(op.scoring.matmul.product.op.transposeB),
        transposesValues_(op.mixing.matmul.product.op.transposeB) {
    std::vector<TensorType> all;
    for (const KernelOperand& operand : request.operands) all.push_back(operand.type);
    TensorType previous;
    for (AttentionStep& step : stepsOf(op, all)) {
      std::vector<TensorType> types;
      std::vector<KernelOperand> operands;
      for (const size_t index : step.operands) {
        types.push_back(index == AttentionStep::kPrevious ? previous : all[index]);
        operands.push_back({types.back()});
      }
      previous = step.op.infer(types).take();
      KernelPtr kernel = makeAny(step.op, {operands, request.loops, request.store});
      steps_.push_back({std::move(step), std::move(kernel), previous.dtype});
    }
  }

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const override {
    return needsOf(inputs, resultDims, blocksFor(inputs, resultDims, threads), 1).bytes() * threads;
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    if (call.inner != nullptr) return runWatched(call);
    const RowBlocks blocks = blocksFor(call.inputs, call.resultDims, threadsOf(call.pool));
    const Needs needs = needsOf(call.inputs, call.resultDims, blocks, 1);
    forEachItem(call.pool, blocks.count(), needs.value, [&](int64_t block, int thread) {
      runBlock(call, blocks, block, needs, call.scratch + thread * needs.bytes(), serialPool());
    });
    return {};
  }

 private:
  struct Step : AttentionStep {
    KernelPtr kernel;
    DType dtype;
  };
  /// A block's memory is two values, which the steps write in turn, and a kernel's scratch.
  struct Needs {
    int64_t value = 0;
    int64_t scratch = 0;

    [[nodiscard]] int64_t bytes() const { return 2 * value + scratch; }
  };

  [[nodiscard]] int64_t scoreRowBytes(std::span<const TensorView> inputs) const {
    const Dims& values = inputs[2].dims;
    return std::max<int64_t>(values[values.rank() - (transposesValues_ ? 1 : 2)], 1) * kWordBytes;
  }

  [[nodiscard]] RowBlocks blocksFor(std::span<const TensorView> inputs, const Dims& result,
                                    int threads) const {
    const int64_t cached = secondCacheBytes() / 4 / scoreRowBytes(inputs);
    return {result, std::min(std::max(cached, kLeastBlockRows),
                             divideUp(result.product(0, result.rank() - 1), threads))};
  }

  [[nodiscard]] Dims scoreDims(const Dims& queries, Dims keys) const {
    const int64_t count = keys[keys.rank() - (transposesKeys_ ? 2 : 1)];
    keys[keys.rank() - 2] = keys[keys.rank() - 1] = 1;
    Dims dims = broadcastDims(queries, keys);
    dims[dims.rank() - 1] = count;
    return dims;
  }

  /// Hands each step's operands and result to `visit`, which gives the result its data.
  void forEachStep(
      std::span<const TensorView> inputs, const TensorView& result, const RowBlocks& blocks,
      int64_t block,
      FunctionRef<void(size_t, std::span<const TensorView>, TensorView&)> visit) const {
    TensorView value;
    for (size_t index = 0; index < steps_.size(); ++index) {
      const Step& step = steps_[index];
      std::array<TensorView, 3> operands;
      for (size_t i = 0; i < step.operands.size(); ++i) {
        const size_t source = step.operands[i];
        operands[i] = source == AttentionStep::kPrevious
                          ? value
                          : blocks.cut(inputs[source], block, source != 1 && source != 2);
      }
      const std::span<const TensorView> given(operands.data(), step.operands.size());
      if (index == 0) {
        value.dims = scoreDims(given[0].dims, given[1].dims);
      } else if (index + 1 == steps_.size()) {
        value = blocks.cut(result, block, true);
      } else {
        for (const TensorView& operand : given)
          value.dims = broadcastDims(value.dims, operand.dims);
      }
      value.dtype = step.dtype;
      visit(index, given, value);
    }
  }

  [[nodiscard]] Needs needsOf(std::span<const TensorView> inputs, const Dims& resultDims,
                              const RowBlocks& blocks, int threads) const {
    Needs needs;
    const auto grow = [](int64_t& most, size_t bytes) {
      most = std::max(most, static_cast<int64_t>(alignUp(bytes)));
    };
    // All blocks are like the first or the last.
    for (const int64_t block : {int64_t{0}, blocks.count() - 1}) {
      forEachStep(inputs, {steps_.back().dtype, resultDims}, blocks, block,
                  [&](size_t step, std::span<const TensorView> operands, TensorView& value) {
                    if (value.elements() == 0) return;
                    if (step + 1 < steps_.size()) grow(needs.value, value.bytes());
                    grow(needs.scratch,
                         steps_[step].kernel->scratchBytes(operands, value.dims, threads));
                  });
    }
    return needs;
  }

  void runBlock(const KernelCall& call, const RowBlocks& blocks, int64_t block, const Needs& needs,
                std::byte* memory, ThreadPool& pool) const {
    const auto runStep = [&](size_t step, std::span<const TensorView> operands, TensorView& value) {
      const bool isInner = step + 1 < steps_.size();
      if (isInner) value.data = memory + step % 2 * needs.value;
      if (value.elements() == 0) return;
      [[maybe_unused]] const Status status =
          steps_[step].kernel->run({.op = steps_[step].op,
                                    .inputs = operands,
                                    .resultDims = value.dims,
                                    .result = const_cast<void*>(value.data),
                                    .scratch = memory + 2 * needs.value,
                                    .pool = pool,
                                    .alarms = call.alarms});
      assert(status.ok());
      if (isInner && call.inner != nullptr) call.inner->see(step, value);
    };
    forEachStep(call.inputs, {steps_.back().dtype, call.resultDims, call.result}, blocks, block,
                runStep);
  }

  /// A watcher sees the blocks in order, so the threads share each, in memory of its own.
  [[nodiscard]] Status runWatched(const KernelCall& call) const {
    const int64_t rows = std::max(kWatchedBlockBytes / scoreRowBytes(call.inputs), kLeastBlockRows);
    const RowBlocks blocks(call.resultDims, call.inner->takesPieces ? rows : kMaxElements);
    const Needs needs = needsOf(call.inputs, call.resultDims, blocks, threadsOf(call.pool));
    const std::shared_ptr<std::byte> memory = allocateAligned(needs.bytes());
    for (int64_t block = 0; block < blocks.count(); ++block)
      runBlock(call, blocks, block, needs, memory.get(), call.pool);
    return {};
  }

  std::vector<Step> steps_;
  bool transposesKeys_;
  bool transposesValues_;
};

}  // namespace

KernelPtr make(const AttentionOp& op, const Request& request) {
  return std::make_unique<BlockedAttentionKernel>(op, request);
}

}  // namespace q8c::kernels
