#include "runtime/kernels/fused.h"
#include "runtime/kernels/products/gemm.h"

namespace q8c::kernels {
namespace {

int64_t rowStrideOf(const Strided& view) { return view.strides[view.strides.rank() - 2]; }

bool sharesKeys(const Attention& a, int axis) {
  return a.ofKeys.strides[axis] == 0 && a.ofValues.strides[axis] == 0;
}

/// Heads with the same keys and values are just more queries, where their rows are evenly spaced.
Attention withSharedHeadsAsQueries(Attention a) {
  std::vector<Dims*> strides{&a.ofQueries.strides, &a.ofResult.strides};
  if (a.ofChoices) strides.push_back(&a.ofChoices->strides);
  for (Strided& addends : a.ofAddends) strides.push_back(&addends.strides);
  const int rowAxis = a.batches.rank();
  for (int axis = rowAxis - 1; axis >= 0; --axis) {
    const auto continues = [&](const Dims* view) {
      return a.queries == 1 || (*view)[axis] == a.queries * (*view)[rowAxis];
    };
    if (a.batches[axis] == 1 || !sharesKeys(a, axis) ||
        !std::all_of(strides.begin(), strides.end(), continues))
      continue;
    for (Dims* view : strides) (*view)[rowAxis] = (*view)[a.queries == 1 ? axis : rowAxis];
    a.queries *= std::exchange(a.batches[axis], 1);
  }
  return a;
}

Multiplier multiplierOf(const AttentionProduct& product, const Products& products) {
  if (product.mode == ProductMode::Float) return {DType::Float32, products.floats};
  const LevelBounds bounds = boundsOf(product.matmul.rounding(), product.matmul.secondRounding());
  if (bounds.allowBytes() && products.bytes != nullptr) return {DType::Int8, products.bytes};
  return {DType::Int16, products.int16s, {}, bounds.exactWords()};
}

/// One of attention's two products, and where it keeps its operands in a thread's scratch.
class HeadProduct {
 public:
  HeadProduct(const AttentionProduct& product, const Strided& second, int64_t depth,
              int64_t columns, const Loops& loops, ScratchLayout& scratch)
      : params_(product.mode == ProductMode::Float ? Q8Params() : product.matmul.product.params),
        rounding_(product.matmul.secondRounding()),
        loops_(loops),
        multiplier_(multiplierOf(product, loops.products)),
        packing_{multiplier_.operands, 1, columns, 1, depth, second.strides.back() != 1},
        stride_(packing_.transposed ? second.strides.back() : rowStrideOf(second)),
        rowBytes_(roundUp(roundUp(depth, kPanelColumns) * widthOf(multiplier_.operands),
                          kPanelLineBytes)),
        zeros_(roundUp(columns, kPanelColumns)),
        panels_(scratch.add(packing_.bytes())),
        multipliers_(scratch.add(packing_.panelsPerMatrix() * kPanelLineBytes)),
        unpacked_(scratch.add(packing_.quantizingScratchBytes())),
        rows_(scratch.add(kMaxScoreRows * rowBytes_)),
        scales_(scratch.add(kMaxScoreRows * kWordBytes)),
        offsets_(scratch.add(kMaxScoreRows * kWordBytes)) {}

  [[nodiscard]] DType levels() const { return multiplier_.operands; }

  void packSecond(const KernelCall& call, const float* matrix, std::byte* scratch) const {
    auto* multipliers = reinterpret_cast<float*>(scratch + multipliers_);
    if (isFloat(levels())) {
      Packing packing = packing_;
      packing.strides = {0, packing.transposed ? stride_ : 1, packing.transposed ? 1 : stride_};
      packing.packPanels({DType::Float32, {}, matrix}, 0, 0, packing.panelsPerMatrix(), loops_,
                         scratch + panels_);
      std::fill_n(multipliers, zeros_.size(), 1.0F);
      return;
    }
    for (int64_t panel = 0; panel < packing_.panelsPerMatrix(); ++panel) {
      std::byte* to = scratch + panels_ + panel * packing_.panelBytes();
      packing_.quantizePanel(matrix, stride_, rounding_, loops_, panel, to,
                             multipliers + panel * kPanelColumns, scratch + unpacked_);
    }
    packing_.completePanels(multiplier_, loops_.products, scratch + panels_,
                            packing_.panelsPerMatrix());
    // For a float result, the scales are the multipliers.
    if (isFloat(params_.dtype)) return;
    noteTerms(call, params_.dtype, {multipliers, multipliers + packing_.columns});
    for (float& scale : std::span(multipliers, zeros_.size()))
      scale = multiplierFor(scale, params_);
  }

