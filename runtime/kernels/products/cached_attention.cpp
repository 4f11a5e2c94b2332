#include <bit>
#include <cstring>

#include "runtime/kernels/factories.h"
#include "runtime/kernels/strides.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {
namespace {

class PackRowsKernel final : public Kernel {
 public:
  explicit PackRowsKernel(const Loops& loops) : loops_(loops) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const TensorView& x = call.inputs[0];
    const int64_t width = x.dims.back();
    forEachItem(call.pool, x.elements() / width, width, [&](int64_t row, int /*thread*/) {
      loops_.packRow(
          x.values<float>().data() + row * width, width,
          static_cast<std::byte*>(call.result) + row * call.resultDims.back() * kWordBytes);
    });
    return {};
  }

 private:
  const Loops& loops_;
};

struct KeyRange {
  int64_t first;
  int64_t end;

  [[nodiscard]] int64_t count() const { return end - first; }
};

/// Without the hidden keys at its ends. If that is all of them, the softmax decides what follows.
template <class T, class IsHidden>
KeyRange trimmed(KeyRange whole, const T* row, IsHidden isHidden) {
  constexpr int64_t kStep = 64;
  KeyRange range = whole;
  // Most of a cache may be unfilled, and there each entry equals the next.
  const auto bytesAt = [&](int64_t key) { return reinterpret_cast<const std::byte*>(row + key); };
  while (range.count() > kStep && isHidden(row[range.end - 1]) &&
         std::memcmp(bytesAt(range.end - kStep - 1), bytesAt(range.end - kStep),
                     kStep * sizeof(T)) == 0)
    range.end -= kStep;
  while (range.count() > 0 && isHidden(row[range.end - 1])) --range.end;
  while (range.count() > 0 && isHidden(row[range.first])) ++range.first;
  return range.count() > 0 ? range : whole;
}

/// Gives the scale, which is NaN unless the query is finite.
float roundQuery(const float* query, int64_t width, int16_t* levels) {
  constexpr float kRounder = 0x1.8p23F;
  int32_t peakBits = 0;
  for (int64_t i = 0; i < width; ++i)
    peakBits = std::max(peakBits, std::bit_cast<int32_t>(query[i]) & INT32_MAX);
  const auto peak = std::bit_cast<float>(peakBits);
  const float scale = peak < kInfinity ? std::max(peak / INT16_MAX, 0x1p-100F)
                                       : std::numeric_limits<float>::quiet_NaN();
  const float inverse = 1 / scale;
  for (int64_t i = 0; i < width; ++i)
    levels[i] = static_cast<int16_t>(std::bit_cast<int32_t>(query[i] * inverse + kRounder));
  return scale;
}

