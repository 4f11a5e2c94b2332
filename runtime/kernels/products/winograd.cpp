#include <cstdlib>

#include "runtime/kernels/products/conv.h"
#include "runtime/kernels/products/epilogue.h"
#include "runtime/kernels/products/packing.h"
#include "runtime/kernels/products/weight_store.h"
#include "support/memory.h"

// Winograd's F(m x m, 3 x 3) in integers. Sums wrap on the way, and the bounds below prove that
// the result is still the exact sum. docs/kernels.md derives them.
namespace q8c::kernels {
namespace {

constexpr int64_t kMaxOutputs = 4;
constexpr int64_t kTaps = 9;

struct Variant {
  /// m: a tile gives m x m pixels.
  int64_t outputs;
  /// The transform of the weights along one axis, scaled to integers.
  int16_t weightRows[kMaxOutputs + 2][3];
  /// The most by which both axes enlarge a weight.
  int64_t weightGain;
  /// The scaled result determines a sum below this.
  int64_t sumLimit;
  WinogradLoops Loops::*loops;

  [[nodiscard]] int64_t side() const { return outputs + 2; }
  [[nodiscard]] int64_t points() const { return side() * side(); }
};

constexpr Variant kF2{
    2, {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}}, 9, 1 << 29, &Loops::winograd2};
constexpr Variant kF4{4,
                      {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}},
                      144,
                      1 << 25,
                      &Loops::winograd4};

/// What the weights allow, whatever the image holds.
struct Bounds {
  int64_t weight = 0;
  int64_t sum = 0;

  [[nodiscard]] bool admit(const Variant& variant) const {
    return weight * variant.weightGain <= INT16_MAX && sum < variant.sumLimit;
  }
};

Bounds sumBoundsOf(const Tensor& weights, int64_t aZeroPoint, int64_t bZeroPoint) {
  const int64_t above = INT8_MAX - aZeroPoint;
  const int64_t below = aZeroPoint - INT8_MIN;
  const int64_t depth = weights.dims.product(1, 4);
  const auto zeroPoint = static_cast<int16_t>(bZeroPoint);
  int16_t largest = 0;
  int64_t sum = 0;
  for (int64_t channel = 0; channel < weights.dims[0]; ++channel) {
    int64_t net = 0;
    int64_t gross = 0;
    for (const int8_t level : weights.values<int8_t>().subspan(channel * depth, depth)) {
      const auto size = static_cast<int16_t>(std::abs(level - zeroPoint));
      net += level - zeroPoint;
      gross += size;
      largest = std::max(largest, size);
    }
    const int64_t positive = (gross + net) / 2;
    const int64_t negative = gross - positive;
    sum = std::max({sum, positive * above + negative * below, positive * below + negative * above});
  }
  return {largest, sum};
}

Packing tapsOf(const Tensor& weights) {
  return {DType::Int16, 1, weights.dims[0], kTaps, weights.dims[3], true};
}

/// Packs the weights as [group of panels][point][panel][word of depth][column], the order in which
/// a run reads them.
void transformWeights(const Variant& variant, const Tensor& weights, int64_t zeroPoint,
                      int64_t groupPanels, const Loops& loops, std::byte* packed) {
  const Packing taps = tapsOf(weights);
  const int64_t length = taps.panelBytes() / kTaps / widthOf(DType::Int16);
  const std::shared_ptr<std::byte> panel = allocateAligned(taps.panelBytes());
  std::vector<int16_t> row(3 * length);
  const auto mix = [](const int16_t(&factors)[3], const int16_t* from, int64_t count, int16_t* to) {
    const auto [a, b, c] = factors;
    for (int64_t i = 0; i < count; ++i) {
      to[i] = static_cast<int16_t>(a * from[i] + b * from[count + i] + c * from[2 * count + i]);
    }
  };
  for (int64_t index = 0; index < taps.panelsPerMatrix(); ++index) {
    const int64_t first = index / groupPanels * groupPanels;
    const int64_t panels = std::min(groupPanels, taps.panelsPerMatrix() - first);
    auto* point =
        reinterpret_cast<int16_t*>(packed) + (first * variant.points() + index - first) * length;
    taps.packPanels(weights, zeroPoint, index, 1, loops, panel.get());
    for (int64_t y = 0; y < variant.side(); ++y) {
      mix(variant.weightRows[y], reinterpret_cast<const int16_t*>(panel.get()), 3 * length,
          row.data());
      for (int64_t x = 0; x < variant.side(); ++x, point += panels * length) {
        mix(variant.weightRows[x], row.data(), length, point);
      }
    }
  }
}

