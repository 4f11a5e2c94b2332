// The arithmetic is Pillow's: an axis at a time, with weights in fixed point and bytes in between.

#include "importers/data/images/image_resizing.h"

#include <cmath>
#include <numbers>

namespace q8c {
namespace {

constexpr int kFractionBits = 22;
constexpr int32_t kOne = 1 << kFractionBits;

/// What becomes of one axis: it is resized, and `count` entries from `first` on are kept.
struct AxisPlan {
  int64_t original;
  int64_t resized;
  int64_t first;
  int64_t count;
};

/// The weighted entries from `first` on that make one entry of the result; none for padding.
struct Taps {
  int64_t first = 0;
  std::vector<int32_t> weights{};
};

double sinc(double x) {
  return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi);
}

double radiusOf(Interpolation filter) {
  if (filter == Interpolation::Box) return 0.5;
  if (filter == Interpolation::Bicubic) return 2;
  return filter == Interpolation::Lanczos ? 3 : 1;
}

double weightAt(Interpolation filter, double offset) {
  if (filter == Interpolation::Box) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  const double x = std::abs(offset);
  if (x >= radiusOf(filter)) return 0;
  switch (filter) {
    case Interpolation::Bicubic:
      return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
    case Interpolation::Hamming:
      return x == 0 ? 1 : sinc(x) * (0.54F + 0.46F * std::cos(x * std::numbers::pi));
    case Interpolation::Lanczos:
      return sinc(x) * sinc(x / 3);
    default:
      return 1 - x;
  }
}

Taps filterTaps(Interpolation filter, int64_t index, double step, int64_t available) {
  // Shrinking widens the filter, so that it does not alias.
  const double stretch = std::max(step, 1.0);
  const double radius = radiusOf(filter) * stretch;
  const double centre = (static_cast<double>(index) + 0.5) * step;
  const auto edge = [&](double position) {
    return std::clamp<int64_t>(static_cast<int64_t>(std::floor(position + 0.5)), 0, available);
  };
  Taps taps{edge(centre - radius)};
  std::vector<double> weights;
  double sum = 0;
  for (int64_t entry = taps.first; entry < edge(centre + radius); ++entry) {
    weights.push_back(
        weightAt(filter, (static_cast<double>(entry) - centre + 0.5) * (1 / stretch)));
    sum += weights.back();
  }
  for (const double weight : weights) {
    taps.weights.push_back(static_cast<int32_t>(std::lround((sum == 0 ? 0 : weight / sum) * kOne)));
  }
  return taps;
}

std::vector<Taps> tapsOf(const AxisPlan& plan, Interpolation filter) {
  const double step = static_cast<double>(plan.original) / static_cast<double>(plan.resized);
  std::vector<Taps> taps(plan.count);
  // Summing the steps, rather than multiplying, decides ties for the nearest entry.
  double position = step / 2;
  const int64_t end = std::min(plan.first + plan.count, plan.resized);
  for (int64_t index = 0; index < end; ++index) {
    if (index >= plan.first) {
      taps[index - plan.first] =
          filter == Interpolation::Nearest || plan.resized == plan.original
              ? Taps{std::min(static_cast<int64_t>(position), plan.original - 1), {kOne}}
              : filterTaps(filter, index, step, plan.original);
    }
    position += step;
  }
  return taps;
}

Tensor resample(const Tensor& image, int axis, const AxisPlan& plan, Interpolation filter) {
  if (plan.resized == plan.original && plan.count == plan.original) return image;
  const std::vector<Taps> allTaps = tapsOf(plan, filter);
  Dims dims = image.dims;
  dims[axis] = plan.count;
  Tensor result(DType::Uint8, dims);
  const int64_t run = dims.product(axis + 1, 3);
  uint8_t* out = result.mutableValues<uint8_t>().data();
  for (int64_t line = 0; line < dims.product(0, axis); ++line) {
    for (const Taps& taps : allTaps) {
      const uint8_t* in =
          image.values<uint8_t>().data() + (line * plan.original + taps.first) * run;
      for (int64_t i = 0; i < run; ++i) {
        int32_t sum = kOne / 2;
        for (int64_t tap = 0; tap < std::ssize(taps.weights); ++tap) {
          sum += in[tap * run + i] * taps.weights[tap];
        }
        *out++ = static_cast<uint8_t>(std::clamp(sum >> kFractionBits, 0, 255));
      }
    }
  }
  return result;
}

AxisPlan planOf(const Dims& image, int axis, const ImageOptions& options) {
  const int64_t original = image[axis];
  int64_t resized = original;
  if (options.resize.size() == 1)
    resized = options.resize[0] * original / std::min(image[0], image[1]);
  if (options.resize.size() == 2) resized = options.resize[axis];
  if (options.crop.empty()) return {original, resized, 0, resized};
  const int64_t count = axis == 0 ? options.crop.front() : options.crop.back();
  // A crop beyond the image pads it. Otherwise Python's round() takes a half to the even side.
  const int64_t spare = resized - count;
  const int64_t first = spare / 2 + (spare > 0 && spare % 4 == 3 ? 1 : 0);
  return {original, resized, first, count};
}

}  // namespace

Dims dimsAfterResizing(const Dims& image, const ImageOptions& options) {
  return {planOf(image, 0, options).count, planOf(image, 1, options).count, image[2]};
}

Tensor resizeAndCrop(const Tensor& image, const ImageOptions& options) {
  const std::array plans{planOf(image.dims, 0, options), planOf(image.dims, 1, options)};
  const Interpolation filter = options.interpolation.value_or(Interpolation::Bilinear);
  // The order shows in the rounding. Pillow does the width first, unless it shrinks a tall strip.
  const bool isStrip = image.dims[0] > 100 * image.dims[1] && plans[0].resized < image.dims[0];
  const int first = isStrip ? 0 : 1;
  return resample(resample(image, first, plans[first], filter), 1 - first, plans[1 - first],
                  filter);
}

}  // namespace q8c
