#include "quantizer/methods/balance.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "quantizer/calibration/ranges.h"
#include "quantizer/methods/rounding.h"
#include "quantizer/methods/weight_matrix.h"

namespace q8c {
namespace {

constexpr int64_t kTrialRows = 256;
/// No channel is raised further against the largest, in case it was only quiet in the samples.
constexpr float kWidestRatio = 256;

/// How a reader's weights meet the channels.
struct Reader {
  WeightMatrix matrix;
  Tensor weights;
  bool isPerChannel;

  /// Calls visit(output, first channel, weights of consecutive channels).
  template <class Visitor>
  void forEachRun(Visitor visit) const {
    const int64_t width = matrix.depth / matrix.taps;
    for (int64_t run = 0; run < matrix.outputs * matrix.taps; ++run) {
      const int64_t output = run / matrix.taps;
      visit(output, matrix.groupOf(output) * width,
            weights.values<float>().subspan(run * width, width));
    }
  }
};

float largestProduct(std::span<const float> weights, const float* scales) {
  constexpr size_t kLanes = 16;
  std::array<float, kLanes> lanes{};
  size_t i = 0;
  for (; i + kLanes <= weights.size(); i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane)
      lanes[lane] = std::max(lanes[lane], std::abs(weights[i + lane]) * scales[i + lane]);
  }
  for (; i < weights.size(); ++i) lanes[0] = std::max(lanes[0], std::abs(weights[i]) * scales[i]);
  return *std::max_element(lanes.begin(), lanes.end());
}

double roundingErrorOf(double peak) { return peak * peak / (INT8_MAX * INT8_MAX * 12.0); }

class Search {
 public:
  Search(const BalanceProblem& problem, const QuantizerContext& context)
      : problem_(problem),
        context_(context),
        channels_(problem.seen.lows.size()),
        sample_(*context.statistics.rowsOf(*problem.readers[0])),
        rows_(sample_.rows(kTrialRows)),
        energies_(channels_),
        weightPeaks_(channels_),
        means_(channels_),
        variances_(channels_) {
    for (const Node* product : problem.readers) {
      const WeightMatrix matrix(*product);
      const Reader& reader = readers_.emplace_back(
          Reader{matrix, matrix.rows(),
                 context.settings.of(*product).granularity == Granularity::PerChannel});
      reader.forEachRun([&](int64_t /*output*/, int64_t first, std::span<const float> run) {
        for (size_t i = 0; i < run.size(); ++i) {
          energies_[first + i] += run[i] * run[i];
          weightPeaks_[first + i] = std::max(weightPeaks_[first + i], std::abs(run[i]));
        }
      });
    }
    measureChannels();
    if (problem.perTensorProducer) measureProducer(*problem.perTensorProducer);
  }

  Balance run() {
    std::vector<Balance> candidates{{Floats(channels_, 1), Floats(channels_)}};
    const bool shifts = problem_.mayShift && sample_.count() >= kTrialRows;
    for (const bool isShifted : {false, true}) {
      if (isShifted && !shifts) continue;
      for (const float strength : {0.35F, 0.5F, 0.65F, 0.8F, 1.0F})
        candidates.push_back(migrating(strength, isShifted));
    }
    if (!producerPeaks_.empty()) candidates.push_back(equalizingWeights());
    std::vector<double> errors(candidates.size());
    context_.evaluator.forEach(std::ssize(candidates), [&](int64_t i) {
      // A shift costs an addition unless it folds, so it must earn its place.
      constexpr double kShiftPenalty = 1.1;
      errors[i] = errorOf(candidates[i]) * (candidates[i].isShifted ? kShiftPenalty : 1);
    });
    size_t best = 0;
    for (size_t i = 1; i < errors.size(); ++i) best = errors[i] < errors[best] ? i : best;
    candidates[best].gain = best == 0 ? 1 : errors[0] / errors[best];
    return candidates[best];
  }

