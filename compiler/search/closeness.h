#pragma once

#include <vector>

#include "q8c/runtime/tensor.h"

namespace q8c {

/// The least SQNR, in dB, with which an output is right. The very worst of many samples or channels
/// is partly chance, so the worst fiftieth of the samples and tenth of the channels get 9 dB of
/// grace.
struct Bars {
  /// Of the median sample.
  double typical;
  double worstSample;
  double worstChannel;
  /// How far above the bars to take an output that has missed them. What was chosen to pass on some
  /// samples does worse on others.
  double comfort = 0;

  /// Who asks for 4 bits gives up accuracy for size, so four times the error passes.
  [[nodiscard]] Bars forNarrowWeights() const {
    return {typical - 12, worstSample - 12, worstChannel - 12};
  }
};

/// How close one output of a program is to the float model's. A noise is the error's energy over
/// the signal's. For integers it is the share that differ, scaled so that 2% meet the usual bar.
struct Closeness {
  double typicalNoise = 0;
  double worstSampleNoise = 0;
  double worstChannelNoise = 0;
  /// By how much it clears the lowest of the bars.
  double marginDb = INFINITY;
  double comfortDb = 0;
  /// The same for the median sample alone, which chance moves far less.
  double typicalMarginDb = INFINITY;
  int64_t samples = 0;
  /// Of the rows of the last axis, or of integers: how many are largest at the same place, or
  /// equal.
  int64_t agreeing = 0;
  int64_t predictions = 0;
  /// The mean noise of each call's samples and that of the worst channels, in units of their bars.
  std::vector<double> lossOfCall{};
  /// For the channels that are worst, along an axis: what a squared error there counts in the same
  /// units.
  std::vector<double> channelWeights{};
  int channelAxis = 0;
};

/// Holds one output against what the float model gave in some calls. It takes each sample and each
/// channel by itself, so that loud ones hide nothing.
class OutputGauge {
 public:
  enum class Kind : uint8_t {
    /// Each entry of the first axis is a sample, unless that is the only axis.
    Plain,
    /// One axis, with a number for each sample.
    Column,
    /// Scores that go into a softmax, so that what a row has in common does not count.
    Vocabulary,
    /// Its size depends on the data. Each row of floats is a sample, and counts with the closest.
    Varying,
  };

  /// If `centres`, the signal is only the part that varies from sample to sample.
  OutputGauge(const Bars& bars, bool centres, Kind kind)
      : bars_(bars), centres_(centres), kind_(kind) {}

  /// As much of an output as it takes to judge it.
  [[nodiscard]] Tensor essenceOf(const Tensor& output) const;

  void expect(const Tensor& output);
  /// Comes after the last expect(). With a `leastSignal`, no sample's signal counts as less, and
  /// channels are not judged.
  void settle(double leastSignal = 0);
  /// Of the median sample, as energy per element.
  [[nodiscard]] double typicalSignal() const { return typical_; }

  /// Takes the essence of each call's output.
  [[nodiscard]] Closeness measure(std::span<const Tensor> actual) const;
  /// What stands for the essence of a call that never ended.
  [[nodiscard]] Tensor ruinOf(size_t call) const;
  /// For a BackwardPass: they weigh an error in that call as its loss does.
  [[nodiscard]] Tensor seedsFor(size_t call, const Closeness& found) const;

 private:
  struct Sample {
    size_t call;
    /// Its elements in that call's essence.
    size_t first;
    size_t length;
    /// As energy per element.
    double signal = 0;
    /// Less than 1 if it would drown the others in a channel's sums.
    double weight = 1;
  };
  struct Channels {
    int axis;
    /// As energy per element. 0 for one that is constant in most samples, such as a ReLU's that
    /// seldom fires: it has nothing to be measured against.
    std::vector<double> signals;
  };

  [[nodiscard]] std::span<const float> expectedIn(const Sample& sample) const {
    return essences_[sample.call].values<float>().subspan(sample.first, sample.length);
  }
  [[nodiscard]] std::vector<float> findCentres() const;
  /// The weighted mean for each entry of the axis, of what `term` gives for an element of a sample.
  template <class Term>
  [[nodiscard]] std::vector<double> meansAlong(int axis, Term term) const;
  void settleChannels(int axis, const std::vector<float>& centres);
  /// Gives the noise that decides, with the grace taken off.
  double measureChannels(const Channels& channels, std::span<const Tensor> actual,
                         double worstSoFar, Closeness& found) const;
  [[nodiscard]] Closeness measureFloats(std::span<const Tensor> actual) const;
  [[nodiscard]] Closeness measureIntegers(std::span<const Tensor> actual) const;

  Bars bars_;
  bool centres_;
  Kind kind_;
  double typical_ = 0;
  // By call.
  std::vector<Tensor> essences_;
  std::vector<Dims> wholeDims_;
  std::vector<Sample> samples_;
  /// The last axis and the second, as images have theirs there.
  std::vector<Channels> channels_;
};

}  // namespace q8c
