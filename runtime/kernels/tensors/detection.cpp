#include <algorithm>
#include <cmath>

#include "runtime/kernels/factories.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {
namespace {

struct Box {
  float left;
  float top;
  float right;
  float bottom;

  [[nodiscard]] float area() const { return (right - left) * (bottom - top); }
};

float intersectionOverUnion(const Box& a, const Box& b) {
  const float width = std::max(0.0F, std::min(a.right, b.right) - std::max(a.left, b.left));
  const float height = std::max(0.0F, std::min(a.bottom, b.bottom) - std::max(a.top, b.top));
  return width * height / (a.area() + b.area() - width * height);
}

class NmsKernel final : public Kernel {
 public:
  explicit NmsKernel(const NmsOp& op) : threshold_(op.threshold) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const auto* boxes = static_cast<const Box*>(call.inputs[0].data);
    auto* isKept = static_cast<uint8_t*>(call.result);
    const int64_t count = call.resultDims[0];
    std::fill_n(isKept, count, 1);
    for (int64_t i = 0; i < count; ++i) {
      if (isKept[i] == 0) continue;
      const Box kept = boxes[i];
      for (int64_t later = i + 1; later < count; ++later)
        isKept[later] &= intersectionOverUnion(kept, boxes[later]) > threshold_ ? 0 : 1;
    }
    return {};
  }

 private:
  float threshold_;
};

/// Where the samples of a box lie along one axis of its image.
class BoxAxis {
 public:
  /// The two pixels around a sample.
  struct Between {
    int64_t low;
    int64_t high;
    float weightOfHigh;
  };

  BoxAxis(const RoiAlignOp& op, float from, float to, int64_t parts, int64_t pixels)
      : pixels_(pixels) {
    const float offset = op.isAligned ? 0.5F : 0;
    start_ = from * op.scale - offset;
    const float length = to * op.scale - offset - start_;
    part_ = (op.isAligned ? length : std::max(length, 1.0F)) / static_cast<float>(parts);
    samples_ = op.samples > 0 ? static_cast<float>(op.samples) : std::ceil(part_);
  }

  /// A box that is not finite, or absurdly large, would never be done.
  [[nodiscard]] bool isSane() const {
    return std::isfinite(start_ + part_) && std::abs(samples_) <= 0x1p20F;
  }
  [[nodiscard]] int64_t samples() const { return static_cast<int64_t>(samples_); }

  /// Empty more than a pixel outside the image.
  [[nodiscard]] std::optional<Between> locate(int64_t part, int64_t sample) const {
    const float place = start_ + static_cast<float>(part) * part_ +
                        (static_cast<float>(sample) + 0.5F) * part_ / samples_;
    if (!(place >= -1 && place <= static_cast<float>(pixels_))) return std::nullopt;
    const auto low = static_cast<int64_t>(std::max(place, 0.0F));
    if (low >= pixels_ - 1) return Between{pixels_ - 1, pixels_ - 1, 0};
    return Between{low, low + 1, std::max(place, 0.0F) - static_cast<float>(low)};
  }

 private:
  int64_t pixels_;
  float start_;
  float part_;
  float samples_;
};

class RoiAlignKernel final : public Kernel {
 public:
  explicit RoiAlignKernel(const RoiAlignOp& op) : op_(op) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const std::span<const int64_t> images = call.inputs[2].values<int64_t>();
    const Dims& dims = call.inputs[0].dims;
    for (int64_t box = 0; box < std::ssize(images); ++box) {
      if (images[box] < 0 || images[box] >= dims[0])
        return makeError("box {} is of image {}, but there are {}", box, images[box], dims[0]);
      if (!std::ranges::all_of(axesOf(call, box), &BoxAxis::isSane))
        return makeError("box {} is not finite, or far too large", box);
    }
    const int64_t channels = dims[3];
    const int64_t parts = op_.height * op_.width;
    forEachItem(call.pool, std::ssize(images), 4 * parts * channels,
                [&](int64_t box, int /*thread*/) {
                  const float* image =
                      call.inputs[0].values<float>().data() + images[box] * dims.product(1, 4);
                  const std::array<BoxAxis, 2> axes = axesOf(call, box);
                  for (int64_t part = 0; part < parts; ++part)
                    average(image, dims, axes, part,
                            static_cast<float*>(call.result) + (box * parts + part) * channels);
                });
    return {};
  }

 private:
  [[nodiscard]] std::array<BoxAxis, 2> axesOf(const KernelCall& call, int64_t index) const {
    const Box& box = static_cast<const Box*>(call.inputs[1].data)[index];
    return {BoxAxis(op_, box.top, box.bottom, op_.height, call.inputs[0].dims[1]),
            BoxAxis(op_, box.left, box.right, op_.width, call.inputs[0].dims[2])};
  }

  void average(const float* image, const Dims& dims, const std::array<BoxAxis, 2>& axes,
               int64_t part, float* __restrict means) const {
    const auto& [down, across] = axes;
    const int64_t channels = dims[3];
    const auto pixel = [&](int64_t row, int64_t column) {
      return image + (row * dims[2] + column) * channels;
    };
    std::fill_n(means, channels, 0.0F);
    for (int64_t i = 0; i < down.samples(); ++i) {
      const auto y = down.locate(part / op_.width, i);
      for (int64_t j = 0; y && j < across.samples(); ++j) {
        const auto x = across.locate(part % op_.width, j);
        if (!x) continue;
        const float* corners[] = {pixel(y->low, x->low), pixel(y->low, x->high),
                                  pixel(y->high, x->low), pixel(y->high, x->high)};
        const float below = y->weightOfHigh;
        const float right = x->weightOfHigh;
        const float weights[] = {(1 - below) * (1 - right), (1 - below) * right,
                                 below * (1 - right), below * right};
        for (int64_t c = 0; c < channels; ++c)
          means[c] += weights[0] * corners[0][c] + weights[1] * corners[1][c] +
                      weights[2] * corners[2][c] + weights[3] * corners[3][c];
      }
    }
    const auto count = static_cast<float>(std::max<int64_t>(down.samples() * across.samples(), 1));
    for (int64_t c = 0; c < channels; ++c) means[c] /= count;
  }

  RoiAlignOp op_;
};

}  // namespace

KernelPtr make(const NmsOp& op, const Request& /*request*/) {
  return std::make_unique<NmsKernel>(op);
}

KernelPtr make(const RoiAlignOp& op, const Request& /*request*/) {
  return std::make_unique<RoiAlignKernel>(op);
}

}  // namespace q8c::kernels
