#include "python/native/matmul.h"

#include <nanobind/stl/optional.h>

#include "python/native/arrays.h"
#include "python/native/interpreter.h"
#include "q8c/runtime/int_matmul.h"

namespace q8c::python {
namespace {

template <class T>
using Stack = nb::ndarray<T, nb::ndim<3>, nb::device::cpu>;
using Vector = nb::ndarray<const float, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
Matrices<T> matricesOf(const Stack<T>& stack) {
  const int64_t* sizes = stack.shape_ptr();
  return {stack.data(),    sizes[1], sizes[2],       stack.stride(1),
          stack.stride(2), sizes[0], stack.stride(0)};
}

std::span<const float> spanOf(const std::optional<Vector>& vector) {
  return vector ? std::span(vector->data(), vector->size()) : std::span<const float>();
}

MatmulOptions optionsFor(int threads) {
  // Starting threads takes longer than a small product, so each caller keeps some.
  thread_local std::unique_ptr<ThreadPool> kept;
  if (!kept || kept->threads() != threads) kept = std::make_unique<ThreadPool>(threads);
  return {.pool = kept.get()};
}

void multiply(const Stack<const int8_t>& a, const Stack<const int8_t>& b,
              const Stack<int32_t>& result, int threads) {
  withoutGil([&] {
    return int_matmul(matricesOf(a), matricesOf(b), matricesOf(result), optionsFor(threads));
  });
}

void multiplyAndScale(const Stack<const int8_t>& a, const Stack<const int8_t>& b,
                      const Vector& rows, const std::optional<Vector>& columns,
                      const std::optional<Vector>& bias, const Stack<float>& result, int threads) {
  const Scales scales{spanOf(rows), spanOf(columns), spanOf(bias)};
  withoutGil([&] {
    return int_scaled_matmul(matricesOf(a), matricesOf(b), scales, matricesOf(result),
                             optionsFor(threads));
  });
}

}  // namespace

void bindMatmul(nb::module_& module) {
  module.def("int_matmul", multiply, nb::arg("a").noconvert(), nb::arg("b").noconvert(),
             nb::arg("result").noconvert(), nb::arg("threads"));
  module.def("int_scaled_matmul", multiplyAndScale, nb::arg("a").noconvert(),
             nb::arg("b").noconvert(), nb::arg("rows"), nb::arg("columns").none(),
             nb::arg("bias").none(), nb::arg("result").noconvert(), nb::arg("threads"));
}

}  // namespace q8c::python
