#pragma once

#include "ir/bodies.h"
#include "serializers/onnx/checks.h"

namespace q8c::onnx {

/// One op, or a Loop or an If with its bodies. What must hold of it goes to `checks`.
void translateStatement(Translation& out, Checks& checks, const Statement& statement);

}  // namespace q8c::onnx
