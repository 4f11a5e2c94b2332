#pragma once

#include "runtime/kernels/loops/elementwise-inl.h"

HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

template <ReduceFn Fn, class T>
constexpr T identity() {
  using Limits = std::numeric_limits<T>;
  if (Fn == ReduceFn::Min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  if (Fn == ReduceFn::Max) return Limits::has_infinity ? -Limits::infinity() : Limits::min();
  return Fn == ReduceFn::Product ? 1 : 0;
}

template <ReduceFn Fn, class T>
HWY_INLINE T combine(T total, T element) {
  if constexpr (Fn == ReduceFn::Min) return minimum(total, element);
  if constexpr (Fn == ReduceFn::Max) return maximum(total, element);
  if constexpr (Fn == ReduceFn::Product) return multiply(total, element);
  return add(total, element);
}

template <ReduceFn Fn, class T, class Total>
HWY_NOINLINE void foldRows(void* totals, bool first, const void* elements, int64_t rows,
                           int64_t stride, int64_t count) {
  auto* total = static_cast<Total*>(totals);
  if (first) std::fill_n(total, count, identity<Fn, Total>());
  for (int64_t row = 0; row < rows; ++row) {
    const T* x = static_cast<const T*>(elements) + row * stride;
    Q8C_INDEPENDENT
    for (int64_t i = 0; i < count; ++i) total[i] = combine<Fn, Total>(total[i], x[i]);
  }
}

/// Int16 holds the sum of 256 rows, which spares converting each.
inline void sumInt8Rows(void* totals, bool first, const void* elements, int64_t rows,
                        int64_t stride, int64_t count) {
  constexpr int64_t kRows = 256;
  constexpr int64_t kColumns = 256;
  auto* total = static_cast<double*>(totals);
  if (first) std::fill_n(total, count, 0.0);
  for (int64_t row = 0; row < rows; row += kRows) {
    for (int64_t column = 0; column < count; column += kColumns) {
      const int64_t length = std::min(kColumns, count - column);
      int16_t sums[kColumns];
      foldRows<ReduceFn::Sum, int8_t, int16_t>(
          sums, true, static_cast<const int8_t*>(elements) + row * stride + column,
          std::min(kRows, rows - row), stride, length);
      for (int64_t i = 0; i < length; ++i) total[column + i] += sums[i];
    }
  }
}

/// The compiler may not reorder floats, so a long run of them is folded as rows of lanes.
template <ReduceFn Fn, class T, class Total>
void foldRun(void* total, bool first, const void* elements, int64_t count) {
  constexpr int64_t kWidth = 32;
  const auto* x = static_cast<const T*>(elements);
  Total result = first ? identity<Fn, Total>() : *static_cast<Total*>(total);
  int64_t done = 0;
  if constexpr (std::is_floating_point_v<T>) {
    if (count >= 2 * kWidth) {
      Total lanes[kWidth];
      foldRows<Fn, T, Total>(lanes, true, x, count / kWidth, kWidth, kWidth);
      for (int64_t half = kWidth / 2; half > 0; half /= 2) {
        for (int64_t i = 0; i < half; ++i) lanes[i] = combine<Fn>(lanes[i], lanes[i + half]);
      }
      result = combine<Fn>(result, lanes[0]);
      done = count / kWidth * kWidth;
    }
  }
  for (int64_t i = done; i < count; ++i) result = combine<Fn, Total>(result, x[i]);
  *static_cast<Total*>(total) = result;
}

template <ReduceFn Fn, class T, class Total>
void scanRows(const void* elements, int64_t rows, int64_t stride, int64_t count, void* result) {
  const auto* x = static_cast<const T*>(elements);
  auto* y = static_cast<T*>(result);
  if (count == 1) {
    // A lone total stays in a register.
    Total total = identity<Fn, Total>();
    for (int64_t row = 0; row < rows; ++row) {
      total = combine<Fn, Total>(total, x[row * stride]);
      y[row * stride] = static_cast<T>(total);
    }
    return;
  }
  Total totals[kMaxScanColumns];
  for (int64_t row = 0; row < rows; ++row) {
    foldRows<Fn, T, Total>(totals, row == 0, x + row * stride, 1, 0, count);
    std::copy_n(totals, count, y + row * stride);
  }
}

template <ReduceFn Fn, class T>
void scatterInto(const int64_t* positions, const void* values, int64_t count, void* result) {
  for (int64_t i = 0; i < count; ++i) {
    T& total = static_cast<T*>(result)[positions[i]];
    total = combine<Fn>(total, static_cast<const T*>(values)[i]);
  }
}

template <ReduceFn Fn, class T, class Total>
constexpr Fold kFold{foldRows<Fn, T, Total>, foldRun<Fn, T, Total>, scanRows<Fn, T, Total>,
                     scatterInto<Fn, T>};

inline Fold findFold(ReduceFn fn, DType dtype) {
  return withStorageType(dtype, [fn]<class T>(T) {
    using Total = std::conditional_t<std::is_floating_point_v<T>, double, Bits<T>>;
    if (fn == ReduceFn::Min) return kFold<ReduceFn::Min, T, T>;
    if (fn == ReduceFn::Max) return kFold<ReduceFn::Max, T, T>;
    if (fn == ReduceFn::Product) return kFold<ReduceFn::Product, Bits<T>, Total>;
    return kFold<ReduceFn::Sum, Bits<T>, Total>;
  });
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
