#pragma once

#include <algorithm>
#include <cmath>

#include "runtime/kernels/loops/vectors-inl.h"

// Transcendental functions to a few units in the last place, with IEEE's NaNs and infinities. All
// instruction sets agree bit for bit.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

/// Horner's rule, from the highest power down.
template <class... Rest>
HWY_INLINE FloatVec polynomial(FloatVec x, float highest, Rest... rest) {
  FloatVec sum = splat(highest);
  ((sum = fused(sum, x, splat(rest))), ...);
  return sum;
}

/// The same for N vectors, whose steps alternate so that each hides the others' latency.
template <int N, class... Rest>
HWY_INLINE void polynomials(const FloatVec (&x)[N], FloatVec (&sums)[N], float highest,
                            Rest... rest) {
  unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA { sums[i] = splat(highest); });
  const auto step = [&](float term) Q8C_VECTOR_LAMBDA {
    unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA { sums[i] = fused(sums[i], x[i], splat(term)); });
  };
  (step(rest), ...);
}

// The high part has so few bits that its product with an exponent is exact.
constexpr float kLn2High = 0x1.62ep-1F;
constexpr auto kLn2Low = static_cast<float>(0.6931471805599453 - kLn2High);
constexpr float kLog2E = 1.44269504F;

/// e^x = 2^exponent * (1 + fraction).
struct SplitExp {
  IntVec exponent;
  FloatVec fraction;
};

HWY_INLINE SplitExp splitExp(FloatVec x) {
  const FloatVec shifted = fused(x, splat(kLog2E), splat(kRounder));
  const FloatVec n = shifted - splat(kRounder);
  const FloatVec r = fused(n, splat(-kLn2Low), fused(n, splat(-kLn2High), x));
  const FloatVec series =
      polynomial(r, 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F);
  return {hn::BitCast(IntTag(), shifted) - splatInt(kRounderBits), fused(r * r, series, r)};
}

HWY_INLINE FloatVec powerOfTwo(IntVec exponent) {
  return hn::BitCast(FloatTag(), hn::ShiftLeft<23>(exponent + splatInt(127)));
}

HWY_INLINE FloatVec atMost(FloatVec x, float limit) { return atMost(x, splat(limit)); }

/// Adding it rounds as kRounder does, and leaves a float's biased exponent in the low bits.
constexpr float kExponentRounder = kRounder + 127;

HWY_INLINE FloatVec powerFromRounded(FloatVec rounded) {
  return hn::BitCast(FloatTag(), hn::ShiftLeft<23>(hn::BitCast(IntTag(), rounded)));
}

/// Replaces each x, which is not positive, by e^x. Below 1e-37 that is zero, as subnormals are
/// slow.
template <int N>
HWY_INLINE void decay(FloatVec (&x)[N]) {
  FloatVec rounded[N];
  FloatVec rests[N];
  FloatVec fits[N];
  unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
    rounded[i] = fused(x[i], splat(kLog2E), splat(kExponentRounder));
    const FloatVec n = rounded[i] - splat(kExponentRounder);
    rests[i] = fused(n, splat(-kLn2Low), fused(n, splat(-kLn2High), x[i]));
  });
  polynomials(rests, fits, 0.00829031505F, 0.0418979824F, 0.166676372F, 0.499991506F, 0.999999702F,
              1.0F);
  unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
    x[i] = hn::IfThenZeroElse(x[i] < splat(-85), fits[i] * powerFromRounded(rounded[i]));
  });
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

/// Replaces each x by 1 + e^-x, which is infinite from -88.4 down.
template <int N>
HWY_INLINE void onePlusDecay(FloatVec (&x)[N]) {
  FloatVec rounded[N];
  FloatVec fits[N];
  unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
    const FloatVec bounded = clampKeepingNan(x[i], splat(-88.9F), splat(87));
    rounded[i] = fused(bounded, splat(-kLog2E), splat(kExponentRounder));
    x[i] = fused(rounded[i] - splat(kExponentRounder), splat(kLn2High + kLn2Low), bounded);
  });
  polynomials(x, fits, -0.00829031505F, 0.0418979824F, -0.166676372F, 0.499991506F, -0.999999702F,
              1.0F);
  unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
    x[i] = fused(fits[i], powerFromRounded(rounded[i]), splat(1));
  });
}

struct Silu {
  static HWY_INLINE FloatVec numerator(FloatVec x) { return x; }
  static HWY_INLINE FloatVec argument(FloatVec x) { return x; }
};

struct Sigmoid : Silu {
  static HWY_INLINE FloatVec numerator(FloatVec /*x*/) { return splat(1); }
};

/// (1 + tanh(u)) / 2 is sigmoid(2u).
struct GeluTanh : Silu {
  static HWY_INLINE FloatVec argument(FloatVec x) {
    constexpr float kSlope = 2 * 0.79788456F;
    return x * polynomial(x * x, kSlope * 0.044715F, kSlope);
  }
};

