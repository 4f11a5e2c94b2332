#include "runtime/kernels/products/packing.h"

#include <cstring>
#include <numeric>

#include "runtime/kernels/products/weight_store.h"
#include "runtime/platform/serial_pool.h"
#include "support/memory.h"

namespace q8c::kernels {
namespace {

/// Packs the elements of one run from `first` on, one by one.
template <class From, class To>
void packElements(const From* __restrict from, int64_t first, int64_t length, int64_t columns,
                  const Packing::Strides& strides, To zeroPoint, To* __restrict to) {
  constexpr int64_t kPerWord = kWordBytes / sizeof(To);
  for (int64_t k = first; k < length; ++k) {
    To* line = to + k / kPerWord * kPanelColumns * kPerWord + k % kPerWord;
    for (int64_t column = 0; column < columns; ++column)
      line[column * kPerWord] =
          static_cast<To>(from[column * strides.column + k * strides.depth] - zeroPoint);
  }
}

/// The whole words of a whole panel, from columns that are dense along the depth.
template <class From, class To>
void packColumns(const From* from, int64_t stride, int64_t words, int64_t zeroPoint,
                 const Loops& loops, std::byte* lines) {
  if constexpr (std::is_same_v<From, To>) {
    loops.transposeWords(reinterpret_cast<const std::byte*>(from), stride * int64_t{sizeof(To)},
                         words, lines);
  } else {
    constexpr int64_t kWords = 128;
    To wide[kPanelColumns][2 * kWords];
    for (int64_t word = 0; word < words; word += kWords) {
      const int64_t count = std::min(kWords, words - word);
      for (int64_t column = 0; column < kPanelColumns; ++column) {
        loops.stage(DType::Int16)(from + column * stride + 2 * word, 2 * count,
                                  static_cast<int32_t>(zeroPoint), wide[column]);
      }
      loops.transposeWords(reinterpret_cast<const std::byte*>(wide), sizeof(wide[0]), count,
                           lines + word * kPanelLineBytes);
    }
  }
}

/// The whole words of whole panels, from rows that are dense along the columns.
template <class From>
void packRows(const From* from, int64_t stride, int64_t words, int64_t panels,
              const Packing& packing, int64_t zeroPoint, const Loops& loops, std::byte* lines) {
  const int64_t panelBytes = packing.panelBytes();
  if constexpr (std::is_integral_v<From>) {
    loops.packRows(packing.packedType)(
        {from, stride, words, panels, static_cast<int32_t>(zeroPoint), lines, panelBytes});
  } else {
    for (int64_t word = 0; word < words; ++word) {
      for (int64_t panel = 0; panel < panels; ++panel) {
        std::memcpy(lines + panel * panelBytes + word * kPanelLineBytes,
                    from + word * stride + panel * kPanelColumns, kPanelLineBytes);
      }
    }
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
                  int64_t first, int64_t count, const Loops& loops, std::byte* to) {
  constexpr int64_t kPerWord = kWordBytes / sizeof(To);
  const Packing::Strides strides = stridesOf(packing);
  const int64_t panelBytes = packing.panelBytes();
  const int64_t firstColumn = first % packing.panelsPerMatrix() * kPanelColumns;
  const From* matrix = static_cast<const From*>(weights.data) + firstColumn * strides.column +
                       first / packing.panelsPerMatrix() * strides.matrix;
  const int64_t columns = packing.columns - firstColumn;
  const int64_t wholePanels = std::min(count, columns / kPanelColumns);
  constexpr bool kHasLoops = std::is_integral_v<From> == std::is_integral_v<To>;
  const bool isDense = strides.depth == 1 || strides.column == 1;
  const int64_t words = kHasLoops && isDense ? packing.runLength / kPerWord : 0;
  for (int64_t run = 0; run < packing.runs; ++run) {
    const From* from = matrix + run * packing.runLength * strides.depth;
    std::byte* lines = to + packing.headerBytes() + run * packing.runWords() * kPanelLineBytes;
    if (strides.column == 1)
      packRows(from, strides.depth, words, wholePanels, packing, zeroPoint, loops, lines);
    for (int64_t panel = 0; panel < count; ++panel) {
      const From* own = from + panel * kPanelColumns * strides.column;
      std::byte* ownLines = lines + panel * panelBytes;
      const int64_t done = panel < wholePanels ? words : 0;
      if (strides.column != 1)
        packColumns<From, To>(own, strides.column, done, zeroPoint, loops, ownLines);
      std::memset(ownLines + done * kPanelLineBytes, 0,
                  (packing.runWords() - done) * kPanelLineBytes);
      packElements(own, done * kPerWord, packing.runLength,
                   std::min(kPanelColumns, columns - panel * kPanelColumns), strides,
                   static_cast<To>(zeroPoint), reinterpret_cast<To*>(ownLines));
    }
  }
}

/// For a panel whose runs are whole lanes of 8.
int weightsPerLaneOf(const Packing& packing, const std::byte* panel) {
  constexpr int16_t kBudget = 128;
  constexpr int64_t kLanes = kPanelLineBytes / 2;
  const auto* line = reinterpret_cast<const int8_t*>(panel + packing.headerBytes());
  int16_t ofTwo = 0;
  int16_t ofFour = 0;
  int16_t ofEight = 0;
  for (int64_t word = 0; word < packing.runs * packing.runWords(); word += 4) {
    // The positive weights of each word's lanes, and then the negative ones.
    int16_t sums[4][2 * kLanes];
    for (auto& ofWord : sums) {
      for (int64_t i = 0; i < kLanes; ++i) {
        const int8_t* w = line + 2 * i;
        ofWord[i] = static_cast<int16_t>(std::max<int16_t>(w[0], 0) + std::max<int16_t>(w[1], 0));
        ofWord[kLanes + i] = static_cast<int16_t>(ofWord[i] - w[0] - w[1]);
      }
      line += kPanelLineBytes;
    }
    for (int64_t i = 0; i < 2 * kLanes; ++i) {
      const auto early = static_cast<int16_t>(sums[0][i] + sums[1][i]);
      const auto late = static_cast<int16_t>(sums[2][i] + sums[3][i]);
      ofTwo = std::max(
          ofTwo, std::max(std::max(sums[0][i], sums[1][i]), std::max(sums[2][i], sums[3][i])));
      ofFour = std::max(ofFour, std::max(early, late));
      ofEight = std::max(ofEight, static_cast<int16_t>(early + late));
    }
  }
  return ofEight <= kBudget ? 8 : ofFour <= kBudget ? 4 : ofTwo <= kBudget ? 2 : 0;
}

/// The most that the magnitudes of a column's weights add up to.
int64_t largestColumnSum(const Packing& packing, const TensorView& weights, int64_t zeroPoint) {
  const Packing::Strides strides = stridesOf(packing);
  int64_t largest = 0;
  for (int64_t index = 0; index < packing.matrices * packing.columns; ++index) {
    const int8_t* column = weights.values<int8_t>().data() +
                           index / packing.columns * strides.matrix +
                           index % packing.columns * strides.column;
    int64_t sum = 0;
    for (int64_t k = 0; k < packing.depth(); ++k)
      sum += std::abs(column[k * strides.depth] - static_cast<int32_t>(zeroPoint));
    largest = std::max(largest, sum);
  }
  return largest;
}

}  // namespace

int weightsPerLaneOf(Packing packing, const TensorView& weights, const Loops& loops) {
  if (loops.products.bytesInLanesOf2 == nullptr || weights.elements() == 0) return 0;
  packing.packedType = DType::Int8;
  packing.wordStep = 4;
  const std::shared_ptr<std::byte> trial = allocateAligned(packing.panelBytes());
  const int64_t count = packing.matrices * packing.panelsPerMatrix();
  int most = 8;
  for (int64_t panel = 0; panel < count && most > 0; ++panel) {
    packing.packPanels(weights, 0, panel, 1, loops, trial.get());
    most = std::min(most, weightsPerLaneOf(packing, trial.get()));
  }
  return most;
}

void Packing::packPanels(const TensorView& weights, int64_t zeroPoint, int64_t first, int64_t count,
                         const Loops& loops, std::byte* to) const {
  if (depth() == 0) return;
  const auto pack = isFloat(weights.dtype) ? packPanelsAs<float, float>
                    : isFloat(packedType)  ? packPanelsAs<int8_t, float>
                    : headerBytes() > 0    ? packPanelsAs<int8_t, int8_t>
                                           : packPanelsAs<int8_t, int16_t>;
  pack(*this, weights, zeroPoint, first, count, loops, to);
}

void Packing::quantizePanel(const float* matrix, int64_t stride, const DynamicRoundOp& rounding,
                            const Loops& loops, int64_t panel, std::byte* to, float* scales,
                            std::byte* scratch) const {
  std::fill_n(scales, kPanelColumns, 0.0F);
  if (depth() == 0) return;
  const int64_t firstColumn = panel * kPanelColumns;
  FloatColumns x{matrix + firstColumn, depth(), stride,
                 std::min(kPanelColumns, columns - firstColumn)};
  if (x.columns < kPanelColumns) std::memset(to, 0, panelBytes());
  if (transposed) {
    // Side by side, the columns find their scales together.
    const Packing floats{DType::Float32, 1, columns, 1, depth(), true, Strides{0, stride, 1}};
    floats.packPanels({DType::Float32, {}, matrix}, 0, panel, 1, loops, scratch);
    x.first = reinterpret_cast<const float*>(scratch);
    x.stride = kPanelColumns;
  }
  loops.quantizeColumns(packedType)(x, rounding, to + headerBytes(), scales);
}

void Packing::completePanels(const Multiplier& multiplier, const Products& products,
                             std::byte* panels, int64_t count) const {
  if (headerBytes() == 0) return;
  const int64_t bytes = panelBytes();
  for (int64_t panel = 0; panel < count; ++panel) {
    std::memset(panels + panel * bytes, 0, headerBytes());
    if (products.arrangeBytes != nullptr)
      products.arrangeBytes(panels + panel * bytes, runs, runWords());
  }
  if (products.arrangeBytes != nullptr) return;
  // The sums are the product with a row of ones.
  static constexpr int64_t kOneWords = 64;
  static constexpr auto kOnes = [] {
    std::array<std::byte, kOneWords * kWordBytes> ones{};
    ones.fill(std::byte{1});
    return ones;
  }();
  const std::byte* row = kOnes.data();
  const int64_t words = runs * runWords();
  const int64_t step = std::gcd(words, kOneWords);
  for (int64_t panel = 0; panel < count; panel += products.panelsAtOnce) {
    multiplier.loop({.rows = &row,
                     .rowCount = 1,
                     .runs = {.words = step, .innerCount = words / step},
                     .panel = panels + panel * bytes + headerBytes(),
                     .columns = std::min(products.panelsAtOnce, count - panel) * kPanelColumns,
                     .sums = panels + panel * bytes,
                     .sumRowBytes = kPanelLineBytes,
                     .panelBytes = bytes,
                     .sumPanelBytes = bytes});
  }
}

PackedWeights::PackedWeights(const TensorView* constant, Packing packing, int64_t zeroPoint,
                             const LevelBounds& bounds, const Request& request)
    : zeroPoint_(zeroPoint),
      loops_(request.loops),
      multiplier_{DType::Float32, request.loops.products.floats} {
  const Products& products = request.loops.products;
  const bool mayBeBytes = !isFloat(packing.packedType) && zeroPoint == 0 && bounds.allowBytes();
  if (!isFloat(packing.packedType))
    multiplier_ = {DType::Int16, products.int16s, {}, bounds.exactWords()};
  if (mayBeBytes && products.bytes != nullptr) multiplier_ = {DType::Int8, products.bytes};
  if (constant == nullptr) return;

  const Packing::Strides strides = stridesOf(packing);
  WeightStore::Packed& shared = request.store.packed(
      constant->data, {reinterpret_cast<intptr_t>(&products), static_cast<int64_t>(constant->dtype),
                       static_cast<int64_t>(multiplier_.operands), mayBeBytes, zeroPoint,
                       packing.matrices, packing.columns, packing.runs, packing.runLength,
                       strides.matrix, strides.column, strides.depth});
  if (!shared.bytes && mayBeBytes)
    shared.weightsPerLane = weightsPerLaneOf(packing, *constant, loops_);
  if (shared.weightsPerLane > 0) chooseLanes(packing, shared.weightsPerLane);
  packing = packing.suiting(multiplier_);
  const int64_t words = packing.runs * packing.runWords();
  if (bounds.row > UINT8_MAX && words > multiplier_.exactWords &&
      largestColumnSum(packing, *constant, zeroPoint) <= INT32_MAX / bounds.row)
    multiplier_.exactWords = words;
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

/// A step of n words takes 2n + 1 instructions, and a short run may not fill it.
void PackedWeights::chooseLanes(const Packing& packing, int most) {
  int64_t fewest = INT64_MAX;
  for (int weights = 2; weights <= most; weights *= 2) {
    const int64_t instructions = divideUp(packing.runLength, int64_t{2} * weights) * (weights + 1);
    if (instructions >= fewest) continue;
    fewest = instructions;
    multiplier_ = {.operands = DType::Int8,
                   .loop = loops_.products.bytesInLanesOf(weights),
                   .wordStep = weights / 2};
  }
}

void PackedWeights::packNarrow(const TensorView& weights, const Packing& packing) {
  const std::shared_ptr<std::byte> panelBytes = allocateAligned(packing.panelBytes());
  const std::span wide(reinterpret_cast<int16_t*>(panelBytes.get()),
                       packing.panelBytes() / sizeof(int16_t));
  auto* narrow = reinterpret_cast<int8_t*>(constant_.get());
  for (int64_t panel = 0; panel < packing.matrices * packing.panelsPerMatrix(); ++panel) {
    packing.packPanels(weights, zeroPoint_, panel, 1, loops_, panelBytes.get());
    narrow =
        std::transform(wide.begin(), wide.end(), narrow, [zeroPoint = zeroPoint_](int16_t weight) {
          return static_cast<int8_t>(weight + zeroPoint);
        });
  }
}

void PackedWeights::pack(const TensorView& weights, const Packing& packing, int64_t first,
                         int64_t count, std::byte* to) const {
  packing.packPanels(weights, zeroPoint_, first, count, loops_, to);
  packing.completePanels(multiplier_, loops_.products, to, count);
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