  /// Where the first operand's rows belong.
  [[nodiscard]] LevelRows first(std::byte* scratch) const {
    return {scratch + rows_, rowBytes_, reinterpret_cast<float*>(scratch + scales_),
            reinterpret_cast<int32_t*>(scratch + offsets_)};
  }

  [[nodiscard]] DType resultType() const { return params_.dtype; }

  void multiply(const LevelRows& a, int64_t rowCount, std::byte* scratch, void* result,
                int64_t resultStride) const {
    const std::byte* rows[kMaxScoreRows];
    for (int64_t row = 0; row < rowCount; ++row) rows[row] = a.first + row * a.rowBytes;
    const ResultWriter writer{.loops = loops_,
                              .dtype = params_.dtype,
                              .range = resultRange(params_),
                              .multipliers = reinterpret_cast<const float*>(scratch + multipliers_),
                              .biases = zeros_.data(),
                              .result = static_cast<std::byte*>(result),
                              .rowStride = resultStride,
                              .rowScales = isFloat(levels()) ? nullptr : a.scales};
    const Gemm gemm{multiplier_,
                    {.words = packing_.runWords()},
                    writer,
                    0,
                    multiplier_.takesBytes() ? a.offsets : nullptr};
    gemm.multiply({0, 0, rowCount, 0, packing_.columns}, rows, scratch + panels_, 0, 0);
  }

 private:
  Q8Params params_;
  DynamicRoundOp rounding_;
  const Loops& loops_;
  Multiplier multiplier_;
  Packing packing_;
  int64_t stride_;
  int64_t rowBytes_;
  std::vector<float> zeros_;
  int64_t panels_;
  int64_t multipliers_;
  int64_t unpacked_;
  int64_t rows_;
  int64_t scales_;
  int64_t offsets_;
};

/// A thread packs a head's keys and values, and takes a few queries at a time through to the
/// result. It keeps whole rows of scores, so nothing is rounded otherwise than step by step.
class HeadAttentionKernel final : public Kernel {
 public:
  HeadAttentionKernel(const Attention& attention, const Loops& loops)
      : a_(attention),
        loops_(loops),
        scoring_(a_.scoring, a_.ofKeys, a_.depth, a_.keys, loops, scratch_),
        mixing_(a_.mixing, a_.ofValues, a_.keys, a_.width, loops, scratch_),
        scoreStride_(roundUp(a_.keys, kPanelColumns)),
        scores_(scratch_.add(kMaxScoreRows * scoreStride_ * kWordBytes)) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> /*inputs*/,
                                    const Dims& /*resultDims*/, int threads) const override {
    return scratch_.bytes() * threads;
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const int64_t threads = threadsOf(call.pool);
    const int64_t blocksPerHead = divideUp(a_.queries, kMaxScoreRows);
    const int64_t blocks = a_.batches.elements() * blocksPerHead;
    int64_t packs = 1;
    for (int axis = 0; axis < a_.batches.rank(); ++axis)
      packs *= sharesKeys(a_, axis) ? 1 : a_.batches[axis];
    // Threads that share keys each pack them, so they do so only to balance few heads.
    const int64_t items = packs >= 4 * threads ? packs : std::min(threads, blocks);
    const int64_t elements = (a_.batches.elements() * a_.queries + packs * a_.depth) * a_.keys;
    forEachItem(call.pool, items, elements / items, [&](int64_t item, int thread) {
      std::byte* scratch = call.scratch + thread * scratch_.bytes();
      const float* packedKeys = nullptr;
      const float* packedValues = nullptr;
      for (int64_t block = blocks * item / items; block < blocks * (item + 1) / items; ++block) {
        const int64_t head = block / blocksPerHead;
        const float* keys = floatsOf(call.inputs[1]) + offsetOf(a_.ofKeys, head, 0);
        const float* values = floatsOf(call.inputs[2]) + offsetOf(a_.ofValues, head, 0);
        if (std::exchange(packedKeys, keys) != keys) scoring_.packSecond(call, keys, scratch);
        if (std::exchange(packedValues, values) != values)
          mixing_.packSecond(call, values, scratch);
        attend(call, head, block % blocksPerHead * kMaxScoreRows, scratch);
      }
    });
    return {};
  }

 private:
  static const float* floatsOf(const TensorView& view) {
    return static_cast<const float*>(view.data);
  }