 private:
  void measureChannels() {
    const Floats rows = sample_.rows();
    const auto count = static_cast<float>(rows.size()) / static_cast<float>(channels_);
    for (size_t first = 0; first < rows.size(); first += channels_) {
      for (size_t i = 0; i < channels_; ++i) means_[i] += rows[first + i] / count;
    }
    for (size_t first = 0; first < rows.size(); first += channels_) {
      for (size_t i = 0; i < channels_; ++i)
        variances_[i] += (rows[first + i] - means_[i]) * (rows[first + i] - means_[i]) / count;
    }
  }

  void measureProducer(const Node& producer) {
    const RowSample* inputs = context_.statistics.rowsOf(producer);
    if (!inputs) return;
    const WeightMatrix matrix(producer);
    for (const ValueRange& range : rangesOfConstant(matrix.rows(), 0))
      producerPeaks_.push_back(range.peak());
    producerPeaks_.resize(channels_);
    const Floats rows = inputs->rows(kTrialRows);
    for (const float x : rows) producerSensitivity_ += static_cast<double>(x) * x;
    producerSensitivity_ *= static_cast<double>(matrix.depth) / static_cast<double>(rows.size());
  }

  [[nodiscard]] float peakOf(size_t channel, float shift) const {
    return ValueRange{problem_.seen.lows[channel] - shift, problem_.seen.highs[channel] - shift}
        .peak();
  }

  /// Brings the scales within bounds, with the largest at 1.
  [[nodiscard]] Balance normalized(Balance balance) const {
    const float largest = *std::max_element(balance.scales.begin(), balance.scales.end());
    for (size_t i = 0; i < channels_; ++i) {
      const float least =
          std::min(std::max(1 / kWidestRatio, kHeadroom * peakOf(i, 0) / problem_.ceiling), 1.0F);
      balance.scales[i] = largest > 0 ? std::max(balance.scales[i] / largest, least) : 1;
    }
    return balance;
  }

  /// At strength 1 the channels get equal ranges, and at 0 their weights do.
  [[nodiscard]] Balance migrating(float strength, bool isShifted) const {
    Balance balance{Floats(channels_), isShifted ? means_ : Floats(channels_), isShifted};
    const float loudest = problem_.seen.extremes().peak();
    const float strongest = *std::max_element(energies_.begin(), energies_.end());
    const bool isDynamic = context_.hasFineScales(*problem_.readers[0]);
    for (size_t i = 0; i < channels_; ++i) {
      float size = peakOf(i, balance.shifts[i]);
      // With a scale for each row, a channel's rare peaks spoil only their own rows.
      const float offset = means_[i] - balance.shifts[i];
      if (isDynamic)
        size = std::sqrt(size * (std::sqrt(variances_[i] + offset * offset) + size / kWidestRatio));
      const float weight = std::sqrt(energies_[i] / strongest) + 1 / kWidestRatio;
      balance.scales[i] = std::pow(size / loudest + 1 / (kWidestRatio * kWidestRatio), strength) /
                          std::pow(weight, 1 - strength);
    }
    return normalized(std::move(balance));
  }

  [[nodiscard]] Balance equalizingWeights() const {
    Balance balance{Floats(channels_), Floats(channels_)};
    for (size_t i = 0; i < channels_; ++i)
      balance.scales[i] = weightPeaks_[i] > 0 ? std::sqrt(producerPeaks_[i] / weightPeaks_[i]) : 0;
    return normalized(std::move(balance));
  }

  [[nodiscard]] double activationErrorOf(const Balance& balance) const {
    Floats rows = rows_;
    for (size_t first = 0; first < rows.size(); first += channels_) {
      for (size_t i = 0; i < channels_; ++i)
        rows[first + i] = (rows[first + i] - balance.shifts[i]) / balance.scales[i];
    }
    const ValueStatistics seen = rebalanced(problem_.seen, balance, rows, sample_.depth());
    const Node& reader = *problem_.readers[0];
    if (context_.hasFineScales(reader) && reader.is<MatmulOp>())
      return dynamicErrorOf(seen.spanWidths, seen.histogram);
    const QuantSpec spec = context_.settings.of(reader).activationSpec();
    const bool clips = spec.observer != nameOf(ObserverKind::MinMax);
    return seen.histogram.errorOf(chooseQuantization(
        clips ? seen.histogram.bestRange(seen.extremes(), spec) : seen.extremes(), spec));
  }

