#include "quantizer/calibration/histogram.h"

#include <bit>
#include <cmath>
#include <numeric>

namespace q8c {
namespace {

/// Leaves a float's exponent and six bits of its fraction.
constexpr int kDroppedBits = 17;
constexpr int32_t kPlaces = 0x7F800000 >> kDroppedBits;
constexpr size_t kBins = size_t{2} * Histogram::kBinsPerSign;
constexpr int kIndexBits = 12;
constexpr int64_t kMostValues = int64_t{1} << (64 - kIndexBits);

int32_t placeOf(float x) {
  return static_cast<int32_t>((std::bit_cast<uint32_t>(x) & INT32_MAX) >> kDroppedBits);
}
float startOf(int32_t place) {
  return std::min(std::bit_cast<float>(place << kDroppedBits), std::numeric_limits<float>::max());
}

}  // namespace

void Histogram::addTo(Counts& counts, int32_t lowest) const {
  for (const uint64_t entry : counts_) {
    const auto index = static_cast<int32_t>(entry % (1U << kIndexBits));
    int64_t& count = counts[size_t{2} * std::max(index / 2 + lowest_ - lowest, 0) + index % 2];
    count = std::min(count + static_cast<int64_t>(entry >> kIndexBits), kMostValues - 1);
  }
}

void Histogram::assign(const Counts& counts, int32_t lowest) {
  lowest_ = lowest;
  counts_.clear();
  for (size_t index = 0; index < kBins; ++index) {
    if (counts[index] > 0)
      counts_.push_back(static_cast<uint64_t>(counts[index]) << kIndexBits | index);
  }
}

void Histogram::observe(std::span<const float> values, float peak) {
  if (values.empty()) return;
  const int32_t lowest = std::max(lowest_, placeOf(peak) + 1 - kBinsPerSign);
  Counts counts{};
  // Half of a ReLU's values share a bin. Separate tallies keep those increments from queueing.
  constexpr size_t kTallies = 4;
  constexpr size_t kChunk = 512;
  constexpr size_t kMostPerTally = size_t{1} << 30;
  for (; !values.empty(); values = values.subspan(std::min(values.size(), kMostPerTally))) {
    const std::span<const float> part = values.first(std::min(values.size(), kMostPerTally));
    std::array<uint32_t, kBins * kTallies> tallies{};
    for (size_t first = 0; first < part.size(); first += kChunk) {
      const size_t count = std::min(kChunk, part.size() - first);
      std::array<uint32_t, kChunk> slots;
      for (uint32_t i = 0; i < count; ++i) {
        const float x = part[first + i];
        const auto bin = static_cast<uint32_t>(std::max(placeOf(x) - lowest, 0));
        slots[i] = (2 * bin + (std::bit_cast<uint32_t>(x) >> 31)) * uint32_t{kTallies} +
                   i % uint32_t{kTallies};
      }
      for (size_t i = 0; i < count; ++i) ++tallies[slots[i]];
    }
    for (size_t i = 0; i < tallies.size(); ++i) counts[i / kTallies] += tallies[i];
  }
  addTo(counts, lowest);
  assign(counts, lowest);
}

void Histogram::include(const Histogram& other) {
  if (other.isEmpty()) return;
  const int32_t lowest = std::max(lowest_, other.lowest_);
  Counts counts{};
  addTo(counts, lowest);
  other.addTo(counts, lowest);
  assign(counts, lowest);
}

double Histogram::count() const {
  double total = 0;
  for (const uint64_t entry : counts_) total += static_cast<double>(entry >> kIndexBits);
  return total;
}

std::vector<Histogram::Bin> Histogram::bins() const {
  std::vector<Bin> bins;
  Counts counts{};
  addTo(counts, lowest_);
  const double total = count();
  for (int32_t i = 1 - kBinsPerSign; i < kBinsPerSign && total > 0; ++i) {
    const size_t bin = std::abs(i);
    const int64_t count = i == 0 ? counts[0] + counts[1] : counts[2 * bin + (i < 0 ? 1 : 0)];
    if (count == 0) continue;
    const float sign = i == 0 ? 0.0F : i < 0 ? -1.0F : 1.0F;
    const float inner = sign * startOf(lowest_ + std::abs(i));
    const float edge = sign * startOf(lowest_ + std::abs(i) + 1);
    bins.push_back({edge, std::midpoint(inner, edge), static_cast<double>(count) / total});
  }
  return bins;
}

double Histogram::meanSquare() const {
  double sum = 0;
  for (const Bin& bin : bins()) sum += bin.share * bin.centre * bin.centre;
  return sum;
}

double Histogram::nonzeroShare() const {
  double share = 0;
  for (const Bin& bin : bins()) share += bin.centre == 0 ? 0 : bin.share;
  return share;
}

double Histogram::errorOf(const std::vector<Bin>& bins, const QuantizeOp& quantize) {
  const double step = quantize.scale;
  const double low = step * static_cast<double>(quantize.min - quantize.zeroPoint);
  const double high = step * static_cast<double>(quantize.max - quantize.zeroPoint);
  double error = 0;
  for (const Bin& bin : bins) {
    const double x = bin.centre;
    const double clipped = std::max({low - x, x - high, 0.0});
    const double rounded = 2 * std::abs(x) < step ? x * x : step * step / 12;
    error += bin.share * std::max(clipped * clipped, rounded);
  }
  return error;
}

double Histogram::errorOf(const QuantizeOp& quantize) const { return errorOf(bins(), quantize); }

ValueRange Histogram::bestRange(ValueRange extremes, const QuantSpec& spec) const {
  constexpr int kCandidates = 48;
  constexpr float kShrinkage = 0.95F;
  const std::vector<Bin> all = bins();
  ValueRange best = extremes;
  double least = errorOf(all, chooseQuantization(best, spec));
  // The longer tail goes first, since the other's best end depends on the step.
  const bool highFirst = extremes.max >= -extremes.min;
  for (const bool movesHigh : {highFirst, !highFirst, highFirst}) {
    ValueRange trial = best;
    float end = movesHigh ? extremes.max : extremes.min;
    for (int i = 0; i < kCandidates; ++i, end *= kShrinkage) {
      (movesHigh ? trial.max : trial.min) = end;
      if (spec.symmetric) trial = {-std::abs(end), std::abs(end)};
      const double error = errorOf(all, chooseQuantization(trial, spec));
      if (error < least) std::tie(least, best) = std::pair(error, trial);
    }
  }
  return best;
}

ValueRange Histogram::trimmedRange(ValueRange extremes, double tailShare) const {
  ValueRange range = extremes;
  double below = 0;
  for (const Bin& bin : bins()) {
    if (below <= tailShare) range.min = std::max(std::min(bin.edge, 0.0F), extremes.min);
    if (1 - below > tailShare) range.max = std::min(std::max(bin.edge, 0.0F), extremes.max);
    below += bin.share;
  }
  return range;
}

Ints Histogram::toIntegers() const {
  if (isEmpty()) return {};
  Counts counts{};
  addTo(counts, lowest_);
  Ints integers{lowest_};
  integers.insert(integers.end(), counts.begin(), counts.end());
  return integers;
}

Result<Histogram> Histogram::fromIntegers(std::span<const int64_t> integers) {
  Histogram histogram;
  if (integers.empty()) return histogram;
  const auto isCount = [](int64_t count) { return count >= 0 && count < kMostValues; };
  if (integers.size() != kBins + 1 || integers[0] > kPlaces - kBinsPerSign ||
      !std::all_of(integers.begin(), integers.end(), isCount)) {
    return makeError("it is not a histogram");
  }
  Counts counts{};
  std::copy(integers.begin() + 1, integers.end(), counts.begin());
  histogram.assign(counts, static_cast<int32_t>(integers[0]));
  return histogram;
}

}  // namespace q8c
