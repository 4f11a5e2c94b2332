#include "runtime/kernels/products/packing.h"

#include <cstring>

#include "runtime/kernels/products/weight_store.h"
#include "runtime/platform/serial_pool.h"
#include "support/memory.h"

namespace q8c::kernels {
namespace {

/// Packs one run of `columns` columns.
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
    if (columns < kPanelColumns || (columnStride != 1 && depthStride != 1)) {
      packWord(word, columns, columnStride, depthStride);
    } else if (columnStride == 1) {
      packWord(word, kPanelColumns, 1, depthStride);
    } else {
      packWord(word, kPanelColumns, columnStride, 1);
    }
  }
  for (int64_t k = words * kPerWord; k < length; ++k) {
    for (int64_t column = 0; column < columns; ++column) {
      to[(words * kPanelColumns + column) * kPerWord + k % kPerWord] =
          static_cast<To>(from[column * columnStride + k * depthStride] - zeroPoint);
    }
  }
}

/// Bytes that are dense along the depth move as whole words. `flip` is xored into each byte.
void packByteRun(const int8_t* from, int64_t length, int64_t columns, int64_t columnStride,
                 uint8_t flip, int8_t* to) {
  const int64_t words = length / kWordBytes;
  const uint32_t flips = flip * 0x01010101U;
  for (int64_t column = 0; column < columns; ++column, from += columnStride, to += kWordBytes) {
    for (int64_t word = 0; word < words; ++word) {
      uint32_t bits;
      std::memcpy(&bits, from + word * kWordBytes, sizeof(bits));
      bits ^= flips;
      std::memcpy(to + word * kPanelLineBytes, &bits, sizeof(bits));
    }
    for (int64_t i = words * kWordBytes; i < length; ++i)
      to[words * kPanelLineBytes + i % kWordBytes] = static_cast<int8_t>(from[i] ^ flip);
  }
}

Packing::Strides stridesOf(const Packing& packing) {
  const int64_t depth = packing.depth();
  return packing.strides.value_or(Packing::Strides{packing.columns * depth,
                                                   packing.transposed ? depth : 1,
                                                   packing.transposed ? 1 : packing.columns});
}

template <class From, class To>
void packPanelsAs(const Packing& packing, const TensorView& weights, int64_t zeroPoint,
                  int64_t first, int64_t count, std::byte* to) {
  const Packing::Strides strides = stridesOf(packing);
  const int64_t panelBytes = packing.panelBytes();
  const int64_t firstColumn = first % packing.panelsPerMatrix() * kPanelColumns;
  const From* matrix = static_cast<const From*>(weights.data) + firstColumn * strides.column +
                       first / packing.panelsPerMatrix() * strides.matrix;
  const auto columnsOf = [&](int64_t panel) {
    return std::min(kPanelColumns, packing.columns - firstColumn - panel * kPanelColumns);
  };
  for (int64_t panel = 0; panel < count; ++panel) {
    if (columnsOf(panel) < kPanelColumns || packing.runLength * sizeof(To) % kWordBytes != 0)
      std::memset(to + panel * panelBytes, 0, panelBytes);
  }
  // Where columns adjoin, all panels take their part of a few rows while the cache holds those.
  constexpr int64_t kFewRows = 8;
  const int64_t sliceLength = strides.depth == 1 || count == 1 ? packing.runLength : kFewRows;
  for (int64_t run = 0; run < packing.runs; ++run) {
    std::byte* lines = to + packing.headerBytes() + run * packing.runWords() * kPanelLineBytes;
    for (int64_t k = 0; k < packing.runLength; k += sliceLength) {
      const int64_t length = std::min(sliceLength, packing.runLength - k);
      for (int64_t panel = 0; panel < count; ++panel) {
        const From* from = matrix + (run * packing.runLength + k) * strides.depth +
                           panel * kPanelColumns * strides.column;
        To* words = reinterpret_cast<To*>(lines + panel * panelBytes) + k * kPanelColumns;
        if constexpr (sizeof(To) == 1) {
          if (strides.depth == 1) {
            packByteRun(from, length, columnsOf(panel), strides.column, 0, words);
            continue;
          }
        }
        packRun(from, length, columnsOf(panel), strides.column, strides.depth,
                static_cast<To>(zeroPoint), words);
      }
    }
  }
}

