#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "q8c/runtime/tensor_type.h"

#pragma GCC visibility push(default)

namespace q8c {

/// Somebody else's dense, row-major elements.
struct TensorView {
  DType dtype = DType::Float32;
  Dims dims;
  const void* data = nullptr;

  [[nodiscard]] int64_t elements() const { return dims.elements(); }
  [[nodiscard]] size_t bytes() const { return static_cast<size_t>(elements()) * byteWidth(dtype); }
  [[nodiscard]] TensorType type() const { return {dtype, toShape(dims)}; }

  template <class T>
  [[nodiscard]] std::span<const T> values() const {
    assert(sizeof(T) == byteWidth(dtype));
    return {static_cast<const T*>(data), static_cast<size_t>(elements())};
  }
  /// An element of any type. Slow, and inexact for int64 beyond 2^53.
  [[nodiscard]] double valueAt(int64_t index) const;
};

/// A view that keeps its elements alive. Copies share the elements.
class Tensor : public TensorView {
 public:
  Tensor() = default;
  /// Allocates uninitialized elements.
  Tensor(DType elementType, const Dims& sizes);
  /// Refers to memory that `owner` keeps valid, such as a mapped file.
  Tensor(const TensorView& view, std::shared_ptr<const void> owner)
      : TensorView(view), owner_(std::move(owner)) {}

  static Tensor copyOf(const TensorView& view);
  static Tensor filled(DType dtype, const Dims& dims, double value);
  template <class T>
  static Tensor fromValues(const Dims& dims, const std::vector<T>& values) {
    assert(dims.elements() == static_cast<int64_t>(values.size()));
    return copyOf({dtypeOf<T>(), dims, values.data()});
  }

  /// For filling a tensor that was just allocated or made by copyOf(), before it is shared.
  [[nodiscard]] void* mutableData() { return const_cast<void*>(data); }
  template <class T>
  std::span<T> mutableValues() {
    return {static_cast<T*>(mutableData()), values<T>().size()};
  }

  /// The same elements under other sizes.
  [[nodiscard]] Tensor reshaped(const Dims& sizes) const;
  /// `count` entries of the first axis, without a copy.
  [[nodiscard]] Tensor rows(int64_t first, int64_t count) const;

 private:
  std::shared_ptr<const void> owner_;
};

}  // namespace q8c

#pragma GCC visibility pop
