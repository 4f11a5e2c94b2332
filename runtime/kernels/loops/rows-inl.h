#pragma once

#include "runtime/kernels/loops/math-inl.h"

// Loops that need the whole of a row of floats.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

/// The sum of term(index, lanes) over a row, whose further lanes must be zero. Short pieces are
/// summed in floats, and they in double, in an order that does not depend on the vectors' width.
template <class Term>
HWY_INLINE double sumOver(int64_t count, Term term) {
  constexpr int64_t kColumns = 16;
  constexpr int64_t kVectors = kColumns / kLanes;
  constexpr int64_t kPieceLength = 32 * kColumns;
  double total = 0;
  for (int64_t first = 0; first < count; first += kPieceLength) {
    const int64_t end = std::min(first + kPieceLength, count);
    FloatVec sums[kVectors];
    for (FloatVec& sum : sums) sum = splat(0);
    int64_t i = first;
    for (; i + kColumns <= end; i += kColumns) {
      HWY_UNROLL(2)
      for (int64_t vector = 0; vector < kVectors; ++vector)
        sums[vector] += term(i + vector * kLanes, kLanes);
    }
    float columns[kColumns];
    HWY_UNROLL(2)
    for (int64_t vector = 0; vector < kVectors; ++vector, i += kLanes) {
      if (i < end) sums[vector] += term(i, std::min(kLanes, end - i));
      hn::StoreU(sums[vector], FloatTag(), columns + vector * kLanes);
    }
    for (int64_t half = kColumns / 2; half > 0; half /= 2) {
      for (int64_t column = 0; column < half; ++column) columns[column] += columns[half + column];
    }
    total += columns[0];
  }
  return total;
}

/// A NaN reaches every result through the sum, whatever it does to the maximum.
inline void softmax(const float* row, float* result, int64_t count, const SoftmaxOp& op) {
  const FloatTag tag;
  FloatVec largest = splat(-kInfinity);
  forVectors(count, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    largest = hn::Max(largest, loadSome(tag, row + i, lanes, -kInfinity));
  });
  largest = hn::MaxOfLanes(tag, largest);
  if (op.safe && hn::GetLane(largest) == -kInfinity &&
      std::count(row, row + count, -kInfinity) == count) {
    std::fill_n(result, count, 0.0F);
    return;
  }

  const double total = sumOver(count, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    const FloatVec e = exp(loadSome(tag, row + i, lanes, -kInfinity) - largest);
    storeSome(e, tag, result + i, lanes);
    return e;
  });

  const bool log = op.log;
  const FloatVec norm = splat(static_cast<float>(log ? std::log(total) : 1 / total));
  forVectors(count, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    const FloatVec y = log ? loadSome(tag, row + i, lanes) - largest - norm
                           : loadSome(tag, result + i, lanes) * norm;
    storeSome(y, tag, result + i, lanes);
  });
}

/// The mean is summed relative to the first element and kept as two floats, so that errors scale
/// with the row's spread, however large its mean.
inline void layerNorm(const float* row, const float* weights, const float* biases, float* result,
                      int64_t count, const LayerNormOp& op) {
  const FloatTag tag;
  const auto length = static_cast<double>(count);
  double mean = 0;
  if (op.centers) {
    const float origin = row[0];
    const double offsets = sumOver(count, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
      return loadSome(tag, row + i, lanes, origin) - splat(origin);
    });
    mean = origin + offsets / length;
  }
  const FloatVec high = splat(static_cast<float>(mean));
  const FloatVec low = splat(static_cast<float>(mean - hn::GetLane(high)));

  const double squares = sumOver(count, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    const FloatVec centered = loadSome(tag, row + i, lanes) - high - low;
    const FloatVec square = centered * centered;
    return lanes == kLanes ? square : hn::IfThenElseZero(hn::FirstN(tag, lanes), square);
  });
  const FloatVec norm = splat(static_cast<float>(1 / std::sqrt(squares / length + op.eps)));
  forVectors(count, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    FloatVec y = (loadSome(tag, row + i, lanes) - high - low) * norm;
    if (weights != nullptr) y *= loadSome(tag, weights + i, lanes);
    if (biases != nullptr) y += loadSome(tag, biases + i, lanes);
    storeSome(y, tag, result + i, lanes);
  });
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
