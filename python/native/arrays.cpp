#include "python/native/arrays.h"

#include "python/native/interpreter.h"

namespace q8c::python {
namespace {

nb::dlpack::dtype toDlpack(DType dtype) {
  if (dtype == DType::Bool) return nb::dtype<bool>();
  return withStorageType(dtype, []<class T>(T) { return nb::dtype<T>(); });
}

}  // namespace

Tensor toTensor(const DenseArray& array) {
  if (array.ndim() > kMaxRank) raise(makeError("an array has more than {} axes", kMaxRank));
  for (size_t index = 0; index < enumNames(DType{}).size(); ++index) {
    const auto dtype = static_cast<DType>(index);
    if (toDlpack(dtype) != array.dtype()) continue;
    const auto release = [](const DenseArray* owner) {
      const HeldGil held;
      delete owner;
    };
    return {{dtype, Dims(std::span(array.shape_ptr(), array.ndim())), array.data()},
            std::shared_ptr<const DenseArray>(new DenseArray(array), release)};
  }
  throw nb::type_error("an array must hold floats, signed integers, uint8 or bools");
}

nb::object toArray(const Tensor& tensor) {
  const std::vector<size_t> shape(tensor.dims.begin(), tensor.dims.end());
  const nb::capsule owner(new Tensor(tensor),
                          [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  return nb::cast(nb::ndarray<nb::numpy>(const_cast<void*>(tensor.data), shape.size(), shape.data(),
                                         owner, nullptr, toDlpack(tensor.dtype)));
}

}  // namespace q8c::python
