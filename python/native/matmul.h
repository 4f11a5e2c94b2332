#pragma once

#include <nanobind/nanobind.h>

namespace q8c::python {

void bindMatmul(nanobind::module_& module);

}  // namespace q8c::python
