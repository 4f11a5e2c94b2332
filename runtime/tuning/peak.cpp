#include "runtime/tuning/peak.h"

#include "runtime/tuning/tactics.h"

namespace q8c::tuning {
namespace {

using kernels::kMaxPanelsAtOnce;
using kernels::kPanelLineBytes;

double bestRateOf(const kernels::Multiplier& multiplier, const kernels::Loops& loops) {
  constexpr int kTrials = 20;
  constexpr int64_t kMultiplications = 10'000'000;
  double best = 0;
  for (int trial = 0; multiplier.loop != nullptr && trial < kTrials; ++trial) {
    int64_t done = 0;
    const double seconds =
        secondsOf([&] { done = runInnerLoop(multiplier, loops, kMultiplications); });
    best = std::max(best, static_cast<double>(done) / seconds / 1e9);
  }
  return best;
}

}  // namespace

int64_t runInnerLoop(const kernels::Multiplier& multiplier, const kernels::Loops& loops,
                     int64_t wanted) {
  // The panels and the rows overlap, so that a long depth still fits the cache.
  constexpr int64_t kWords = 384;
  constexpr int64_t kRows = 12;
  alignas(kAlignment) static constexpr std::byte
      kZeros[(kWords + kMaxPanelsAtOnce + 1) * kPanelLineBytes]{};
  alignas(kAlignment) std::byte sums[kMaxPanelsAtOnce * kRows * kPanelLineBytes];
  std::array<const std::byte*, kRows> rows{};
  rows.fill(kZeros);
  const kernels::PanelProduct product{
      .rows = rows.data(),
      .rowCount = kRows,
      .runs = {.words = kWords},
      .panel = kZeros + kPanelLineBytes,
      .columns = loops.products.panelsAtOnce * kernels::kPanelColumns,
      .sums = sums,
      .sumRowBytes = kPanelLineBytes,
      .panelBytes = kPanelLineBytes,
      .sumPanelBytes = kRows * kPanelLineBytes,
      .fetch = reinterpret_cast<uintptr_t>(kZeros)};
  const int64_t each = kRows * product.columns * kWords * kernels::kWordBytes /
                       kernels::widthOf(multiplier.operands);
  for (int64_t call = 0; call < wanted / each; ++call) multiplier.loop(product);
  return wanted / each * each;
}

PeakRates measurePeakRates(Isa isa) {
  const kernels::Loops& loops = kernels::loopsFor(isa);
  const kernels::Products& products = loops.products;
  return {bestRateOf({DType::Float32, products.floats}, loops),
          std::max({bestRateOf({DType::Int16, products.int16s}, loops),
                    bestRateOf({DType::Int8, products.bytes}, loops),
                    bestRateOf({DType::Int8, products.bytesInLanesOf8}, loops)})};
}

}  // namespace q8c::tuning