  [[nodiscard]] double weightErrorOf(const Reader& reader, const Balance& balance) const {
    const WeightMatrix& matrix = reader.matrix;
    Floats peaks(matrix.outputs);
    reader.forEachRun([&](int64_t output, int64_t first, std::span<const float> run) {
      peaks[output] = std::max(peaks[output], largestProduct(run, &balance.scales[first]));
    });
    if (!reader.isPerChannel)
      std::fill(peaks.begin(), peaks.end(), *std::max_element(peaks.begin(), peaks.end()));
    std::vector<double> sensitivities(matrix.groups);
    for (size_t i = 0; i < channels_; ++i) {
      sensitivities[i * matrix.groups / channels_] +=
          static_cast<double>(matrix.taps) * variances_[i] / balance.scales[i] / balance.scales[i];
    }
    double error = 0;
    for (int64_t output = 0; output < matrix.outputs; ++output)
      error += roundingErrorOf(peaks[output]) * sensitivities[matrix.groupOf(output)];
    return error;
  }

  [[nodiscard]] double errorOf(const Balance& balance) const {
    double energy = 0;
    float producerPeak = 0;
    for (size_t i = 0; i < channels_; ++i) {
      energy += static_cast<double>(energies_[i]) * balance.scales[i] * balance.scales[i];
      if (!producerPeaks_.empty())
        producerPeak = std::max(producerPeak, producerPeaks_[i] / balance.scales[i]);
    }
    double error =
        (activationErrorOf(balance) + roundingErrorOf(producerPeak) * producerSensitivity_) *
        energy;
    for (const Reader& reader : readers_) error += weightErrorOf(reader, balance);
    return error;
  }

  /// A channel that is raised stays this far below a clamp, for values that calibration missed.
  static constexpr float kHeadroom = 1.25F;

  const BalanceProblem& problem_;
  const QuantizerContext& context_;
  size_t channels_;
  const RowSample& sample_;
  Floats rows_;
  std::vector<Reader> readers_;
  // By channel: the sum of squares and the peak of the weights that read it, and its own moments.
  Floats energies_;
  Floats weightPeaks_;
  Floats means_;
  Floats variances_;
  Floats producerPeaks_;
  double producerSensitivity_ = 0;
};

}  // namespace

Balance findBalance(const BalanceProblem& problem, const QuantizerContext& context) {
  Digest digest;
  digest.addAll(problem.seen.lows)
      .addAll(problem.seen.highs)
      .addNumbers({problem.ceiling, problem.mayShift ? 1.0 : 0.0});
  for (const Node* reader : problem.readers) addProduct(digest, *reader, context);
  const auto search = [&] { return Search(problem, context).run(); };
  if (problem.perTensorProducer) return search();
  return context.statistics.rowsOf(*problem.readers[0])->remembered("balance", digest, search);
}

ValueStatistics rebalanced(const ValueStatistics& seen, const Balance& balance, const Floats& rows,
                           size_t span) {
  ValueStatistics result{.lows = seen.lows, .highs = seen.highs, .knowsTails = false};
  for (size_t i = 0; i < seen.lows.size(); ++i) {
    result.lows[i] = (seen.lows[i] - balance.shifts[i]) / balance.scales[i];
    result.highs[i] = (seen.highs[i] - balance.shifts[i]) / balance.scales[i];
  }
  ValueRange range;
  range.include(rows);
  if (!range.isBounded()) return result;
  result.histogram.observe(rows, range.peak());
  observeSpans(result.spanWidths, rows, span);
  return result;
}

}  // namespace q8c
