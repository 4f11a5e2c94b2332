#pragma once

#include "runtime/kernels/loops/stores-inl.h"

HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

/// Branches cost little beside N vectors, and spare a loop for each kind of chain.
template <int N>
HWY_INLINE void applyStep(BinaryFn fn, const float* terms, int64_t lanes, FloatVec (&x)[N]) {
  const auto apply = [&](auto combine) Q8C_VECTOR_LAMBDA {
    unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
      x[i] = combine(x[i], loadSome(FloatTag(), terms + i * kLanes, lanes));
    });
  };
  if (fn == BinaryFn::Mul)
    return apply([](FloatVec a, FloatVec b) Q8C_VECTOR_LAMBDA { return a * b; });
  if (fn == BinaryFn::Add)
    return apply([](FloatVec a, FloatVec b) Q8C_VECTOR_LAMBDA { return a + b; });
  apply([](FloatVec a, FloatVec b) Q8C_VECTOR_LAMBDA { return a - b; });
}

template <class Out>
bool chainLoop(const void* const* inputs, void* result, int64_t count, const Chain& given) {
  // Vector stores may alias anything, so only copies can stay in registers.
  const Chain chain = given;
  std::array<const float*, 3> operands{};
  for (int64_t i = 0; i <= chain.stepCount; ++i) operands[i] = static_cast<const float*>(inputs[i]);
  constexpr bool kQuantizes = std::is_integral_v<Out>;
  const bool clamps = kQuantizes && (chain.min != -kInfinity || chain.max != kInfinity);
  const ResultStore<Out> store(kQuantizes ? chain.quantizer.range
                                          : ResultRange{chain.min, chain.max});
  // Of zeros, and of NaN for each value that is not finite.
  IntVec checks = splatInt(0);
  const auto run = [&]<int N>(int64_t first, int64_t lanes) Q8C_VECTOR_LAMBDA {
    FloatVec x[N];
    unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
      x[i] = loadSome(FloatTag(), operands[0] + first + i * kLanes, lanes);
    });
    if (chain.stepCount > 0) applyStep(chain.steps[0], operands[1] + first, lanes, x);
    if (chain.stepCount > 1) applyStep(chain.steps[1], operands[2] + first, lanes, x);
    if (clamps) {
      unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
        x[i] = clampKeepingNan(x[i], splat(chain.min), splat(chain.max));
      });
    }
    if constexpr (kQuantizes) {
      unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
        checks = hn::Or(checks, hn::BitCast(IntTag(), hn::Sub(x[i], x[i])));
        x[i] *= splat(chain.quantizer.aMultiplier);
      });
    }
    store(x, static_cast<Out*>(result) + first, (N - 1) * kLanes + lanes);
  };
  int64_t first = 0;
  for (; first + kGroupLanes <= count; first += kGroupLanes)
    run.template operator()<kGroupVectors>(first, kLanes);
  forVectors(count - first, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    run.template operator()<1>(first + i, lanes);
  });
  return hn::AllTrue(IntTag(), checks == splatInt(0));
}

inline ChainLoop findChain(DType result) {
  if (isFloat(result)) return chainLoop<float>;
  return result == DType::Int16 ? chainLoop<int16_t> : chainLoop<int8_t>;
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
