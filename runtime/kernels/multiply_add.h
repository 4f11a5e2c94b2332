#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace q8c::kernels {

/// a · b + c with one rounding, from doubles. The sum is first rounded to odd, after which the
/// rounding to float cannot go the wrong way.
inline float multiplyAddInDouble(float a, float b, float c) {
  const double product = double{a} * b;
  const double sum = product + c;
  if (!std::isfinite(sum)) return static_cast<float>(sum);
  const double fromAddend = sum - product;
  const double lost = (product - (sum - fromAddend)) + (c - fromAddend);
  auto bits = std::bit_cast<uint64_t>(sum);
  if (lost != 0 && bits % 2 == 0) bits = (lost > 0) == (sum > 0) ? bits + 1 : bits - 1;
  return static_cast<float>(std::bit_cast<double>(bits));
}

/// What std::fma should give. MinGW's rounds more than once.
inline float multiplyAdd(float a, float b, float c) {
#if defined(__MINGW32__)
  return multiplyAddInDouble(a, b, c);
#else
  return std::fma(a, b, c);
#endif
}

}  // namespace q8c::kernels
