#include "quantizer/recipe/spec.h"

#include <cmath>

namespace q8c {
namespace {

void widen(float& low, float& high, float x) {
  const bool isNumber = !std::isnan(x);
  low = std::min(low, isNumber ? x : -kInfinity);
  high = std::max(high, isNumber ? x : kInfinity);
}

}  // namespace

std::vector<std::string> observerNames(std::span<const Observer> added) {
  std::vector<std::string> names = enumNames(ObserverKind{});
  for (const Observer& observer : added) names.push_back(observer.name);
  return names;
}

void ValueRange::include(std::span<const float> values) {
  // Separate lanes let the compiler vectorize without reordering anything.
  constexpr size_t kLanes = 8;
  const size_t whole = values.size() / kLanes * kLanes;
  std::array<float, kLanes> lows{};
  std::array<float, kLanes> highs{};
  // Each is NaN if its lane has met anything that is not finite.
  std::array<float, kLanes> zeros{};
  lows.fill(min);
  highs.fill(max);
  for (size_t first = 0; first < whole; first += kLanes) {
#pragma GCC unroll 1
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const float x = values[first + lane];
      lows[lane] = x < lows[lane] ? x : lows[lane];
      highs[lane] = x > highs[lane] ? x : highs[lane];
      zeros[lane] += x * 0;
    }
  }
  if (std::ranges::count(zeros, 0.0F) == kLanes) {
    *this = {std::ranges::min(lows), std::ranges::max(highs)};
    values = values.subspan(whole);
  }
  for (const float x : values) widen(min, max, x);
}

void includeRows(std::span<const float> values, std::span<float> lows, std::span<float> highs) {
  float* __restrict low = lows.data();
  float* __restrict high = highs.data();
  for (size_t row = 0; row < values.size(); row += lows.size()) {
    for (size_t i = 0; i < lows.size(); ++i) widen(low[i], high[i], values[row + i]);
  }
}

QuantizeOp chooseQuantization(ValueRange range, const QuantSpec& spec) {
  const float low = std::min(range.min, 0.0F);
  const float high = std::max(range.max, 0.0F);
  const auto steps = static_cast<float>(spec.max - spec.min);
  QuantizeOp op{.min = spec.min, .max = spec.max};
  if (spec.symmetric) {
    op.scale = std::max(std::max(-low, high) / (steps / 2), spec.eps);
    return op;
  }
  const float width = high - low;
  op.scale = std::max(std::isinf(width) ? high / steps - low / steps : width / steps, spec.eps);
  op.zeroPoint = std::clamp<int64_t>(spec.min - std::lrint(low / op.scale), spec.min, spec.max);
  return op;
}

}  // namespace q8c
