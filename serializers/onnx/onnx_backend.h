#pragma once

#include "q8c/serializers/backend.h"

namespace q8c {

/// QDQ ONNX for ONNX Runtime's CPU kernels. With `boundsPairs`, weights are rounded so that its
/// fastest x86 kernels cannot saturate. Otherwise they keep their whole range, as uint8.
std::unique_ptr<Backend> makeOnnxBackend(bool boundsPairs);

}  // namespace q8c
