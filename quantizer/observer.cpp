#include "quantizer/observer.h"

#include "quantizer/histogram_observer.h"

namespace q8c {
namespace {

class MinMaxObserver final : public Observer {
 public:
  explicit MinMaxObserver(std::optional<int> channelAxis) : channelAxis_(channelAxis) {}

  void observe(const TensorView& tensor) override {
    const std::span<const float> values = tensor.values<float>();
    if (values.empty()) return;
    const size_t run = tensor.dims.product(channelAxis_.value_or(-1) + 1, tensor.dims.rank());
    ranges_.resize(channelAxis_ ? tensor.dims[*channelAxis_] : 1);
    for (size_t first = 0, channel = 0; first < values.size(); first += run, ++channel) {
      ranges_[channel % ranges_.size()].include(values.subspan(first, run));
    }
  }

  [[nodiscard]] std::vector<ValueRange> ranges() const override { return ranges_; }

 private:
  std::optional<int> channelAxis_;
  std::vector<ValueRange> ranges_{1};
};

}  // namespace

std::unique_ptr<Observer> makeObserver(const QuantSpec& spec) {
  if (spec.observer == ObserverKind::Histogram && !spec.channelAxis) {
    return std::make_unique<HistogramObserver>();
  }
  return std::make_unique<MinMaxObserver>(spec.channelAxis);
}

}  // namespace q8c