class CachedAttentionKernel final : public Kernel {
 public:
  CachedAttentionKernel(const CachedAttentionOp& op, const Loops& loops) : op_(op), loops_(loops) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& /*resultDims*/,
                                    int threads) const override {
    return Layout(inputs, threads).scratch.bytes();
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const Dims& queries = call.inputs[0].dims;
    const Dims& keys = call.inputs[1].dims;
    if (keys[2] == 0) {
      std::fill_n(static_cast<float*>(call.result), call.resultDims.elements(), 0.0F);
      return {};
    }
    const int threads = threadsOf(call.pool);
    const int64_t heads = keys[0] * keys[1];
    const int64_t group = queries[1] / keys[1];
    const int64_t perHead = group * queries[2];
    // A decoder has few heads, which the threads must still share evenly.
    const bool isUneven =
        perHead <= kQueriesAtOnce && heads < 4 * int64_t{threads} && heads % threads != 0;
    const int64_t step = isUneven ? kQueriesAtOnce - 1 : kQueriesAtOnce;
    const int64_t parts = divideUp(perHead, step);
    const Layout layout(call.inputs, threads);
    forEachItem(call.pool, heads * parts, keys[2] * queries[3], [&](int64_t item, int thread) {
      const int64_t head = item / parts;
      // The queries of one token see the same keys, and those of the next nearly so.
      std::array<int64_t, kQueriesAtOnce> rows{};
      const int64_t first = item % parts * step;
      const int64_t count = std::min(step, perHead - first);
      for (int64_t i = 0; i < count; ++i)
        rows[i] = (head * group + (first + i) % group) * queries[2] + (first + i) / group;
      attend(call, head, std::span(rows).first(count), layout.queries.of(thread, call.scratch),
             reinterpret_cast<float*>(layout.scores.of(thread, call.scratch)));
    });
    return {};
  }

 private:
  struct Layout {
    Layout(std::span<const TensorView> inputs, int threads)
        : queries(scratch.addPerThread(kQueriesAtOnce * inputs[0].dims[3] * kWordBytes, threads)),
          scores(scratch.addPerThread(kQueriesAtOnce * roundUp(inputs[1].dims[2], 4) * kWordBytes,
                                      threads)) {}

    ScratchLayout scratch;
    ScratchLayout::PerThread queries;
    ScratchLayout::PerThread scores;
  };

  /// The scores that a query can see, but for where they lie.
  [[nodiscard]] std::pair<KeyRange, ScoreTerms> sightOf(const KernelCall& call, int64_t row) const {
    // Beside an ordinary score, one with such an addend has no weight.
    constexpr float kHidingAddend = -1e30F;
    const int64_t length = call.inputs[1].dims[2];
    const auto startOfRow = [&](size_t term) {
      return broadcastRow(call.inputs[term].dims, call.resultDims, row) * length;
    };
    KeyRange range{0, length};
    ScoreTerms terms{
        .factor = op_.factor, .fillsWhere = op_.masking == ScoreMasking::Fills, .fill = -kInfinity};
    if (op_.masking != ScoreMasking::None) {
      terms.choices = call.inputs[3].values<uint8_t>().data() + startOfRow(3);
      range =
          trimmed(range, terms.choices, [&](uint8_t x) { return (x != 0) == terms.fillsWhere; });
    }
    if (const size_t addend = op_.addendOperand(); addend < call.inputs.size()) {
      terms.addends = call.inputs[addend].values<float>().data() + startOfRow(addend);
      // With both, the keys that the addend lets through may be just those that the mask hides.
      if (terms.choices == nullptr)
        range = trimmed(range, terms.addends, [](float x) { return x <= kHidingAddend; });
      terms.addends += range.first;
    }
    if (terms.choices != nullptr) terms.choices += range.first;
    return {range, terms};
  }

  static CacheRows rowsOf(const TensorView& cache, int64_t head, KeyRange range, int64_t width) {
    CacheRows rows{bytesOf(cache), range.count(), width, !isFloat(cache.dtype)};
    rows.first += (head * cache.dims[2] + range.first) * rows.rowBytes();
    return rows;
  }

  void attend(const KernelCall& call, int64_t head, std::span<const int64_t> rows,
              std::byte* queries, float* scores) const {
    const int64_t width = call.inputs[0].dims[3];
    std::array<std::pair<KeyRange, ScoreTerms>, kQueriesAtOnce> sights{};
    std::array<float*, kQueriesAtOnce> results{};
    KeyRange all{INT64_MAX, 0};
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      auto& [range, terms] = sights[i] = sightOf(call, rows[i]);
      all = {std::min(all.first, range.first), std::max(all.end, range.end)};
      results[i] = static_cast<float*>(call.result) + rows[i] * call.resultDims[3];
      const float* query = call.inputs[0].values<float>().data() + rows[i] * width;
      if (isFloat(call.inputs[1].dtype)) {
        std::copy_n(query, width, reinterpret_cast<float*>(queries) + i * width);
      } else {
        terms.factor *= roundQuery(query, width, reinterpret_cast<int16_t*>(queries) + i * width);
      }
    }
    const QueryRows weights{scores, std::ssize(rows), roundUp(all.count(), 4)};
    CacheRows keys = rowsOf(call.inputs[1], head, all, width);
    const CacheRows values = rowsOf(call.inputs[2], head, all, call.resultDims[3]);
    keys.distanceToValues =
        reinterpret_cast<uintptr_t>(values.first) - reinterpret_cast<uintptr_t>(keys.first);
    loops_.scoreKeys(keys, queries, weights);
    for (int64_t i = 0; i < weights.count; ++i) {
      const auto& [range, terms] = sights[i];
      float* row = scores + i * weights.stride;
      float* seen = std::fill_n(row, range.first - all.first, 0.0F);
      loops_.softmaxOfTerms({seen, 1, 0, range.count(), terms, op_.safe});
      std::fill(seen + range.count(), row + all.count(), 0.0F);
    }
    loops_.mixValues(values, weights, results.data());
  }

  CachedAttentionOp op_;
  const Loops& loops_;
};

}  // namespace

KernelPtr make(const PackRowsOp& /*op*/, const Request& request) {
  return std::make_unique<PackRowsKernel>(request.loops);
}

KernelPtr make(const CachedAttentionOp& op, const Request& request) {
  return std::make_unique<CachedAttentionKernel>(op, request.loops);
}

}  // namespace q8c::kernels