/// Tiles are the rows of one product for each point.
class WinogradKernel final : public ProductKernel {
 public:
  WinogradKernel(const Variant& variant, const Q8<ConvOp>& op, const Request& request)
      : ProductKernel(op.params),
        variant_(variant),
        transforms_(request.loops.*variant.loops),
        sliding_(op.op.sliding),
        tactic_(request.tactic),
        groupPanels_(tactic_.panelsUpTo(request.loops.products.panelsAtOnce)),
        weightBytes_(tapsOf(*request.operands[1].constant).bytes() / kTaps * variant.points()),
        epilogue_(op.params, request.operands[1].type.shape[0], request) {
    const Tensor& weights = *request.operands[1].constant;
    WeightStore::Packed& shared = request.store.packed(
        weights.data,
        {variant.outputs, op.params.bZeroPoint, groupPanels_, weights.dims[0], weights.dims[3]});
    if (!shared.bytes) {
      shared.bytes = request.store.allocate(weightBytes_);
      transformWeights(variant, weights, op.params.bZeroPoint, groupPanels_, request.loops,
                       shared.bytes.get());
    }
    weights_ = shared.bytes;
  }

  [[nodiscard]] KernelTraits traits() const override {
    return {.weightBytes = weightBytes_,
            .rowStep = variant_.outputs,
            .copyWidth = widthOf(DType::Int16),
            .holdsWeights = true};
  }

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const override {
    return plan(inputs, resultDims, threads).scratch.bytes();
  }

  void multiply(const KernelCall& call, Quantization a) const override {
    const Plan p = plan(call.inputs, call.resultDims, threadsOf(call.pool));
    const ResultWriter writer = epilogue_.writerFor(call, a.scale, call.scratch + p.terms);
    const std::byte* images =
        p.images.stage(call, writer.loops, a.zeroPoint, call.scratch + p.pixels);
    forEachBlock(call.pool, p.shape, [&](const Block& block, int thread) {
      std::byte* points = p.points.of(thread, call.scratch);
      std::byte* sums = p.sums.of(thread, call.scratch);
      transformInputs(p, block, images, points);
      for (int64_t column = block.firstColumn; column < block.endColumn; column += groupColumns()) {
        multiplyPoints(p, block, column, points, writer.loops, sums);
        writeOutputs(p, block, column, sums, call.resultDims, writer);
      }
    });
  }

 private:
  struct Plan {
    int64_t tilesDown;
    int64_t tilesAcross;
    int64_t channels;
    PaddedImages images;
    ProductShape shape{};
    /// Transformed inputs lie as [point][tile][channel], and sums as [point][tile][column].
    int64_t tileBytes = 0;
    int64_t pointBytes = 0;
    int64_t sumPointBytes = 0;
    ScratchLayout scratch{};
    int64_t terms = 0;
    int64_t pixels = 0;
    ScratchLayout::PerThread points{};
    ScratchLayout::PerThread sums{};
  };

  [[nodiscard]] Plan plan(std::span<const TensorView> inputs, const Dims& resultDims,
                          int threads) const {
    const int64_t m = variant_.outputs;
    const int64_t down = divideUp(resultDims[1], m);
    const int64_t across = divideUp(resultDims[2], m);
    Plan p{down,
           across,
           inputs[0].dims[3],
           {inputs[0], DType::Int16, sliding_, down * m + 2, across * m + 2}};
    p.tileBytes = roundUp(p.channels, kPointChannels) * widthOf(DType::Int16);
    p.shape = {
        1,
        resultDims[0] * down * across,
        resultDims[3],
        variant_.points() * p.channels,
        tactic_.blockRowsOr(blockTilesFor(variant_.points() * (p.tileBytes + sumTileBytes()))),
        groupColumns(),
        tactic_.split};
    const int64_t tiles = std::min(p.shape.rows, p.shape.blockRows);
    // The extra cache line keeps the points out of one another's cache sets.
    p.pointBytes = tiles * p.tileBytes + kPanelLineBytes;
    p.sumPointBytes = tiles * sumTileBytes() + kPanelLineBytes;
    p.terms = p.scratch.add(epilogue_.scratchBytes(resultDims));
    p.pixels = p.scratch.add(p.images.scratchBytes());
    p.points = p.scratch.addPerThread(variant_.points() * p.pointBytes, threads);
    p.sums = p.scratch.addPerThread(variant_.points() * p.sumPointBytes, threads);
    return p;
  }