  [[nodiscard]] int64_t offsetOf(const Strided& view, int64_t head, int64_t row) const {
    int64_t offset = view.offset + row * rowStrideOf(view);
    for (int axis = a_.batches.rank() - 1; axis >= 0; --axis) {
      offset += head % a_.batches[axis] * view.strides[axis];
      head /= a_.batches[axis];
    }
    return offset;
  }

  [[nodiscard]] ScoreTerms termsOf(const KernelCall& call, int64_t head, int64_t query) const {
    ScoreTerms terms = a_.terms;
    if (a_.ofChoices) {
      terms.choices =
          static_cast<const uint8_t*>(call.inputs[3].data) + offsetOf(*a_.ofChoices, head, query);
      terms.choiceStride = rowStrideOf(*a_.ofChoices);
    }
    const std::span<const TensorView> addends = call.inputs.last(a_.ofAddends.size());
    for (size_t i = 0; i < addends.size(); ++i) {
      (i == 0 ? terms.addends : terms.moreAddends) =
          floatsOf(addends[i]) + offsetOf(a_.ofAddends[i], head, query);
      (i == 0 ? terms.addendStride : terms.moreAddendStride) = rowStrideOf(a_.ofAddends[i]);
    }
    return terms;
  }

  /// The heads' rows lie apart, so the processor would not fetch them by itself.
  [[nodiscard]] std::array<FloatRows, 3> upcoming(const KernelCall& call, int64_t head,
                                                  int64_t token) const {
    if (head == a_.batches.elements()) return {};
    const auto rowsOf = [&](size_t operand, const Strided& view, int64_t tokens, int64_t stride,
                            int64_t length) {
      if (token >= tokens || stride <= 1) return FloatRows{};
      return FloatRows{floatsOf(call.inputs[operand]) + offsetOf(view, head, 0) + token * stride,
                       tokens - token, stride, length};
    };
    return {rowsOf(0, a_.ofQueries, a_.queries, rowStrideOf(a_.ofQueries), a_.depth),
            rowsOf(1, a_.ofKeys, a_.keys, a_.ofKeys.strides.back(), a_.depth),
            rowsOf(2, a_.ofValues, a_.keys,
                   a_.ofValues.strides.back() == 1 ? rowStrideOf(a_.ofValues) : 0, a_.width)};
  }

  void attend(const KernelCall& call, int64_t head, int64_t query, std::byte* scratch) const {
    const int64_t rows = std::min(kMaxScoreRows, a_.queries - query);
    auto* scores = reinterpret_cast<float*>(scratch + scores_);
    const FloatRows queries{floatsOf(call.inputs[0]) + offsetOf(a_.ofQueries, head, query), rows,
                            rowStrideOf(a_.ofQueries), a_.depth};
    LevelRows first = scoring_.first(scratch);
    if (isFloat(scoring_.levels())) {
      first.first = reinterpret_cast<std::byte*>(const_cast<float*>(queries.first));
      first.rowBytes = queries.stride * kWordBytes;
    } else {
      loops_.quantizeRows(scoring_.levels())(queries, a_.scoring.matmul.rounding(), first);
    }
    scoring_.multiply(first, rows, scratch, scores, scoreStride_);
    const LevelRows weights = mixing_.first(scratch);
    loops_.weighScores(mixing_.levels())(
        {scores, rows, scoreStride_, a_.keys, termsOf(call, head, query), a_.safe,
         upcoming(call, head + 1, query)},
        a_.mixing.matmul.rounding(), weights);
    noteTerms(call, mixing_.resultType(), {weights.scales, static_cast<size_t>(rows)});
    const int64_t offset = offsetOf(a_.ofResult, head, query) * widthOf(mixing_.resultType());
    mixing_.multiply(weights, rows, scratch, static_cast<std::byte*>(call.result) + offset,
                     rowStrideOf(a_.ofResult));
  }

  Attention a_;
  const Loops& loops_;
  /// Of one thread.
  ScratchLayout scratch_;
  HeadProduct scoring_;
  HeadProduct mixing_;
  int64_t scoreStride_;
  int64_t scores_;
};

}  // namespace

KernelPtr makeAttention(const Attention& attention, Isa isa) {
  static_assert(kMaxAttentionDepth <= kMaxExactDepth);
  return std::make_unique<HeadAttentionKernel>(withSharedHeadsAsQueries(attention), loopsFor(isa));
}

}  // namespace q8c::kernels
