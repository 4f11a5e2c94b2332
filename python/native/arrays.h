#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "q8c/runtime/tensor.h"

// Tensors and NumPy arrays that share their memory. Both functions need the GIL.
namespace q8c::python {

using DenseArray = nanobind::ndarray<nanobind::ro, nanobind::c_contig, nanobind::device::cpu>;

/// Raises for a dtype or a rank that q8c lacks.
Tensor toTensor(const DenseArray& array);
nanobind::object toArray(const Tensor& tensor);

}  // namespace q8c::python
