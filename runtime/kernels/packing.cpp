#include "runtime/kernels/packing.h"

#include <cstring>

namespace q8c::kernels {
namespace {

/// Packs one run of `columns` columns whose elements are dense along one axis or the other.
template <class From, class To>
void packRun(const From* __restrict from, int64_t length, int64_t columns, int64_t columnStride,
             int64_t depthStride, To zeroPoint, To* __restrict to) {
  constexpr int64_t kPerWord = kWordBytes / sizeof(To);
  const auto packWord = [=](int64_t word, int64_t count, int64_t across, int64_t down) {
    for (int64_t column = 0; column < count; ++column) {
      for (int64_t i = 0; i < kPerWord; ++i) {
        to[(word * kPanelColumns + column) * kPerWord + i] =
            static_cast<To>(from[column * across + (word * kPerWord + i) * down] - zeroPoint);
      }
    }
  };
  const int64_t words = length / kPerWord;
  for (int64_t word = 0; word < words; ++word) {
    // Constant counts and strides let the compiler vectorize or unroll whole panels.
    if (columns < kPanelColumns) {
      packWord(word, columns, columnStride, depthStride);
    } else if (columnStride == 1) {
      packWord(word, kPanelColumns, 1, depthStride);
    } else {
      packWord(word, kPanelColumns, columnStride, 1);
    }
  }
  for (int64_t column = 0; words * kPerWord < length && column < columns; ++column) {
    to[(words * kPanelColumns + column) * kPerWord] =
        static_cast<To>(from[column * columnStride + (length - 1) * depthStride] - zeroPoint);
  }
}

template <class From, class To>
void packPanelAs(const Packing& packing, const TensorView& weights, int64_t zeroPoint,
                 int64_t panel, std::byte* to) {
  const int64_t firstColumn = panel % packing.panelsPerMatrix() * kPanelColumns;
  const int64_t columns = std::min(kPanelColumns, packing.columns - firstColumn);
  const int64_t columnStride = packing.transposed ? packing.depth() : 1;
  const int64_t depthStride = packing.transposed ? 1 : packing.columns;
  const From* first = weights.values<From>().data() + firstColumn * columnStride +
                      panel / packing.panelsPerMatrix() * packing.columns * packing.depth();
  if (columns < kPanelColumns || packing.runLength * sizeof(To) % kWordBytes != 0) {
    std::memset(to, 0, packing.panelBytes());
  }
  for (int64_t run = 0; run < packing.runs; ++run) {
    packRun(first + run * packing.runLength * depthStride, packing.runLength, columns, columnStride,
            depthStride, static_cast<To>(zeroPoint),
            reinterpret_cast<To*>(to + run * packing.runWords() * kPanelLineBytes));
  }
}

}  // namespace

void Packing::packPanel(const TensorView& weights, int64_t zeroPoint, int64_t panel,
                        std::byte* to) const {
  if (depth() == 0) return;
  const auto pack = isFloat(weights.dtype) ? packPanelAs<float, float>
                    : isFloat(packedType)  ? packPanelAs<int8_t, float>
                                           : packPanelAs<int8_t, int16_t>;
  pack(*this, weights, zeroPoint, panel, to);
}

void Packing::quantizePanel(const TensorView& weights, const DynamicRoundOp& rounding,
                            const Loops& loops, int64_t panel, std::byte* to, float* scales,
                            std::byte* scratch) const {
  std::fill_n(scales, kPanelColumns, 0.0F);
  if (depth() == 0) return;
  const int64_t firstColumn = panel % panelsPerMatrix() * kPanelColumns;
  const int64_t count = std::min(kPanelColumns, columns - firstColumn);
  const float* matrix =
      weights.values<float>().data() + panel / panelsPerMatrix() * columns * depth();
  if (count < kPanelColumns || depth() % 2 != 0) std::memset(to, 0, panelBytes());
  if (!transposed) {
    loops.quantizeColumns({matrix + firstColumn, depth(), columns, count}, rounding, to, scales);
    return;
  }
  auto* levels = reinterpret_cast<int16_t*>(scratch);
  loops.quantizeRows(matrix + firstColumn * depth(), count, depth(), rounding, levels, scales);
  packRun(levels, depth(), count, depth(), 1, int16_t{0}, reinterpret_cast<int16_t*>(to));
}

PackedWeights::PackedWeights(const Tensor* constant, const Packing& packing, int64_t zeroPoint)
    : zeroPoint_(zeroPoint) {
  if (constant == nullptr) return;
  constant_ = allocateAligned(packing.bytes());
  for (int64_t panel = 0; panel < packing.matrices * packing.panelsPerMatrix(); ++panel) {
    packing.packPanel(*constant, zeroPoint, panel, constant_.get() + panel * packing.panelBytes());
  }
}

const std::byte* PackedWeights::panels(const TensorView& weights, const Packing& packing,
                                       std::byte* scratch, ThreadPool& pool) const {
  if (constant_) return constant_.get();
  forEachItem(pool, packing.matrices * packing.panelsPerMatrix(), packing.depth() * kPanelColumns,
              [&](int64_t panel, int /*thread*/) {
                packing.packPanel(weights, zeroPoint_, panel,
                                  scratch + panel * packing.panelBytes());
              });
  return scratch;
}

}  // namespace q8c::kernels
