#include "runtime/kernels/loops/rare.h"

#include <cmath>

namespace q8c::kernels {
namespace {

template <float (*Function)(float)>
void unaryLoop(const void* const* inputs, void* result, int64_t count,
               const MapParams& /*params*/) {
  const auto* x = static_cast<const float*>(inputs[0]);
  std::transform(x, x + count, static_cast<float*>(result), Function);
}

template <class T, T (*Function)(T, T)>
void binaryLoop(const void* const* inputs, void* result, int64_t count,
                const MapParams& /*params*/) {
  const auto* a = static_cast<const T*>(inputs[0]);
  std::transform(a, a + count, static_cast<const T*>(inputs[1]), static_cast<T*>(result), Function);
}

/// Dividing the lowest integer by -1 would trap.
template <class T>
bool isMinusOne(T value) {
  return std::is_signed_v<T> && value == static_cast<T>(-1);
}

template <class T>
T truncDiv(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::trunc(a / b);
  } else {
    return isMinusOne(b) ? static_cast<T>(0 - static_cast<uint64_t>(a)) : static_cast<T>(a / b);
  }
}

template <class T>
T truncMod(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(a, b);
  } else {
    return isMinusOne(b) ? T{0} : static_cast<T>(a % b);
  }
}

/// Whether truncation rounded the quotient up.
template <class T>
bool opposes(T rest, T divisor) {
  return rest != 0 && (rest > 0) != (divisor > 0);
}

template <class T>
T floorMod(T a, T b) {
  const T rest = truncMod(a, b);
  return opposes(rest, b) ? static_cast<T>(rest + b) : rest;
}

template <class T>
T floorDiv(T a, T b) {
  const T rest = truncMod(a, b);
  const T excess = opposes(rest, b) ? 1 : 0;
  if constexpr (std::is_floating_point_v<T>) {
    if (b == 0) return a / b;
    // As in Python: floor(a / b) is wrong where the division rounds up to an integer.
    const T quotient = (a - rest) / b - excess;
    if (quotient == 0) return std::copysign(T{0}, a / b);
    const T whole = std::floor(quotient);
    return quotient - whole > T{0.5} ? whole + 1 : whole;
  } else {
    return static_cast<T>(truncDiv(a, b) - excess);
  }
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return exponent == 2 ? base * base : std::pow(base, exponent);
  } else {
    const bool isUnit = base == 1 || isMinusOne(base);
    if (std::is_signed_v<T> && exponent <= static_cast<T>(-1) && !isUnit) return 0;
    uint64_t product = 1;
    auto factor = static_cast<uint64_t>(static_cast<std::make_unsigned_t<T>>(base));
    for (auto bits = static_cast<std::make_unsigned_t<T>>(exponent); bits != 0; bits >>= 1) {
      if (bits & 1) product *= factor;
      factor *= factor;
    }
    return static_cast<T>(product);
  }
}

/// MinGW's acoshf loses digits near 1.
float areaCosine(float x) { return static_cast<float>(std::acosh(double{x})); }

}  // namespace

MapLoop rareUnaryLoop(UnaryFn fn) {
  constexpr std::pair<UnaryFn, MapLoop> kLoops[] = {
      {UnaryFn::Expm1, unaryLoop<expm1f>},     {UnaryFn::Log, unaryLoop<logf>},
      {UnaryFn::Log1p, unaryLoop<log1pf>},     {UnaryFn::Log2, unaryLoop<log2f>},
      {UnaryFn::Log10, unaryLoop<log10f>},     {UnaryFn::Sin, unaryLoop<sinf>},
      {UnaryFn::Cos, unaryLoop<cosf>},         {UnaryFn::Tan, unaryLoop<tanf>},
      {UnaryFn::Asin, unaryLoop<asinf>},       {UnaryFn::Acos, unaryLoop<acosf>},
      {UnaryFn::Atan, unaryLoop<atanf>},       {UnaryFn::Sinh, unaryLoop<sinhf>},
      {UnaryFn::Cosh, unaryLoop<coshf>},       {UnaryFn::Asinh, unaryLoop<asinhf>},
      {UnaryFn::Acosh, unaryLoop<areaCosine>}, {UnaryFn::Atanh, unaryLoop<atanhf>}};
  for (const auto& [candidate, loop] : kLoops) {
    if (candidate == fn) return loop;
  }
  return nullptr;
}

MapLoop rareBinaryLoop(BinaryFn fn, DType dtype) {
  return withStorageType(dtype, [fn]<class T>(T) -> MapLoop {
    switch (fn) {
      case BinaryFn::FloorDiv:
        return binaryLoop<T, floorDiv<T>>;
      case BinaryFn::TruncDiv:
        return binaryLoop<T, truncDiv<T>>;
      case BinaryFn::Remainder:
        return binaryLoop<T, floorMod<T>>;
      case BinaryFn::Fmod:
        return binaryLoop<T, truncMod<T>>;
      case BinaryFn::Pow:
        return binaryLoop<T, power<T>>;
      case BinaryFn::Atan2:
        return binaryLoop<float, atan2f>;
      default:
        return nullptr;
    }
  });
}

}  // namespace q8c::kernels
