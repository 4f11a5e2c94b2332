#pragma once

#include <algorithm>
#include <array>

#include "runtime/kernels/loops/stores-inl.h"

// Every step here is one IEEE operation, so all instruction sets agree bit for bit.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

HWY_INLINE FloatVec loadLevels(const int8_t* from, int64_t lanes, IntVec zeroPoint) {
  const IntVec levels = hn::PromoteTo(IntTag(), loadSome(ByteTag(), from, lanes));
  return hn::ConvertTo(FloatTag(), levels - zeroPoint);
}

HWY_INLINE FloatVec loadSums(const float* from) { return hn::LoadU(FloatTag(), from); }
HWY_INLINE FloatVec loadSums(const int32_t* from) {
  return hn::ConvertTo(FloatTag(), hn::LoadU(IntTag(), from));
}

/// Quantizes, or with a float result and a multiplier of 1 clamps.
template <class Out>
void scaleLoop(const void* const* inputs, void* result, int64_t count, const MapParams& params) {
  const auto* x = static_cast<const float*>(inputs[0]);
  const FloatVec multiplier = splat(params.aMultiplier);
  storeRow(ResultStore<Out>(params.range), static_cast<Out*>(result), count,
           [&](int64_t i, int64_t lanes)
               Q8C_VECTOR_LAMBDA { return loadSome(FloatTag(), x + i, lanes) * multiplier; });
}

inline void dequantizeLoop(const void* const* inputs, void* result, int64_t count,
                           const MapParams& params) {
  const auto* levels = static_cast<const int8_t*>(inputs[0]);
  const auto* scales = static_cast<const float*>(inputs[1]);
  const IntVec zeroPoint = splatInt(params.aZeroPoint);
  forVectors(count, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    const FloatVec scale = loadSome(FloatTag(), scales + i, lanes);
    storeSome(loadLevels(levels + i, lanes, zeroPoint) * scale, FloatTag(),
              static_cast<float*>(result) + i, lanes);
  });
}

inline void dequantizeRow(const int8_t* levels, int64_t count, float scale, int32_t zeroPoint,
                          float* result) {
  forVectors(count, [=](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    storeSome(loadLevels(levels + i, lanes, splatInt(zeroPoint)) * splat(scale), FloatTag(),
              result + i, lanes);
  });
}

/// A product of two levels is exact in a float, and takes aMultiplier alone.
template <BinaryFn Fn, class Out>
void q8BinaryLoop(const void* const* inputs, void* result, int64_t count, const MapParams& params) {
  const auto* a = static_cast<const int8_t*>(inputs[0]);
  const auto* b = static_cast<const int8_t*>(inputs[1]);
  const IntVec aZeroPoint = splatInt(params.aZeroPoint);
  const IntVec bZeroPoint = splatInt(params.bZeroPoint);
  const FloatVec aMultiplier = splat(params.aMultiplier);
  const FloatVec bMultiplier = splat(params.bMultiplier);
  storeRow(ResultStore<Out>(params.range), static_cast<Out*>(result), count,
           [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
             const FloatVec x = loadLevels(a + i, lanes, aZeroPoint);
             const FloatVec y = loadLevels(b + i, lanes, bZeroPoint);
             return Fn == BinaryFn::Mul ? x * y * aMultiplier
                                        : fused(x, aMultiplier, y * bMultiplier);
           });
}

template <BinaryFn Fn>
MapLoop findQ8Binary(DType result) {
  return isFloat(result) ? q8BinaryLoop<Fn, float> : q8BinaryLoop<Fn, int8_t>;
}

template <class Sum>
HWY_INLINE const Sum* sumsOf(const PanelResult& panel, int64_t column) {
  return static_cast<const Sum*>(panel.sums) +
         column / kPanelColumns * (panel.sumPanelBytes / kWordBytes) + column % kPanelColumns;
}