/// So many vectors hide the latency of one another's steps.
constexpr int kMathVectors = kLanes > 1 ? 4 : 2;

/// result = step(x, result), where step(x, y) replaces N vectors y. Only with `ReadsResult` do they
/// start as the result's.
template <bool ReadsResult, class Step>
HWY_INLINE void mapGroups(const float* x, float* result, int64_t count, Step step) {
  const auto map = [&]<int N>(int64_t first, int64_t lanes) Q8C_VECTOR_LAMBDA {
    FloatVec xs[N];
    FloatVec ys[N];
    unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
      xs[i] = loadSome(FloatTag(), x + first + i * kLanes, lanes);
      ys[i] = ReadsResult ? loadSome(FloatTag(), result + first + i * kLanes, lanes) : xs[i];
    });
    step(xs, ys);
    unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
      storeSome(ys[i], FloatTag(), result + first + i * kLanes, lanes);
    });
  };
  int64_t first = 0;
  for (; first + kMathVectors * kLanes <= count; first += kMathVectors * kLanes)
    map.template operator()<kMathVectors>(first, kLanes);
  forVectors(count - first, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    map.template operator()<1>(first + i, lanes);
  });
}

/// numerator(x) * sigmoid(argument(x)).
template <class Gate>
void gatedLoop(const void* const* inputs, void* result, int64_t count,
               const MapParams& /*params*/) {
  mapGroups<false>(
      static_cast<const float*>(inputs[0]), static_cast<float*>(result), count,
      []<int N>(const FloatVec(&x)[N], FloatVec(&y)[N]) Q8C_VECTOR_LAMBDA {
        unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA { y[i] = Gate::argument(x[i]); });
        onePlusDecay(y);
        unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA { y[i] = Gate::numerator(x[i]) / y[i]; });
      });
}

/// From e^2|x| - 1. As for the next loop, two short passes are faster than one long one.
inline void tanhLoop(const void* const* inputs, void* result, int64_t count,
                     const MapParams& /*params*/) {
  const auto* values = static_cast<const float*>(inputs[0]);
  auto* results = static_cast<float*>(result);
  mapGroups<false>(values, results, count,
                   []<int N>(const FloatVec(&x)[N], FloatVec(&excess)[N]) Q8C_VECTOR_LAMBDA {
                     unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
                       excess[i] = expm1(atMost(hn::Abs(x[i] + x[i]), 20));
                     });
                   });
  mapGroups<true>(
      values, results, count, []<int N>(const FloatVec(&x)[N], FloatVec(&y)[N]) Q8C_VECTOR_LAMBDA {
        unrolled<N>([&](int i)
                        Q8C_VECTOR_LAMBDA { y[i] = hn::CopySign(y[i] / (y[i] + splat(2)), x[i]); });
      });
}

/// x times the normal distribution, from minimax fits of the log2 of its tail and of 2^f. In one
/// pass, the chain of steps would be longer than the processor looks ahead.
inline void geluLoop(const void* const* inputs, void* result, int64_t count,
                     const MapParams& /*params*/) {
  const auto* values = static_cast<const float*>(inputs[0]);
  mapGroups<false>(values, static_cast<float*>(result), count,
                   []<int N>(const FloatVec(&x)[N], FloatVec(&logs)[N]) Q8C_VECTOR_LAMBDA {
                     FloatVec sizes[N];
                     unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA { sizes[i] = hn::Abs(x[i]); });
                     polynomials(sizes, logs, 6.4642968e-06F, -3.61573257e-05F, -0.000479553419F,
                                 0.00747768302F, -0.0527530387F, -0.459136218F, -1.15111172F,
                                 -1.0F);
                     // The exponent field of 2^-127 is zero, so it gives a tail of zero.
                     unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
                       logs[i] = hn::IfThenElse(sizes[i] < splat(5.6F), logs[i], splat(-127));
                     });
                   });
  mapGroups<true>(values, static_cast<float*>(result), count,
                  []<int N>(const FloatVec(&x)[N], FloatVec(&y)[N]) Q8C_VECTOR_LAMBDA {
                    FloatVec rounded[N];
                    FloatVec fits[N];
                    unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
                      rounded[i] = y[i] + splat(kExponentRounder);
                      y[i] -= rounded[i] - splat(kExponentRounder);
                    });
                    polynomials(y, fits, 0.0013264739F, 0.00967151672F, 0.0555073358F, 0.240222424F,
                                0.693147004F, 1.0F);
                    unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
                      const FloatVec tail = fits[i] * powerFromRounded(rounded[i]);
                      y[i] = x[i] * hn::IfThenElse(x[i] > splat(0), splat(1) - tail, tail);
                    });
                  });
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