  [[nodiscard]] int64_t groupColumns() const { return groupPanels_ * kPanelColumns; }
  [[nodiscard]] int64_t sumTileBytes() const { return groupPanels_ * kPanelLineBytes; }

  /// Weights that stay in the cache serve small blocks. Others should be read as rarely as can be.
  [[nodiscard]] int64_t blockTilesFor(int64_t bytesPerTile) const {
    constexpr int64_t kFewTiles = 24;
    if (weightBytes_ <= secondCacheBytes() / 2) return kFewTiles;
    return std::clamp(secondCacheBytes() / bytesPerTile / kBlockRowStep * kBlockRowStep, kFewTiles,
                      kMaxBlockRows);
  }

  void transformInputs(const Plan& p, const Block& block, const std::byte* images,
                       std::byte* points) const {
    const int64_t m = variant_.outputs;
    for (int64_t i = 0; i < block.rows; ++i) {
      const int64_t line = (block.firstRow + i) / p.tilesAcross;
      const int64_t x = (block.firstRow + i) % p.tilesAcross * m;
      const int64_t first = p.images.offsetOf(line / p.tilesDown, line % p.tilesDown * m, x);
      transforms_.input(reinterpret_cast<const int16_t*>(images + first),
                        p.images.width * p.channels, p.channels,
                        reinterpret_cast<int16_t*>(points + i * p.tileBytes),
                        p.pointBytes / widthOf(DType::Int16));
    }
  }

  void multiplyPoints(const Plan& p, const Block& block, int64_t column, const std::byte* points,
                      const Loops& loops, std::byte* sums) const {
    const int64_t words = divideUp(p.channels, 2);
    const std::byte* rows[kMaxBlockRows];
    PanelProduct product{.rows = rows,
                         .rowCount = block.rows,
                         .runs = {.words = words},
                         .panel = weights_.get() + column * variant_.points() * words * kWordBytes,
                         .columns = std::min(groupColumns(), block.endColumn - column),
                         .sums = sums,
                         .sumRowBytes = sumTileBytes(),
                         .panelBytes = words * kPanelLineBytes,
                         .sumPanelBytes = kPanelLineBytes};
    const int64_t panels = divideUp(product.columns, kPanelColumns);
    product.fetchStep = fetchStepFor(panels, block.rows);
    for (int64_t point = 0; point < variant_.points(); ++point) {
      for (int64_t i = 0; i < block.rows; ++i) {
        rows[i] = points + i * p.tileBytes + point * p.pointBytes;
      }
      const std::byte* next = product.panel + panels * product.panelBytes;
      product.fetch = reinterpret_cast<uintptr_t>(next);
      loops.products.int16s(product);
      product.panel = next;
      product.sums += p.sumPointBytes;
    }
  }

  /// Gathers tiles that lie side by side, so that the epilogue gets rows of useful length.
  void writeOutputs(const Plan& p, const Block& block, int64_t column, const std::byte* sums,
                    const Dims& dims, const ResultWriter& writer) const {
    constexpr int64_t kStripPixels = 16;
    constexpr int64_t kStripStride = kStripPixels * kPanelColumns;
    constexpr int64_t kPanelSums = kMaxOutputs * kStripStride;
    alignas(kAlignment) int32_t strip[kMaxPanelsAtOnce * kPanelSums];
    const int64_t columns = std::min(groupColumns(), block.endColumn - column);
    const int64_t m = variant_.outputs;
    for (int64_t done = 0; done < block.rows;) {
      const int64_t line = (block.firstRow + done) / p.tilesAcross;
      const int64_t across = (block.firstRow + done) % p.tilesAcross;
      const int64_t tiles = std::min({block.rows - done, p.tilesAcross - across, kStripPixels / m});
      for (int64_t i = 0; i < tiles; ++i, ++done) {
        for (int64_t panel = 0; panel * kPanelColumns < columns; ++panel) {
          transforms_.output(reinterpret_cast<const int32_t*>(sums + done * sumTileBytes() +
                                                              panel * kPanelLineBytes),
                             p.sumPointBytes / kWordBytes,
                             strip + panel * kPanelSums + i * m * kPanelColumns, kStripStride);
        }
      }
      const int64_t top = line % p.tilesDown * m;
      const int64_t first = (line / p.tilesDown * dims[1] + top) * dims[2] + across * m;
      for (int64_t y = 0; y < std::min(m, dims[1] - top); ++y) {
        writer.write(DType::Int32, strip + y * kStripStride, first + y * dims[2],
                     std::min(tiles * m, dims[2] - across * m), column, columns,
                     kPanelSums * kWordBytes);
      }
    }
  }