/// The most weights that every lane of a panel of bytes can sum without saturating: 4, 2 or 0.
int weightsPerLaneOf(const Packing& packing, const std::byte* panel) {
  constexpr int16_t kBudget = 128;
  const auto* line = reinterpret_cast<const int8_t*>(panel + packing.headerBytes());
  const int64_t step = packing.runWords() % 2 == 0 ? 2 : 1;
  int16_t ofTwo = 0;
  int16_t ofFour = step == 2 ? 0 : INT16_MAX;
  for (int64_t word = 0; word < packing.runs * packing.runWords();
       word += step, line += step * kPanelLineBytes) {
    const int8_t* next = line + (step - 1) * kPanelLineBytes;
    for (int64_t i = 0; i < kPanelLineBytes; i += 2) {
      const auto above = [i](const int8_t* w) {
        return static_cast<int16_t>(std::max<int16_t>(w[i], 0) + std::max<int16_t>(w[i + 1], 0));
      };
      const auto below = [&](const int8_t* w) {
        return static_cast<int16_t>(above(w) - w[i] - w[i + 1]);
      };
      ofTwo = std::max(
          ofTwo, std::max(std::max(above(line), below(line)), std::max(above(next), below(next))));
      ofFour = std::max(ofFour, std::max(static_cast<int16_t>(above(line) + above(next)),
                                         static_cast<int16_t>(below(line) + below(next))));
    }
  }
  return ofFour <= kBudget ? 4 : ofTwo <= kBudget ? 2 : 0;
}

int weightsPerLaneOf(Packing packing, const TensorView& weights) {
  packing.packedType = DType::Int8;
  const std::shared_ptr<std::byte> trial = allocateAligned(packing.panelBytes());
  const int64_t count = packing.matrices * packing.panelsPerMatrix();
  int most = 4;
  for (int64_t panel = 0; panel < count && most > 0; ++panel) {
    packing.packPanels(weights, 0, panel, 1, trial.get());
    most = std::min(most, weightsPerLaneOf(packing, trial.get()));
  }
  return most;
}

}  // namespace

void Packing::packPanels(const TensorView& weights, int64_t zeroPoint, int64_t first, int64_t count,
                         std::byte* to) const {
  if (depth() == 0) return;
  const auto pack = isFloat(weights.dtype) ? packPanelsAs<float, float>
                    : isFloat(packedType)  ? packPanelsAs<int8_t, float>
                    : headerBytes() > 0    ? packPanelsAs<int8_t, int8_t>
                                           : packPanelsAs<int8_t, int16_t>;
  pack(*this, weights, zeroPoint, first, count, to);
}

void Packing::quantizePanel(const float* matrix, int64_t stride, const DynamicRoundOp& rounding,
                            const Loops& loops, int64_t panel, std::byte* to, float* scales,
                            std::byte* scratch) const {
  std::fill_n(scales, kPanelColumns, 0.0F);
  if (depth() == 0) return;
  const int64_t firstColumn = panel * kPanelColumns;
  const int64_t count = std::min(kPanelColumns, columns - firstColumn);
  if (count < kPanelColumns || depth() * widthOf(packedType) % kWordBytes != 0)
    std::memset(to, 0, panelBytes());
  to += headerBytes();
  if (!transposed)
    return loops.quantizeColumns(packedType)({matrix + firstColumn, depth(), stride, count},
                                             rounding, to, scales);
  int32_t offsets[kPanelColumns];
  loops.quantizeRows(packedType)({matrix + firstColumn * stride, count, stride, depth()}, rounding,
                                 {scratch, depth() * widthOf(packedType), scales, offsets});
  if (packedType == DType::Int8) {
    packByteRun(reinterpret_cast<int8_t*>(scratch), depth(), count, depth(), kByteOffset,
                reinterpret_cast<int8_t*>(to));
  } else {
    packRun(reinterpret_cast<int16_t*>(scratch), depth(), count, depth(), 1, int16_t{0},
            reinterpret_cast<int16_t*>(to));
  }
}

void Packing::completePanel(const Multiplier& multiplier, const Products& products,
                            std::byte* panel) const {
  if (headerBytes() == 0) return;
  if (products.arrangeBytes != nullptr) return products.arrangeBytes(panel, runs, runWords());
  // The sums are the product with a row of ones.
  static constexpr std::array<uint8_t, 2 * kWordBytes> kOnes{1, 1, 1, 1, 1, 1, 1, 1};
  const auto* row = reinterpret_cast<const std::byte*>(kOnes.data());
  const int64_t words = runs * runWords();
  const int64_t step = words % 2 == 0 ? 2 : 1;
  std::memset(panel, 0, headerBytes());
  multiplier.loop({.rows = &row,
                   .rowCount = 1,
                   .runs = {.words = step, .innerCount = words / step},
                   .panel = panel + headerBytes(),
                   .columns = kPanelColumns,
                   .sums = panel,
                   .sumRowBytes = kPanelLineBytes});
}

