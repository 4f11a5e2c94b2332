#include "compiler/search/closeness.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "compiler/evaluation/gradients.h"
#include "compiler/evaluation/varying_outputs.h"

namespace q8c {
namespace {

/// Fewer give no centre to speak of.
constexpr size_t kFewestToCentre = 4;
/// What varies counts as at least this share of the energy, as float32 itself resolves little more.
constexpr double kLeastVariation = 1e-10;
// One in so many samples or channels may have a noise that is so many times its bar.
constexpr size_t kRareSample = 50;
constexpr size_t kRareChannel = 10;
constexpr double kGrace = 8;
constexpr double kRuinousNoise = 1e6;

double noiseAt(double db) { return std::pow(10, -db / 10); }
double ratioOf(double noise, double signal) {
  return noise == 0 ? 0 : std::min(noise / signal, kRuinousNoise);
}
int64_t samplesIn(const Dims& dims) { return dims.rank() > 1 ? dims[0] : 1; }

/// The largest once the `skipped` largest are left out.
double largestAfter(std::vector<double> values, size_t skipped) {
  if (values.empty()) return 0;
  const auto place = values.begin() + static_cast<ptrdiff_t>(skipped);
  std::nth_element(values.begin(), place, values.end(), std::greater());
  return *place;
}

/// A mask's infinities have no size.
double finite(float x) { return std::isfinite(x) ? x : 0; }

double squaredError(float want, float got) {
  if (want == got || (std::isnan(want) && std::isnan(got))) return 0;
  const double error = double{want} - got;
  return std::isfinite(error) ? error * error : INFINITY;
}

void countAgreement(const Tensor& expected, const Tensor& actual, Closeness& found) {
  const int64_t width = expected.dims.rank() > 0 ? expected.dims.back() : 0;
  for (int64_t first = 0; width > 1 && first < expected.elements(); first += width) {
    const auto topOf = [&](const Tensor& x) {
      const std::span<const float> row = x.values<float>().subspan(first, width);
      return std::ranges::max_element(row) - row.begin();
    };
    found.agreeing += topOf(expected) == topOf(actual) ? 1 : 0;
    ++found.predictions;
  }
}

/// Enough of a huge output to judge it by.
Tensor thinned(const Tensor& output) {
  constexpr int64_t kEnough = int64_t{1} << 21;
  const int axis = output.dims.rank() - 2;
  if (axis < 1 || output.elements() <= kEnough) return output;
  const int64_t rows = output.dims[axis];
  Dims dims = output.dims;
  dims[axis] = std::max<int64_t>(rows / (output.elements() / kEnough), 1);
  Tensor thin(output.dtype, dims);
  const size_t rowBytes = dims.back() * byteWidth(output.dtype);
  for (int64_t row = 0; row < dims.product(0, axis + 1); ++row) {
    const int64_t source =
        row / dims[axis] * rows + (2 * (row % dims[axis]) + 1) * rows / (2 * dims[axis]);
    std::copy_n(static_cast<const std::byte*>(output.data) + source * rowBytes, rowBytes,
                static_cast<std::byte*>(thin.mutableData()) + row * rowBytes);
  }
  return thin;
}

void centreRows(Tensor& tensor) {
  const std::span<float> values = tensor.mutableValues<float>();
  for (size_t first = 0; first < values.size(); first += tensor.dims.back()) {
    const std::span<float> row = values.subspan(first, tensor.dims.back());
    double sum = 0;
    for (const float x : row) sum += finite(x);
    for (float& x : row) x -= static_cast<float>(sum / static_cast<double>(row.size()));
  }
}

/// The noise to hold against the bar of the worst.
double withGrace(const std::vector<double>& noises, size_t rare) {
  return std::max(largestAfter(noises, noises.size() / rare), largestAfter(noises, 0) / kGrace);
}

double signalIn(float x, float centre) {
  return (finite(x) - centre) * (finite(x) - centre) + kLeastVariation * finite(x) * finite(x);
}

}  // namespace

Tensor OutputGauge::essenceOf(const Tensor& output) const {
  if (kind_ == Kind::Plain) return thinned(output);
  if (kind_ == Kind::Varying)
    return isFloat(output.dtype) ? asRows(output) : Tensor(output.dtype, {0});
  if (kind_ == Kind::Column) return output.reshaped({output.elements(), 1});
  Tensor scores = Tensor::copyOf(thinned(output));
  centreRows(scores);
  return scores;
}

void OutputGauge::expect(const Tensor& output) {
  const Tensor& essence = essences_.emplace_back(essenceOf(output));
  wholeDims_.push_back(output.dims);
  for (size_t first = 0; std::cmp_less(first, essence.elements());) {
    samples_.push_back({essences_.size() - 1, first,
                        static_cast<size_t>(essence.elements() / samplesIn(essence.dims))});
    first += samples_.back().length;
  }
}

/// Medians, which a freak cannot move. They repeat over a sample: one for each of its elements if
/// all are alike, else one for each entry of the last axis, else a zero.
std::vector<float> OutputGauge::findCentres() const {
  const auto rowLength = [&](const Sample& sample) {
    const Dims& dims = essences_[sample.call].dims;
    return static_cast<size_t>(dims.rank() > 0 ? dims.back() : 1);
  };
  for (const bool byRows : {false, true}) {
    const size_t length = byRows ? rowLength(samples_[0]) : samples_[0].length;
    std::vector<const float*> runs;
    bool areAlike = centres_;
    for (const Sample& sample : samples_) {
      areAlike = areAlike && (byRows ? rowLength(sample) : sample.length) == length;
      for (size_t first = 0; areAlike && first < sample.length; first += length)
        runs.push_back(&expectedIn(sample)[first]);
    }
    if (!areAlike || runs.size() < kFewestToCentre) continue;
    const auto isFirst = [&](const float* run) { return std::equal(run, run + length, runs[0]); };
    if (static_cast<size_t>(std::ranges::count_if(runs, isFirst)) > runs.size() / 2) continue;
    std::vector<float> centres(length);
    std::vector<float> column(runs.size());
    for (size_t i = 0; i < length; ++i) {
      std::ranges::transform(runs, column.begin(),
                             [&](const float* run) { return static_cast<float>(finite(run[i])); });
      const auto middle = column.begin() + std::ssize(column) / 2;
      std::ranges::nth_element(column, middle);
      centres[i] = std::midpoint(*middle, *std::max_element(column.begin(), middle));
    }
    return centres;
  }
  return {0};
}

template <class Term>
std::vector<double> OutputGauge::meansAlong(int axis, Term term) const {
  std::vector<double> sums(essences_[samples_[0].call].dims[axis]);
  double weights = 0;
  for (const Sample& sample : samples_) {
    const Dims& dims = essences_[sample.call].dims;
    const size_t run = dims.product(axis + 1, dims.rank());
    for (size_t i = 0; i < sample.length;) {
      for (double& sum : sums) {
        for (const size_t end = i + run; i < end; ++i) sum += sample.weight * term(sample, i);
      }
    }
    weights +=
        sample.weight * static_cast<double>(sample.length) / static_cast<double>(sums.size());
  }
  for (double& sum : sums) sum /= weights;
  return sums;
}

void OutputGauge::settleChannels(int axis, const std::vector<float>& centres) {
  // A channel of fewer values is quiet by chance.
  constexpr size_t kFewestInChannel = 8;
  constexpr double kLeastActiveShare = 0.25;
  const int64_t count = essences_[samples_[0].call].dims[axis];
  size_t elements = 0;
  for (const Sample& sample : samples_) {
    if (essences_[sample.call].dims[axis] != count) return;
    elements += sample.length;
  }
  if (count < 2 || elements < kFewestInChannel * count) return;
  const auto centreOf = [&](size_t i) { return centres[i % centres.size()]; };
  std::vector<double> signals = meansAlong(axis, [&](const Sample& sample, size_t i) {
    return signalIn(expectedIn(sample)[i], centreOf(i));
  });
  const std::vector<double> active = meansAlong(axis, [&](const Sample& sample, size_t i) {
    return finite(expectedIn(sample)[i]) != centreOf(i) ? 1.0 : 0.0;
  });
  for (size_t i = 0; i < signals.size(); ++i) signals[i] *= active[i] >= kLeastActiveShare ? 1 : 0;
  channels_.push_back({axis, std::move(signals)});
}

void OutputGauge::settle(double leastSignal) {
  if (samples_.empty() || !isFloat(essences_[0].dtype)) return;
  const std::vector<float> centres = findCentres();
  std::vector<double> energies;
  std::vector<double> variations;
  for (const Sample& sample : samples_) {
    double energy = 0;
    double variation = 0;
    size_t place = 0;
    for (const float x : expectedIn(sample)) {
      energy += finite(x) * finite(x);
      variation += signalIn(x, centres[place]);
      place = place + 1 == centres.size() ? 0 : place + 1;
    }
    energies.push_back(energy / static_cast<double>(sample.length));
    variations.push_back(variation / static_cast<double>(sample.length));
  }
  typical_ = largestAfter(variations, variations.size() / 2);
  for (size_t i = 0; i < samples_.size(); ++i) {
    // A sample near the centre is no more fragile than others, but a quiet one is. With few
    // elements that may be chance, so it is drawn towards the typical.
    constexpr double kElementsOfDoubt = 4;
    constexpr double kLoudest = 10;
    const double own = std::max(std::min(energies[i], std::max(variations[i], typical_)),
                                typical_ / kRuinousNoise);
    const double doubt =
        kElementsOfDoubt / (kElementsOfDoubt + static_cast<double>(samples_[i].length));
    samples_[i].signal = std::max(
        own < typical_ ? std::pow(own, 1 - doubt) * std::pow(typical_, doubt) : own, leastSignal);
    if (typical_ > 0) samples_[i].weight = std::min(kLoudest * typical_ / variations[i], 1.0);
  }
  const int last = essences_[0].dims.rank() - 1;
  if (last >= 0 && leastSignal == 0) settleChannels(last, centres);
  if (last > 1 && leastSignal == 0) settleChannels(1, centres);
}

Closeness OutputGauge::measureIntegers(std::span<const Tensor> actual) const {
  constexpr double kNoisePerShare = 0.5;
  const auto noiseOf = [](int64_t differing, int64_t all) {
    return kNoisePerShare * ratioOf(static_cast<double>(differing), static_cast<double>(all));
  };
  Closeness found{.samples = std::ssize(samples_)};
  for (size_t call = 0; call < essences_.size(); ++call) {
    const Tensor& expected = essences_[call];
    int64_t differing = 0;
    for (int64_t i = 0; i < expected.elements(); ++i)
      differing += expected.valueAt(i) != actual[call].valueAt(i) ? 1 : 0;
    found.predictions += expected.elements();
    found.agreeing += expected.elements() - differing;
    found.lossOfCall.push_back(noiseOf(differing, expected.elements()) / noiseAt(bars_.typical));
  }
  found.typicalNoise = noiseOf(found.predictions - found.agreeing, found.predictions);
  found.marginDb = found.typicalMarginDb = -10 * std::log10(found.typicalNoise) - bars_.typical;
  return found;
}

double OutputGauge::measureChannels(const Channels& channels, std::span<const Tensor> actual,
                                    double worstSoFar, Closeness& found) const {
  std::vector<double> noises = meansAlong(channels.axis, [&](const Sample& sample, size_t i) {
    return squaredError(expectedIn(sample)[i],
                        actual[sample.call].values<float>()[sample.first + i]);
  });
  for (size_t i = 0; i < noises.size(); ++i)
    noises[i] = channels.signals[i] > 0 ? ratioOf(noises[i], channels.signals[i]) : 0;
  found.worstChannelNoise = std::max(found.worstChannelNoise, largestAfter(noises, 0));
  const double deciding = withGrace(noises, kRareChannel);
  if (deciding <= worstSoFar) return worstSoFar;
  const auto count = static_cast<double>(
      std::ranges::count_if(noises, [&](double noise) { return noise >= deciding; }));
  found.channelAxis = channels.axis;
  found.channelWeights.assign(noises.size(), 0);
  for (size_t i = 0; i < noises.size(); ++i) {
    if (noises[i] >= deciding)
      found.channelWeights[i] =
          deciding / noises[i] / channels.signals[i] / count / noiseAt(bars_.worstChannel);
  }
  return deciding;
}

Closeness OutputGauge::measure(std::span<const Tensor> actual) const {
  if (essences_.empty() || !isFloat(essences_[0].dtype)) return measureIntegers(actual);
  if (kind_ != Kind::Varying) return measureFloats(actual);
  std::vector<Tensor> closest;
  for (const auto& [expected, rows] : llvm::zip(essences_, actual))
    closest.push_back(closestRows(expected, rows));
  return measureFloats(closest);
}

Tensor OutputGauge::ruinOf(size_t call) const {
  const Tensor& expected = essences_[call];
  Tensor ruin = Tensor::copyOf(expected);
  withStorageType(ruin.dtype, [&]<class T>(T) {
    for (T& element : ruin.mutableValues<T>())
      element = std::is_integral_v<T> ? element == 0 : std::numeric_limits<T>::quiet_NaN();
  });
  return ruin;
}

Closeness OutputGauge::measureFloats(std::span<const Tensor> actual) const {
  Closeness found{.comfortDb = bars_.comfort,
                  .samples = std::ssize(samples_),
                  .lossOfCall = std::vector<double>(essences_.size())};
  std::vector<double> noises;
  for (const Sample& sample : samples_) {
    const std::span<const float> want = expectedIn(sample);
    const std::span<const float> got = actual[sample.call].values<float>().subspan(sample.first);
    double noise = 0;
    for (size_t i = 0; i < want.size(); ++i) noise += squaredError(want[i], got[i]);
    // Against a signal of zeros, any error would be infinite.
    noises.push_back(
        sample.signal > 0 ? ratioOf(noise / static_cast<double>(sample.length), sample.signal) : 0);
    found.lossOfCall[sample.call] += noises.back() /
                                     static_cast<double>(samplesIn(essences_[sample.call].dims)) /
                                     noiseAt(bars_.typical);
  }
  for (size_t call = 0; call < essences_.size(); ++call)
    countAgreement(essences_[call], actual[call], found);
  found.typicalNoise = largestAfter(noises, noises.size() / 2);
  found.typicalMarginDb = -10 * std::log10(found.typicalNoise) - bars_.typical;
  found.worstSampleNoise = largestAfter(noises, 0);
  double ofChannels = 0;
  for (const Channels& channels : channels_)
    ofChannels = measureChannels(channels, actual, ofChannels, found);
  for (double& loss : found.lossOfCall) loss += ofChannels / noiseAt(bars_.worstChannel);
  found.marginDb =
      -10 * std::log10(std::max({found.typicalNoise / noiseAt(bars_.typical),
                                 withGrace(noises, kRareSample) / noiseAt(bars_.worstSample),
                                 ofChannels / noiseAt(bars_.worstChannel)}));
  return found;
}

Tensor OutputGauge::seedsFor(size_t call, const Closeness& found) const {
  const Dims& dims = wholeDims_[call];
  Tensor seeds = randomSigns(dims, call);
  const auto count = static_cast<double>(seeds.elements());
  const size_t channels = found.channelWeights.size();
  const size_t run = dims.product(found.channelAxis + 1, dims.rank());
  std::span<float> rest = seeds.mutableValues<float>();
  for (const Sample& sample : samples_) {
    if (sample.call != call) continue;
    const size_t length = seeds.elements() / samplesIn(essences_[call].dims);
    const double own = sample.signal > 0 ? 1 / (sample.signal * noiseAt(bars_.typical)) : 0;
    for (size_t i = 0; i < length; ++i) {
      const double ofChannel = channels > 0
                                   ? sample.weight * found.channelWeights[i / run % channels] *
                                         static_cast<double>(channels)
                                   : 0;
      rest[i] *= static_cast<float>(std::sqrt((own + ofChannel) / count));
    }
    rest = rest.subspan(length);
  }
  if (kind_ == Kind::Vocabulary) centreRows(seeds);
  return seeds;
}

}  // namespace q8c