  const Variant& variant_;
  WinogradLoops transforms_;
  Sliding sliding_;
  Tactic tactic_;
  int64_t groupPanels_;
  int64_t weightBytes_;
  std::shared_ptr<std::byte> weights_;
  Epilogue epilogue_;
};

/// Estimates the time for one pair of channels, in multiplications.
int64_t cost(int64_t rows, int64_t weights) {
  // Reading a weight from memory takes about as long as multiplying it by this many rows.
  constexpr int64_t kRowsPerRead = 4;
  return (rows + kRowsPerRead) * weights;
}

/// The variants that should beat the direct convolution, the fastest first.
std::vector<const Variant*> promisingVariants(const Q8<ConvOp>& op, const Request& request) {
  const Algorithm wanted = request.tactic.algorithm;
  if (wanted == Algorithm::Direct) return {};
  if (wanted == Algorithm::Winograd2) return {&kF2};
  if (wanted == Algorithm::Winograd4) return {&kF4};

  // Beside an instruction that multiplies any bytes, the transforms cost half as much again as the
  // products.
  constexpr int64_t kMinChannelsBesideBytes = 64;
  const Products& products = request.loops.products;
  const bool hasBytes = products.bytes != nullptr && op.params.bZeroPoint == 0;
  if (hasBytes && request.operands[1].constant->dims[3] < kMinChannelsBesideBytes) return {};

  const Dims image = request.operands[0].type.exampleDims();
  const Ints& padding = op.op.sliding.padding;
  const auto tiles = [&](int64_t m) {
    return image[0] * divideUp(image[1] + padding[0] + padding[2] - 2, m) *
           divideUp(image[2] + padding[1] + padding[3] - 2, m);
  };
  std::vector<const Variant*> variants;
  int64_t leastCost = cost(tiles(1), kTaps) / (hasBytes ? products.byteSpeedup * 3 / 2 : 1);
  // On a small image, F(4 x 4) waits for its weights, of which bytes in lanes read a quarter.
  const Tensor& weights = *request.operands[1].constant;
  const Packing direct{DType::Int8, 1, weights.dims[0], 3, 3 * weights.dims[3], true};
  if (tiles(1) <= kMostPixelsForLanes && op.params.bZeroPoint == 0 &&
      weightsPerLaneOf(direct, weights, request.loops) >= 4)
    return {};
  for (const Variant* variant : {&kF2, &kF4}) {
    const int64_t estimate = cost(tiles(variant->outputs), variant->points());
    if (estimate >= leastCost) continue;
    variants.insert(variants.begin(), variant);
    leastCost = estimate;
  }
  return variants;
}

}  // namespace

ProductPtr makeWinogradConv(const Q8<ConvOp>& op, const Request& request) {
  const Tensor* weights = request.operands[1].constant;
  if (!request.allowsWinograd || request.dtype(0) != DType::Int8 || !suitsWinograd(op.op, weights))
    return nullptr;
  const std::vector<const Variant*> variants = promisingVariants(op, request);
  if (variants.empty()) return nullptr;
  // No zero point allows larger sums than one at an end of int8.
  const int64_t aZeroPoint = request.isDynamic ? INT8_MIN : op.params.aZeroPoint;
  const Bounds bounds = sumBoundsOf(*weights, aZeroPoint, op.params.bZeroPoint);
  for (const Variant* variant : variants) {
    if (bounds.admit(*variant)) return std::make_unique<WinogradKernel>(*variant, op, request);
  }
  return nullptr;
}

}  // namespace q8c::kernels