/// Finishes the `count` columns from `column` on, which take N vectors.
template <class Sum, class Out, int N>
void finishColumns(const PanelResult& panel, int64_t column, int64_t count) {
  const ResultStore<Out> store(panel.range);
  const Sum* sums[N];
  FloatVec multipliers[N];
  FloatVec biases[N];
  unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
    sums[i] = sumsOf<Sum>(panel, column + i * kLanes);
    multipliers[i] = hn::LoadU(FloatTag(), panel.multipliers + column + i * kLanes);
    biases[i] = hn::LoadU(FloatTag(), panel.biases + column + i * kLanes);
  });
  // Stores of int8 may alias anything, so only copies can stay in registers.
  const int64_t rows = panel.rows;
  const int64_t stride = panel.resultStride;
  const float* rowScales = panel.rowScales;
  Out* result = static_cast<Out*>(panel.result) + column;
  const auto finish = [&](auto scaled, auto storeRow) Q8C_VECTOR_LAMBDA {
    const auto valueAt = [&](int64_t row, int i) Q8C_VECTOR_LAMBDA {
      return fused(loadSums(sums[i] + row * kPanelColumns), scaled(multipliers[i], row), biases[i]);
    };
    int64_t row = 0;
    if constexpr (N * kLanes == kPanelColumns && requires { &ResultStore<Out>::storePanelRows; }) {
      constexpr int kRows = kGroupVectors / N;
      for (; count == kPanelColumns && row + kRows <= rows; row += kRows) {
        FloatVec x[kGroupVectors];
        unrolled<kGroupVectors>([&](int i)
                                    Q8C_VECTOR_LAMBDA { x[i] = valueAt(row + i / N, i % N); });
        store.storePanelRows(x, result + row * stride, stride);
      }
    }
    for (; row < rows; ++row) {
      FloatVec x[N];
      unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA { x[i] = valueAt(row, i); });
      storeRow(x, result + row * stride);
    }
  };
  const auto finishWith = [&](auto storeRow) Q8C_VECTOR_LAMBDA {
    if (rowScales == nullptr)
      return finish([](FloatVec x, int64_t /*row*/) Q8C_VECTOR_LAMBDA { return x; }, storeRow);
    finish([&](FloatVec x, int64_t row)
               Q8C_VECTOR_LAMBDA { return withRowScale(x, rowScales[row]); },
           storeRow);
  };
  if constexpr (std::is_floating_point_v<Out> && N * kLanes % kPanelColumns == 0) {
    if (count == N * kLanes && panel.range.min == -kInfinity && panel.range.max == kInfinity) {
      return finishWith([](const FloatVec(&x)[N], float* to) Q8C_VECTOR_LAMBDA {
        unrolled<N>([&](int i)
                        Q8C_VECTOR_LAMBDA { hn::StoreU(x[i], FloatTag(), to + i * kLanes); });
      });
    }
  }
  finishWith([&](const FloatVec(&x)[N], Out* to) Q8C_VECTOR_LAMBDA { store(x, to, count); });
}

template <class Sum, class Out>
void finishLoop(const PanelResult& panel) {
  static constexpr std::array kByVectors{finishColumns<Sum, Out, 1>, finishColumns<Sum, Out, 2>,
                                         finishColumns<Sum, Out, 3>, finishColumns<Sum, Out, 4>};
  for (int64_t column = 0; column < panel.columns; column += kGroupLanes) {
    const int64_t count = std::min(kGroupLanes, panel.columns - column);
    kByVectors[(count - 1) / kLanes](panel, column, count);
  }
}

inline void copySums(const PanelResult& given) {
  const PanelResult panel = given;
  forVectors(panel.columns, [&](int64_t column, int64_t lanes) Q8C_VECTOR_LAMBDA {
    const auto* sums = sumsOf<int32_t>(panel, column);
    for (int64_t row = 0; row < panel.rows; ++row) {
      storeSome(hn::LoadU(IntTag(), sums + row * kPanelColumns), IntTag(),
                static_cast<int32_t*>(panel.result) + row * panel.resultStride + column, lanes);
    }
  });
}

inline FinishLoop findFinish(DType sums, DType result) {
  if (result == DType::Int32) return copySums;
  if (isFloat(sums)) return isFloat(result) ? finishLoop<float, float> : finishLoop<float, int8_t>;
  return isFloat(result) ? finishLoop<int32_t, float> : finishLoop<int32_t, int8_t>;
}

inline void widen(const int8_t* levels, int64_t count, int32_t zeroPoint, void* result) {
  Q8C_INDEPENDENT
  for (int64_t i = 0; i < count; ++i)
    static_cast<int16_t*>(result)[i] = static_cast<int16_t>(levels[i] - zeroPoint);
}

inline void addOffset(const int8_t* levels, int64_t count, int32_t /*zeroPoint*/, void* result) {
  const hn::ScalableTag<int8_t> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  auto* to = static_cast<int8_t*>(result);
  const auto flip = [&](int64_t i) Q8C_VECTOR_LAMBDA {
    hn::StoreU(hn::Xor(hn::LoadU(tag, levels + i), hn::Set(tag, kByteFlip)), tag, to + i);
  };
  if (count < lanes) {
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<int8_t>(levels[i] ^ kByteFlip);
    return;
  }
  for (int64_t i = 0; i < count - lanes; i += lanes) flip(i);
  flip(count - lanes);
}

inline StageLoop findStage(DType result) { return result == DType::Int16 ? widen : addOffset; }

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
