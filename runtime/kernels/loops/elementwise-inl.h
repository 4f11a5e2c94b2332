#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "runtime/kernels/loops/math-inl.h"
#include "runtime/kernels/loops/rare.h"

// Exact functions of single elements, in plain loops that the compiler vectorizes.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

/// The type for ops that ignore the sign, so that int8 and uint8 share a loop.
template <class T>
using Bits = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                         std::type_identity<T>>::type;

/// The type in which arithmetic on T wraps. Narrow unsigned types would be promoted to int.
template <class T>
using Wrapping = decltype(Bits<T>() + 0U);

template <class T>
HWY_INLINE Wrapping<T> wrapping(T value) {
  return static_cast<Bits<T>>(value);
}

template <class T>
HWY_INLINE bool isNan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

// clang-format off
template <class T> T negate(T x) { return static_cast<T>(-wrapping(x)); }
template <class T> T absolute(T x) { return x > 0 ? x : static_cast<T>(0 - wrapping(x)); }
template <class T> T sign(T x) { return static_cast<T>(x > 0) - static_cast<T>(T{0} > x); }
template <class T> T invert(T x) { return static_cast<T>(~x); }
inline uint8_t logicalNot(uint8_t x) { return x ^ 1; }
inline float roundDown(float x) { return std::floor(x); }
inline float roundUp(float x) { return std::ceil(x); }
inline float roundToEven(float x) { return std::nearbyint(x); }
inline float roundToZero(float x) { return std::trunc(x); }
inline float reciprocal(float x) { return 1 / x; }
inline float squareRoot(float x) { return std::sqrt(x); }
inline float reciprocalRoot(float x) { return 1 / std::sqrt(x); }
inline float relu6(float x) { return std::min(std::max(x, 0.0F), 6.0F); }
inline float hardsigmoid(float x) { return relu6(x + 3) / 6; }
inline float hardswish(float x) { return x * relu6(x + 3) * (1.0F / 6); }

template <class T> T add(T a, T b) { return static_cast<T>(wrapping(a) + wrapping(b)); }
template <class T> T subtract(T a, T b) { return static_cast<T>(wrapping(a) - wrapping(b)); }
template <class T> T multiply(T a, T b) { return static_cast<T>(wrapping(a) * wrapping(b)); }
inline float divide(float a, float b) { return a / b; }
template <class T> T minimum(T a, T b) { return isNan(b) ? b : b < a ? b : a; }
template <class T> T maximum(T a, T b) { return isNan(b) ? b : b > a ? b : a; }
template <class T> T bitAnd(T a, T b) { return a & b; }
template <class T> T bitOr(T a, T b) { return a | b; }
template <class T> T bitXor(T a, T b) { return a ^ b; }

template <class T> uint8_t equal(T a, T b) { return a == b; }
template <class T> uint8_t notEqual(T a, T b) { return a != b; }
template <class T> uint8_t less(T a, T b) { return a < b; }
template <class T> uint8_t lessEqual(T a, T b) { return a <= b; }
template <class T> uint8_t isNonzero(T x) { return x != 0; }
// clang-format on

/// A count that is negative or too large shifts every bit out.
template <class T>
T shiftLeft(T a, T count) {
  return wrapping(count) < 8 * sizeof(T) ? static_cast<T>(wrapping(a) << count) : T{0};
}

template <class T>
T shiftRight(T a, T count) {
  constexpr Wrapping<T> kValueBits = std::numeric_limits<T>::digits;
  return static_cast<T>(a >> std::min(wrapping(count), kValueBits));
}

/// A float that no integer holds converts as on x86, where C++ leaves it undefined.
template <class From, class To>
To convert(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Whole = std::conditional_t<sizeof(To) == 8, int64_t, int32_t>;
    constexpr auto kLowest = static_cast<From>(std::numeric_limits<Whole>::min());
    return static_cast<To>(static_cast<Whole>(std::abs(x) < -kLowest ? x : kLowest));
  } else {
    return static_cast<To>(x);
  }
}

template <class T, auto Function>
void unaryLoop(const void* const* inputs, void* result, int64_t count,
               const MapParams& /*params*/) {
  const auto* x = static_cast<const T*>(inputs[0]);
  auto* y = static_cast<decltype(Function(T()))*>(result);
  Q8C_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) y[i] = Function(x[i]);
}

template <class T, auto Function>
void binaryLoop(const void* const* inputs, void* result, int64_t count,
                const MapParams& /*params*/) {
  const auto* a = static_cast<const T*>(inputs[0]);
  const auto* b = static_cast<const T*>(inputs[1]);
  auto* y = static_cast<decltype(Function(T(), T()))*>(result);
  Q8C_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) y[i] = Function(a[i], b[i]);
}

