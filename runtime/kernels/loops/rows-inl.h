#pragma once

#include "runtime/kernels/loops/math-inl.h"

// Loops that need the whole of a row of floats.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

/// The sum of a row's terms, where terms(index, lanes, x) fills an array of vectors. Only a single
/// one may have fewer `lanes`, and its others must be zero. Short pieces are summed in floats, and
/// they in double, in an order that does not depend on the vectors' width.
template <class Terms>
HWY_INLINE double sumOver(int64_t count, Terms terms) {
  constexpr int kColumns = 32;
  constexpr int kVectors = kColumns / kLanes;
  constexpr int kAtOnce = std::max(kVectors, kMathVectors);
  constexpr int64_t kPieceLength = int64_t{32} * kColumns;
  double total = 0;
  for (int64_t first = 0; first < count; first += kPieceLength) {
    const int64_t end = std::min(first + kPieceLength, count);
    FloatVec sums[kVectors];
    unrolled<kVectors>([&](int vector) Q8C_VECTOR_LAMBDA { sums[vector] = splat(0); });
    int64_t i = first;
    for (; i + kAtOnce * kLanes <= end; i += kAtOnce * kLanes) {
      unrolled<kAtOnce / kMathVectors>([&](int group) Q8C_VECTOR_LAMBDA {
        FloatVec x[kMathVectors];
        terms(i + int64_t{group} * kMathVectors * kLanes, kLanes, x);
        unrolled<kMathVectors>([&](int vector) Q8C_VECTOR_LAMBDA {
          sums[(group * kMathVectors + vector) % kVectors] += x[vector];
        });
      });
    }
    while (i < end) {
      unrolled<kVectors>([&](int vector) Q8C_VECTOR_LAMBDA {
        if (i >= end) return;
        FloatVec x[1];
        terms(i, std::min(kLanes, end - i), x);
        sums[vector] += x[0];
        i += kLanes;
      });
    }
    HWY_UNROLL(5)
    for (int half = kVectors / 2; half > 0; half /= 2) {
      HWY_UNROLL(2)
      for (int vector = 0; vector < half; ++vector) sums[vector] += sums[half + vector];
    }
    total += foldLanes(FloatTag(), sums[0], [](auto a, auto b) Q8C_VECTOR_LAMBDA { return a + b; });
  }
  return total;
}

/// The same where term(index, lanes) gives one vector.
template <class Term>
HWY_INLINE double sumOfEach(int64_t count, Term term) {
  return sumOver(
      count, [&]<int N>(int64_t first, int64_t lanes, FloatVec(&x)[N]) Q8C_VECTOR_LAMBDA {
        unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA { x[i] = term(first + i * kLanes, lanes); });
      });
}

/// The largest of value(index, lanes), whose further lanes do not matter. NaNs may be missed.
template <class Value>
HWY_INLINE float largestOver(int64_t count, Value value) {
  FloatVec even = splat(-kInfinity);
  FloatVec odd = even;
  int64_t first = 0;
  for (; first + 2 * kLanes <= count; first += 2 * kLanes) {
    even = hn::Max(even, value(first, kLanes));
    odd = hn::Max(odd, value(first + kLanes, kLanes));
  }
  forVectors(count - first, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    even =
        hn::Max(even, hn::IfThenElse(hn::FirstN(FloatTag(), lanes), value(first + i, lanes), even));
  });
  return largestLane(FloatTag(), hn::Max(even, odd));
}

/// Writes e^(x - largest), and gives their sum. A NaN reaches it, whatever it did to `largest`.
HWY_INLINE double exponentiate(const float* row, float largest, float* result, int64_t count) {
  return sumOver(
      count, [&]<int N>(int64_t first, int64_t lanes, FloatVec(&x)[N]) Q8C_VECTOR_LAMBDA {
        unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
          x[i] = loadSome(FloatTag(), row + first + i * kLanes, lanes, -kInfinity) - splat(largest);
        });
        decay(x);
        unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
          storeSome(x[i], FloatTag(), result + first + i * kLanes, lanes);
        });
      });
}

HWY_INLINE bool isAllMasked(const float* row, float largest, int64_t count) {
  return largest == -kInfinity && std::count(row, row + count, -kInfinity) == count;
}

inline void softmax(const float* row, float* result, int64_t count, const SoftmaxOp& op) {
  const FloatTag tag;
  const float largest = largestOver(count, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    return loadSome(tag, row + i, lanes);
  });
  if (op.safe && isAllMasked(row, largest, count)) {
    std::fill_n(result, count, 0.0F);
    return;
  }
  const double total = exponentiate(row, largest, result, count);
  const bool log = op.log;
  const FloatVec norm =
      splat(log ? static_cast<float>(std::log(total)) : 1 / static_cast<float>(total));
  forVectors(count, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    const FloatVec y = log ? loadSome(tag, row + i, lanes) - splat(largest) - norm
                           : loadSome(tag, result + i, lanes) * norm;
    storeSome(y, tag, result + i, lanes);
  });
}

/// The mean is summed relative to the first element and kept as two floats, so that errors scale
/// with the row's spread, however large its mean. Each stage goes through all rows, since within a
/// short one it would wait for the stage before.
inline void layerNorm(const FloatRows& given, const float* weights, const float* biases,
                      float* result, const LayerNormOp& op) {
  const FloatTag tag;
  const FloatRows x = given;
  const auto length = static_cast<double>(x.length);
  double means[kMaxNormRows] = {};
  for (int64_t row = 0; op.centers && row < x.rows; ++row) {
    const float* values = x.first + row * x.stride;
    const float origin = values[0];
    means[row] = sumOfEach(x.length, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
      return loadSome(tag, values + i, lanes, origin) - splat(origin);
    });
  }
  float highs[kMaxNormRows];
  float lows[kMaxNormRows];
  for (int64_t row = 0; row < x.rows; ++row) {
    const double mean = op.centers ? x.first[row * x.stride] + means[row] / length : 0;
    highs[row] = static_cast<float>(mean);
    lows[row] = static_cast<float>(mean - highs[row]);
  }
  const auto centred = [&](int64_t row) Q8C_VECTOR_LAMBDA {
    return [values = x.first + row * x.stride, high = splat(highs[row]), low = splat(lows[row])](
               int64_t i, int64_t lanes)
               Q8C_VECTOR_LAMBDA { return loadSome(FloatTag(), values + i, lanes) - high - low; };
  };
  double squares[kMaxNormRows];
  for (int64_t row = 0; row < x.rows; ++row) {
    const auto valuesAt = centred(row);
    squares[row] = sumOfEach(x.length, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
      const FloatVec square = valuesAt(i, lanes) * valuesAt(i, lanes);
      return lanes == kLanes ? square : hn::IfThenElseZero(hn::FirstN(tag, lanes), square);
    });
  }
  float norms[kMaxNormRows];
  for (int64_t row = 0; row < x.rows; ++row)
    norms[row] = static_cast<float>(1 / std::sqrt(squares[row] / length + op.eps));
  for (int64_t row = 0; row < x.rows; ++row) {
    const auto valuesAt = centred(row);
    const FloatVec norm = splat(norms[row]);
    forVectors(x.length, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
      FloatVec y = valuesAt(i, lanes) * norm;
      if (weights != nullptr) y *= loadSome(tag, weights + i, lanes);
      if (biases != nullptr) y += loadSome(tag, biases + i, lanes);
      storeSome(y, tag, result + row * x.stride + i, lanes);
    });
  }
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
