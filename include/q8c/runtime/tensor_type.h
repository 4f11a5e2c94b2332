#pragma once

#include <string>
#include <vector>

#include "q8c/runtime/dims.h"
#include "q8c/runtime/dtype.h"
#include "q8c/runtime/size.h"

#pragma GCC visibility push(default)

namespace q8c {

using Shape = std::vector<Size>;

Shape toShape(const Dims& dims);
/// The product of the sizes.
Size elementCount(std::span<const Size> shape);
std::string toString(const Shape& shape);

/// The shape that NumPy's broadcasting gives. Sizes that only a run can compare are accepted.
Result<Shape> broadcastShapes(std::span<const Size> a, std::span<const Size> b);

/// What is known of a tensor before a run. Tensors are always dense and row-major.
struct TensorType {
  DType dtype = DType::Float32;
  Shape shape;

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] bool isStatic() const;
  /// Whether only a run can tell one of its sizes.
  [[nodiscard]] bool dependsOnData() const;
  /// The sizes with every symbol at its example; simply the sizes, for a static type.
  [[nodiscard]] Dims exampleDims() const;
  [[nodiscard]] TensorType bind(const Bindings& bindings) const;
  /// Rejects negative sizes, and ranks and element counts beyond the limits.
  [[nodiscard]] Status check() const;
  /// As in "float32[2*n, 3]".
  [[nodiscard]] std::string str() const;

  bool operator==(const TensorType& other) const = default;
};

/// False if the types differ for every value of the symbols.
bool mayBeEqual(const TensorType& a, const TensorType& b);

}  // namespace q8c

#pragma GCC visibility pop