template <class T>
void whereLoop(const void* const* inputs, void* result, int64_t count,
               const MapParams& /*params*/) {
  const auto* condition = static_cast<const uint8_t*>(inputs[0]);
  const auto* a = static_cast<const T*>(inputs[1]);
  const auto* b = static_cast<const T*>(inputs[2]);
  auto* y = static_cast<T*>(result);
  Q8C_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    // Loading both first leaves no branch to vectorize around.
    const T ifTrue = a[i];
    const T ifFalse = b[i];
    y[i] = condition[i] != 0 ? ifTrue : ifFalse;
  }
}

inline MapLoop floatUnaryLoop(UnaryFn fn) {
  constexpr std::pair<UnaryFn, MapLoop> kLoops[] = {
      {UnaryFn::Floor, unaryLoop<float, roundDown>},
      {UnaryFn::Ceil, unaryLoop<float, roundUp>},
      {UnaryFn::Round, unaryLoop<float, roundToEven>},
      {UnaryFn::Trunc, unaryLoop<float, roundToZero>},
      {UnaryFn::Reciprocal, unaryLoop<float, reciprocal>},
      {UnaryFn::Sqrt, unaryLoop<float, squareRoot>},
      {UnaryFn::Rsqrt, unaryLoop<float, reciprocalRoot>},
      {UnaryFn::Hardsigmoid, unaryLoop<float, hardsigmoid>},
      {UnaryFn::Hardswish, unaryLoop<float, hardswish>},
      {UnaryFn::Exp, mathLoop<exp>},
      {UnaryFn::Tanh, tanhLoop},
      {UnaryFn::Erf, mathLoop<erf>},
      {UnaryFn::Sigmoid, gatedLoop<Sigmoid>},
      {UnaryFn::Silu, gatedLoop<Silu>},
      {UnaryFn::Gelu, geluLoop},
      {UnaryFn::GeluTanh, gatedLoop<GeluTanh>},
      {UnaryFn::Softplus, mathLoop<softplus>},
      {UnaryFn::Elu, mathLoop<elu>}};
  for (const auto& [candidate, loop] : kLoops) {
    if (candidate == fn) return loop;
  }
  return rareUnaryLoop(fn);
}

inline MapLoop findUnary(UnaryFn fn, DType dtype) {
  if (dtype == DType::Bool) return unaryLoop<uint8_t, logicalNot>;
  return withStorageType(dtype, [fn]<class T>(T) -> MapLoop {
    using B = Bits<T>;
    if (fn == UnaryFn::Abs) return unaryLoop<T, absolute<T>>;
    if (fn == UnaryFn::Neg) return unaryLoop<B, negate<B>>;
    if (fn == UnaryFn::Sign) return unaryLoop<T, sign<T>>;
    if constexpr (std::is_integral_v<T>) return unaryLoop<B, invert<B>>;
    return floatUnaryLoop(fn);
  });
}

inline MapLoop findBinary(BinaryFn fn, DType dtype) {
  return withStorageType(dtype, [=]<class T>(T) -> MapLoop {
    using B = Bits<T>;
    if (fn == BinaryFn::Add) return binaryLoop<B, add<B>>;
    if (fn == BinaryFn::Sub) return binaryLoop<B, subtract<B>>;
    if (fn == BinaryFn::Mul) return binaryLoop<B, multiply<B>>;
    if (fn == BinaryFn::Div) return binaryLoop<float, divide>;
    if (fn == BinaryFn::Min) return binaryLoop<T, minimum<T>>;
    if (fn == BinaryFn::Max) return binaryLoop<T, maximum<T>>;
    if constexpr (std::is_integral_v<T>) {
      if (fn == BinaryFn::And) return binaryLoop<B, bitAnd<B>>;
      if (fn == BinaryFn::Or) return binaryLoop<B, bitOr<B>>;
      if (fn == BinaryFn::Xor) return binaryLoop<B, bitXor<B>>;
      if (fn == BinaryFn::ShiftLeft) return binaryLoop<B, shiftLeft<B>>;
      if (fn == BinaryFn::ShiftRight) return binaryLoop<T, shiftRight<T>>;
    }
    return rareBinaryLoop(fn, dtype);
  });
}

inline MapLoop findCompare(CompareFn fn, DType dtype) {
  return withStorageType(dtype, [fn]<class T>(T) -> MapLoop {
    using B = Bits<T>;
    if (fn == CompareFn::Equal) return binaryLoop<B, equal<B>>;
    if (fn == CompareFn::NotEqual) return binaryLoop<B, notEqual<B>>;
    if (fn == CompareFn::Less) return binaryLoop<T, less<T>>;
    return binaryLoop<T, lessEqual<T>>;
  });
}

inline MapLoop findWhere(DType dtype) {
  return withStorageType(dtype, []<class T>(T) -> MapLoop { return whereLoop<Bits<T>>; });
}

inline MapLoop findCast(DType from, DType to) {
  return withStorageType(from, [to]<class From>(From) -> MapLoop {
    if (to == DType::Bool) return unaryLoop<Bits<From>, isNonzero<Bits<From>>>;
    return withStorageType(
        to, []<class To>(To) -> MapLoop { return unaryLoop<From, convert<From, Bits<To>>>; });
  });
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
