#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "q8c/runtime/names.h"

#pragma GCC visibility push(default)

namespace q8c {

/// The element types that programs compute with. Importers convert other floats to Float32.
Q8C_NAMED_ENUM(DType, Bool, Uint8, Int8, Int16, Int32, Int64, Float32)

/// Calls `visit` with a value of the C++ type that stores `dtype`. A bool is a byte, 0 or 1.
template <class Visitor>
constexpr decltype(auto) withStorageType(DType dtype, Visitor&& visit) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type.
  switch (dtype) {
    case DType::Bool:
    case DType::Uint8:
      return visit(uint8_t{});
    case DType::Int8:
      return visit(int8_t{});
    case DType::Int16:
      return visit(int16_t{});
    case DType::Int32:
      return visit(int32_t{});
    case DType::Int64:
      return visit(int64_t{});
    case DType::Float32:
      break;
  }
  // NOLINTEND(bugprone-branch-clone)
  return visit(float{});
}

template <class T>
constexpr DType dtypeOf() {
  if (std::is_same_v<T, uint8_t>) return DType::Uint8;
  if (std::is_same_v<T, int8_t>) return DType::Int8;
  if (std::is_same_v<T, int16_t>) return DType::Int16;
  if (std::is_same_v<T, int32_t>) return DType::Int32;
  if (std::is_same_v<T, int64_t>) return DType::Int64;
  return DType::Float32;
}

constexpr size_t byteWidth(DType dtype) {
  return withStorageType(dtype, [](auto element) { return sizeof(element); });
}

constexpr bool isFloat(DType dtype) { return dtype == DType::Float32; }

}  // namespace q8c

#pragma GCC visibility pop
