#pragma once

#include <nanobind/nanobind.h>

namespace q8c::python {

void bindProgram(nanobind::module_& module);

}  // namespace q8c::python
