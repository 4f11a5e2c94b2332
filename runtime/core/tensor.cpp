#include "q8c/runtime/tensor.h"

#include <cstring>

#include "support/memory.h"

namespace q8c {

double TensorView::valueAt(int64_t index) const {
  return withStorageType(dtype,
                         [&]<class T>(T) { return static_cast<double>(values<T>()[index]); });
}

Tensor::Tensor(DType elementType, const Dims& sizes)
    : TensorView{elementType, sizes}, owner_(allocateAligned(bytes())) {
  data = owner_.get();
}

Tensor Tensor::copyOf(const TensorView& view) {
  Tensor copy(view.dtype, view.dims);
  if (view.bytes() != 0) std::memcpy(copy.mutableData(), view.data, view.bytes());
  return copy;
}

Tensor Tensor::filled(DType dtype, const Dims& dims, double value) {
  Tensor tensor(dtype, dims);
  withStorageType(dtype, [&]<class T>(T) {
    for (T& element : tensor.mutableValues<T>()) element = static_cast<T>(value);
  });
  return tensor;
}

Tensor Tensor::reshaped(const Dims& sizes) const {
  assert(sizes.elements() == elements());
  return {{dtype, sizes, data}, owner_};
}

Tensor Tensor::rows(int64_t first, int64_t count) const {
  assert(dims.rank() > 0 && first >= 0 && first + count <= dims[0]);
  const size_t rowBytes = static_cast<size_t>(dims.product(1, dims.rank())) * byteWidth(dtype);
  Dims sizes = dims;
  sizes[0] = count;
  return {{dtype, sizes, static_cast<const std::byte*>(data) + first * rowBytes}, owner_};
}

}  // namespace q8c