PackedWeights::PackedWeights(const TensorView* constant, Packing packing, int64_t zeroPoint,
                             bool sumsFitInt32, const Request& request)
    : zeroPoint_(zeroPoint),
      products_(request.loops.products),
      multiplier_{DType::Float32, request.loops.products.floats} {
  const Products& products = request.loops.products;
  const bool mayBeBytes = !isFloat(packing.packedType) && zeroPoint == 0 && sumsFitInt32;
  if (!isFloat(packing.packedType)) multiplier_ = {DType::Int16, products.int16s};
  if (mayBeBytes && products.bytes != nullptr) multiplier_ = {DType::Int8, products.bytes};
  if (constant == nullptr) return;

  const Packing::Strides strides = stridesOf(packing);
  WeightStore::Packed& shared = request.store.packed(
      constant->data, {reinterpret_cast<intptr_t>(&products), static_cast<int64_t>(constant->dtype),
                       static_cast<int64_t>(multiplier_.operands), mayBeBytes, zeroPoint,
                       packing.matrices, packing.columns, packing.runs, packing.runLength,
                       strides.matrix, strides.column, strides.depth});
  if (!shared.bytes && mayBeBytes && !multiplier_.takesBytes() &&
      products.bytesInLanesOf2 != nullptr && constant->elements() > 0)
    shared.weightsPerLane = weightsPerLaneOf(packing, *constant);
  if (shared.weightsPerLane > 0) {
    multiplier_ = {DType::Int8, shared.weightsPerLane == 4 ? products.bytesInLanesOf4
                                                           : products.bytesInLanesOf2};
  }
  packing.packedType = multiplier_.operands;
  if (packing.packedType == DType::Int16) multiplier_.narrowZeroPoint = zeroPoint;
  bytes_ = packing.matrices * matrixBytes(packing);
  constant_ = shared.bytes;
  if (constant_) return;
  constant_ = shared.bytes = request.store.allocate(bytes_);
  if (multiplier_.narrowZeroPoint) {
    packNarrow(*constant, packing);
  } else {
    packAll(*constant, packing, constant_.get(), serialPool());
  }
}

void PackedWeights::packNarrow(const TensorView& weights, const Packing& packing) {
  std::vector<int16_t> wide(packing.panelBytes() / sizeof(int16_t));
  auto* narrow = reinterpret_cast<int8_t*>(constant_.get());
  for (int64_t panel = 0; panel < packing.matrices * packing.panelsPerMatrix(); ++panel) {
    packing.packPanels(weights, zeroPoint_, panel, 1, reinterpret_cast<std::byte*>(wide.data()));
    narrow =
        std::transform(wide.begin(), wide.end(), narrow, [zeroPoint = zeroPoint_](int16_t weight) {
          return static_cast<int8_t>(weight + zeroPoint);
        });
  }
}

void PackedWeights::pack(const TensorView& weights, const Packing& packing, int64_t first,
                         int64_t count, std::byte* to) const {
  packing.packPanels(weights, zeroPoint_, first, count, to);
  for (int64_t panel = 0; panel < count; ++panel)
    packing.completePanel(multiplier_, products_, to + panel * packing.panelBytes());
}

void PackedWeights::packAll(const TensorView& weights, const Packing& packing, std::byte* to,
                            ThreadPool& pool) const {
  // So many panels of bytes share the cache lines of a row.
  constexpr int64_t kGroup = 4;
  const int64_t panels = packing.panelsPerMatrix();
  const int64_t groups = divideUp(panels, kGroup);
  forEachItem(pool, packing.matrices * groups, packing.depth() * kGroup * kPanelColumns,
              [&](int64_t group, int /*thread*/) {
                const int64_t inMatrix = group % groups * kGroup;
                const int64_t first = group / groups * panels + inMatrix;
                pack(weights, packing, first, std::min(kGroup, panels - inMatrix),
                     to + first * packing.panelBytes());
              });
}

const std::byte* PackedWeights::panels(const TensorView& weights, const Packing& packing,
                                       std::byte* scratch, ThreadPool& pool) const {
  if (constant_) return constant_.get();
  packAll(weights, packing, scratch, pool);
  return scratch;
}

}  // namespace q8c::kernels
