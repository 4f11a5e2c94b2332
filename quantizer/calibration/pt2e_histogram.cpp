#include "quantizer/calibration/pt2e_histogram.h"

#include <cmath>
#include <numeric>

namespace q8c {
namespace {

constexpr int kLevels = 256;
/// When the range grows, each old bin is reassigned in this many parts.
constexpr int kPartsPerBin = 16;
constexpr double kQuantileStep = 1e-5;

double widthOf(ValueRange range) { return static_cast<double>(range.max) - range.min; }

}  // namespace

void Pt2eHistogram::observe(std::span<const float> values) {
  ValueRange wider = extremes;
  wider.include(values);
  widenTo(wider);
  if (!extremes.isBounded()) return;

  // Half of a ReLU's values share a bin. Separate tallies keep those increments from queueing.
  constexpr size_t kTallies = 4;
  std::vector<int64_t> tallies(kTallies * kBins);
  const double binsPerUnit = widthOf(extremes) > 0 ? kBins / widthOf(extremes) : 0;
  const double low = extremes.min;
  for (size_t i = 0; i < values.size(); ++i) {
    const int bin = std::min(static_cast<int>((values[i] - low) * binsPerUnit), kBins - 1);
    ++tallies[bin * kTallies + i % kTallies];
  }
  for (size_t i = 0; i < tallies.size(); ++i)
    counts[i / kTallies] += static_cast<double>(tallies[i]);
}

void Pt2eHistogram::include(Pt2eHistogram other) {
  ValueRange wider = extremes;
  wider.include(other.extremes);
  widenTo(wider);
  other.widenTo(wider);
  for (int bin = 0; bin < kBins; ++bin) counts[bin] += other.counts[bin];
}

void Pt2eHistogram::widenTo(ValueRange wider) {
  const ValueRange old = std::exchange(extremes, wider);
  if (!wider.isBounded() || old.isEmpty() || widthOf(wider) <= widthOf(old)) return;
  const double partWidth = widthOf(old) / (kBins * kPartsPerBin);
  const double offset = static_cast<double>(old.min) - wider.min;
  const double binsPerUnit = kBins / widthOf(wider);
  std::vector<double> moved(kBins);
  for (int part = 0; part < kBins * kPartsPerBin; ++part) {
    const auto bin = static_cast<int>((offset + (part + 0.5) * partWidth) * binsPerUnit);
    moved[std::min(bin, kBins - 1)] += counts[part / kPartsPerBin] / kPartsPerBin;
  }
  counts = std::move(moved);
}

double Pt2eHistogram::errorOfKeeping(int first, int last) const {
  const double cell = static_cast<double>(last - first + 1) / kLevels;
  // An antiderivative of the squared distance from x to the nearest cell's centre.
  const auto integral = [&](double x) {
    const double index = std::clamp(std::floor(x / cell), 0.0, kLevels - 1.0);
    const double distance = x - (index + 0.5) * cell;
    return index * cell * cell * cell / 12 + distance * distance * distance / 3;
  };
  double error = 0;
  for (int bin = 0; bin < kBins; ++bin) {
    if (counts[bin] > 0) error += counts[bin] * (integral(bin + 1 - first) - integral(bin - first));
  }
  return error;
}

ValueRange Pt2eHistogram::range() const {
  if (!extremes.isBounded() || !(widthOf(extremes) > 0)) return extremes;
  std::vector<double> below(kBins);
  std::partial_sum(counts.begin(), counts.end(), below.begin());
  const double total = below.back();

  int first = 0;
  int last = kBins - 1;
  double leastError = INFINITY;
  for (double lowQuantile = 0, highQuantile = 1; lowQuantile < highQuantile;) {
    int nextFirst = first;
    int nextLast = last;
    while (nextFirst < last && below[nextFirst] < (lowQuantile + kQuantileStep) * total)
      ++nextFirst;
    while (nextLast > first && below[nextLast] > (highQuantile - kQuantileStep) * total) --nextLast;
    // Only the tail that sheds more bins moves.
    if (nextFirst - first > last - nextLast) {
      lowQuantile += kQuantileStep;
      nextLast = last;
    } else {
      highQuantile -= kQuantileStep;
      nextFirst = first;
    }
    if (nextFirst == first && nextLast == last) continue;
    const double error = errorOfKeeping(nextFirst, nextLast);
    if (error > leastError) break;
    leastError = error;
    first = nextFirst;
    last = nextLast;
  }

  const auto binWidth = static_cast<float>(widthOf(extremes) / kBins);
  const auto edge = [&](int bin) {
    return std::min(extremes.min + binWidth * static_cast<float>(bin),
                    std::numeric_limits<float>::max());
  };
  return {edge(first), edge(last + 1)};
}

}  // namespace q8c
