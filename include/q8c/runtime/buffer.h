#pragma once

#include <optional>
#include <span>

#include "q8c/runtime/dtype.h"

#pragma GCC visibility push(default)

namespace q8c {

/// Somebody else's memory, to write to.
struct Buffer {
  Buffer(void* start, size_t size) : data(start), bytes(size) {}

  /// The elements of a vector, an array or a span. They must have the tensor's type, which for
  /// bools is uint8_t.
  template <class Elements,
            class T = typename decltype(std::span(std::declval<Elements&>()))::element_type>
  Buffer(Elements& elements)
      : data(std::data(elements)), bytes(std::span(elements).size_bytes()), dtype(dtypeOf<T>()) {
    static_assert(
        std::is_integral_v<T> == !isFloat(dtypeOf<T>()) && sizeof(T) == byteWidth(dtypeOf<T>()),
        "no tensor has elements of this type");
  }

  void* data;
  size_t bytes;
  std::optional<DType> dtype{};
};

}  // namespace q8c

#pragma GCC visibility pop
