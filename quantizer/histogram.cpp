#include "quantizer/histogram.h"

#include <bit>
#include <cmath>
#include <numeric>

namespace q8c {
namespace {

/// Leaves a float's exponent and six bits of its fraction.
constexpr int kDroppedBits = 17;
constexpr int32_t kPlaces = 0x7F800000 >> kDroppedBits;
constexpr size_t kBins = size_t{2} * Histogram::kBinsPerSign;

int32_t placeOf(float x) {
  return static_cast<int32_t>((std::bit_cast<uint32_t>(x) & INT32_MAX) >> kDroppedBits);
}
float startOf(int32_t place) {
  return std::min(std::bit_cast<float>(place << kDroppedBits), std::numeric_limits<float>::max());
}

}  // namespace

void Histogram::raiseTo(int32_t lowest) {
  counts_.resize(kBins);
  if (lowest <= lowest_) return;
  Ints raised(kBins);
  for (int32_t bin = 0; bin < kBinsPerSign; ++bin) {
    const size_t to = std::max(bin + lowest_ - lowest, 0);
    for (size_t sign = 0; sign < 2; ++sign)
      raised[2 * to + sign] += counts_[size_t{2} * bin + sign];
  }
  counts_ = std::move(raised);
  lowest_ = lowest;
}

void Histogram::observe(std::span<const float> values, float peak) {
  if (values.empty()) return;
  raiseTo(placeOf(peak) + 1 - kBinsPerSign);
  // Half of a ReLU's values share a bin. Separate tallies keep those increments from queueing.
  constexpr size_t kTallies = 4;
  constexpr size_t kChunk = 512;
  constexpr size_t kMostPerTally = size_t{1} << 30;
  const int32_t lowest = lowest_;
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
    for (size_t i = 0; i < tallies.size(); ++i) counts_[i / kTallies] += tallies[i];
  }
}

void Histogram::include(const Histogram& other) {
  if (other.isEmpty()) return;
  Histogram aligned = other;
  aligned.raiseTo(lowest_);
  raiseTo(aligned.lowest_);
  for (size_t i = 0; i < kBins; ++i) counts_[i] += aligned.counts_[i];
}

std::vector<Histogram::Bin> Histogram::bins() const {
  std::vector<Bin> bins;
  const double total = std::accumulate(counts_.begin(), counts_.end(), 0.0);
  for (int32_t i = 1 - kBinsPerSign; i < kBinsPerSign && total > 0; ++i) {
    const size_t bin = std::abs(i);
    const int64_t count = i == 0 ? counts_[0] + counts_[1] : counts_[2 * bin + (i < 0 ? 1 : 0)];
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
  Ints integers = counts_;
  if (!isEmpty()) integers.insert(integers.begin(), lowest_);
  return integers;
}

Result<Histogram> Histogram::fromIntegers(std::span<const int64_t> integers) {
  Histogram histogram;
  if (integers.empty()) return histogram;
  constexpr int64_t kMostValues = int64_t{1} << 52;
  const auto isCount = [](int64_t count) { return count >= 0 && count < kMostValues; };
  if (integers.size() != kBins + 1 || integers[0] > kPlaces - kBinsPerSign ||
      !std::all_of(integers.begin(), integers.end(), isCount)) {
    return makeError("it is not a histogram");
  }
  histogram.lowest_ = static_cast<int32_t>(integers[0]);
  histogram.counts_.assign(integers.begin() + 1, integers.end());
  return histogram;
}

}  // namespace q8c
