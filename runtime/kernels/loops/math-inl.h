#pragma once

#include <algorithm>
#include <cmath>

#include "runtime/kernels/loops/vectors-inl.h"

// Transcendental functions to a few units in the last place, with IEEE's NaNs and infinities. All
// instruction sets agree bit for bit.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

/// Highway's scalar MulAdd rounds twice.
HWY_INLINE FloatVec fused(FloatVec a, FloatVec b, FloatVec c) {
  if constexpr (kLanes == 1) return splat(std::fma(hn::GetLane(a), hn::GetLane(b), hn::GetLane(c)));
  return hn::MulAdd(a, b, c);
}

/// Horner's rule, from the highest power down.
template <class... Rest>
HWY_INLINE FloatVec polynomial(FloatVec x, float highest, Rest... rest) {
  FloatVec sum = splat(highest);
  ((sum = fused(sum, x, splat(rest))), ...);
  return sum;
}

/// e^x = 2^exponent * (1 + fraction).
struct SplitExp {
  IntVec exponent;
  FloatVec fraction;
};

HWY_INLINE SplitExp splitExp(FloatVec x) {
  // The high part has so few bits that its product with the exponent is exact.
  constexpr float kLn2High = 0x1.62ep-1F;
  constexpr auto kLn2Low = static_cast<float>(0.6931471805599453 - kLn2High);
  const FloatVec shifted = fused(x, splat(1.44269504F), splat(kRounder));
  const FloatVec n = shifted - splat(kRounder);
  const FloatVec r = fused(n, splat(-kLn2Low), fused(n, splat(-kLn2High), x));
  const FloatVec series =
      polynomial(r, 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F);
  return {hn::BitCast(IntTag(), shifted) - splatInt(kRounderBits), fused(r * r, series, r)};
}

HWY_INLINE FloatVec powerOfTwo(IntVec exponent) {
  return hn::BitCast(FloatTag(), hn::ShiftLeft<23>(exponent + splatInt(127)));
}

HWY_INLINE FloatVec atMost(FloatVec x, float limit) {
  return hn::IfThenElse(x > splat(limit), splat(limit), x);
}

HWY_INLINE FloatVec exp(FloatVec x) {
  // Masked scores are common, and computing their underflow would take a microcode assist.
  const auto vanishes = x < splat(-104);
  const SplitExp split = splitExp(hn::IfThenZeroElse(vanishes, atMost(x, 89)));
  // Two factors reach the subnormals and infinity, which one cannot.
  const IntVec half = hn::ShiftRight<1>(split.exponent);
  const FloatVec scaled = (split.fraction + splat(1)) * powerOfTwo(half);
  return hn::IfThenZeroElse(vanishes, scaled * powerOfTwo(split.exponent - half));
}

/// e^x - 1, for an x whose e^x is a normal float.
HWY_INLINE FloatVec expm1(FloatVec x) {
  const SplitExp split = splitExp(x);
  const FloatVec power = powerOfTwo(split.exponent);
  return fused(power, split.fraction, power - splat(1));
}

HWY_INLINE FloatVec tanh(FloatVec x) {
  const FloatVec excess = expm1(atMost(hn::Abs(x + x), 20));
  return hn::CopySign(excess / (excess + splat(2)), x);
}

HWY_INLINE FloatVec elu(FloatVec x) {
  return hn::IfThenElse(x < splat(0), expm1(hn::Neg(atMost(hn::Abs(x), 20))), x);
}

/// max(x, 0) + log(1 + t) for t = e^-|x|. The logarithm is the series of 2 atanh(t / (2 + t)).
HWY_INLINE FloatVec softplus(FloatVec x) {
  const FloatVec t = exp(hn::Neg(hn::Abs(x)));
  const FloatVec twice = t / fused(t, splat(0.5F), splat(1));
  const FloatVec series = polynomial(twice * twice * splat(0.25F), 1.0F / 15, 1.0F / 13, 1.0F / 11,
                                     1.0F / 9, 1.0F / 7, 1.0F / 5, 1.0F / 3, 1.0F);
  return fused(twice, series, hn::IfThenElseZero(x > splat(0), x));
}

/// Least-squares fits of erf(x) / x below 1, and of log(erfc(x)) from 1 to 4.
HWY_INLINE FloatVec erf(FloatVec x) {
  const FloatVec size = atMost(hn::Abs(x), 4);
  const FloatVec small =
      size * polynomial(size * size, 7.88249745e-05F, -0.000801885501F, 0.00518931216F,
                        -0.0268543288F, 0.112835974F, -0.37612626F, 1.12837911F);
  const FloatVec logErfc =
      polynomial(size - splat(1), 0.000153278277F, -0.00170857261F, 0.00974113308F, -0.041419223F,
                 -0.843136728F, -2.63896537F, -1.84960556F);
  const SplitExp erfc = splitExp(logErfc);
  const FloatVec large = splat(1) - (erfc.fraction + splat(1)) * powerOfTwo(erfc.exponent);
  return hn::CopySign(hn::IfThenElse(size < splat(1), small, large), x);
}

HWY_INLINE FloatVec sigmoid(FloatVec x) { return splat(1) / (splat(1) + exp(hn::Neg(x))); }
HWY_INLINE FloatVec silu(FloatVec x) { return x / (splat(1) + exp(hn::Neg(x))); }

HWY_INLINE FloatVec gelu(FloatVec x) {
  return x * splat(0.5F) * (splat(1) + erf(x * splat(0.70710678F)));
}

/// (1 + tanh(u)) / 2 is sigmoid(2u).
HWY_INLINE FloatVec geluTanh(FloatVec x) {
  constexpr float kSlope = -2 * 0.79788456F;
  return x / (splat(1) + exp(x * polynomial(x * x, kSlope * 0.044715F, kSlope)));
}

template <FloatVec (*Function)(FloatVec)>
void mathLoop(const void* const* inputs, void* result, int64_t count, const MapParams& /*params*/) {
  const auto* x = static_cast<const float*>(inputs[0]);
  auto* y = static_cast<float*>(result);
  forVectors(count, [=](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    storeSome(Function(loadSome(FloatTag(), x + i, lanes)), FloatTag(), y + i, lanes);
  });
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
