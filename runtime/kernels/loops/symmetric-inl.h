#pragma once

#include "q8c/runtime/ops/caches.h"
#include "runtime/kernels/loops/vectors-inl.h"

// Rounding short runs of floats to the levels from -127 to 127.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

/// Gives the scale, which is NaN unless all the floats are finite.
HWY_INLINE float roundSymmetric(const float* __restrict x, int64_t count, float eps,
                                int8_t* __restrict levels) {
  // Magnitudes are ordered as their bits are, with NaN last.
  int32_t peakBits = 0;
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; ++i)
    peakBits = std::max(peakBits, std::bit_cast<int32_t>(x[i]) & INT32_MAX);
  const auto peak = std::bit_cast<float>(peakBits);
  const float scale =
      peak < kInfinity ? std::max(peak / INT8_MAX, eps) : std::numeric_limits<float>::quiet_NaN();
  const float inverse = 1 / scale;
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; ++i)
    levels[i] = static_cast<int8_t>(std::bit_cast<int32_t>(x[i] * inverse + kRounder));
  return scale;
}

inline void roundBlocks(const float* row, int64_t length, const DynamicRoundOp& op,
                        const BlockRows& given) {
  const BlockRows to = given;
  for (int64_t block = 0; block < to.blocks; ++block) {
    const float* x = row + block * kBlockLength;
    BlockValues own;
    if (const int64_t rest = length - block * kBlockLength; rest < kBlockLength) {
      std::fill(std::copy_n(x, rest, own.begin()), own.end(), 0.0F);
      x = own.data();
    } else if (op.span == ScaleSpan::MixedBlock) {
      std::copy_n(x, kBlockLength, own.begin());
      own = mixBlock(own);
      x = own.data();
    }
    int8_t* levels = to.levels + block * kBlockLength;
    to.scales[block] = roundSymmetric(x, kBlockLength, op.eps, levels);
    int32_t sum = 0;
#pragma GCC unroll 1
    for (int64_t i = 0; i < kBlockLength; ++i) sum += levels[i];
    to.sums[block] = sum;
  }
}

inline void packRow(const float* row, int64_t width, std::byte* to) {
  const float scale =
      roundSymmetric(row, width, PackRowsOp::rounding().eps, reinterpret_cast<int8_t*>(to));
  std::memcpy(to + width, &scale, sizeof(scale));
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
