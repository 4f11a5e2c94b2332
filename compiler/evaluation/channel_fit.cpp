#include "compiler/evaluation/channel_fit.h"

namespace q8c {
namespace {

constexpr int64_t kLeastRows = 8;

size_t widthOf(const TensorView& x) { return x.dims.rank() > 0 ? x.dims.back() : 1; }

}  // namespace

bool ChannelFit::suits(const TensorView& x) const {
  return rows_ >= kLeastRows && widthOf(x) == channels_.size();
}

void ChannelFit::add(const TensorView& x, const TensorView& y) {
  assert(x.dims == y.dims);
  const size_t width = widthOf(x);
  if (width != channels_.size()) {
    channels_.assign(width, {});
    rows_ = 0;
  }
  const std::span<const float> xs = x.values<float>();
  const std::span<const float> ys = y.values<float>();
  for (size_t i = 0; i < xs.size();) {
    const double share = 1 / static_cast<double>(++rows_);
    for (Channel& channel : channels_) {
      const double offset = xs[i] - channel.meanX;
      channel.meanX += offset * share;
      channel.meanY += (ys[i] - channel.meanY) * share;
      channel.xx += offset * (xs[i] - channel.meanX);
      channel.xy += offset * (ys[i] - channel.meanY);
      ++i;
    }
  }
}

std::vector<float> ChannelFit::inverseScales() const {
  std::vector<float> inverses;
  inverses.reserve(channels_.size());
  for (const Channel& channel : channels_)
    inverses.push_back(channel.xy > 0 ? static_cast<float>(channel.xx / channel.xy) : 0);
  return inverses;
}

Tensor ChannelFit::apply(const TensorView& x) const {
  std::vector<double> scales;
  scales.reserve(channels_.size());
  for (const Channel& channel : channels_) {
    scales.push_back(channel.xx > 0 ? channel.xy / channel.xx : 0);
  }
  Tensor fitted = Tensor::copyOf(x);
  const std::span<float> values = fitted.mutableValues<float>();
  for (size_t i = 0; i < values.size();) {
    for (size_t c = 0; c < channels_.size(); ++c, ++i) {
      values[i] =
          static_cast<float>(channels_[c].meanY + scales[c] * (values[i] - channels_[c].meanX));
    }
  }
  return fitted;
}

}  // namespace q8c
